"""The tests of a CMake build, as ctest lists them, and what their properties mean (cmake-properties(7))."""

import json
import os
import re
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cmake

from kernelmatrix._errors import UsageError
from kernelmatrix._model.targets import DEFAULT_TARGET
from kernelmatrix._programs.names import instance_name
from kernelmatrix._programs.outcome import OwnVerdict, describe_ending
from kernelmatrix._programs.record import Record
from kernelmatrix._programs.server import Server

#: What ENVIRONMENT_MODIFICATION puts between the parts of each kind of value.
_SEPARATORS = {"string": "", "path_list": os.pathsep, "cmake_list": ";"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Test:
    #: As an instance. Where two folders have a test of one name, the second has #2 after it.
    name: str
    ctest_name: str
    #: Empty if its program is not built.
    command: Sequence[str]
    properties: Mapping[str, Any]

    def listed(self, name: str) -> Sequence[str]:
        values: Sequence[str] = self.properties.get(name, ())
        return values

    @property
    def folder(self) -> Path:
        return Path(self.properties["WORKING_DIRECTORY"])

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        first = dict(given)
        for entry in self.listed("ENVIRONMENT"):
            name, has_value, value = entry.partition("=")
            _set(first, name, value if has_value else None)
        changed = dict(first)
        for entry in self.listed("ENVIRONMENT_MODIFICATION"):
            name, _, change = entry.partition("=")
            how, _, value = change.partition(":")
            kind, _, end = how.rpartition("_")
            if how in ("set", "unset", "reset"):
                _set(changed, name, {"set": value, "unset": None, "reset": first.get(name)}[how])
            elif kind in _SEPARATORS and end in ("append", "prepend"):
                parts = [changed[name], value] if changed.get(name) else [value]
                changed[name] = _SEPARATORS[kind].join(parts if end == "append" else parts[::-1])
            else:
                raise ValueError(f'its ENVIRONMENT_MODIFICATION has "{entry}", which ctest does not know')
        return changed

    def judge(self, status: int, output: str) -> OwnVerdict:
        """As ctest would."""
        if status < 0:
            return OwnVerdict(failure=describe_ending(status))
        if status == self.properties.get("SKIP_RETURN_CODE") or self._matches(
            "SKIP_REGULAR_EXPRESSION", output
        ):
            return OwnVerdict(skip="the test skipped itself")
        failure = None
        if self._matches("FAIL_REGULAR_EXPRESSION", output):
            failure = "its output matches its FAIL_REGULAR_EXPRESSION"
        elif not self.listed("PASS_REGULAR_EXPRESSION"):
            failure = describe_ending(status) if status else None
        elif not self._matches("PASS_REGULAR_EXPRESSION", output):
            failure = "its output does not match its PASS_REGULAR_EXPRESSION"
        if self.properties.get("WILL_FAIL"):
            failure = None if failure else "it passed, although it is marked WILL_FAIL"
        return OwnVerdict(failure=failure)

    def _matches(self, name: str, output: str) -> bool:
        return any(re.search(python_pattern(pattern), output, re.DOTALL) for pattern in self.listed(name))


def python_pattern(pattern: str) -> str:
    """CMake's expressions have no classes such as \\d, and no counts in braces. In brackets, nothing is escaped."""

    def translate(found: re.Match[str]) -> str:
        if found["escaped"]:
            return re.escape(found["escaped"])
        if found["members"]:
            return f"[{found['negated']}{'-'.join(map(re.escape, found['members'].split('-')))}]"
        return r"\Z" if found[0] == "$" else re.escape(found[0])

    return re.sub(
        r"\\(?P<escaped>.)|\[(?P<negated>\^?)(?P<members>.[^]]*)]|[${}]", translate, pattern, flags=re.DOTALL
    )


def read_tests(build: Path) -> list[Test]:
    if not (build / "CTestTestfile.cmake").is_file():
        what = "has no CTestTestfile.cmake" if build.is_dir() else "is not a folder"
        raise UsageError(
            f"--ctest {build}: {what}. Give the build folder of a project that calls enable_testing()."
        )
    command = [f"{cmake.CMAKE_BIN_DIR}/ctest", "--show-only=json-v1"]
    # gtest_discover_tests may start each program to list its tests, and those need a HIP library to load.
    with Server(Record(DEFAULT_TARGET)) as server:
        server.start()
        done = subprocess.run(
            command,
            cwd=build,
            env=server.environment(os.environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    # What the build's own scripts print comes first.
    start = max(done.stdout.rfind(b"\n{\n"), 0)
    if done.returncode or not done.stdout[start:].lstrip().startswith(b"{"):
        raise UsageError(f"--ctest {build}: ctest cannot list its tests:\n{os.fsdecode(done.stderr).strip()}")
    tests, seen = [], Counter[str]()
    for entry in json.loads(os.fsdecode(done.stdout[start:]))["tests"]:
        name = instance_name(entry["name"])
        seen[name] += 1
        properties = {each["name"]: each["value"] for each in entry.get("properties", ())}
        tests.append(
            Test(
                name=name if seen[name] == 1 else f"{name}#{seen[name]}",
                ctest_name=entry["name"],
                command=entry.get("command", ()),
                properties={"WORKING_DIRECTORY": str(build.absolute()), **properties},
            )
        )
    return tests


def _set(environment: dict[str, str], name: str, value: str | None) -> None:
    if value is None:
        environment.pop(name, None)
    else:
        environment[name] = value
