"""A smallest problem for the first failure of each group that the terminal shows."""

import time
from collections.abc import Callable, Mapping, Sequence

from kernelmatrix._base.progress import stage
from kernelmatrix._base.words import count
from kernelmatrix._device.context import Context
from kernelmatrix._model.case import Case
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.launch import Kernel
from kernelmatrix._model.manifest import Shrunk
from kernelmatrix._model.results import Planned
from kernelmatrix._suites.operations.check import Checker
from kernelmatrix._suites.operations.shrink import shrink
from kernelmatrix._suites.operations.wave_size import passes_with_64_lanes
from kernelmatrix.operation import Instance

#: For all groups together.
SECONDS_FOR_SHRINKING = 20.0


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
            smallest = shrink(case, finding, code[case.instance], context, checker, share)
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
