"""What `--resume` and `--failed` take from the run that is already in the folder."""

from collections.abc import Sequence
from pathlib import Path

from kernelmatrix._errors import NothingSelected, UsageError
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Result
from kernelmatrix._report.folder import FAILURES_ONLY, RUN, Run, read_planned, read_results, read_run
from kernelmatrix._report.manifest import disagreement
from kernelmatrix._run.job import Job


def last_failures(folder: Path) -> set[str]:
    """Of an interrupted rerun, also the failures that it did not get to."""
    run = read_run(folder)
    results = list(read_results(folder))
    unfinished = (
        set(read_planned(folder)) - {result.id for result in results}
        if run["options"].get("failed")
        else set()
    )
    return unfinished | {result.id for result in results if result.bad}


def take_up(job: Job, run: Run, cases: Sequence[Case]) -> tuple[Sequence[Case], list[Result]]:
    """The cases that this run answers for, and the earlier results that still stand for some of them."""
    if not job.failed and not (job.resume and (job.out / RUN).exists()):
        return cases, []
    earlier = read_run(job.out)
    different = disagreement(run, earlier)
    if (
        any(run[key] != earlier[key] for key in ("shard", "cell"))
        or run["selection"].keys() != earlier["selection"].keys()
    ):
        different = "shard, cell or target"
    if not job.failed and different:
        raise UsageError(f"--resume: {job.out} holds a run with another {different}. Give another --out.")
    kept = {} if different else {result.id: result for result in read_results(job.out)}
    if not different:
        run |= {key: earlier[key] for key in ("shrunk", "instances")}  # with what was built and found
    wanted = set(read_planned(job.out)) if earlier["sample"] == FAILURES_ONLY else None
    if job.failed:
        failures = last_failures(job.out) & {case.id for case in cases}
        if not failures:
            raise NothingSelected(f"--failed: no selected case failed in {job.out}.")
        kept = {name: result for name, result in kept.items() if name not in failures}
        # After a change to the kernel, the earlier passes say nothing. Then only the failures are planned.
        if different or len(kept) + len(failures) < len(cases):
            wanted, kept = failures, {}
    if wanted is not None:
        run |= {"sample": FAILURES_ONLY, "whole": False}
        cases = [case for case in cases if case.id in wanted]
    return cases, [kept[case.id] for case in cases if case.id in kept]
