"""Where pytest prints its summary: the outcomes of all tests become results, and their verdict its exit status."""

import os
import shlex
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from textwrap import indent
from typing import Any

import pytest

from kernelmatrix._base.digests import digest_of, digest_of_files
from kernelmatrix._base.errors import Exit, KernelMatrixError
from kernelmatrix._base.words import count
from kernelmatrix._coverage.words import coverage_in_words
from kernelmatrix._device.record import Record
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.manifest import FAILURES_ONLY, InstanceEntry, Selected, Tested
from kernelmatrix._model.results import Outcome, Planned, Result, Status
from kernelmatrix._results.folder import PAGE
from kernelmatrix._results.report import Report
from kernelmatrix._results.terminal import SHOWN_GROUPS
from kernelmatrix._results.writer import Start, results_in
from kernelmatrix._suites.base import new_manifest
from kernelmatrix._suites.pytest.names import OUTSIDE, case_of_config, case_of_test
from kernelmatrix._suites.pytest.watch import Watch

_PRINTS_ONLY = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "cacheshow",
)
_NOTHING_TO_RUN = (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED)


class Collector:
    def __init__(self, watch: Watch, out: Path | None, outer: Record | None) -> None:
        """`outer` is the record of a run around this one, as where pytest is a test of ctest."""
        self._outer = outer
        self._watch, self._out, self._target = watch, out, watch.context.target
        self._tests: list[str] = []
        #: By test: its own result, and then its configs'.
        self._done: dict[str, list[Result]] = {}
        self._has_repeats = False
        self._summary: list[str] = []
        self._exit = 0

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self) -> Generator[None, int, int]:
        """No other plugin turns a bad verdict into a pass."""
        return (yield) or self._exit

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._config = config = session.config
        if hasattr(config, "workerinput") or any(config.getoption(name, None) for name in _PRINTS_ONLY):
            config.pluginmanager.unregister(self)
            return
        self._after_failures = bool(
            config.getoption("lf", None) and config.cache.get("cache/lastfailed", None)
        )
        config.add_cleanup((held := ExitStack()).close)
        try:
            self._results, self._folder = held.enter_context(
                results_in(self._out, coverage=self._watch.context.checks.coverage)
            )
        except KernelMatrixError as error:
            raise pytest.UsageError(str(error).replace("--out", "--km-out", 1)) from None
        self._write_plan()

    def pytest_report_header(self) -> str:
        return f"kernelmatrix: kernels run on the emulator for {self._target}"

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.pytest_xdist_node_collection_finished([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        if not self._tests:
            self._tests = list(dict.fromkeys(ids))
            self._write_plan()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and report.nodeid != OUTSIDE:
            self._add(report.nodeid or "collection", {"": _error("not-started", report.longreprtext)})

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if sent := getattr(report, "kernelmatrix", None):
            self._add(
                report.nodeid, {name: Outcome.from_text(text) for name, text in sent["outcomes"].items()}
            )
            self._watch.record.notes |= dict.fromkeys(sent["notes"])
        elif report.failed and report.when not in ("setup", "call", "teardown"):
            self._add(report.nodeid, {"": _error("worker", report.longreprtext)})

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        yield
        status = session.exitstatus
        outside = self._watch.finish(interrupted=status == pytest.ExitCode.INTERRUPTED)
        if texts := [finding.reason for finding in outside.findings if finding.fails]:
            self._config.hook.pytest_collectreport(
                report=pytest.CollectReport(OUTSIDE, "failed", "\n\n".join(texts), [])
            )
        if status in _NOTHING_TO_RUN and not (self._done or texts):
            self._results.withdraw()
            return
        explained = (
            texts or any(self._done[test][0].bad for test in self._done) or set(self._tests) - set(self._done)
        )
        if status and not explained:  # as by a plugin that wants more coverage
            own = Finding(check="exception", message=f"pytest ended with status {status:d}")
            outside = replace(outside, findings=[*outside.findings, own], status=Status.ERROR)
        if outside.findings or outside.warnings or outside.counts:
            self._add(OUTSIDE, {"": outside})
        self._write_plan()
        if self._has_repeats:
            self._results.rewrite(result for results in self._done.values() for result in results)
        report, _ = self._results.conclude()
        self._exit, self._summary = report.verdict.exit, list(self._sentences(report))
        session.exitstatus = status or self._exit

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("kernelmatrix")
        for line in self._summary:
            terminalreporter.line(line, red=line.startswith(("Incomplete", "Failed")))

    def _add(self, test: str, outcomes: Mapping[str, Outcome]) -> None:
        """`outcomes` has the test's own, and then by name its configs'. A failure stands if the test runs again."""
        if earlier := self._done.get(test):
            if earlier[0].bad:
                return
            self._has_repeats = True
        if self._outer:
            self._outer.take_in(outcomes[""])
        case, repeat = case_of_test(test, self._target), self._repeat(test)
        self._done[test] = [
            self._results.add(case_of_config(case, name) if name else case, outcome, lambda _: repeat)
            for name, outcome in outcomes.items()
        ]

    def _repeat(self, test: str) -> str:
        config, option = self._config, self._config.option
        if test == OUTSIDE:
            return self._command()
        words = [f"--km-configs={option.km_configs}"] if option.km_configs else []
        words += [f"--km-uncompared={glob}" for glob in option.km_uncompared or ()]
        file, colons, name = test.partition("::")
        path = os.path.relpath(config.rootpath / file, config.invocation_params.dir)
        checks = self._watch.context.checks.arguments()
        return shlex.join(["pytest", "--km-target", self._target, *checks, *words, f"{path}{colons}{name}"])

    def _command(self) -> str:
        return shlex.join(["pytest", *map(str, self._config.invocation_params.args)])

    def _write_plan(self) -> None:
        """The configs' cases are known only once they have run."""
        target, config, deselected = self._target, self._config, self._watch.deselected
        done = (
            Planned(each.instance, target, each.problem)
            for results in self._done.values()
            for each in results
        )
        cases = list(dict.fromkeys([*(case_of_test(test, target) for test in self._tests), *done]))
        entries = {
            c.identifier: InstanceEntry(cell=c.instance.partition("::")[0], tile="", values={}) for c in cases
        }
        files = sorted({config.rootpath / test.partition("::")[0] for test in self._tests})
        digest = digest_of(*(digest_of_files([path]) for path in files if path.is_file()))
        failures_only = self._after_failures or bool(deselected and config.getoption("stepwise", None))
        narrowed = any(not (config.invocation_params.dir / path).is_dir() for path in config.args)
        narrowed |= any(config.getoption(name) for name in ("ignore", "ignore_glob"))
        notes = [f"{count(deselected, 'test')} deselected, and not run"] if deselected else []
        manifest = new_manifest(
            "pytest",
            self._watch.context.checks,
            {target: Selected(digest=digest_of(*self._tests), instances=len(entries), cases=len(cases))},
            options={"pytest": self._command(), "target": [target]},
            operations={"pytest": Tested(digest=digest, origin=self._command(), kernel="its own kernels")},
            instances=entries,
            whole=not (deselected or narrowed or failures_only),
            sample=FAILURES_ONLY if failures_only else None,
            may_idle=True,
            notes=[self._launches_in_words(), *notes, *self._watch.record.notes],
        )
        self._results.begin([Start(folder=self._folder, manifest=manifest, planned=cases)])

    def _launches_in_words(self) -> str:
        tests = [results for test, results in self._done.items() if test != OUTSIDE]
        launched = sum(any(result.launches for result in results) for results in tests)
        return f"{launched:,} of {count(len(tests), 'test')} launched a kernel, on the emulator for {self._target}"

    def _sentences(self, report: Report) -> Iterator[str]:
        verdict, configs = report.verdict, report.tally.derived
        for group in report.warnings[:SHOWN_GROUPS]:
            yield f"WARNING {group.headline}\n  first: {group.case}\n{indent(group.first.reason, '    ')}"
        if report.warnings:
            yield f"{count(len(report.warnings), 'warning')}, failing nothing. --km-strict fails on them"
        launches, *notes = verdict.notes
        yield from (f"note: {note}" for note in notes)
        if configs:
            words = {**{status: status.value for status in Status}, Status.UNSUPPORTED: "gated"}
            yield f"autotuned configs: {', '.join(f'{configs[s]:,} {words[s]}' for s in Status if configs[s])}"
        yield launches
        yield from coverage_in_words(report.coverage) if report.coverage else ()
        if verdict.exit == Exit.NOTHING_RAN:
            yield "Incomplete: no test launched a kernel, so this run proves nothing about one"
        else:
            yield from (*verdict.objections, f"{verdict.title}{verdict.label}")
        if self._out:
            yield f"report in {self._out / PAGE}"


def _error(check: str, text: str) -> Outcome:
    return Outcome(
        status=Status.ERROR, findings=[Finding(check=check, message="\n".join(text.splitlines()[-12:]))]
    )
