"""Each test is an instance with one case. It brings its own inputs, kernels and verdict."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from kernelmatrix._digests import digest_of, digest_of_file
from kernelmatrix._model.operation import Suite
from kernelmatrix._programs.ctest import read_tests
from kernelmatrix._programs.record import PROGRAM_INPUT, PROGRAM_PROBLEM
from kernelmatrix._words import some_of
from kernelmatrix.operation import Axis, Instance, Naming, Problem, Size, Sizes, Target, Value, rule

_SCRIPTS = (".sh", ".py", ".cmake")
_LIBRARY = re.compile(r"\.(so(\.\d+)*|co|hsaco)$")
_MAX_CELL_NAME = 80


@dataclass(frozen=True, kw_only=True)
class WholeTest(Problem):
    def __str__(self) -> str:
        return PROGRAM_PROBLEM


@rule
def emulated(target: Target) -> str | None:
    return None if target.vendor == "amd" else f"HIP programs run on the emulator, which lacks {target.name}"


class CTest(Naming, Sizes, Suite[WholeTest]):
    name = "ctest"
    rules = (emulated,)
    problems = (WholeTest(),)
    inputs = (PROGRAM_INPUT,)

    def __init__(self, build: Path) -> None:
        self.build = build
        found = read_tests(build)
        if disabled := [test.name for test in found if test.properties.get("DISABLED")]:
            self.notes = [f"disabled in CMake, and left out: {some_of(disabled)}."]
        #: By name, with those that only set up or clean up a fixture.
        self.tests = {test.name: test for test in found if not test.properties.get("DISABLED")}
        required = {fixture for test in self.tests.values() for fixture in test.listed("FIXTURES_REQUIRED")}
        own = [
            name
            for name, test in self.tests.items()
            if required.isdisjoint([*test.listed("FIXTURES_SETUP"), *test.listed("FIXTURES_CLEANUP")])
        ]
        self.axes = (Axis("test", own),)
        self._digest_of_file = cache(digest_of_file)

    def instance_name(self, values: Mapping[str, Value]) -> str:
        return str(values["test"])

    def cell_name(self, values: Mapping[str, Value]) -> str:
        """GoogleTest's tests of one suite share a cell."""
        return _as_word(re.split(r"[./]", str(values["test"]))[0]) or self.name

    def tile_name(self, values: Mapping[str, Value]) -> str:
        return _as_word("".join(re.split(r"[./]", str(values["test"]), maxsplit=1)[1:]))

    def aliases(self, instance: Instance, config_name: str) -> Iterable[str]:
        return [self.tests[instance.name].ctest_name]

    def size(self, instance: Instance, problem: WholeTest) -> Size:
        return Size(seconds=1.0)

    def program_digest(self, instance: Instance) -> str:
        """Of its definition and of all in the build that it may run. The build's own place does not count."""
        test, root = self.tests[instance.name], self.build.resolve()
        files = [path for word in test.command for path in _programs_named(word, test.folder)]
        built = [path for path in files if path.is_relative_to(root) and _is_elf(path)]
        scripts = [path for path in files if not _is_elf(path)]
        # A script may start any of the build's programs.
        others = [path for path in self._built_files if scripts or not built or _LIBRARY.search(path.name)]
        definition = (
            repr([test.command, test.properties])
            .replace(str(root), "")
            .replace(str(self.build.absolute()), "")
        )
        return digest_of(definition, *map(self._digest_of_file, dict.fromkeys([*built, *scripts, *others])))

    @cached_property
    def _built_files(self) -> list[Path]:
        found = []
        for parent, folders, names in os.walk(self.build.resolve()):
            folders[:] = sorted(set(folders) - {"CMakeFiles", "Testing"})
            paths = (Path(parent, name) for name in sorted(names))
            found += [
                path for path in paths if _LIBRARY.search(path.name) or (_is_program(path) and _is_elf(path))
            ]
        return [path for path in found if path.is_file()]


def _as_word(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text, flags=re.ASCII).strip("_-")[:_MAX_CELL_NAME]


def _programs_named(word: str, folder: Path) -> Iterator[Path]:
    """Other files that a command names may be its outputs."""
    path = folder / word.rpartition("=")[2]
    if os.path.isfile(path) and (path.suffix in _SCRIPTS or _is_program(path)):  # noqa: PTH113 (any word is safe)
        yield path.resolve()


def _is_program(path: Path) -> bool:
    return os.access(path, os.X_OK | os.R_OK) and path.is_file()


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"
