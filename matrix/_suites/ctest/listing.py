"""The tests of a CMake build as ctest lists them, and the folder from which we call ctest."""

import json
import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.native import cmake_program
from kernelmatrix._device.context import Context
from kernelmatrix._device.family import Family
from kernelmatrix._model.results import instance_name
from kernelmatrix._model.targets import DEFAULT_TARGET

CTEST = str(cmake_program("ctest"))


@dataclass(frozen=True, kw_only=True, eq=False)
class Test:
    #: As an instance. Where two folders have a test of one name, the second has #2 after it.
    name: str
    ctest_name: str
    #: Among all tests, and among those of its name. Both count from 1.
    number: int
    namesake: int
    #: Empty if its program is not built.
    command: Sequence[str]
    properties: Mapping[str, Any]

    def listed(self, name: str) -> Sequence[str]:
        values: Sequence[str] = self.properties.get(name, ())
        return values

    @property
    def folder(self) -> Path:
        return Path(self.properties["WORKING_DIRECTORY"])


def as_argument(text: str) -> str:
    """For CMake, in brackets, where nothing in it has a meaning."""
    fence = "=" * (text.count("=") + 1)
    return f"[{fence}[\n{text}]{fence}]"


@contextmanager
def view_of(build: Path, more: str = "") -> Iterator[Path]:
    """A folder that has the build's tests, and `more` commands of CMake. ctest keeps its logs there."""
    build = build.absolute()
    files = {
        "CTestTestfile.cmake": f"subdirs({as_argument(str(build))})\n{more}",
        "CTestCustom.cmake": f"include({as_argument(str(build / 'CTestCustom.cmake'))} OPTIONAL)\n",
    }
    with tempfile.TemporaryDirectory(prefix="kernelmatrix-") as folder:
        for name, text in files.items():
            Path(folder, name).write_bytes(os.fsencode(text))
        yield Path(folder)


def read_tests(build: Path) -> list[Test]:
    if not (build / "CTestTestfile.cmake").is_file():
        what = "has no CTestTestfile.cmake" if build.is_dir() else "is not a folder"
        raise UsageError(
            f"--ctest {build}: {what}. Give the build folder of a project that calls enable_testing()."
        )
    # gtest_discover_tests may start each program to list its tests, and those need a HIP library to load.
    with view_of(build) as folder, Family(Context(DEFAULT_TARGET)) as family:
        server = family.serve_hip(digests=False)
        server.start()
        command, environment = [CTEST, "--show-only=json-v1"], server.environment(os.environ)
        done = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    # What the build's own scripts print comes first.
    start = max(done.stdout.rfind(b"\n{\n"), 0)
    if done.returncode or not done.stdout[start:].lstrip().startswith(b"{"):
        raise UsageError(f"--ctest {build}: ctest cannot list its tests:\n{os.fsdecode(done.stderr).strip()}")
    tests, seen = [], Counter[str]()
    for number, entry in enumerate(json.loads(os.fsdecode(done.stdout[start:]))["tests"], 1):
        name = instance_name(entry["name"])
        seen[name] += 1
        properties = {each["name"]: each["value"] for each in entry.get("properties", ())}
        tests.append(
            Test(
                name=name if seen[name] == 1 else f"{name}#{seen[name]}",
                ctest_name=entry["name"],
                number=number,
                namesake=seen[name],
                command=entry.get("command", ()),
                properties={"WORKING_DIRECTORY": str(build.absolute()), **properties},
            )
        )
    return tests
