"""From a failing case to a smallest one that fails the same way."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from kernelmatrix._base.progress import stage
from kernelmatrix._base.words import count
from kernelmatrix._device.context import Context
from kernelmatrix._model.case import Case
from kernelmatrix._model.check_table import check_named
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.launch import Kernel
from kernelmatrix._model.manifest import Shrunk
from kernelmatrix._model.results import Planned
from kernelmatrix._suites.operations.check import Checker
from kernelmatrix._suites.operations.wave_size import passes_with_64_lanes
from kernelmatrix.operation import Instance

#: For all groups together.
SECONDS_FOR_SHRINKING = 20.0
_MAX_TRIES = 600


@dataclass(frozen=True)
class _Smallest:
    case: Case
    finding: Finding
    out_of_time: bool


def can_shrink(finding: Finding, context: Context) -> bool:
    """Shrinking runs in the main process, which a fault on a GPU may end. A hang takes too long."""
    return finding.check.startswith("wrong-") if context.gpu else not check_named(finding.check).hangs


def shrink_failures(
    queue: Sequence[tuple[Case, Finding, Context]],
    code: Mapping[Instance, Sequence[Kernel]],
    seed: int,
    repeat: Callable[[Planned, str, str], str],
) -> dict[str, Shrunk]:
    """By the `repro` of each finding."""
    if queue:
        print(f"shrinking {count(len(queue), 'failure')} for at most {SECONDS_FOR_SHRINKING:g} s", flush=True)
    checker, deadline, found = Checker(seed), time.monotonic() + SECONDS_FOR_SHRINKING, {}
    with stage("shrinking", len(queue)) as progress:
        for at, (case, finding, context) in enumerate(queue):
            if (share := (deadline - time.monotonic()) / (len(queue) - at)) <= 0:
                break
            smallest = _shrink(case, finding, code[case.instance], context, checker, share)
            checker.timeout = share
            found[finding.repro] = Shrunk(
                problem=str(smallest.case.problem),
                reason=smallest.finding.reason,
                window=smallest.finding.window,
                repro=repeat(smallest.case.planned, finding.input, context.name),
                out_of_time=smallest.out_of_time,
                with_64_lanes=passes_with_64_lanes(case._replace(inputs=(finding.input,)), context, checker),
            )
            progress.advance()
    return found


def _shrink(
    case: Case, finding: Finding, code: Sequence[Kernel], context: Context, checker: Checker, seconds: float
) -> _Smallest:
    """Takes the first smaller problem that the same check fails, until there is none or the time is up."""
    deadline = time.monotonic() + seconds
    case = case._replace(inputs=(finding.input,))
    tried = {case.problem}
    # The failure is known already, so whatever the operation's `smaller` or `applies` raises only ends the search.
    with suppress(Exception), _interrupted_after(seconds):
        problems = iter(case.problem.smaller())
        while (problem := next(problems, None)) is not None:
            left = deadline - time.monotonic()
            if left <= 0 or len(tried) > _MAX_TRIES or context.is_lost:
                break
            if problem in tried:
                continue
            tried.add(problem)
            if case.instance.operation.applies(case.instance, problem):
                checker.timeout = left
                findings = checker.check(case._replace(problem=problem), code, context).findings
                if same := next((found for found in findings if found.check == finding.check), None):
                    case, finding, problems = case._replace(problem=problem), same, iter(problem.smaller())
    return _Smallest(case, finding, out_of_time=time.monotonic() >= deadline)


@contextmanager
def _interrupted_after(seconds: float) -> Iterator[None]:
    """The device keeps to the time by itself, but a reference may not."""

    def interrupt(*_: object) -> None:
        raise TimeoutError

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
