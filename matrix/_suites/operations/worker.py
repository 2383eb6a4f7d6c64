"""The pytest plugin in each xdist worker: a test for each case of the assignment that the controller sent."""

import gc
import os
import signal
from dataclasses import replace
from typing import Any

import pytest

from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._device.context import Context, open_context
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Outcome
from kernelmatrix._suites.operations.assignment import Assignment, set_environment, unpack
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
        if not outcome.counts:
            return outcome
        # The controller has the images.
        return replace(outcome, counts=[each._replace(image=b"") for each in outcome.counts])


class CaseTest(pytest.Item):
    case: Case
    worker: Worker
    outcome: Outcome | None = None

    def runtest(self) -> None:
        self.outcome = self.worker.check(self.case)
        if self.outcome.bad:
            pytest.fail(self.outcome.findings[0].message, pytrace=False)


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
    for case in assignment.cases:
        test = CaseTest.from_parent(session, name=case.id, nodeid=case.id)
        test.case, test.worker = case, worker
        session.items.append(test)
    gc.freeze()  # the collector would go through all the cases again and again
    session.testscollected = len(session.items)
    session.config.hook.pytest_collection_finish(session=session)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool:
    """A case has no set-up or teardown, and reporting those two would cost more than most cases do."""
    assert isinstance(item, CaseTest)
    call = pytest.CallInfo.from_call(item.runtest, when="call", reraise=KeyboardInterrupt)
    report = pytest.TestReport(
        nodeid=item.nodeid,
        location=("", None, ""),
        keywords={},
        outcome="failed" if call.excinfo else "passed",
        longrepr=str(call.excinfo.value) if call.excinfo else None,
        when="call",
        case_outcome=item.outcome and item.outcome.as_text(),
    )
    item.config.hook.pytest_runtest_logreport(report=report)
    item.outcome = None
    if any(context.is_lost for context in item.worker.contexts.values()):
        os._exit(1)  # only a new process gets the GPU back, and xdist starts one
    return True
