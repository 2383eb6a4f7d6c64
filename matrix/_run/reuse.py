"""What a pass rests on, and so whether it still holds: for `--reuse`, and for the results that `--resume` keeps.

A pass is stored with its `basis`: digests, any one of which stands for all that was known to decide it. What only
the run could tell is in its `reads` and `programs`.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path

from kernelmatrix._base.digests import digest_of, digest_of_file, digest_of_files
from kernelmatrix._base.paths import EMULATOR_SOURCES
from kernelmatrix._base.words import count
from kernelmatrix._model.job import Job
from kernelmatrix._model.manifest import InstanceEntry
from kernelmatrix._model.results import EMULATOR, UNKNOWN_READS, Outcome, Planned, Result, Status
from kernelmatrix._results.folder import find_folders, read_manifest, read_results
from kernelmatrix._results.writer import Start
from kernelmatrix._suites.base import Suite

_DIGITS = 16
_SOURCES = (".py", ".cpp", ".h", ".inc")


class Reuse:
    def __init__(self, job: Job, suite: Suite) -> None:
        """It reads the passes now, as the run may write over them."""
        self._job, self._suite, checks = job, suite, job.checks
        self._common = digest_of(
            _installation(), repr((job.seed, checks.sanitize, checks.strict, checks.known_faults))
        )
        self._digest_of = cache(lambda name: digest_of_file(suite.root / name))
        self._passes: dict[str, list[Result]] = {}
        self._taken: set[str] = set()
        self._entries: dict[str, InstanceEntry] = {}
        if job.reuse and checks.coverage:
            print("--reuse: every case runs, as --coverage has to count it")
        elif job.reuse:
            self._read(Path(job.reuse))

    def with_basis(self, case: Planned, outcome: Outcome) -> Outcome:
        """A pass on a GPU has none, as that has a driver of which we know nothing."""
        if outcome.status is not Status.PASSED or UNKNOWN_READS in outcome.reads:
            return replace(outcome, reads={}) if outcome.reads else outcome
        basis = self._basis(case) if outcome.device == EMULATOR else []
        return replace(outcome, basis=basis[:1] if outcome.warnings else basis) if basis else outcome

    def take_over(self, start: Start) -> Start:
        """By all that the suite knows by now."""
        taken = {}
        for case in start.to_do if self._passes else ():
            if earlier := self._passes.get(case.id):
                basis = self._basis(case)
                for result in [each for each in earlier if self._holds(each, basis)][:1]:
                    # The last is that of the machine code, which may not be built this time.
                    now = result.basis if result.warnings else [*dict.fromkeys([*basis, result.basis[-1]])]
                    origin = result.reused_from or str(Path(str(self._job.reuse)))
                    taken[case.id] = replace(
                        result, basis=now, derived=case.derived, reused=True, reused_from=origin
                    )
        self._taken |= taken.keys()
        instances, reused = start.manifest.instances, {result.identifier for result in taken.values()}
        known = {
            i: replace(instances[i], resources=self._entries[i].resources)
            for i in reused & self._entries.keys()
        }
        return replace(
            start,
            manifest=replace(start.manifest, instances={**instances, **known}),
            to_do=[case for case in start.to_do if case.id not in taken],
            kept={**start.kept, **taken},
        )

    def drop_outdated(self, start: Start) -> Start:
        """Of the results that an earlier run has left in the folder."""
        kept = ((case, start.kept[case.id]) for case in start.planned if case.id in start.kept)
        dropped = {
            case.id: case
            for case, result in kept
            if result.basis and case.id not in self._taken and not self._holds(result, self._basis(case))
        }
        if dropped:
            print(
                f"{count(len(dropped), 'result')} in {start.folder} no longer count: a file or a package has changed"
            )
        return replace(
            start,
            to_do=[*start.to_do, *(dropped.values() if self._job.resume else ())],
            kept={name: result for name, result in start.kept.items() if name not in dropped},
        )

    def _basis(self, case: Planned) -> list[str]:
        own = repr((self._common, case.id, *case.inputs))
        return [digest_of(each, own)[:_DIGITS] for each in self._suite.basis(case)]

    def _holds(self, result: Result, basis: Sequence[str]) -> bool:
        files = (*result.reads.items(), *result.programs.items())
        return not set(basis).isdisjoint(result.basis) and all(
            self._digest_of(name) == digest for name, digest in files
        )

    def _read(self, root: Path) -> None:
        if not (folders := find_folders(root)):
            print(f"--reuse: {root} holds no results, so every case runs")
        for folder in folders:
            self._entries |= read_manifest(folder).instances
            for result in read_results(folder):
                if (
                    result.status is Status.PASSED
                    and result.basis
                    and result.identifier in self._suite.instances
                ):
                    self._passes.setdefault(result.id, []).append(result)


@cache
def _installation() -> str:
    """The emulator, the checks and the shipped references; Python, and the release of every package."""
    folders = (
        Path(__file__).parents[1],
        EMULATOR_SOURCES,
        Path(str(resources.files("kernelmatrix.reference"))),
    )
    files = [path for folder in folders for path in sorted(folder.rglob("*.*")) if path.suffix in _SOURCES]
    packages = []
    for folder in filter(None, sys.path):
        with suppress(OSError):
            packages += [name for name in os.listdir(folder) if name.endswith(".dist-info")]  # noqa: PTH208
    return digest_of(digest_of_files(files), str(sys.version_info[:2]), *sorted(set(packages)))
