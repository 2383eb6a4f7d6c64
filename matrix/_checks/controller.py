"""Runs an order under pytest-xdist, and hands over each outcome as it arrives."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import pytest

from kernelmatrix._checks.order import Order, pack
from kernelmatrix._errors import KernelMatrixError, Missing
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Finding, Outcome, Status

#: Returns whether to go on.
Receiver = Callable[[Case, Outcome], bool]

#: pytest's own plugins that a case has no use for. Each costs start-up time in every worker.
_UNUSED = (
    *("cacheprovider", "capture", "doctest", "faulthandler", "junitxml", "logging", "pastebin", "stepwise"),
    *("threadexception", "tmpdir", "unittest", "unraisableexception", "warnings", "legacypath"),
)


def run_order(order: Order, receive: Receiver, *, jobs: int, remotes: Sequence[str]) -> None:
    """`remotes` are xdist's `--tx` specifications. Without them, `jobs` local workers run."""
    controller = _Controller(order, receive)
    specs = remotes or [f"{min(jobs, len(order.cases))}*popen"]
    arguments = [
        # The user's own pytest settings, conftests and plugins have no say in a verdict.
        *(f"--config-file={os.devnull}", "--noconftest", "--assert=plain", "--disable-plugin-autoload"),
        *("-p", "xdist.plugin", "-p", "kernelmatrix._checks.worker", "-p", "no:terminal"),
        *(f"-pno:{plugin}" for plugin in _UNUSED),
        *("--dist=worksteal", f"--max-worker-restart={len(order.cases) + 1}"),
        *(f"--tx={spec}" for spec in specs),
    ]
    hidden = {
        name: os.environ.pop(name) for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS") if name in os.environ
    }
    try:
        pytest.main(arguments, plugins=[controller])
    finally:
        os.environ.update(hidden)
    if controller.trouble:
        raise controller.trouble


class _Controller:
    def __init__(self, order: Order, receive: Receiver) -> None:
        self._message = pack(order)
        self._pending = {case.id: case for case in order.cases}
        self._receive = receive
        self._started: set[str] = set()
        self._session: Any = None
        self.trouble: BaseException | None = None

    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        self._session = config.pluginmanager.getplugin("dsession")
        self._session.nodemanager.roots = []  # or xdist would rsync pytest itself to each remote

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput |= {"order": self._message, "remote": not node.gateway.spec.popen}

    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        self._started.add(node.gateway.id)

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        refusal = getattr(node, "workeroutput", {}).get("refusal")
        if refusal or (error and node.gateway.id not in self._started):
            # xdist would replace it with one that fails the same way, again and again.
            last_line = str(refusal or error).strip().splitlines()[-1]
            self._abort(
                Missing(f"the worker on {node.gateway.spec.ssh or 'this machine'} cannot start: {last_line}")
            )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A worker that lost its GPU reports the case and then exits, which xdist reports again as a crash.
        if not (case := self._pending.pop(report.nodeid, None)):
            return
        if result := getattr(report, "case_outcome", None):
            outcome = Outcome.from_json(json.loads(result))
        else:
            finding = Finding(input=case.inputs[0], check="worker", reason=str(report.longrepr))
            outcome = Outcome(status=Status.ERROR, findings=[finding])
        try:
            if not self._receive(case, outcome):
                pytest.exit("asked to stop")
        except OSError as error:
            self._abort(error)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt:
            self.trouble = self.trouble or KeyboardInterrupt()
        if self._session:
            self._session.nodemanager.EXIT_TIMEOUT = (
                0.2  # or xdist waits 10 s for workers that have cases left
            )

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        error = excinfo.value
        if self._started:
            self.trouble = self.trouble or KernelMatrixError(f"pytest failed: {error!r}")
        else:
            self.trouble = self.trouble or Missing(f"the workers cannot start: {error!r}")
        return True

    def _abort(self, trouble: BaseException) -> None:
        self.trouble = self.trouble or trouble
        pytest.exit(str(trouble))
