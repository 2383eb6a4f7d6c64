"""The inputs of a case and what its outputs must hold. Recent ones are kept, for the instances that share them."""

from collections import OrderedDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._devices.base import Tensor
from kernelmatrix._model.case import Case
from kernelmatrix.reference import Expected
from kernelmatrix.reference._compare import can_fail, poison

_KEPT_BYTES = 128 << 20


@dataclass(frozen=True)
class Reference:
    inputs: Mapping[str, NDArray[Any]]
    outputs: Mapping[str, Expected]

    @property
    def nbytes(self) -> int:
        # An Expected keeps its values, tolerances, bounds and poison: up to 48 bytes an element.
        outputs = sum(48 * expected.values.size for expected in self.outputs.values())
        return 2048 + outputs + sum(array.nbytes for array in self.inputs.values())

    @cached_property
    def accepts_anything(self) -> bool:
        """Not so for an empty problem, which has nothing to accept."""
        outputs = self.outputs.values()
        return any(expected.values.size for expected in outputs) and not any(map(can_fail, outputs))

    def fresh_tensors(self) -> dict[str, Tensor]:
        tensors = {key: Tensor(array, "read") for key, array in self.inputs.items()}
        for key, expected in self.outputs.items():
            if key in self.inputs:
                tensors[key] = Tensor(self.inputs[key].copy(), "readwrite")
            else:
                tensors[key] = Tensor(poison(expected), "write")
        return tensors


class References:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._recent: OrderedDict[Hashable, Reference] = OrderedDict()
        self._held = 0

    def get(self, case: Case, name: str) -> Reference:
        instance, operation = case.instance, case.instance.operation
        axes = instance.values if operation.reference_axes is None else operation.reference_axes
        target = instance.target if operation.reference_axes is None else instance.number_format
        key = (operation, target, case.problem, name, *(instance[axis] for axis in axes))
        if reference := self._recent.get(key):
            self._recent.move_to_end(key)
            return reference
        made = operation.make_inputs(name, instance, case.problem, self._seed)
        inputs = {key: np.asarray(array, order="C") for key, array in made.items()}
        reference = Reference(inputs, operation.reference(instance, case.problem, inputs))
        if not reference.outputs:
            raise ValueError("reference() gave no output, so nothing would be checked")
        self._recent[key] = reference
        self._held += reference.nbytes
        while self._held > _KEPT_BYTES and len(self._recent) > len(case.inputs):
            self._held -= self._recent.popitem(last=False)[1].nbytes
        return reference
