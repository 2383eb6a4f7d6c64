"""Tests of `kernelmatrix.compile` need neither PyTorch nor Triton. So it takes an import of one that is absent, or
that cannot have the device, to end the run."""

import sys
from collections.abc import Generator
from importlib.util import find_spec
from typing import Any, NoReturn

import pytest

from kernelmatrix._base.errors import Exit
from kernelmatrix._torch.imports import finder
from kernelmatrix._torch.releases import SUPPORTED, advice_for


class Needs:
    """Both a plugin of pytest and a finder of modules."""

    def __init__(self, config: pytest.Config) -> None:
        self._absent = dict.fromkeys(
            (each for each in SUPPORTED if not find_spec(each)), "it is not installed"
        )
        self._refusal = ""
        finder().refuse = self._refuse
        if "torch" in self._absent:  # PyTorch itself looks for Triton, and can do without
            sys.meta_path.insert(0, self)
            config.add_cleanup(lambda: sys.meta_path.remove(self))

    def find_spec(self, name: str, *_: object) -> None:
        __tracebackhide__ = True
        if name in self._absent:
            self._refuse(advice_for(self._absent))

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        # A worker of xdist can only report it as an error of the module.
        if self._refusal and not hasattr(self._session.config, "workerinput"):
            raise pytest.UsageError(self._refusal)
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._absent and self._session.exitstatus in (
            Exit.NOTHING_RAN,
            pytest.ExitCode.NO_TESTS_COLLECTED,
        ):
            terminalreporter.line(advice_for(self._absent))

    def _refuse(self, why: str) -> NoReturn:
        """It raises no ImportError, on which a test would skip itself."""
        __tracebackhide__ = True
        self._refusal = why
        raise pytest.UsageError(why) from None
