"""The one generic check: launch a kernel on poisoned outputs, and compare them with the reference."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from kernelmatrix._checks.arrays import failure_as_npz
from kernelmatrix._checks.references import Reference, References
from kernelmatrix._devices.base import Device, KernelFault, Tensor
from kernelmatrix._devices.emulator import EmulatorDevice
from kernelmatrix._errors import Missing, describe_exception
from kernelmatrix._memory import share_of_memory
from kernelmatrix._model.case import Case
from kernelmatrix._model.checks import ARRAY_BOUNDS, HANGS, SANITIZERS, TIMEOUT
from kernelmatrix._model.known import KnownFault, known_reason
from kernelmatrix._model.launch import Launches, each_launch, is_empty, pointers, workspaces
from kernelmatrix._model.parts import part_of, size_of
from kernelmatrix._model.results import EMULATOR, Finding, Outcome, Status, status_of
from kernelmatrix.operation import CodeObject, Instance, Naming, Pointer
from kernelmatrix.reference._compare import Mismatch, find_mismatch, find_wrong_number

_MAX_HANGS = 2
#: Of the arrays of failures, for each worker.
_MAX_SAVED_BYTES = 1 << 30
_NOTHING_CHECKED = (
    "no element of any output can fail, since each one's tolerance takes in every number. "
    "Did a tolerance overflow to infinity?"
)
_WHEN_REORDERED = "With workgroups in reverse order and only 8 resident: "
_PAST_AN_ARRAY = "array-bounds: an index lies outside its array, in the build with clang's bounds checks"


def why_unsupported(case: Case, device: Device | None) -> str | None:
    size = size_of(case.instance, case.problem)
    if device and size.sparse and device.name != EMULATOR:
        return "its input is too large to fill, and only the emulator leaves it unfilled"
    large = device.too_large(size.nbytes, size.work) if device and not size.sparse else None
    return large or case.instance.operation.unsupported(case.instance, case.problem)


def out_of_time(seconds: float) -> str:
    return f"the case did not end in {seconds:g} seconds. --timeout gives it more"


@dataclass(frozen=True, kw_only=True)
class _Trial:
    """One case under way."""

    case: Case
    code: CodeObject
    launches: Launches
    device: Device
    deadline: float
    #: The same kernel, built to trap where an index leaves its array.
    bounded: CodeObject | None = None
    #: The first of each check and source line, over all inputs.
    warnings: dict[tuple[str, str], Finding] = field(default_factory=dict)

    @cached_property
    def is_empty(self) -> bool:
        return is_empty(self.launches)

    @cached_property
    def pointers(self) -> Mapping[str, Pointer]:
        return pointers(self.launches)

    @cached_property
    def strided(self) -> set[str]:
        return {name for name, pointer in self.pointers.items() if pointer.strided}


class Checker:
    """Runs cases. `timeout` is the seconds that each may take, and None leaves that to the device."""

    def __init__(
        self,
        seed: int,
        *,
        timeout: float | None = None,
        known_faults: Sequence[KnownFault] = (),
        strict: bool = False,
        save_failures: bool = False,
    ) -> None:
        self._room_to_save = _MAX_SAVED_BYTES if save_failures else 0
        #: Of the case under way: the arrays of its first failure that is not known.
        self._npz: bytes | None = None
        self._references = References(seed)
        self._known_faults = known_faults
        self._strict = strict
        self._hangs: dict[Instance, list[Finding]] = {}
        self.timeout = timeout
        #: A fault has left this process without its GPU.
        self.device_lost = False

    def time_limit(self, device: Device) -> float:
        return self.timeout or device.default_timeout

    def check(
        self, case: Case, code: CodeObject, device: Device, bounded: CodeObject | None = None
    ) -> Outcome:
        started, self._npz = time.monotonic(), None
        if len(hangs := self._hangs.get(case.instance, [])) >= _MAX_HANGS:
            reason = f"not run, after the instance hung on {len(hangs)} other cases: {hangs[0].reason}"
            return Outcome(
                status=Status.ERROR, findings=[Finding(input=case.inputs[0], check="given-up", reason=reason)]
            )
        findings: list[Finding] = []
        warnings: dict[tuple[str, str], Finding] = {}
        launches, tried, name = 0, 0, case.inputs[0]
        try:
            if why := why_unsupported(case, device):
                return Outcome(status=Status.UNSUPPORTED, device=device.name, reason=why)
            planned = case.instance.operation.launch(case.instance, case.problem)
            if (wanted := sum(workspaces(planned).values())) and wanted > share_of_memory():
                raise MemoryError(f"its workspaces take {wanted:,} bytes")
            deadline = started + self.time_limit(device)
            trial = _Trial(
                case=case,
                code=code,
                launches=planned,
                device=device,
                deadline=deadline,
                bounded=bounded,
                warnings=warnings,
            )
            vacuous = True
            for name in case.inputs:
                tried += 1
                reference = self._references.get(case, name)
                vacuous = vacuous and reference.accepts_anything
                launches += sum(not is_empty(launch) for launch in each_launch(planned))
                found = self._check_input(trial, name, reference)
                findings += found
                if self._ends_case(case, found):
                    break
            if vacuous and tried == len(case.inputs) and all(self._is_known(case, f) for f in findings):
                findings.append(
                    Finding(input=case.inputs[0], check="nothing-checked", reason=_NOTHING_CHECKED)
                )
        except Missing:
            raise
        except MemoryError as error:
            reason = f"it is too large for this machine, where a case may take {share_of_memory():,.0f} bytes: {error}"
            if not findings:
                return Outcome(status=Status.UNSUPPORTED, device=device.name, reason=reason.rstrip(": "))
            findings.append(Finding(input=name, check="host-memory", reason=reason))
        except Exception as error:
            findings.append(Finding(input=name, check="exception", reason=describe_exception(error)))
        return Outcome(
            status=status_of(findings),
            device=device.name,
            findings=findings,
            warnings=list(warnings.values()),
            launches=launches,
            seconds=round(time.monotonic() - started, 5),
            untried=case.inputs[max(tried, 1) :],
            npz=self._npz,
        )

    def _ends_case(self, case: Case, found: Sequence[Finding]) -> bool:
        hangs = [f for f in found if f.check in HANGS and not self._is_known(case, f)]
        if hangs:
            self._hangs.setdefault(case.instance, []).append(hangs[0])
        if hangs or self.device_lost or any(finding.check == TIMEOUT for finding in found):
            return True
        # After a failure on the plainest input the others add nothing, unless known faults are about them.
        return bool(found) and found[0].input == case.inputs[0] and not self._known_faults

    def _is_known(self, case: Case, finding: Finding) -> bool:
        return bool(known_reason(self._known_faults, case.instance.identifier, str(case.problem), finding))

    def _check_input(self, trial: _Trial, name: str, reference: Reference) -> list[Finding]:
        found = self._launch_and_compare(trial, name, reference)
        if not isinstance(trial.device, EmulatorDevice) or trial.is_empty:
            return found
        warnings = [
            Finding(input=name, check=each.kind, reason=str(each), place=each.location)
            for each in trial.device.warnings
        ]
        if self._strict:
            return [*(found or self._second_runs(trial, name, reference)), *warnings]
        for warning in warnings:
            trial.warnings.setdefault((warning.check, warning.place), warning)
        return found

    def _second_runs(self, trial: _Trial, name: str, reference: Reference) -> list[Finding]:
        """What --strict adds for an input that has passed."""
        reordered = replace(trial, device=EmulatorDevice(reordered=True))
        found = [
            replace(finding, reason=_WHEN_REORDERED + finding.reason)
            for finding in self._launch_and_compare(reordered, name, reference)
        ]
        try:
            if trial.bounded and not found:
                bounded = replace(trial, code=trial.bounded)
                self._launch(bounded, EmulatorDevice(sanitize=False), reference.fresh_tensors(trial.strided))
        except KernelFault as fault:
            if fault.check != "trap":
                return [self._finding(trial, name, fault)]
            details = str(fault).partition("\n")[2]
            return [Finding(input=name, check=ARRAY_BOUNDS, reason=f"{_PAST_AN_ARRAY}\n{details}")]
        return found

    def _launch_and_compare(self, trial: _Trial, name: str, reference: Reference) -> list[Finding]:
        tensors = reference.fresh_tensors(trial.strided)
        found = self._findings_with(tensors, trial, name, reference)
        if self._room_to_save > 0 and not self._npz and not all(self._is_known(trial.case, f) for f in found):
            self._npz = failure_as_npz(reference, tensors)
            self._room_to_save -= len(self._npz)
        return found

    def _findings_with(
        self, tensors: Mapping[str, Tensor], trial: _Trial, name: str, reference: Reference
    ) -> list[Finding]:
        try:
            self._launch(trial, trial.device, tensors)
        except KernelFault as fault:
            self.device_lost |= fault._fatal
            finding = self._finding(trial, name, fault)
            if finding.check in SANITIZERS and self._is_known(trial.case, finding):
                return [finding, *self._look_past(finding, trial, reference)]
            return [finding]
        return list(_wrong_outputs(trial.case, name, reference, tensors, find_mismatch))

    def _look_past(self, known: Finding, trial: _Trial, reference: Reference) -> list[Finding]:
        """A sanitizer's report ends the launch. Where it is expected, a launch that goes on shows the rest."""
        tensors, finished = reference.fresh_tensors(trial.strided), True
        others: dict[str, Finding] = {}
        try:
            self._launch(trial, EmulatorDevice(go_on=True), tensors)
        except KernelFault as first:
            finished = first._finished
            for fault in (first, *first._later):
                if fault.check != known.check:
                    others.setdefault(fault.check, self._finding(trial, known.input, fault))
        wrong = _wrong_outputs(trial.case, known.input, reference, tensors, find_wrong_number)
        return [*others.values(), *(wrong if finished else ())]

    def _launch(self, trial: _Trial, device: Device, tensors: Mapping[str, Tensor]) -> None:
        if unknown := trial.pointers.keys() - tensors:
            raise ValueError(f"launch() points to {min(unknown)!r}, which is neither an input nor an output")
        if taken := workspaces(trial.launches).keys() & tensors:
            raise ValueError(
                f"launch() has a Workspace {min(taken)!r}, which is the name of an input or output"
            )
        if (left := trial.deadline - time.monotonic()) <= 0:
            raise KernelFault(TIMEOUT, "the time was up before the launch")
        if not trial.is_empty:
            # Without --timeout, a GPU keeps its own shorter limit for a launch.
            device.run(
                trial.code, trial.launches, tensors, left if self.timeout or device.name == EMULATOR else None
            )

    def _finding(self, trial: _Trial, name: str, fault: KernelFault) -> Finding:
        reason = str(fault)
        if fault.check == TIMEOUT and time.monotonic() >= trial.deadline:
            reason = f"{out_of_time(self.time_limit(trial.device))}\n{reason}"
        return Finding(input=name, check=fault.check, reason=reason)


def _wrong_outputs(
    case: Case,
    name: str,
    reference: Reference,
    tensors: Mapping[str, Tensor],
    compare: Callable[..., Mismatch | None],
) -> Iterator[Finding]:
    for key, expected in reference.outputs.items():
        if mismatch := compare(tensors[key].array, expected):
            window = part_of(case.instance.operation, Naming).inputs_behind(
                case.problem, reference.inputs, mismatch.coordinates
            )
            yield Finding(input=name, check=f"wrong-{key}", reason=_describe(key, mismatch), window=window)


def _describe(output: str, mismatch: Mismatch) -> str:
    within = f" ± {mismatch.tolerance:.3g}" if mismatch.tolerance else ""
    return (
        f"{mismatch.count:,} of {mismatch.total:,} elements of {output} differ; the first, at "
        f"{list(mismatch.coordinates)}: got {mismatch.got}, expected {mismatch.expected}{within}"
    )
