"""Each test is an instance with one case. It brings its own inputs, kernels and verdict."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from glob import escape
from itertools import groupby
from pathlib import Path

from kernelmatrix._base.digests import digest_of, digest_of_file
from kernelmatrix._base.errors import NothingSelected, UsageError, one_of, suggest
from kernelmatrix._base.words import some_of
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.job import REPRO_FOLDER, Job
from kernelmatrix._model.manifest import InstanceEntry, Manifest, Shrunk, Tested
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import Planned, Result
from kernelmatrix._model.targets import DEFAULT_TARGET, TARGETS
from kernelmatrix._space.shard import Load, microseconds
from kernelmatrix._suites.base import Code, Receiver, new_manifest, selected
from kernelmatrix._suites.ctest.listing import Test, read_tests
from kernelmatrix._suites.ctest.runner import Runner
from kernelmatrix._suites.program.cases import with_other_programs
from kernelmatrix._suites.program.reads import settings_of_programs

_SCRIPTS = (".sh", ".py", ".cmake")
_LIBRARY = re.compile(r"\.(so(\.\d+)*|co|hsaco)$")
_MAX_CELL_NAME = 80


class CTest:
    def __init__(self, request: Request) -> None:
        if others := replace(request, ctest=None, target=(), only=()).arguments():
            raise UsageError(
                f"{others[0].partition('=')[0]} does not go with --ctest, whose tests --only selects."
            )
        self._request, self._build = request, Path(str(request.ctest))
        self.root, self._digests = self._build.resolve(), cache(self._digest_of)
        targets = request.targets or [DEFAULT_TARGET]
        if lacking := [target for target in targets if TARGETS[target].vendor != "amd"]:
            raise NothingSelected(
                f"nothing is selected: HIP programs run on the emulator, which lacks {lacking[0]}."
            )
        self._all = read_tests(self._build)
        every = {f"{test.name}@{target}": test for target in targets for test in _cases_among(self._all)}
        if not every:
            raise NothingSelected(
                f"nothing is selected: ctest finds no test in {self._build} that is not disabled."
            )
        matched = {
            glob: {
                i
                for i, t in every.items()
                if any(fnmatchcase(name, glob) for name in (t.name, t.ctest_name, i))
            }
            for glob in request.only
        }
        self._tests = {
            i: test for i, test in every.items() if not matched or any(i in m for m in matched.values())
        }
        if not self._tests:
            hint = suggest(request.only[0], (test.name for test in self._all[:2000]))
            why = f"--only {one_of(request.only)} matches none of the {len(every):,} instances.{hint}"
            raise NothingSelected(f"nothing is selected: {why}")
        self.instances: Mapping[str, InstanceEntry] = {
            i: _entry(test.name) for i, test in self._tests.items()
        }
        self.notes: Sequence[str] = [
            f"--only {glob} selects no instance." for glob in matched if not matched[glob]
        ]
        if disabled := [test.name for test in self._all if test.properties.get("DISABLED")]:
            self.notes = [*self.notes, f"disabled in CMake, and left out: {some_of(disabled)}."]

    def cases(self, instance: str) -> list[Planned]:
        name, _, target = instance.partition("@")
        return [Planned(name, target)]

    def loads(self) -> list[Load]:
        return [
            Load(i, i.partition("@")[2], (entry.cell,), microseconds(1))
            for i, entry in self.instances.items()
        ]

    def describe(self, job: Job, instances: Sequence[str]) -> Manifest:
        self._job = job
        print(f"testing the tests of {self._build} with ctest, on the emulator")
        for note in self.notes:
            print(f"note: {note}")
        tested = Tested(digest="", origin=str(self._build), kernel="their own kernels")
        selection = selected((instance, self.cases(instance), ()) for instance in self.instances)
        return new_manifest("ctest", job.checks, selection, operations={"ctest": tested})

    def digest(self, kept: Sequence[Result], to_do: Sequence[Planned]) -> dict[str, Code]:
        outdated = with_other_programs(kept, self._build)
        return {
            i: Code(self._digests(test), opaque=True, outdated=i in outdated)
            for i, test in self._tests.items()
        }

    def basis(self, case: Planned) -> Sequence[str]:
        return [digest_of(self._digests(self._tests[case.identifier]), *settings_of_programs())]

    def run(self, cases: Sequence[Planned], receive: Receiver) -> None:
        """One target after another, since they share the fixtures."""

        def call_of(case: Planned) -> tuple[str, int]:
            return case.target, self._tests[case.identifier].namesake

        for (target, _), group in groupby(sorted(cases, key=call_of), call_of):
            wanted = {self._tests[case.identifier]: case for case in group}
            runner = Runner(self._build, self._all, target, self._job.checks, self._job.jobs)
            goes_on = runner.run(list(wanted), lambda test, outcome: receive(wanted[test], outcome))  # noqa: B023
            self.notes = list(dict.fromkeys([*self.notes, *runner.cases.notes]))
            if not goes_on:
                return

    def repeat(self, case: Planned, input_name: str, device: str) -> str:
        request = Request(ctest=self._request.ctest, target=[case.target], only=[escape(case.instance)])
        return request.command(*self._job.checks.arguments(), "--out", REPRO_FOLDER)

    def shrink(self, failures: Sequence[tuple[Result, Finding]]) -> dict[str, Shrunk]:
        """A test has no smaller problem."""
        return {}

    def _digest_of(self, test: Test) -> str:
        """Of its definition and of all that it may run, as far as that shows before it has run."""
        root = self._build.resolve()
        files = [path for word in test.command for path in _programs_named(word, test.folder)]
        # A program on the PATH, such as a shell, is the machine's and differs from one to the next.
        programs = [
            path for path in files if _is_elf(path) and (path.is_relative_to(root) or not _is_tool(path))
        ]
        scripts = [path for path in files if not _is_elf(path)]
        # A script may start any of the build's programs.
        others = [path for path in self._built_files if scripts or not programs or _LIBRARY.search(path.name)]
        definition = repr([test.command, test.properties])
        definition = definition.replace(str(root), "").replace(str(self._build.absolute()), "")
        return digest_of(definition, *map(digest_of_file, dict.fromkeys([*programs, *scripts, *others])))

    @cached_property
    def _built_files(self) -> list[Path]:
        found = []
        for parent, folders, names in os.walk(self._build.resolve()):
            folders[:] = sorted(set(folders) - {"CMakeFiles", "Testing"})
            paths = (Path(parent, name) for name in sorted(names))
            found += [
                path for path in paths if _LIBRARY.search(path.name) or (_is_program(path) and _is_elf(path))
            ]
        return [path for path in found if path.is_file()]


def _cases_among(tests: Sequence[Test]) -> list[Test]:
    """Without those that only set up or clean up a fixture."""
    enabled = [test for test in tests if not test.properties.get("DISABLED")]
    required = {fixture for test in enabled for fixture in test.listed("FIXTURES_REQUIRED")}
    roles = "FIXTURES_SETUP", "FIXTURES_CLEANUP"
    return [test for test in enabled if all(required.isdisjoint(test.listed(role)) for role in roles)]


def _entry(name: str) -> InstanceEntry:
    """GoogleTest's tests of one suite share a cell."""
    words = (
        re.sub(r"[^\w-]+", "_", part, flags=re.ASCII) for part in [*re.split(r"[./]", name, maxsplit=1), ""]
    )
    cell, tile, *_ = (word.strip("_-")[:_MAX_CELL_NAME] for word in words)
    return InstanceEntry(cell=cell or "ctest", tile=tile, values={"test": name})


def _programs_named(word: str, folder: Path) -> Iterator[Path]:
    """Other files that a command names may be its outputs."""
    path = folder / word.rpartition("=")[2]
    if os.path.isfile(path) and (path.suffix in _SCRIPTS or _is_program(path)):  # noqa: PTH113 (any word is safe)
        yield path.resolve()


def _is_tool(path: Path) -> bool:
    return path.is_relative_to("/usr") or Path(shutil.which(path.name) or "/").resolve() == path


def _is_program(path: Path) -> bool:
    return os.access(path, os.X_OK | os.R_OK) and path.is_file()


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"
