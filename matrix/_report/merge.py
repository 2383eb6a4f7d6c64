"""Many results folders in, one out, with its verdict and reports."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernelmatrix._coverage.files import read_coverage, require_room_for_coverage, write_coverage
from kernelmatrix._errors import UsageError
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._report.baseline import read_baseline
from kernelmatrix._report.claim import claim_for_run
from kernelmatrix._report.files import write_reports
from kernelmatrix._report.folder import (
    RESULTS,
    RUN,
    StoredRun,
    find_folders,
    read_manifest,
    remove_reports,
    start_folder,
    write_manifest,
    write_planned,
)
from kernelmatrix._report.parts import join_manifests
from kernelmatrix._report.report import Report, report_of
from kernelmatrix._report.verdict import Scope, judge


def merge(
    roots: Sequence[Path],
    out: Path,
    baseline: Path | None = None,
    vet: Callable[[Manifest], None] | None = None,
) -> Report:
    """`vet` may refuse the runs, by raising."""
    if baseline and out.resolve() in map(Path.resolve, find_folders(baseline)):
        raise UsageError(f"--out {out}: is also the baseline, which would be lost. Give another folder.")
    runs, unread = _read_inputs(roots, out)
    if not runs:
        raise UsageError(f"nothing to merge: {unread[0]}")
    joined = join_manifests(runs)  # a refusal comes before anything is written
    if vet:
        vet(joined)
    earlier = read_baseline(baseline) if baseline else None
    if _holds_a_run(out):
        raise UsageError(
            f"--out {out}: holds the results of a run, which would be lost. Give another folder."
        )
    coverage = read_coverage([run.folder for run in runs])
    with claim_for_run(out):
        if coverage:
            require_room_for_coverage(out)
        remove_reports(out)
        # Until the end, the folder reads as a merge of nothing, which the next merge may write over.
        start_folder(out, replace(joined, parts=[], gate=[], instances={}, exit=None), [], [])
        with (out / RESULTS).open("wb") as results:
            verdict = judge(runs, Scope.SELECTION, unread=unread, copy=results.write)
        write_planned(out, verdict.ledger.planned())
        if coverage:
            write_coverage(out, coverage)
        report = report_of(verdict, [out], earlier)
        write_reports(report, out)
        write_manifest(out, replace(verdict.manifest, exit=verdict.exit))
    return report


def _holds_a_run(folder: Path) -> bool:
    with suppress(UsageError):  # claiming the folder says what else it holds
        return read_manifest(folder).parts is None
    return False


def _read_inputs(roots: Sequence[Path], out: Path) -> tuple[list[StoredRun], list[str]]:
    """The runs at and below `roots`, and a sentence for each that cannot be read and each root that has none."""
    runs: list[StoredRun] = []
    unread = []
    for root in roots:
        found = sorted(path.parent for path in root.rglob(RUN))
        others = [folder for folder in found if folder.resolve() != out.resolve()]
        if found and not others:
            raise UsageError(f"--out {out}: is also an input, which would be lost. Give another folder.")
        if not found:
            unread.append(f"{root}: {f'holds no {RUN}' if root.is_dir() else 'no such folder'}.")
        for folder in others:
            try:
                manifest = read_manifest(folder)
            except UsageError as error:
                unread.append(str(error))
                continue
            if manifest.parts == []:
                unread.append(f"{folder}: holds a merge that did not finish.")
                continue
            # Every shard repeats the gate, which can be large.
            repeats = any(run.manifest.gate == manifest.gate for run in runs)
            runs.append(StoredRun(folder, replace(manifest, gate=[]) if repeats else manifest))
    return runs, unread
