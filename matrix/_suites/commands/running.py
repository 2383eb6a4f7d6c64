"""Runs cases side by side under our HIP runtime. Each is judged by its record, its exit status and its output."""

import ctypes
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

from kernelmatrix._base.errors import describe_ending
from kernelmatrix._device.context import Context
from kernelmatrix._device.family import PR_SET_PDEATHSIG, Family
from kernelmatrix._device.reads import Reads
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import Outcome, Planned
from kernelmatrix._suites.base import Receiver
from kernelmatrix._suites.commands.description import Description

_TICK_SECONDS = 0.005
_MAX_OUTPUT_BYTES, _SHOWN_LINES, _SHOWN_COLUMNS = 256 << 20, 12, 300


@dataclass
class _Run:
    case: Planned
    process: subprocess.Popen[bytes]
    output: IO[bytes]
    deadline: float
    ended_at: float = 0.0


class Runner:
    """For one target."""

    def __init__(
        self, suite: Description, target: str, checks: Checks, command_of: Callable[[Planned], Sequence[str]]
    ) -> None:
        self._suite, self._command_of = suite, command_of
        self._settings = Context(target, checks)
        self._settings.root = suite.folder
        self._contexts: dict[str, Context] = {}
        self._reads = Reads(suite.folder)
        self.notes: dict[str, None] = {}

    def run(self, cases: Sequence[Planned], jobs: int, receive: Receiver) -> bool:
        """With --strict, those that pass run again. Returns whether `receive` wants to go on."""
        again = []

        def after(case: Planned, outcome: Outcome) -> bool:
            if self._contexts[case.id].needs_reverse() and not outcome.bad and not outcome.too_large:
                again.append(case)
                return True
            self.notes |= self._contexts.pop(case.id).record.notes
            return receive(case, replace(outcome, reads=self._reads.of(case.id)))

        if not self._run_all(deque(cases), jobs, after):
            return False
        for context in (self._settings, *self._contexts.values()):
            context.turn(reverse=True)
        return not again or self._run_all(deque(again), jobs, after)

    def _run_all(self, waiting: deque[Planned], jobs: int, receive: Receiver) -> bool:
        running: list[_Run] = []
        with Family(self._settings, self._context_of) as family:
            server = family.serve_hip(digests=True)
            server.libraries.add_log_of_reads()
            environment = server.environment(os.environ) | self._reads.variables
            server.start()
            while waiting or running:
                ended: list[tuple[Planned, Outcome]] = []
                while waiting and len(running) < jobs and not ended:
                    case = waiting.popleft()
                    try:
                        running.append(self._start(case, environment | family.variables(case)))
                    except OSError as error:
                        why = f"cannot start {self._command_of(case)[0]}: {error.strerror}"
                        ended.append(
                            (
                                case,
                                self._context_of(case.id).record.program_outcome(
                                    Finding(check="not-started", message=why)
                                ),
                            )
                        )
                time.sleep(_TICK_SECONDS)
                for run in [run for run in running if self._has_ended(run, family)]:
                    running.remove(run)
                    ended.append((run.case, self._outcome(run)))
                if not all(receive(*each) for each in ended):
                    family.kill()
                    return False
        return True

    def _start(self, case: Planned, environment: Mapping[str, str]) -> _Run:
        context, output = self._context_of(case.id), tempfile.TemporaryFile()  # noqa: SIM115
        process = subprocess.Popen(
            self._command_of(case),
            cwd=self._suite.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, signal.SIGKILL),
        )
        return _Run(case, process, output, time.monotonic() + context.time_limit)

    def _has_ended(self, run: _Run, family: Family) -> bool:
        """With every process that it started."""
        context, awaited = self._contexts[run.case.id], "the case"
        if run.process.poll() is not None:
            run.ended_at = run.ended_at or time.monotonic()
            own = {pid: case for pid, case in family.processes().items() if case == run.case.id}
            if not (awaited := family.awaited(own, context, run.ended_at)):
                family.close_case(own, context)
                return True
        if time.monotonic() < run.deadline:
            return False
        family.time_out(context, context.checks.out_of_time(awaited, context.time_limit), run.case.id)
        run.process.kill()
        run.process.wait()
        return True

    def _outcome(self, run: _Run) -> Outcome:
        record, status = self._contexts[run.case.id].record, run.process.returncode
        with run.output as output:
            output.seek(0)
            text, is_whole = output.read(_MAX_OUTPUT_BYTES).decode(errors="replace"), not output.read(1)
        found = {key: pattern.search(text) for key, pattern in self._suite.patterns.items()}
        if not is_whole:
            why = f"it printed over {_MAX_OUTPUT_BYTES >> 20} MiB, which is more than is read"
        elif failure := found.get("fails"):
            why = f"it printed: {_line_of(failure)}"
        elif (skip := found.get("skips")) and status >= 0:
            return record.program_outcome(skipped=f"it skipped itself: {_line_of(skip)}")
        elif status:
            why = describe_ending(status)
        elif not found.get("passes", True):
            why = f'it exited with status 0, and did not print "{self._suite.patterns["passes"].pattern}"'
        else:
            return record.program_outcome()
        if any(finding.check == "timeout" for finding in record.findings):
            return record.program_outcome()
        tail = [f"  | {line:.{_SHOWN_COLUMNS}}" for line in text[-(1 << 16) :].splitlines()[-_SHOWN_LINES:]]
        again = shlex.join(
            ["kernelmatrix", "run", "--target", run.case.target, "--", *self._command_of(run.case)]
        )
        message = "\n".join(
            [why, *tail, f"  all of its output: cd {shlex.quote(str(self._suite.folder))} && {again}"]
        )
        return record.program_outcome(Finding(check="program-failed", message=message))

    def _context_of(self, case: str) -> Context:
        if case not in self._contexts:
            context = Context(self._settings.target, self._settings.checks, Planned.parse(case))
            context.root = self._settings.root
            self._contexts.setdefault(case, context)
        return self._contexts[case]


def _line_of(found: re.Match[str]) -> str:
    start = found.string.rfind("\n", 0, found.start()) + 1
    return found.string[start : start + _SHOWN_COLUMNS].partition("\n")[0].strip()
