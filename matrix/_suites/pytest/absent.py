"""Without PyTorch and Triton. Tests of `kernelmatrix.compile` need neither, so only an import of one ends the run."""

import sys
from collections.abc import Collection, Generator
from typing import Any

import pytest

from kernelmatrix._base.errors import Exit


class Absent:
    """Both a plugin of pytest and a finder of modules."""

    def __init__(self, config: pytest.Config, modules: Collection[str], advice: str) -> None:
        self._modules, self._advice = modules, advice
        self._wanted = False
        sys.meta_path.insert(0, self)
        config.add_cleanup(lambda: sys.meta_path.remove(self))

    def find_spec(self, name: str, *_: object) -> None:
        """It raises no ImportError, on which a test would skip itself."""
        __tracebackhide__ = True
        if name in self._modules:
            self._wanted = True
            raise pytest.UsageError(self._advice)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        # A worker of xdist can only report it as an error of the module.
        if self._wanted and not hasattr(self._session.config, "workerinput"):
            raise pytest.UsageError(self._advice)
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._session.exitstatus in (Exit.NOTHING_RAN, pytest.ExitCode.NO_TESTS_COLLECTED):
            terminalreporter.line(self._advice)
