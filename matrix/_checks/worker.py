"""The pytest plugin in each xdist worker: a test for each case of the order that the controller sent."""

import json
import os
import signal
from dataclasses import replace
from typing import Any

import pytest

from kernelmatrix._checks.check import Checker
from kernelmatrix._checks.order import Order, set_environment, unpack
from kernelmatrix._coverage.profile import Profile
from kernelmatrix._devices import open_device
from kernelmatrix._devices.base import Device
from kernelmatrix._devices.emulator import EmulatorDevice
from kernelmatrix._errors import KernelMatrixError
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Outcome, Status
from kernelmatrix._native import emulator

_GRACE_SECONDS = 2


class Worker:
    def __init__(self, order: Order, number: int) -> None:
        self._order = order
        self.checker = Checker(
            order.settings.seed,
            timeout=order.settings.timeout,
            known_faults=order.settings.known_faults,
            strict=order.settings.strict,
            save_failures=order.settings.save_failures,
        )
        self._devices: dict[str, Device] = {}
        for target in dict.fromkeys(instance.target for instance in order.code):
            device = open_device(
                target, order.settings.device, worker=number, sanitize=order.settings.sanitize
            )
            device.prepare()
            self._devices[target.name] = device

    def check(self, case: Case) -> Outcome:
        device = self._devices[case.instance.target.name]
        if not (self._order.settings.coverage and isinstance(device, EmulatorDevice)):
            return self._check_in_time(case, device)
        profile = Profile()
        device.on_profile = lambda kernel, launch: profile.add(b"", kernel.symbol, launch)
        with emulator().device(case.instance.target.name).profiles.summed():
            outcome = self._check_in_time(case, device)
        return replace(outcome, profiles=list(profile.sums()))

    def _check_in_time(self, case: Case, device: Device) -> Outcome:
        code = self._order.code[case.instance]
        # A device keeps to the time limit by itself. For the operation's own code, SIGALRM ends this process.
        signal.setitimer(signal.ITIMER_REAL, self.checker.time_limit(device) + _GRACE_SECONDS)
        try:
            return self.checker.check(case, code, device, self._order.bounded.get(case.instance))
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


class CaseTest(pytest.Item):
    case: Case
    worker: Worker
    outcome: Outcome | None = None

    def runtest(self) -> None:
        self.outcome = self.worker.check(self.case)
        if self.outcome.status in (Status.FAILED, Status.ERROR):
            pytest.fail(self.outcome.findings[0].reason, pytrace=False)


def _packed(outcome: Outcome) -> tuple[object, ...]:
    """xdist sends only the plainest values."""
    profiles = [(symbol, *launch) for _, symbol, launch in outcome.profiles]
    return json.dumps(outcome.to_json()), profiles, outcome.npz


def pytest_collection(session: pytest.Session) -> bool | None:
    given: dict[str, Any] | None = getattr(session.config, "workerinput", None)
    if given is None:
        return None
    set_environment(given["environment"])
    try:
        order = unpack(given["order"], remote=given["remote"])
        worker = Worker(order, given["number"])
    except KernelMatrixError as error:
        session.config.workeroutput["refusal"] = str(error)  # type: ignore[attr-defined]
        pytest.exit(str(error), returncode=pytest.ExitCode.TESTS_FAILED)
    for case in order.cases:
        test = CaseTest.from_parent(session, name=case.id, nodeid=case.id)
        test.case, test.worker = case, worker
        session.items.append(test)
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
        case_outcome=item.outcome and _packed(item.outcome),
    )
    item.config.hook.pytest_runtest_logreport(report=report)
    item.outcome = None
    if item.worker.checker.device_lost:
        os._exit(1)  # only a new process gets the GPU back, and xdist starts one
    return True
