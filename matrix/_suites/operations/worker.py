"""The pytest plugin in each xdist worker: a test for each bundle of the cases that the controller sent."""

import gc
import os
import signal
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pytest

from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._device.context import Context, open_context
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Outcome
from kernelmatrix._ops.reads import reads
from kernelmatrix._suites.operations.assignment import Assignment, bundles_of, set_environment, unpack
from kernelmatrix._suites.operations.check import Checker

_GRACE_SECONDS = 2


class Worker:
    def __init__(self, assignment: Assignment, number: int) -> None:
        self._code = assignment.code
        self._checker = Checker(assignment.seed, save_failures=assignment.save_failures)
        self.contexts: dict[str, Context] = {}
        for target in dict.fromkeys(instance.target for instance in assignment.code):
            self.contexts[target.name] = context = open_context(
                target, assignment.device, assignment.checks, number
            )
            context.sums_counts = True
            context.prepare()

    def check(self, case: Case) -> Outcome:
        context = self.contexts[case.instance.target.name]
        # A device keeps to the time limit by itself. For the operation's own code, SIGALRM ends this process.
        signal.setitimer(signal.ITIMER_REAL, context.time_limit + _GRACE_SECONDS)
        try:
            outcome = self._checker.check(case, self._code[case.instance], context)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if reads and case.instance.operation._file:
            outcome = replace(outcome, reads=dict(reads))
        if not outcome.counts:
            return outcome
        # The controller has the images.
        return replace(outcome, counts=[each._replace(image=b"") for each in outcome.counts])


class Bundle(pytest.Item):
    """Cases that share their messages to the controller, as those cost more than most cases do."""

    cases: Sequence[Case]
    worker: Worker

    def runtest(self) -> None:
        outcomes: dict[str, str] = {}
        for case in self.cases:
            outcome = self.worker.check(case)
            outcomes[case.id] = outcome.as_text()
            lost = any(context.is_lost for context in self.worker.contexts.values())
            if outcome.bad or lost or case is self.cases[-1]:
                self._report(outcomes, leaving=lost)
                outcomes = {}
            if lost:
                os._exit(1)  # only a new process gets the GPU back, and xdist starts one

    def _report(self, outcomes: dict[str, str], *, leaving: bool) -> None:
        report = pytest.TestReport(
            self.nodeid, ("", None, ""), {}, "passed", None, "call", outcomes=outcomes, leaving=leaving
        )
        self.config.hook.pytest_runtest_logreport(report=report)


def pytest_collection(session: pytest.Session) -> bool | None:
    given: dict[str, Any] | None = getattr(session.config, "workerinput", None)
    if given is None:
        return None
    set_environment(given["environment"])
    try:
        assignment = unpack(given["assignment"], remote=given["remote"])
        worker = Worker(assignment, given["number"])
    except KernelMatrixError as error:
        session.config.workeroutput["refusal"] = str(error)  # type: ignore[attr-defined]
        pytest.exit(str(error), returncode=pytest.ExitCode.TESTS_FAILED)
    for cases in bundles_of(assignment.cases, given["bundle"]):
        test = Bundle.from_parent(session, name=cases[0].id, nodeid=cases[0].id)
        test.cases, test.worker = cases, worker
        session.items.append(test)
    gc.freeze()  # the collector would go through all the cases again and again
    session.testscollected = len(session.items)
    session.config.hook.pytest_collection_finish(session=session)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool:
    """A bundle has no set-up or teardown, and reports by itself."""
    call = pytest.CallInfo.from_call(item.runtest, when="call", reraise=KeyboardInterrupt)
    if call.excinfo:
        report = pytest.TestReport(item.nodeid, ("", None, ""), {}, "failed", str(call.excinfo.value), "call")
        item.config.hook.pytest_runtest_logreport(report=report)
    return True
