"""A smallest problem for the first failure of each group that the terminal shows."""

import time
from collections.abc import Sequence
from dataclasses import replace

from kernelmatrix._build.builder import Build
from kernelmatrix._checks.check import Checker
from kernelmatrix._checks.shrink import can_shrink, shrink
from kernelmatrix._model.manifest import Shrunk
from kernelmatrix._model.results import Status
from kernelmatrix._progress import stage
from kernelmatrix._report.folder import StoredRun
from kernelmatrix._report.report import Report
from kernelmatrix._report.terminal import SHOWN_GROUPS
from kernelmatrix._run.job import Job
from kernelmatrix._run.plan import Plan
from kernelmatrix._run.wave_size import passes_with_64_lanes
from kernelmatrix._words import count

#: For all groups together.
SECONDS_FOR_SHRINKING = 20.0


def shrink_failures(
    job: Job, plan: Plan, runs: Sequence[StoredRun], report: Report, built: Build
) -> list[StoredRun]:
    """The runs, one for each portion of the plan, with what was found."""
    firsts = {
        finding.repro: (result, finding)
        for g in report.groups[:SHOWN_GROUPS]
        for result, finding in g.members[:1]
    }
    wanted = {result.id for result, _ in firsts.values()}
    cases = {
        case.id: case for portion in plan.portions for case in portion.cases if wanted and case.id in wanted
    }
    queue = [
        (cases[result.id], finding, plan.devices[result.target])
        for repro, (result, finding) in firsts.items()
        if result.status is Status.FAILED and repro not in report.manifest.shrunk
        if result.id in cases and cases[result.id].instance in built.built
        if result.target in plan.devices and can_shrink(finding, plan.devices[result.target])
    ]
    if not queue or job.request.ctest:
        return list(runs)
    print(
        f"{count(report.tally.bad, 'case')} failed; shrinking for at most {SECONDS_FOR_SHRINKING:g} s",
        flush=True,
    )
    checker, deadline = Checker(job.seed, strict=job.strict), time.monotonic() + SECONDS_FOR_SHRINKING
    found = []
    with stage("shrinking", len(queue)) as progress:
        for at, (case, finding, device) in enumerate(queue):
            if (share := (deadline - time.monotonic()) / (len(queue) - at)) <= 0:
                break
            smallest = shrink(case, finding, built.built[case.instance].code, device, checker, share)
            checker.timeout = share
            failing = case._replace(inputs=(finding.input,))
            shrunk = Shrunk(
                problem=str(smallest.case.problem),
                reason=smallest.finding.reason,
                window=smallest.finding.window,
                repro=job.repro(smallest.case, finding.input, device.name),
                out_of_time=smallest.out_of_time,
                with_64_lanes=passes_with_64_lanes(failing, device, checker),
            )
            found.append((case.instance.identifier, finding.repro, shrunk))
            progress.advance()

    def with_found(run: StoredRun) -> StoredRun:
        own = {repro: shrunk for identifier, repro, shrunk in found if identifier in run.manifest.instances}
        return StoredRun(run.folder, replace(run.manifest, shrunk={**run.manifest.shrunk, **own}))

    return list(map(with_found, runs))
