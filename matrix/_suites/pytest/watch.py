"""Keeps the record of a process of pytest, from before its first conftest.py until its last thread and child."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import pytest

from kernelmatrix._device.context import Context
from kernelmatrix._device.family import GRACE_SECONDS, Family
from kernelmatrix._device.hip.embedded import Embedded
from kernelmatrix._device.record import Record, cause_of
from kernelmatrix._model.findings import KernelFault
from kernelmatrix._model.results import EMULATOR, Outcome, Planned
from kernelmatrix._suites.pytest.names import OUTSIDE, case_of_test

#: The key under which a worker of xdist sends what belongs to no test.
_LEFT_OVER = "kernelmatrix"


class Watch:
    def __init__(self, config: pytest.Config, context: Context) -> None:
        self.context, self._outside = context, case_of_test(OUTSIDE, context.target)
        self.deselected = 0
        #: It has what no test's result does.
        self._left_over = Record(context.checks, self._outside)
        config.add_cleanup((held := ExitStack()).close)
        self._family = held.enter_context(Family(context))
        self._patch = held.enter_context(pytest.MonkeyPatch.context())
        self._family.follow_forks(context)
        self._patch.setattr(Context, "active", context)
        server = self._family.serve_hip(digests=False)
        for name, value in (server.environment(os.environ) | self._family.variables(self._outside)).items():
            self._patch.setenv(name, value)
        server.start()
        self._device = Embedded(context, outlives_errors=True)
        context.record.begin(self._outside)
        self._heed_raises()

    @property
    def record(self) -> Record:
        """With all that child processes have told so far."""
        self._family.read_journal()
        return self.context.record

    def settle(self) -> None:
        """What a test has queued is done and judged, and the next gets a working device."""
        if not any(pid == os.getpid() for pid, _ in list(self.record.running)):
            self._device.start_afresh()

    @contextmanager
    def test(self, name: str, stored: Sequence[Outcome]) -> Iterator[None]:
        """By its end, `stored` holds what the results have of the test."""
        case = case_of_test(name, self.context.target)
        self._turn_over(case)
        os.environ.update(self._family.variables(case))
        try:
            yield
        finally:
            self._turn_over(self._outside, stored)

    def finish(self, *, interrupted: bool) -> Outcome:
        """What belongs to no test, once nothing can launch any more."""
        context, since = self.context, time.monotonic()
        try:
            while not interrupted and (
                self._has_busy_thread(since) or self._family.awaited(self._children(), context, since)
            ):
                time.sleep(0.02)
        except KeyboardInterrupt:
            interrupted = True
        if interrupted:
            self._family.kill()
        context.halt()
        self._family.close_case(self._children(), context)
        self._turn_over(self._outside)
        return self._left_over.outcome(EMULATOR)

    def pytest_deselected(self, items: Sequence[object]) -> None:
        self.deselected += len(items)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            outcome = self.finish(interrupted=session.exitstatus == pytest.ExitCode.INTERRUPTED)
            output[_LEFT_OVER] = outcome.as_text(), list(self.record.notes), self.deselected

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if sent := getattr(node, "workeroutput", {}).get(_LEFT_OVER):
            outcome, notes, self.deselected = sent
            self._keep(Outcome.from_text(outcome))
            self.record.notes |= dict.fromkeys(notes)

    def _turn_over(self, case: Planned, stored: Sequence[Outcome] = ()) -> None:
        """What the record has beyond the `stored` outcomes is left over."""
        configs = list(self.record.derived.values())
        for outcome in (self.record.turn_over(case), *configs):
            self._keep(outcome, stored)

    def _keep(self, outcome: Outcome, stored: Sequence[Outcome] = ()) -> None:
        for finding in (*outcome.findings, *outcome.warnings):
            others = (other for each in stored for other in (*each.findings, *each.warnings))
            if finding.check != "no-kernel" and cause_of(finding) not in map(cause_of, others):
                self._left_over.keep(finding)
        for counts in () if stored else outcome.counts:
            self._left_over.count(counts)

    def _children(self) -> dict[int, str]:
        """Python ends its daemons as it exits, so they count only while they launch."""
        daemons = {child.pid for child in multiprocessing.active_children() if child.daemon}
        idle = daemons - {pid for pid, _ in self.record.running}
        return {pid: case for pid, case in self._family.processes().items() if pid not in idle}

    def _has_busy_thread(self, since: float) -> bool:
        """One that launches, or for a while one that might yet. An executor's idle threads are not."""
        frames, patient = sys._current_frames(), time.monotonic() < since + GRACE_SECONDS
        for thread in set(threading.enumerate()) - {threading.current_thread(), threading.main_thread()}:
            launches = (os.getpid(), thread.ident) in self.record.running
            works = thread.ident in frames and frames[thread.ident].f_code.co_name != "_worker"
            if (launches and patient) if thread.daemon else (launches or (works and patient)):
                return True
        return False

    def _heed_raises(self) -> None:
        """`pytest.raises(Exception)` does not ask for a fault, and neither does an `except`."""
        leave = pytest.RaisesExc.__exit__

        def leave_and_expect(raises: Any, kind: Any, error: Any, traceback: Any) -> bool:
            __tracebackhide__ = True
            caught = leave(raises, kind, error, traceback)
            if caught and isinstance(error, KernelFault) and KernelFault in raises.expected_exceptions:
                self.record.expect(error._findings)
            return caught

        self._patch.setattr(pytest.RaisesExc, "__exit__", leave_and_expect)
