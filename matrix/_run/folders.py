"""The folders of a run: claimed, started, and closed with their verdict."""

import resource
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kernelmatrix._build.builder import Build
from kernelmatrix._coverage.files import require_room_for_coverage
from kernelmatrix._errors import Exit
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._report.claim import REPORTS, Busy, claim, claim_for_run
from kernelmatrix._report.files import write_reports
from kernelmatrix._report.folder import (
    PAGE,
    StoredRun,
    read_manifest,
    remove_reports,
    start_folder,
    write_manifest,
)
from kernelmatrix._report.report import Report, report_of
from kernelmatrix._report.terminal import report_text
from kernelmatrix._report.verdict import Scope, Verdict, judge
from kernelmatrix._run.describe import device_kind
from kernelmatrix._run.earlier import Start
from kernelmatrix._run.job import Job
from kernelmatrix._run.plan import Plan
from kernelmatrix.operation import Instance

_SPARE_FILES = 512


@dataclass(frozen=True, kw_only=True)
class Conclusion:
    report: Report
    #: For the terminal.
    text: str
    #: The status of each folder by itself.
    by_cell: Mapping[str | None, Exit]


@contextmanager
def claim_folders(job: Job, plan: Plan) -> Iterator[Path | None]:
    """Gives the folder for the reports. A shard or a cell that runs without nox has none: `merge` writes them."""
    _allow_open_files(len(plan.portions) + _SPARE_FILES)
    with ExitStack() as claims:
        for portion in plan.portions:
            claims.enter_context(claim_for_run(portion.folder))
        home = job.out
        if job.nox:
            if job.coverage:
                require_room_for_coverage(home)
            try:
                claims.enter_context(claim(home, REPORTS))
            except Busy:
                home = plan.portions[0].folder
                print(f"another run is writing to {job.out}, so this one's report goes to {home}")
        yield None if not job.nox and (job.slice.cell or job.slice.shard[1] > 1) else home


def _allow_open_files(needed: int) -> None:
    """Each cell's lock is an open file."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < needed:
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))


def clear_new_folders(starts: Sequence[Start], home: Path | None) -> None:
    """Before the build, so that `--resume` after an interrupted build goes on with this run, not an older one.

    A folder that goes on from an earlier run waits for the build, which may yet refuse it.
    """
    for start in starts:
        if not start.earlier:
            remove_reports(home or start.portion.folder)
            _start(StoredRun(start.portion.folder, start.portion.manifest), start)


def start_folders(
    starts: Sequence[Start], home: Path | None, built: Build, opaque: Collection[Instance]
) -> list[StoredRun]:
    if home:
        remove_reports(home)
    runs = []
    for start in starts:
        portion = start.portion
        entries = dict(portion.manifest.instances)
        for instance in portion.instances:
            if instance in built.built:
                entries[instance.identifier] = replace(
                    entries[instance.identifier], resources=built.built[instance].resources
                )
        repros = {finding.repro for result in start.kept.values() for finding in result.findings}
        manifest = replace(
            portion.manifest,
            instances=entries,
            code={
                i.identifier: built.built[i].digest for i in (*portion.instances, *opaque) if i in built.built
            },
            to_rerun=sorted(start.to_rerun),
            shrunk={repro: found for repro, found in start.earlier.shrunk.items() if repro in repros}
            if start.earlier
            else {},
        )
        runs.append(StoredRun(portion.folder, manifest))
        _start(runs[-1], start)
    return runs


def _start(run: StoredRun, start: Start) -> None:
    remove_reports(run.folder)
    start_folder(run.folder, run.manifest, (case.id for case in start.portion.cases), start.kept.values())


def conclude(job: Job, runs: Sequence[StoredRun], home: Path | None, *, finished: bool) -> Conclusion:
    """Writes each folder's exit status, and the reports. `finished` says that no case to do is without a result."""
    scope = Scope.RERUN if job.failed and finished else Scope.FOLDERS
    done = [StoredRun(folder, read_manifest(folder)) for folder in job.nox.done] if job.nox else []
    verdict = judge([*done, *runs], scope, more_to_come=bool(job.nox and job.nox.more_to_come))
    report = report_of(verdict, [run.folder for run in (*done, *runs)])
    if home:
        write_reports(report, home)
    by_cell = {}
    for run in runs:
        own = judge([run], scope, more_to_come=True) if job.nox else verdict
        by_cell[run.manifest.cell] = own.exit
        write_manifest(run.folder, _with_outcome(run.manifest, own))
    where = f"report in {home / PAGE}" if home else f"results in {job.out}"
    return Conclusion(report=report, text=report_text(report, where), by_cell=by_cell)


def _with_outcome(manifest: Manifest, verdict: Verdict) -> Manifest:
    manifest = replace(manifest, exit=verdict.exit)
    if not manifest.devices:  # remote workers chose their own
        kinds: dict[str, set[str]] = {}
        for identifier, row in verdict.ledger.rows.items():
            kinds.setdefault(identifier.partition("@")[2], set()).update(map(device_kind, row.devices))
        joined = {target: " and ".join(sorted(found)) for target, found in kinds.items() if found}
        manifest = replace(manifest, devices=verdict.manifest.devices, device_kinds=joined)
    return manifest
