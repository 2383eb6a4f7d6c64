"""Runs an assignment under pytest-xdist, and hands over each outcome as it arrives."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import pytest

from kernelmatrix._base.errors import KernelMatrixError, Missing, UsageError
from kernelmatrix._base.options import DEFAULT_TIMEOUT
from kernelmatrix._model.case import Case
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.results import Outcome
from kernelmatrix._suites.operations.assignment import Assignment, bundles_of, pack, set_environment
from kernelmatrix._suites.operations.check import without_running

#: Returns whether to go on.
Receiver = Callable[[Case, Outcome], bool]


class _Death(NamedTuple):
    message: str
    #: The ids of the cases that the worker may have been in.
    suspects: set[str]


#: pytest's own plugins that a case has no use for. Each costs start-up time in every worker.
_UNUSED = (
    *("cacheprovider", "capture", "doctest", "faulthandler", "junitxml", "logging", "pastebin", "stepwise"),
    *("threadexception", "tmpdir", "unittest", "unraisableexception", "warnings", "legacypath"),
)
#: Cases are bundled only as far as that leaves each worker many bundles, so that all finish together.
_MAX_BUNDLE, _BUNDLES_A_WORKER, _LEAST_WORKERS = 64, 64, 8


def run_on_workers(assignment: Assignment, receive: Receiver, *, jobs: int, remotes: Sequence[str]) -> None:
    """`remotes` are xdist's `--tx` specifications. Without them, `jobs` local workers run.

    When a worker dies, the rest of its bundle runs again case by case, to find the one that killed it.
    """
    size = len(assignment.cases) // (max(jobs, _LEAST_WORKERS) * _BUNDLES_A_WORKER)
    first = _run(assignment, receive, jobs, remotes, min(max(size, 1), _MAX_BUNDLE))
    if first.pending and not first.stopped:
        rest = replace(assignment, cases=list(first.pending.values()))
        _run(rest, _blaming(first.deaths, receive, assignment.checks), jobs, remotes, 1)


def _blaming(deaths: Sequence[_Death], receive: Receiver, checks: Checks) -> Receiver:
    """A death that none of its cases repeats must not vanish, so the last of them to pass gets it."""
    death_of = {name: death for death in deaths for name in death.suspects}

    def blame(case: Case, outcome: Outcome) -> bool:
        if (death := death_of.get(case.id)) and death.suspects:
            death.suspects.discard(case.id)
            if any(finding.check in ("worker", "timeout") for finding in outcome.findings):
                death.suspects.clear()
            elif not death.suspects and not outcome.bad:
                why = f"{death.message}, in this case or one beside it. Run alone, none did that again"
                outcome = without_running(case, checks, "worker", why)
        return receive(case, outcome)

    return blame


def _run(
    assignment: Assignment, receive: Receiver, jobs: int, remotes: Sequence[str], bundle: int
) -> "_Controller":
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
        controller = _Controller(assignment, receive, users_settings, remotes, bundle)
        status = pytest.main(arguments, plugins=[controller])
    if controller.trouble:
        raise controller.trouble
    if controller.bundles and not controller.stopped:
        raise KernelMatrixError(
            f"pytest ended with status {status} before {len(controller.pending):,} cases ran. "
            "Is this version of pytest or pytest-xdist too new?"
        )
    return controller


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
        bundle: int,
    ) -> None:
        self._message = pack(assignment)
        self._checks = assignment.checks
        self._receive, self._users_settings, self._given_specs = receive, users_settings, given_specs
        self._numbers = count()
        #: For each worker that has started, when it last reported.
        self._heard: dict[object, float] = {}
        self._config: Any = None
        self._bundle = bundle
        #: By id, the cases without an outcome, and by its first case's id, each bundle that has not ended.
        self.pending = {case.id: case for case in assignment.cases}
        self.bundles = {cases[0].id: cases for cases in bundles_of(assignment.cases, bundle)}
        self.deaths: list[_Death] = []
        self.stopped = False
        self.trouble: BaseException | None = None

    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        self._config = config
        self._tell_xdist(roots=[])  # or it would rsync pytest itself to each remote

    def pytest_configure_node(self, node: Any) -> None:
        local = bool(node.gateway.spec.popen)
        node.workerinput |= {
            "assignment": self._message,
            "bundle": self._bundle,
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
        if not (bundle := self.bundles.get(report.nodeid)):
            return
        outcomes: dict[str, str] = getattr(report, "outcomes", {})
        for name, text in outcomes.items():
            self._hand_over(name, Outcome.from_text(text))
        left = [case for case in bundle if case.id in self.pending]
        if not outcomes and len(left) == 1:
            self._hand_over(left[0].id, self._lost(left[0], str(report.longrepr), silence))
        elif not outcomes:
            self.deaths.append(_Death(str(report.longrepr), {case.id for case in left}))
        if not outcomes or not left or getattr(report, "leaving", False):
            del self.bundles[report.nodeid]

    def _hand_over(self, name: str, outcome: Outcome) -> None:
        try:
            if not self._receive(self.pending.pop(name), outcome):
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
