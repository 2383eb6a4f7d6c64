"""Where a test runs: the record decides what pytest reports, and the outcome travels with its last report.

It acts as each report is logged, which is after the test, its marks and other plugins have had their say.
"""

from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pytest

from kernelmatrix._device.record import cause_of
from kernelmatrix._model.findings import Finding, KernelFault
from kernelmatrix._model.results import Outcome, status_of
from kernelmatrix._suites.pytest.watch import Watch

_SHOWN_FINDINGS, _SHOWN_CHARACTERS = 5, 3000


class Judge:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        #: Of the test that is running. There is none in xdist's first process.
        self._test: str | None = None
        self._reports: list[pytest.TestReport] = []
        self._shown: set[Hashable] = set()
        self._stored: list[Outcome] = []
        self._is_repeated = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """One record lasts through all the reruns of a test."""
        self._test, self._reports, self._shown, self._stored = item.nodeid, [], set(), []
        with self._watch.test(item.nodeid, self._stored):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, None, None]:
        """With --km-strict a test may have to run again in reverse order, and then gets its own fixtures anew."""
        __tracebackhide__ = True
        yield
        context = self._watch.context
        if not (self._watch.record.fails or context.record.too_large) and context.needs_reverse():
            item.session._setupstate.teardown_exact(item.parent)
            item._initrequest()
            context.turn(reverse=True)
            try:
                item.session._setupstate.setup(item)
                item.runtest()
            except Exception as error:
                error.add_note(f"{context.record.during}; it passes in the usual order")
                raise
            finally:
                context.turn(reverse=False)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.excinfo and isinstance(fault := call.excinfo.value, KernelFault):
            recorded = {cause_of(finding) for _, finding in self._findings()}
            if not recorded.isdisjoint(map(cause_of, fault._findings)):
                vars(report)["kernelmatrix_fault"] = str(fault)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        # The reports of an attempt that another plugin repeats do not count.
        is_rerun = report.outcome not in ("passed", "failed", "skipped")
        self._is_repeated = is_rerun or (self._is_repeated and report.when != "setup")
        if report.nodeid == self._test and not self._is_repeated:
            self._reports.append(report)
            if report.when != "setup":
                self._watch.settle()
            vars(report)["kernelmatrix_idle"] = not (
                self._watch.record.launches or self._watch.record.derived
            )
            if report.when != "setup" or not report.passed:
                self._overrule(report)
            if report.when == "teardown":
                self._attach_outcomes(report)
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        if (
            getattr(report, "kernelmatrix_idle", False)
            and report.when == "call"
            and report.passed
            and not hasattr(report, "wasxfail")
        ):
            return "passed", ".", "PASSED (no kernel)"
        return ("error", "E", "ERROR") if getattr(report, "kernelmatrix_error", False) else None

    def _findings(self) -> Iterator[tuple[str, Finding]]:
        """Each with the autotuned config that gave it, if any."""
        record = self._watch.record
        yield from (("", finding) for finding in record.findings)
        yield from (
            (name, finding) for name, outcome in record.derived.items() for finding in outcome.findings
        )

    def _overrule(self, report: pytest.TestReport) -> None:
        found = list(self._findings())
        new = {cause_of(each): (name, each) for name, each in reversed(found) if each.fails}
        if unseen := [new[cause] for cause in reversed(new) if cause not in self._shown]:
            self._shown.update(new)
            self._fail(report, unseen)
        elif (too_large := self._watch.record.too_large) and not new:
            if (
                report.when != "teardown" or report.failed
            ):  # what it did after that follows from being stopped
                vars(report).pop("wasxfail", None)
                vars(report).update(outcome="skipped", longrepr=(*report.location[:2], too_large.message))
        elif not new and not hasattr(report, "wasxfail"):
            known = next((each.known for _, each in found), None)
            if own := _own_failure(report):
                known = self._watch.record.label(own).known
            if known and (report.failed or report.when == "call"):
                vars(report).update(outcome="skipped", wasxfail=known)
                vars(report).update({} if own else {"kernelmatrix_fault": ""})

    def _fail(self, report: pytest.TestReport, found: Sequence[tuple[str, Finding]]) -> None:
        raised = getattr(report, "kernelmatrix_fault", None)
        texts = [
            f"with the config {name}: {finding.reason}" if name else finding.reason
            for name, finding in found
            if replace(finding, times=1).reason != raised
        ]
        if texts:
            more = [f"and {len(texts) - _SHOWN_FINDINGS} more"] if texts[_SHOWN_FINDINGS:] else []
            where = f"ran on: the emulator for {self._watch.context.target}"
            earlier = [report.longreprtext] if report.failed or raised else []
            report.longrepr = "\n\n".join([*texts[:_SHOWN_FINDINGS], *more, where, *earlier])
        vars(report).pop("wasxfail", None)
        vars(report).update(
            outcome="failed", kernelmatrix_error=any(finding.is_error for _, finding in found)
        )

    def _attach_outcomes(self, report: pytest.TestReport) -> None:
        record, reports = self._watch.record, self._reports
        own = sorted(filter(None, map(_own_failure, reports)), key=lambda finding: bool(finding.known))[:1]
        skips = (each.longrepr[2] for each in reports if each.skipped and isinstance(each.longrepr, tuple))
        # pytest's own words would only repeat a finding.
        outcome = record.program_outcome(*([] if self._shown else own), skipped=next(skips, None))
        configs = [(name, each) for name, config in record.derived.items() for each in config.findings]
        if configs and not outcome.bad:
            name, finding = min(configs, key=lambda pair: not pair[1].fails)
            findings = [*outcome.findings, replace(finding, during=f"with the config {name}")]
            outcome = replace(outcome, findings=findings, status=status_of(findings), reason=None)
        outcomes = {"": outcome, **record.derived}
        self._stored[:] = outcomes.values()
        sent = {name: each.as_text() for name, each in outcomes.items()}
        vars(report)["kernelmatrix"] = {"outcomes": sent, "notes": list(record.notes)}


def _own_failure(report: pytest.TestReport) -> Finding | None:
    """None where a finding in the record explains the report. An xfail mark makes it a known one."""
    expected = report.skipped and hasattr(report, "wasxfail")
    if not (report.failed or expected) or hasattr(report, "kernelmatrix_fault"):
        return None
    crash = getattr(report.longrepr, "reprcrash", None)
    text = f"{crash.message}\n  at {crash.path}:{crash.lineno}" if crash else report.longreprtext
    known = (report.wasxfail or "xfail") if expected else None
    return Finding(check="test-failed", message=text[:_SHOWN_CHARACTERS] or "it failed", known=known)
