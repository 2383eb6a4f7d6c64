"""Many results folders in, one out, with its verdict and reports."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernelmatrix._base.errors import UsageError
from kernelmatrix._results.baseline import read_baseline
from kernelmatrix._results.folder import NEXT_RUN, RUN, StoredRun, find_folders, read_manifest
from kernelmatrix._results.parts import join_manifests
from kernelmatrix._results.report import Report
from kernelmatrix._results.writer import Results


def merge(
    roots: Sequence[Path],
    out: Path,
    baseline: Path | None = None,
    vet: Callable[[Sequence[StoredRun]], None] | None = None,
) -> Report:
    """`vet` may refuse the runs, by raising."""
    if baseline and out.resolve() in map(Path.resolve, find_folders(baseline)):
        raise UsageError(f"--out {out}: is also the baseline, which would be lost. Give another folder.")
    runs, unread = _read_inputs(roots, out)
    if not runs:
        raise UsageError(f"nothing to merge: {unread[0]}")
    joined = join_manifests(runs)  # a refusal comes before anything is written
    if vet:
        vet(runs)
    earlier = read_baseline(baseline) if baseline else None
    if _holds_a_run(out):
        raise UsageError(
            f"--out {out}: holds the results of a run, which would be lost. Give another folder."
        )
    with Results([out], out, coverage=False) as results:
        return results.take_over(runs, joined, unread, earlier)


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
        begun = [path.parent for path in sorted(root.rglob(NEXT_RUN))]
        unread += [f"{folder}: a run began there, and ended before its first result." for folder in begun]
        if not found and not begun:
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
