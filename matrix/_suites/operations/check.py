"""The one generic check: launch a kernel on poisoned outputs, and compare them with the reference."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from kernelmatrix._base.errors import Missing, describe_exception
from kernelmatrix._base.memory import share_of_memory
from kernelmatrix._device.context import Context
from kernelmatrix._device.record import Record
from kernelmatrix._model.case import Case
from kernelmatrix._model.check_table import Needs, check_named
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding, KernelFault
from kernelmatrix._model.launch import Kernel, Launches, Tensor, is_empty, pointers, workspaces
from kernelmatrix._model.parts import part_of, size_of
from kernelmatrix._model.results import Outcome
from kernelmatrix._suites.operations.arrays import failure_as_npz
from kernelmatrix._suites.operations.references import Reference, References
from kernelmatrix.operation import Instance, Naming
from kernelmatrix.reference._compare import Mismatch, find_mismatch, find_wrong_number

_MAX_HANGS = 2
#: Of the arrays of failures, for each worker.
_MAX_SAVED_BYTES = 1 << 30
_NOTHING_CHECKED = (
    "no element of any output can fail, since each one's tolerance takes in every number. "
    "Did a tolerance overflow to infinity?"
)


def why_unsupported(case: Case, context: Context | None) -> Finding | None:
    size = size_of(case.instance, case.problem)
    if context and context.gpu and size.sparse:
        why = "its input is too large to fill, and only the emulator leaves it unfilled"
        return Finding(check="too-large", message=why)
    if why_not := case.instance.operation.unsupported(case.instance, case.problem):
        return Finding(check="skipped", message=why_not)
    large = context.too_large(size.nbytes, size.work) if context and not size.sparse else None
    return Finding(check="too-large", message=large) if large else None


def without_running(case: Case, checks: Checks, check: str, message: str) -> Outcome:
    finding = Finding(check=check, message=message)
    return Record(checks, case.planned).outcome("none", finding, untried=case.inputs[1:])


class Checker:
    def __init__(self, seed: int, *, save_failures: bool = False) -> None:
        self._references = References(seed)
        self._room_to_save = _MAX_SAVED_BYTES if save_failures else 0
        #: Of the case under way: the arrays of its first failure that is not known.
        self._npz: bytes | None = None
        self._hangs: dict[Instance, list[Finding]] = {}
        #: The seconds that a case may take. None leaves that to the context.
        self.timeout: float | None = None
        #: It is shown the tensors after each input's launches.
        self.watch: Callable[[Mapping[str, Tensor]], object] | None = None

    def check(self, case: Case, kernels: Sequence[Kernel], context: Context) -> Outcome:
        if len(hangs := self._hangs.get(case.instance, [])) >= _MAX_HANGS:
            why = f"not run, after the instance hung on {len(hangs)} other cases: {hangs[0].reason}"
            return without_running(case, context.checks, "given-up", why)
        record, skip, self._npz = context.record, None, None
        record.begin(case.planned)
        context.deadline = record.started + (self.timeout or context.time_limit)
        try:
            if not (skip := why_unsupported(case, context)):
                self._try_inputs(case, kernels, context)
        except Missing:
            raise
        except MemoryError as error:
            why = f"it is too large for this machine, where a case may take {share_of_memory():,.0f} bytes: {error}"
            skip = Finding(check="too-large", message=why.rstrip(": "))
            if record.findings:
                record.add(replace(skip, check="host-memory"))
        except Exception as error:
            record.add(Finding(check="exception", message=describe_exception(error)))
        finally:
            context.deadline = None
        context.take_counts()
        untried = () if skip and not record.findings else case.inputs[case.inputs.index(record.input) + 1 :]
        # run.json names an instance's code. Only a known fault needs to know its kernels case by case.
        names_kernels = any(fault.source or fault.kernel for fault in context.checks.known_faults)
        kernels_unnamed = {} if names_kernels else {"kernels": ()}
        return record.outcome(context.name, skip=skip, untried=untried, npz=self._npz, **kernels_unnamed)

    def _try_inputs(self, case: Case, kernels: Sequence[Kernel], context: Context) -> None:
        record = context.record
        launches = case.instance.operation.launch(case.instance, case.problem)
        vacuous = True
        spaces = workspaces(launches)
        if (wanted := sum(spaces.values())) and wanted > share_of_memory():
            raise MemoryError(f"its workspaces take {wanted:,} bytes")
        named, runs = pointers(launches), not is_empty(launches)
        strided = {name for name, pointer in named.items() if pointer.strided}

        def found() -> list[Finding]:
            return [finding for finding in record.findings if finding.input == record.input]

        def has_failed() -> bool:
            return any(finding.fails for finding in found())

        reference_for = self._references.of(case)
        for record.input in case.inputs:
            reference = reference_for(record.input)
            vacuous = vacuous and reference.accepts_anything
            for _ in context.orders(has_failed):
                tensors = reference.fresh_tensors(strided)
                _require_tensors(named.keys() - tensors, spaces.keys() & tensors)
                if compare := _launch(context, kernels, launches, tensors) if runs else find_mismatch:
                    for wrong in _wrong_outputs(case, reference, tensors, compare):
                        record.add(wrong)
                if self.watch:
                    self.watch(tensors)
                if self._room_to_save > 0 and not self._npz and record.fails:
                    self._npz = failure_as_npz(reference, tensors)
                    self._room_to_save -= len(self._npz)
            if self._ends_case(case, found(), context):
                return
        if vacuous and not record.fails:
            record.add(Finding(check="nothing-checked", message=_NOTHING_CHECKED))

    def _ends_case(self, case: Case, found: Sequence[Finding], context: Context) -> bool:
        if not found:
            return False
        if hang := next((each for each in found if each.fails and check_named(each.check).hangs), None):
            self._hangs.setdefault(case.instance, []).append(hang)
        if hang or context.is_lost or any(finding.check == "timeout" for finding in found):
            return True
        # After a failure on the plainest input the others add nothing. But known faults may be about them, and
        # what only --strict fails must not hide what they show without it.
        return found[0].input == case.inputs[0] and not (context.checks.known_faults or context.checks.strict)


def _require_tensors(unknown: set[str], taken: set[str]) -> None:
    if unknown:
        raise ValueError(f"launch() points to {min(unknown)!r}, which is neither an input nor an output")
    if taken:
        raise ValueError(f"launch() has a Workspace {min(taken)!r}, which is the name of an input or output")


def _launch(
    context: Context, kernels: Sequence[Kernel], launches: Launches, tensors: Mapping[str, Tensor]
) -> Callable[..., Mismatch | None] | None:
    """Returns how to compare the outputs, or None after a fault."""
    if context.deadline and time.monotonic() >= context.deadline:
        context.record.add(
            Finding(check="timeout", message=context.checks.out_of_time("the case", context.time_limit))
        )
        return None
    try:
        found = context.run(kernels, launches, tensors)
    except KernelFault as fault:
        if not fault._findings:
            context.record.add(Finding(check=fault.check, message=str(fault)))
        return None
    if not found:
        return find_mismatch
    # NaNs and unwritten elements count as effects of a sanitizer's report that is known.
    explained = any(each.known and check_named(each.check).needs is Needs.SANITIZERS for each in found)
    return find_wrong_number if explained else find_mismatch


def _wrong_outputs(
    case: Case,
    reference: Reference,
    tensors: Mapping[str, Tensor],
    compare: Callable[..., Mismatch | None],
) -> Iterator[Finding]:
    for key, expected in reference.outputs.items():
        if mismatch := compare(tensors[key].array, expected):
            window = part_of(case.instance.operation, Naming).inputs_behind(
                case.problem, reference.inputs, mismatch.coordinates
            )
            yield Finding(check=f"wrong-{key}", message=_describe(key, mismatch), window=window)


def _describe(output: str, mismatch: Mismatch) -> str:
    within = f" ± {mismatch.tolerance:.3g}" if mismatch.tolerance else ""
    return (
        f"{mismatch.count:,} of {mismatch.total:,} elements of {output} differ; the first, at "
        f"{list(mismatch.coordinates)}: got {mismatch.got}, expected {mismatch.expected}{within}"
    )
