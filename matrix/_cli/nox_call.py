"""The options of a nox call, and the folders of its cells: `OUT/TARGET-CELL`, with the shard if there is one."""

import argparse
import io
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import UsageError
from kernelmatrix._cli import test
from kernelmatrix._cli.parser import Parser
from kernelmatrix._model.job import Job
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._results.folder import RUN, StoredRun, last_begun, read_manifest
from kernelmatrix._run.earlier import last_failures

#: These say how a run goes, not what it is. `--resume` takes them from the noxfile, and the rest from the folders.
_NOT_STORED = ("out", "jobs", "tx", "fail_fast", "pdb", "reuse", "resume", "failed")


@dataclass(frozen=True, kw_only=True)
class TargetCall:
    """What a nox call means for one target."""

    job: Job
    #: What `--resume` or `--failed` goes on from: the newest run that was meant for this target.
    latest: Manifest | None

    def folder(self, cell: str | None) -> Path:
        shard = "shard-{}-of-{}".format(*self.job.slice.shard) if self.job.options["shard"] else None
        return self.job.out / "-".join(filter(None, [self.job.request.target[0], cell, shard]))

    def failures(self, cell: str) -> set[str] | None:
        """Of the cell's last run. None if there is none, or if it was a call before the latest, with other options."""
        folder = self.folder(cell)
        if not self.latest or not (folder / RUN).exists():
            return None
        manifest = read_manifest(folder)
        if manifest.invocation != self.latest.invocation and _meaning(manifest) != _meaning(self.latest):
            return None
        return last_failures(folder, manifest)


def parse_call(
    declared: Sequence[str], typed: Sequence[str], *, strict: bool
) -> tuple[argparse.Namespace, argparse.Namespace]:
    """All options, and those typed after `--`. Unless `strict`, the words may be meant for another session."""
    parser = Parser(prog="nox --", allow_abbrev=False, add_help=False)
    test.add_arguments(parser)
    words = [*declared, *typed]
    options = parser.parse_args(words) if strict else _parse_quietly(parser, words)
    only_typed = _parse_quietly(parser, typed)
    options.operation = (
        only_typed.operation or options.operation
    )  # in place of the noxfile's, not beside them
    return options, only_typed


def _parse_quietly(parser: Parser, words: Sequence[str]) -> argparse.Namespace:
    """A note on a repeated option comes once, when the cells run."""
    try:
        with redirect_stderr(said := io.StringIO()):
            return parser.parse_known_args(words)[0]
    except SystemExit:
        sys.stderr.write(said.getvalue())
        raise


def stored_runs(options: argparse.Namespace) -> list[StoredRun]:
    """The cells that `--resume` or `--failed` could go on from."""
    runs = []
    for folder in test.out_folder(options).glob("*/") if options.resume or options.failed else ():
        with suppress(UsageError):  # if it is a cell's, the run says so
            manifest = read_manifest(folder, (options.resume and last_begun(folder)) or RUN)
            if manifest.invocation and (not options.shard or list(options.shard) == manifest.shard):
                runs.append(StoredRun(folder, manifest))
    return runs


def target_call(
    options: argparse.Namespace, typed: argparse.Namespace, runs: Sequence[StoredRun], target: str
) -> TargetCall:
    meant = [run for run in runs if target in _targets(run.manifest)] or runs
    if not meant:
        return TargetCall(
            job=test.job_of(argparse.Namespace(**vars(options) | {"target": [target]}), None), latest=None
        )
    latest = max(meant, key=_age).manifest
    given = vars(typed) | {name: getattr(options, name) for name in _NOT_STORED} | {"target": [target]}
    job = test.job_of(
        argparse.Namespace(**given),
        replace(latest, options={**latest.options, "target": [target], "cell": None}),
    )
    return TargetCall(job=replace(job, out=test.out_folder(options)), latest=latest)


def _targets(manifest: Manifest) -> list[str]:
    return [*manifest.selection, *(manifest.invocation.targets if manifest.invocation else ())]


def _age(run: StoredRun) -> tuple[int, int]:
    invocation = run.manifest.invocation
    return invocation.started if invocation else 0, (
        run.folder / (last_begun(run.folder) or RUN)
    ).stat().st_mtime_ns


def _meaning(manifest: Manifest) -> Mapping[str, Any]:
    return {
        name: value for name, value in manifest.options.items() if name not in ("target", "cell", "failed")
    }
