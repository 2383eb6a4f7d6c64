"""The run, a line for each stage."""

import resource
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from kernelmatrix._base.errors import Exit
from kernelmatrix._base.progress import stage
from kernelmatrix._base.words import count, sample_note
from kernelmatrix._model.job import Job
from kernelmatrix._model.results import Outcome, Planned, Status
from kernelmatrix._results.claim import REPORTS, Busy, claim
from kernelmatrix._results.folder import PAGE, StoredRun, read_manifest
from kernelmatrix._results.report import Report
from kernelmatrix._results.terminal import SHOWN_GROUPS, report_text
from kernelmatrix._results.verdict import Scope
from kernelmatrix._results.writer import Results, Start
from kernelmatrix._run.earlier import go_on_from_earlier, with_code
from kernelmatrix._run.reuse import Reuse
from kernelmatrix._space.shard import pick
from kernelmatrix._suites.base import Suite, cells_of, open_suite

_SPARE_FILES = 512


@dataclass(frozen=True, kw_only=True)
class Conclusion:
    report: Report
    #: For the terminal.
    text: str
    #: The status of each folder by itself.
    by_cell: Mapping[str | None, Exit]


def run_tests(job: Job) -> Conclusion:
    suite = open_suite(job.request)
    starts = plan_folders(job, suite)
    reuse = Reuse(job, suite)
    with _claim_folders(job, starts) as results:
        results.begin(starts := go_on_from_earlier(job, starts))
        earlier = [result for start in starts for result in start.kept.values()]
        starts = list(map(reuse.take_over, starts))  # what holds by its source need not be built
        code = suite.digest(earlier, [case for start in starts for case in start.to_do])
        results.begin([reuse.take_over(reuse.drop_outdated(with_code(job, start, code))) for start in starts])
        finished = _run_cases(job, suite, results, reuse)
        conclusion = _conclude(job, results, finished=finished)
        if _shrink(suite, results, conclusion.report):
            conclusion = _conclude(job, results, finished=finished)
        return conclusion


def plan_folders(job: Job, suite: Suite) -> list[Start]:
    """One for the whole run, or for each cell of nox."""
    cells = cells_of(suite, job.slice)
    folders = job.nox.folders if job.nox else {job.slice.cell: job.out}
    members = {cell: pick(cells, cell) for cell in folders}
    shared = replace(
        suite.describe(job, [instance for cell in folders for instance in members[cell]]),
        seed=job.seed,
        sample=job.request.sample_name,
        whole=job.request.whole,
        shard=list(job.slice.shard),
        cells=list(cells),
        notes=suite.notes,
        invocation=job.nox.invocation if job.nox else None,
    )
    starts = []
    for cell, folder in folders.items():
        cases = [case for instance in members[cell] for case in suite.cases(instance)]
        instances = {instance: suite.instances[instance] for instance in members[cell]}
        manifest = replace(shared, cell=cell, options={**job.options, "cell": cell}, instances=instances)
        starts.append(Start(folder=folder, manifest=manifest, planned=cases, to_do=cases))
    _print_size(job, suite, starts, len(cells))
    return starts


def _print_size(job: Job, suite: Suite, starts: Sequence[Start], cells: int) -> None:
    instances, where = sum(len(start.manifest.instances) for start in starts), []
    if job.slice.shard[1] > 1:
        where.append("shard {}/{}".format(*job.slice.shard))
    if job.nox and instances:
        where.append(f"{len(starts):,} of {count(cells, 'cell')}")
    elif job.slice.cell:
        where.append(job.slice.cell)
    derived = [case.derived for start in starts for case in start.planned]
    print(
        f"{', '.join(where) or 'selected'}: {count(instances, 'instance')}, "
        f"{count(derived.count(False), 'case')} and {sum(derived):,} derived{sample_note(job.request.sample_name)}",
        flush=True,
    )
    if not instances:
        print(f"this shard is empty: the selection has only {count(len(suite.instances), 'instance')}")


def _claim_folders(job: Job, starts: Sequence[Start]) -> Results:
    """A shard or a cell that runs without nox gets no reports: `merge` writes them."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < len(starts) + _SPARE_FILES:  # each cell's lock is an open file
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (len(starts) + _SPARE_FILES, hard))
    home = None if not job.nox and (job.slice.cell or job.slice.shard[1] > 1) else job.out
    results = Results([start.folder for start in starts], home, coverage=job.checks.coverage)
    if job.nox:
        try:
            results.enter_context(claim(job.out, REPORTS, coverage=job.checks.coverage))
        except Busy:
            results.home = starts[0].folder
            print(f"another run is writing to {job.out}, so this one's report goes to {results.home}")
    return results


def _run_cases(job: Job, suite: Suite, results: Results, reuse: Reuse) -> bool:
    """Returns whether each case to do has its result."""
    cases = [case for start in results.starts for case in start.to_do]
    failed = job.resume and any(result.bad for start in results.starts for result in start.kept.values())
    with stage("checking", len(cases)) as progress:

        def receive(case: Planned, outcome: Outcome) -> bool:
            results.add(
                case, reuse.with_basis(case, outcome), partial(suite.repeat, case, device=outcome.device)
            )
            progress.advance()
            return not (job.fail_fast and outcome.bad)

        if not (job.fail_fast and failed):
            suite.run(cases, receive)
    results.starts = [
        replace(each, manifest=replace(each.manifest, notes=suite.notes)) for each in results.starts
    ]
    return progress.done == len(cases)


def _conclude(job: Job, results: Results, *, finished: bool) -> Conclusion:
    scope = Scope.RERUN if job.failed and finished else Scope.FOLDERS
    others = [StoredRun(folder, read_manifest(folder)) for folder in job.nox.done] if job.nox else []
    report, verdicts = results.conclude(scope, others, more_to_come=bool(job.nox and job.nox.more_to_come))
    where = f"report in {results.home / PAGE}" if results.home else f"results in {job.out}"
    by_cell = {start.manifest.cell: own.exit for start, own in zip(results.starts, verdicts, strict=True)}
    return Conclusion(report=report, text=report_text(report, where), by_cell=by_cell)


def _shrink(suite: Suite, results: Results, report: Report) -> bool:
    """The first failure of each group that the terminal shows. Returns whether any was."""
    firsts = {
        finding.repro: (result, finding)
        for result, finding in (group.members[0] for group in report.groups[:SHOWN_GROUPS])
        if result.status is Status.FAILED and finding.repro not in report.manifest.shrunk
        if any(result.identifier in start.manifest.instances for start in results.starts)
    }
    found, starts = suite.shrink(list(firsts.values())), []
    for start in results.starts:
        own = {r: each for r, each in found.items() if firsts[r][0].identifier in start.manifest.instances}
        starts.append(
            replace(start, manifest=replace(start.manifest, shrunk={**start.manifest.shrunk, **own}))
        )
    results.starts = starts
    return bool(found)
