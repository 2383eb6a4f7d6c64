"""Runs one test of ctest on the emulator, with its output kept and a time limit."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from typing import IO

from kernelmatrix._coverage.profile import Profile
from kernelmatrix._model.checks import TIMEOUT
from kernelmatrix._model.results import Outcome
from kernelmatrix._programs.ctest import Test
from kernelmatrix._programs.outcome import OwnVerdict, outcome_of
from kernelmatrix._programs.record import Record
from kernelmatrix._programs.server import Server

_SHOWN_LINES, _SHOWN_CHARACTERS = 25, 3000
#: The regular expressions see this much of the output's end.
_MAX_OUTPUT = 256 << 20


class TestRun:
    """`default_seconds` is the limit of a test that has no TIMEOUT of its own."""

    def __init__(
        self, test: Test, target: str, *, sanitize: bool, strict: bool, coverage: bool, default_seconds: float
    ) -> None:
        self._test, self._sanitize = test, sanitize
        self._record = Record(target, strict=strict, profile=Profile() if coverage else None)
        self._seconds: float = test.properties.get("TIMEOUT", default_seconds)
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def run(self) -> Outcome:
        started = time.monotonic()
        with tempfile.TemporaryFile() as log:
            try:
                status = self._execute(log)
            except (OSError, ValueError) as error:
                return outcome_of(
                    self._record, OwnVerdict(failure=f"it cannot start: {error}", check="not-started"), 0
                )
            log.seek(max(0, log.seek(0, os.SEEK_END) - _MAX_OUTPUT))
            output = log.read().decode(errors="replace")
        own = self._out_of_time() if status is None else self._test.judge(status, output)
        if own.failure:
            own = replace(own, failure=self._with_output(own.failure, output))
        outcome, profile = outcome_of(self._record, own, time.monotonic() - started), self._record.profile
        return replace(outcome, profiles=list(profile.sums())) if profile else outcome

    def stop(self) -> None:
        """From any thread. It ends the test's own children too."""
        self._stopped = True
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _execute(self, log: IO[bytes]) -> int | None:
        """None if its time ran out."""
        test = self._test
        if not test.command:
            raise ValueError("its program is not built. With several configurations, set CMAKE_CONFIG_TYPE")
        if absent := [name for name in test.listed("REQUIRED_FILES") if not (test.folder / name).exists()]:
            raise ValueError(f"it requires {absent[0]}, which does not exist")
        with Server(self._record, sanitize=self._sanitize) as server:
            self._process = process = subprocess.Popen(
                test.command,
                cwd=test.folder,
                env=server.environment(test.environment(os.environ)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            server.start()
            deadline = time.monotonic() + (self._seconds or 1e9)  # a TIMEOUT of 0 means none
            with suppress(subprocess.TimeoutExpired):
                process.wait(0 if self._stopped else deadline - time.monotonic())
                if server.wait(deadline):
                    return process.returncode
            self.stop()
            process.wait()
            server.hang_up()
        return None

    def _out_of_time(self) -> OwnVerdict:
        cure = (
            "That is its TIMEOUT in CMake"
            if "TIMEOUT" in self._test.properties
            else "--timeout gives it more"
        )
        return OwnVerdict(failure=f"the test did not end in {self._seconds:g} seconds. {cure}", check=TIMEOUT)

    def _with_output(self, failure: str, output: str) -> str:
        if not (tail := output[-_SHOWN_CHARACTERS:].rstrip().splitlines()[-_SHOWN_LINES:]):
            return failure
        test = self._test
        command = shlex.join(["kernelmatrix", "run", "--target", self._record.target, "--", *test.command])
        whole = f"all of its output: cd {shlex.quote(str(test.folder))} && {command}"
        return "\n".join([failure, *(f"  | {line}" for line in tail), f"  {whole}"])
