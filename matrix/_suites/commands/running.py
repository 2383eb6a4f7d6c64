"""Runs cases side by side under our HIP runtime. Each is judged by its record, its exit status and its output."""

import os
import re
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
from kernelmatrix._device.family import Family, ends_with_parent
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import Outcome, Planned
from kernelmatrix._suites.base import Receiver
from kernelmatrix._suites.commands.description import Description
from kernelmatrix._suites.program.cases import ProgramCases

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
        self.cases = ProgramCases(target, checks, suite.folder)

    def run(self, cases: Sequence[Planned], jobs: int, receive: Receiver) -> bool:
        """Returns whether `receive` wants to go on."""

        def finish(case: Planned, outcome: Outcome) -> bool:
            self.cases.forget(case.id)
            return receive(case, replace(outcome, reads=self.cases.reads.of(case.id)))

        return self.cases.run_in_each_order(cases, self._context, partial(self._run_all, jobs), finish)

    def _run_all(self, jobs: int, cases: Sequence[Planned], receive: Receiver) -> bool:
        waiting, running = deque(cases), list[_Run]()
        with self.cases.served() as (family, server):
            environment = self.cases.environment(server, os.environ)
            server.start()
            while waiting or running:
                ended: list[tuple[Planned, Outcome]] = []
                while waiting and len(running) < jobs and not ended:
                    case = waiting.popleft()
                    try:
                        running.append(self._start(case, environment | family.variables(case)))
                    except OSError as error:
                        why = f"cannot start {self._command_of(case)[0]}: {error.strerror}"
                        unstarted = Finding(check="not-started", message=why)
                        ended.append((case, self._context(case).record.program_outcome(unstarted)))
                time.sleep(_TICK_SECONDS)
                for run in [run for run in running if self._has_ended(run, family)]:
                    running.remove(run)
                    ended.append((run.case, self._outcome(run)))
                if not all(receive(*each) for each in ended):
                    family.kill()
                    return False
        return True

    def _start(self, case: Planned, environment: Mapping[str, str]) -> _Run:
        context, output = self._context(case), tempfile.TemporaryFile()  # noqa: SIM115
        process = subprocess.Popen(
            self._command_of(case),
            cwd=self._suite.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            preexec_fn=ends_with_parent(),
        )
        return _Run(case, process, output, time.monotonic() + context.time_limit)

    def _has_ended(self, run: _Run, family: Family) -> bool:
        """With every process that it started."""
        context, awaited = self._context(run.case), "the case"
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
        record, status = self._context(run.case).record, run.process.returncode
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
        tail = [line[:_SHOWN_COLUMNS] for line in text[-(1 << 16) :].splitlines()[-_SHOWN_LINES:]]
        return record.program_outcome(
            self.cases.failure(why, tail, self._command_of(run.case), self._suite.folder)
        )

    def _context(self, case: Planned) -> Context:
        return self.cases.context_of(case.id)


def _line_of(found: re.Match[str]) -> str:
    start = found.string.rfind("\n", 0, found.start()) + 1
    return found.string[start : start + _SHOWN_COLUMNS].partition("\n")[0].strip()
