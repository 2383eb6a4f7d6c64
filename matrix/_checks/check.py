"""The one generic check: launch a kernel on poisoned outputs, and compare them with the reference."""

import time
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._devices.base import Device, KernelFault, Tensor
from kernelmatrix._errors import Missing
from kernelmatrix._model.case import Case
from kernelmatrix._model.launch import pointers, three_axes
from kernelmatrix._model.results import Finding, Outcome, Status
from kernelmatrix._ops.user import describe_exception
from kernelmatrix.operation import CodeObject, Instance, Launch
from kernelmatrix.reference import Expected
from kernelmatrix.reference._compare import Mismatch, find_mismatch, poison

#: Faults of the emulator's own limits. They prove nothing about the kernel, so they are errors.
_NO_VERDICT = ("unknown-instruction", "unsupported-mode", "bad-code-object", "host-memory")
#: Each of these takes seconds to find, so an instance is given up after a few.
HANGS = ("endless-loop", "barrier", "timeout")
_MAX_HANGS = 2
_REFERENCE_BYTES = 128 << 20


@dataclass(frozen=True)
class _Truth:
    inputs: Mapping[str, NDArray[Any]]
    outputs: Mapping[str, Expected]

    @property
    def nbytes(self) -> int:
        # An Expected keeps its values, tolerances, bounds and poison: up to 48 bytes an element.
        outputs = sum(48 * expected.values.size for expected in self.outputs.values())
        return 2048 + outputs + sum(array.nbytes for array in self.inputs.values())


def why_unsupported(case: Case, device: Device | None) -> str | None:
    operation = case.instance.operation
    large = device and device.too_large(*operation._footprint(case.instance, case.problem))
    return large or operation.unsupported(case.instance, case.problem)


class Checker:
    """Runs cases, and keeps recent inputs and references for the instances that share them."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._truths: OrderedDict[Hashable, _Truth] = OrderedDict()
        self._held = 0
        self._hangs: dict[Instance, list[Finding]] = {}
        #: A fault has left this process without its GPU.
        self.device_lost = False

    def check(self, case: Case, code: CodeObject, device: Device, *, keep_going: bool = False) -> Outcome:
        """Without `keep_going`, a failure on the plainest input ends the case: the others would add nothing."""
        started = time.perf_counter()
        findings: list[Finding] = []
        launches = 0
        name = case.inputs[0]
        try:
            if reason := why_unsupported(case, device):
                return Outcome(status=Status.UNSUPPORTED, device=device.name, reason=reason)
            if len(hangs := self._hangs.get(case.instance, [])) >= _MAX_HANGS and not keep_going:
                reason = f"not run, after the instance hung on {len(hangs)} other cases: {hangs[0].reason}"
                return Outcome(
                    status=Status.ERROR, findings=[Finding(input=name, check="given-up", reason=reason)]
                )
            launch = case.instance.operation.launch(case.instance, case.problem)
            for name in case.inputs:
                launches += all(three_axes(launch.grid))
                if finding := self._check_input(case, name, code, launch, device):
                    findings.append(finding)
                    if finding.check in HANGS:
                        self._hangs.setdefault(case.instance, []).append(finding)
                        break
                    if self.device_lost or (name == case.inputs[0] and not keep_going):
                        break
        except Missing:
            raise
        except Exception as error:
            findings.append(Finding(input=name, check="exception", reason=describe_exception(error)))
        errors = any(finding.check in (*_NO_VERDICT, "exception") for finding in findings)
        return Outcome(
            status=Status.ERROR if errors else Status.FAILED if findings else Status.PASSED,
            device=device.name,
            findings=findings,
            launches=launches,
            seconds=round(time.perf_counter() - started, 5),
        )

    def _check_input(
        self, case: Case, name: str, code: CodeObject, launch: Launch, device: Device
    ) -> Finding | None:
        truth = self._truth(case, name)
        tensors = {key: Tensor(array, "read") for key, array in truth.inputs.items()}
        for key, expected in truth.outputs.items():
            in_place = key in truth.inputs
            tensors[key] = (
                Tensor(truth.inputs[key].copy(), "readwrite")
                if in_place
                else Tensor(poison(expected), "write")
            )
        if unknown := pointers(launch).keys() - tensors.keys():
            raise ValueError(f"launch() points to {min(unknown)!r}, which is neither an input nor an output")
        try:
            if all(three_axes(launch.grid)):
                device.run(code, launch, tensors)
        except KernelFault as fault:
            self.device_lost |= fault.fatal
            return Finding(input=name, check=fault.check, reason=str(fault))
        for key, expected in truth.outputs.items():
            if mismatch := find_mismatch(tensors[key].array, expected):
                window = case.instance.operation._window(case.problem, truth.inputs, mismatch.coordinates)
                return Finding(
                    input=name, check=f"wrong-{key}", reason=_describe(key, mismatch), window=window
                )
        return None

    def _truth(self, case: Case, name: str) -> _Truth:
        instance, operation = case.instance, case.instance.operation
        axes = instance.values if operation.reference_axes is None else operation.reference_axes
        target = instance.target if operation.reference_axes is None else instance.number_format
        key = (operation, target, case.problem, name, *(instance[axis] for axis in axes))
        if truth := self._truths.get(key):
            self._truths.move_to_end(key)
            return truth
        made = operation.make_inputs(name, instance, case.problem, self._seed)
        inputs = {key: np.asarray(array, order="C") for key, array in made.items()}
        truth = self._truths[key] = _Truth(inputs, operation.reference(instance, case.problem, inputs))
        if not truth.outputs:
            del self._truths[key]
            raise ValueError("reference() gave no output, so nothing would be checked")
        self._held += truth.nbytes
        while self._held > _REFERENCE_BYTES and len(self._truths) > len(case.inputs):
            self._held -= self._truths.popitem(last=False)[1].nbytes
        return truth


def _describe(output: str, mismatch: Mismatch) -> str:
    within = f" ± {mismatch.tolerance:.3g}" if mismatch.tolerance else ""
    return (
        f"{mismatch.count:,} of {mismatch.total:,} elements of {output} differ; the first, at "
        f"{list(mismatch.coordinates)}: got {mismatch.got}, expected {mismatch.expected}{within}"
    )
