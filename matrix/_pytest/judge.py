"""Where a test runs: a report of the emulator fails it, and its outcome travels with pytest's last report on it."""

import json
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pytest

from kernelmatrix._coverage.sources import coverage_of
from kernelmatrix._devices.base import KernelFault
from kernelmatrix._model.checks import NO_VERDICT
from kernelmatrix._model.results import Finding, Outcome, status_of
from kernelmatrix._programs.outcome import OwnVerdict, outcome_of
from kernelmatrix._programs.watch import NoVerdict, Watch

TEST_FAILED = "test-failed"
#: The key under which a worker of xdist sends its coverage.
COVERAGE = "kernelmatrix_coverage"
_SHOWN_FINDINGS, _SHOWN_CHARACTERS = 5, 3000


class Judge:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        #: Those on the test that is running.
        self._reports: list[pytest.TestReport] = []
        self._started = 0.0

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """A module may launch kernels as it is imported."""
        self._watch.start_test()
        report = yield
        if not report.failed and (texts := [text for _, text in self._findings()]):
            report.outcome, report.longrepr, report.result = "failed", "\n\n".join(texts), []
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        self._reports, self._started = [], time.monotonic()
        self._watch.start_test()
        return (yield from self._phase())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        return (yield from self._phase())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        return (yield from self._phase())

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._watch.profile and (output := getattr(session.config, "workeroutput", None)) is not None:
            output[COVERAGE] = json.dumps(coverage_of(self._watch.profile, self._watch.batches).to_json())

    def _phase(self) -> Generator[None, None, None]:
        """A fault fails the test even if the test catches it, or goes on to skip itself."""
        __tracebackhide__ = True
        earlier = {text for _, text in self._findings()}
        try:
            yield
        except (KernelFault, NoVerdict) as fault:
            for _, text in self._findings():
                if text not in earlier and text not in str(fault):
                    fault.add_note(f"\n{text}")
            raise
        except (Exception, pytest.skip.Exception, pytest.xfail.Exception):
            self._fail_on_new(earlier)
            raise
        self._fail_on_new(earlier)

    def _fail_on_new(self, earlier: set[str]) -> None:
        __tracebackhide__ = True
        if texts := [text for _, text in self._findings() if text not in earlier]:
            more = [f"and {len(texts) - _SHOWN_FINDINGS} more"] if texts[_SHOWN_FINDINGS:] else []
            where = f"ran on: the emulator for {self._watch.target}"
            pytest.fail("\n\n".join([*texts[:_SHOWN_FINDINGS], *more, where]), pytrace=False)

    def _findings(self) -> Iterator[tuple[Finding, str]]:
        yield from ((finding, finding.reason) for finding in self._watch.record.findings)
        for name, outcome in self._watch.configs.items():
            yield from (
                (finding, f"with the config {name}: {finding.reason}") for finding in outcome.findings
            )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        checks = [finding.check for finding, _ in self._findings()]
        if any(check in NO_VERDICT for check in checks) and (report.failed or hasattr(report, "wasxfail")):
            vars(report).pop("wasxfail", None)  # an xfail mark expects a failure, and this is none
            vars(report).update(outcome="failed", kernelmatrix_error=True)
        if report.when == "teardown":
            # As text, since xdist sends only the plainest values.
            vars(report)["kernelmatrix"] = json.dumps(self._outcomes([*self._reports, report]))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._started:  # which it is not in xdist's first process
            self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: object) -> tuple[str, str, str] | None:
        return ("error", "E", "ERROR") if getattr(report, "kernelmatrix_error", False) else None

    def _outcomes(self, reports: Sequence[pytest.TestReport]) -> dict[str, Any]:
        watch = self._watch
        own = _own_verdict(reports)
        if first := next(self._findings(), None):
            # pytest's own words would only repeat it.
            own = (
                OwnVerdict() if watch.record.findings else OwnVerdict(failure=first[1], check=first[0].check)
            )
        test = outcome_of(watch.record, own, time.monotonic() - self._started)
        expected = next(
            (report.wasxfail or "xfail" for report in reports if hasattr(report, "wasxfail")), None
        )
        known = None if any(report.failed for report in reports) else expected
        return {
            "test": _as_known(test, known).to_json(),
            "configs": {name: _as_known(outcome, known).to_json() for name, outcome in watch.configs.items()},
            "launched": bool(watch.record.launches),
            "notes": list(watch.notes),
        }


def _own_verdict(reports: Sequence[pytest.TestReport]) -> OwnVerdict:
    for report in reports:
        if report.failed or (report.skipped and hasattr(report, "wasxfail")):
            crash = getattr(report.longrepr, "reprcrash", None)
            text = f"{crash.message}\n  at {crash.path}:{crash.lineno}" if crash else report.longreprtext
            return OwnVerdict(failure=text[:_SHOWN_CHARACTERS] or "it failed", check=TEST_FAILED)
    skips = (
        report.longrepr[2] for report in reports if report.skipped and isinstance(report.longrepr, tuple)
    )
    return OwnVerdict(skip=next(skips, None))


def _as_known(outcome: Outcome, reason: str | None) -> Outcome:
    if not reason or not outcome.findings:
        return outcome
    findings = [replace(finding, known=reason) for finding in outcome.findings]
    return replace(outcome, findings=findings, status=status_of(findings))
