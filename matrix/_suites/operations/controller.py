"""Runs an assignment under pytest-xdist, and hands over each outcome as it arrives."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import pytest

from kernelmatrix._base.errors import KernelMatrixError, Missing, UsageError
from kernelmatrix._base.options import DEFAULT_TIMEOUT
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Outcome
from kernelmatrix._suites.operations.assignment import Assignment, pack, set_environment
from kernelmatrix._suites.operations.check import without_running

#: Returns whether to go on.
Receiver = Callable[[Case, Outcome], bool]

#: pytest's own plugins that a case has no use for. Each costs start-up time in every worker.
_UNUSED = (
    *("cacheprovider", "capture", "doctest", "faulthandler", "junitxml", "logging", "pastebin", "stepwise"),
    *("threadexception", "tmpdir", "unittest", "unraisableexception", "warnings", "legacypath"),
)


def run_on_workers(assignment: Assignment, receive: Receiver, *, jobs: int, remotes: Sequence[str]) -> None:
    """`remotes` are xdist's `--tx` specifications. Without them, `jobs` local workers run."""
    specs = remotes or [f"{min(jobs, len(assignment.cases))}*popen"]
    arguments = [
        # The user's own pytest settings, conftests and plugins have no say in a verdict.
        *(f"--config-file={os.devnull}", "--noconftest", "--assert=plain", "--disable-plugin-autoload"),
        *("-p", "xdist.plugin", "-p", "kernelmatrix._suites.operations.worker", "-p", "no:terminal"),
        *(f"-pno:{plugin}" for plugin in _UNUSED),
        *("--dist=worksteal", f"--max-worker-restart={len(assignment.cases) + 1}"),
        *(f"--tx={spec}" for spec in specs),
    ]
    with _environment_for_workers() as users_settings:
        controller = _Controller(assignment, receive, users_settings, given_specs=remotes)
        status = pytest.main(arguments, plugins=[controller])
    if controller.trouble:
        raise controller.trouble
    if controller.pending and not controller.stopped:
        raise KernelMatrixError(
            f"pytest ended with status {status} before {len(controller.pending):,} cases ran. "
            "Is this version of pytest or pytest-xdist too new?"
        )


@contextmanager
def _environment_for_workers() -> Iterator[Mapping[str, str | None]]:
    """A worker starts as `python -c`, which would put the current folder before the standard library.

    Gives the user's own search path, which a worker puts back for the programs that an operation starts.
    """
    search_path = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    settings = {"PYTEST_ADDOPTS": None, "PYTEST_PLUGINS": None, **search_path}
    earlier = {name: os.environ.get(name) for name in settings}
    set_environment(settings)
    try:
        yield {name: earlier[name] for name in search_path}
    finally:
        set_environment(earlier)


class _Controller:
    def __init__(
        self,
        assignment: Assignment,
        receive: Receiver,
        users_settings: Mapping[str, str | None],
        given_specs: Sequence[str],
    ) -> None:
        self._message = pack(assignment)
        self._checks = assignment.checks
        self._receive, self._users_settings, self._given_specs = receive, users_settings, given_specs
        self._numbers = count()
        #: For each worker that has started, when it last reported.
        self._heard: dict[object, float] = {}
        self._config: Any = None
        self.pending = {case.id: case for case in assignment.cases}
        self.stopped = False
        self.trouble: BaseException | None = None

    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        self._config = config
        self._tell_xdist(roots=[])  # or it would rsync pytest itself to each remote

    def pytest_configure_node(self, node: Any) -> None:
        local = bool(node.gateway.spec.popen)
        node.workerinput |= {
            "assignment": self._message,
            "number": next(self._numbers),
            "remote": not local,
            "environment": self._users_settings if local else {},
        }

    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        self._heard[node] = time.monotonic()

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        refusal = getattr(node, "workeroutput", {}).get("refusal")
        if refusal or (error and node not in self._heard):
            # xdist would replace it with one that fails the same way, again and again.
            last_line = str(refusal or error).strip().splitlines()[-1]
            self._abort(
                Missing(f"the worker on {node.gateway.spec.ssh or 'this machine'} cannot start: {last_line}")
            )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node, now = getattr(report, "node", None), time.monotonic()
        silence, self._heard[node] = now - self._heard.get(node, now), now
        # A worker that lost its GPU reports the case and then exits, which xdist reports again as a crash.
        if not (case := self.pending.pop(report.nodeid, None)):
            return
        if text := getattr(report, "case_outcome", None):
            outcome = Outcome.from_text(text)
        else:
            outcome = self._lost(case, str(report.longrepr), silence)
        try:
            if not self._receive(case, outcome):
                self.stopped = True
                pytest.exit("asked to stop")
        except (OSError, KernelMatrixError) as error:
            self._abort(error)

    def _lost(self, case: Case, message: str, silence: float) -> Outcome:
        """A worker that is stuck past the time limit ends itself."""
        if silence >= (limit := self._checks.timeout or DEFAULT_TIMEOUT):
            return without_running(case, self._checks, "timeout", self._checks.out_of_time("the case", limit))
        return without_running(case, self._checks, "worker", message)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt:
            self.trouble = self.trouble or excinfo.value
        self._tell_xdist(EXIT_TIMEOUT=0.2)  # or it waits 10 s for workers that have cases left

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        error = excinfo.value
        if self._heard:
            self.trouble = self.trouble or KernelMatrixError(f"pytest failed: {error!r}")
        elif self._given_specs and isinstance(error, ValueError | AttributeError):
            self.trouble = self.trouble or UsageError(
                f"--tx {' '.join(self._given_specs)}: {error}. Write each like 4*ssh=host//python=python3."
            )
        else:
            self.trouble = self.trouble or Missing(f"the workers cannot start: {error!r}")
        return True

    def _tell_xdist(self, **settings: object) -> None:
        """It has no hook for these. They only save time, so a version that has moved them goes without."""
        with suppress(AttributeError):
            manager = self._config.pluginmanager.getplugin("dsession").nodemanager
            for name, value in settings.items():
                setattr(manager, name, value)

    def _abort(self, trouble: BaseException) -> None:
        self.trouble = self.trouble or trouble
        pytest.exit(str(trouble))
