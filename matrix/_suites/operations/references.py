"""The inputs of a case and what its outputs must hold. Recent ones are kept, for the instances that share them."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.memory import at_most, share_of_memory
from kernelmatrix._model.case import Case
from kernelmatrix._model.launch import Tensor
from kernelmatrix._model.parts import size_of
from kernelmatrix._model.strides import copy_with_strides
from kernelmatrix.reference import Expected
from kernelmatrix.reference._compare import can_fail, poison

_KEPT_BYTES = 128 << 20


@dataclass(frozen=True)
class Reference:
    inputs: Mapping[str, NDArray[Any]]
    outputs: Mapping[str, Expected]
    #: The inputs that are not packed in C order, as the operation made them.
    views: Mapping[str, NDArray[Any]]

    @property
    def nbytes(self) -> int:
        # An Expected keeps its values, tolerances, bounds and poison: up to 48 bytes an element.
        outputs = sum(48 * expected.values.size for expected in self.outputs.values())
        return 2048 + outputs + sum(array.nbytes for array in (*self.inputs.values(), *self.views.values()))

    @cached_property
    def accepts_anything(self) -> bool:
        """Not so for an empty problem, which has nothing to accept."""
        outputs = self.outputs.values()
        return any(expected.values.size for expected in outputs) and not any(map(can_fail, outputs))

    @cached_property
    def _free(self) -> Mapping[str, NDArray[np.bool_]]:
        """The elements of outputs for which any value is right, such as padding. Nothing need write them."""
        free = {key: np.isinf(expected.tolerance) for key, expected in self.outputs.items()}
        return {key: elements for key, elements in free.items() if elements.any()}

    @cached_property
    def _read_only(self) -> dict[str, Tensor]:
        return {key: Tensor(array, "read") for key, array in self.inputs.items()}

    def fresh_tensors(self, strided: Collection[str] = ()) -> dict[str, Tensor]:
        """A `strided` output has the strides of its expected values, or in place those of the input."""
        tensors = self._read_only.copy()
        for key in self.views.keys() & strided:
            tensors[key] = Tensor(self.views[key], "read")
        for key, expected in self.outputs.items():
            if given := tensors.get(key):
                tensors[key] = Tensor(copy_with_strides(given.array, given.array), "readwrite")
            else:
                array = (
                    copy_with_strides(poison(expected), expected.values)
                    if key in strided
                    else poison(expected)
                )
                tensors[key] = Tensor(array, "write", self._free.get(key))
        return tensors


class References:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._recent: OrderedDict[Hashable, dict[str, Reference]] = OrderedDict()
        self._held = 0

    def of(self, case: Case) -> Callable[[str], Reference]:
        """Gives the reference for each of its inputs."""
        instance, operation = case.instance, case.instance.operation
        axes = instance.values if operation.reference_axes is None else operation.reference_axes
        target = instance.target if operation.reference_axes is None else instance.number_format
        key = (operation, target, case.problem, *(instance[axis] for axis in axes))
        by_input = self._recent.setdefault(key, {})
        self._recent.move_to_end(key)

        def get(name: str) -> Reference:
            if name not in by_input:
                by_input[name] = self._make(case, name)
                self._held += by_input[name].nbytes
                while self._held > _KEPT_BYTES and len(self._recent) > 1:
                    self._held -= sum(each.nbytes for each in self._recent.popitem(last=False)[1].values())
            return by_input[name]

        return get

    def _make(self, case: Case, name: str) -> Reference:
        instance, operation = case.instance, case.instance.operation
        guarded = operation._file and not size_of(instance, case.problem).sparse
        with at_most(share_of_memory()) if guarded else nullcontext():
            made = operation.make_inputs(name, instance, case.problem, self._seed)
            inputs = {key: np.asarray(array, order="C") for key, array in made.items()}
            views = {key: array for key, array in made.items() if not array.flags.c_contiguous}
            reference = Reference(inputs, operation.reference(instance, case.problem, inputs), views)
        if not reference.outputs:
            raise ValueError("reference() gave no output, so nothing would be checked")
        return reference
