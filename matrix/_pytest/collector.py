"""Where pytest prints its summary: the outcomes of all tests become results, a summary and an exit status."""

import json
import os
import shlex
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from kernelmatrix._coverage.files import require_room_for_coverage, write_coverage
from kernelmatrix._coverage.lines import Coverage
from kernelmatrix._coverage.sources import coverage_of
from kernelmatrix._coverage.words import coverage_in_words
from kernelmatrix._digests import digest_of, digest_of_files
from kernelmatrix._errors import Exit, KernelMatrixError
from kernelmatrix._model.manifest import InstanceEntry, Manifest, Selected, Tested
from kernelmatrix._model.results import Finding, Outcome, Result, Status
from kernelmatrix._programs.names import instance_name
from kernelmatrix._programs.record import PROGRAM_INPUT, PROGRAM_PROBLEM
from kernelmatrix._programs.watch import Watch
from kernelmatrix._pytest.judge import COVERAGE
from kernelmatrix._report.claim import claim_for_run
from kernelmatrix._report.folder import PAGE, append_result, remove_reports, start_folder
from kernelmatrix._report.warnings import Warnings
from kernelmatrix._run.program import conclude, manifest_of, program_result
from kernelmatrix._words import count

_SHOWN_WARNINGS = 8
_PRINTS_ONLY = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "cacheshow",
)


class Collector:
    """An instance is a test function. Its cases are its sets of parameters, and their autotuned configs."""

    def __init__(self, watch: Watch, out: Path | None) -> None:
        self._watch, self._out = watch, out
        self._config: pytest.Config | None = None
        self._held = ExitStack()
        self._tests: list[str] = []
        #: By test, which may run again: its own result, and then its configs'.
        self._results: dict[str, list[Result]] = {}
        self._launched: set[str] = set()
        self._notes: dict[str, None] = {}
        self._summary: list[str] = []
        self._coverage = Coverage()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config = session.config
        if hasattr(config, "workerinput") or any(config.getoption(name, None) for name in _PRINTS_ONLY):
            config.pluginmanager.unregister(self)
            return
        self._config = config
        config.add_cleanup(self._held.close)
        if self._out:
            try:
                self._held.enter_context(claim_for_run(self._out))
                if self._watch.profile:
                    require_room_for_coverage(self._out)
            except KernelMatrixError as error:
                raise pytest.UsageError(str(error).replace("--out", "--km-out", 1)) from None
            remove_reports(self._out)
            self._write_plan()

    def pytest_report_header(self) -> str:
        return f"kernelmatrix: kernels run on the emulator for {self._watch.target}"

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._plan([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._plan(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if text := getattr(node, "workeroutput", {}).get(COVERAGE):
            self._coverage.add(Coverage.from_json(json.loads(text)))
        else:
            self._coverage.notes["a worker was lost, and its tests are not counted"] = None

    def _plan(self, tests: Sequence[str]) -> None:
        if not self._tests:
            self._tests = list(dict.fromkeys(tests))
            self._write_plan()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._add_error(report.nodeid or "collection", "not-started", report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        test = report.nodeid
        if text := getattr(report, "kernelmatrix", None):
            sent = json.loads(text)
            outcomes = {"": sent["test"], **sent["configs"]}
            self._add(test, {config: Outcome.from_json(outcome) for config, outcome in outcomes.items()})
            self._notes |= dict.fromkeys(sent["notes"])
            self._launched |= {test} if sent["launched"] else set()
        elif report.failed and report.when not in ("setup", "call", "teardown"):
            self._add_error(test, "worker", report.longreprtext)

    def _add_error(self, test: str, check: str, text: str) -> None:
        finding = Finding(input=PROGRAM_INPUT, check=check, reason="\n".join(text.splitlines()[-12:]))
        self._add(test, {"": Outcome(status=Status.ERROR, findings=[finding])})

    def _add(self, test: str, outcomes: dict[str, Outcome]) -> None:
        instance, problem = _case_of(test)
        self._results[test] = [
            replace(
                program_result(
                    outcome, instance, self._watch.target, _joined(problem, config), self._repro(test)
                ),
                derived=bool(config),
            )
            for config, outcome in outcomes.items()
        ]
        if self._out:
            append_result(self._out, self._results[test][0])

    def _repro(self, test: str) -> str:
        watch = self._watch
        assert self._config
        options = {"strict": watch.strict, f"configs={watch.sample}": watch.sample}
        options |= {f"uncompared={glob}": True for glob in watch.uncompared}
        words = [f"--km-{option}" for option, given in options.items() if given]
        file, colons, name = test.partition("::")
        path = os.path.relpath(self._config.rootpath / file, self._config.invocation_params.dir)
        return shlex.join(["pytest", "--km-target", watch.target, *words, f"{path}{colons}{name}"])

    def _write_plan(self) -> Manifest | None:
        """With the results so far. The configs' cases are known only once they have run."""
        if not self._out:
            return None
        assert self._config
        target, config = self._watch.target, self._config
        results = [result for results in self._results.values() for result in results]
        cases = dict.fromkeys(
            [*map(_case_of, self._tests), *((each.instance, each.problem) for each in results)]
        )
        files = sorted({config.rootpath / test.partition("::")[0] for test in self._tests})
        command = shlex.join(["pytest", *map(str, config.invocation_params.args)])
        digest = digest_of(*(digest_of_files([path]) for path in files if path.is_file()))
        entries = {name: _entry(name) for name, _ in cases}
        manifest = replace(
            manifest_of(
                "pytest", Tested(digest=digest, origin=command, kernel="its own kernels"), target, entries
            ),
            options={"pytest": command, "target": [target]},
            selection={
                target: Selected(digest=digest_of(*self._tests), instances=len(entries), cases=len(cases))
            },
            strict=self._watch.strict,
            may_idle=True,
            notes=list(self._notes),
        )
        start_folder(self._out, manifest, (f"{name}@{target}:{problem}" for name, problem in cases), results)
        return manifest

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        yield
        if not self._launched and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = Exit.NOTHING_RAN
        self._summary = list(self._sentences())
        if manifest := self._write_plan():
            assert self._out
            if self._watch.profile:
                self._coverage.add(coverage_of(self._watch.profile, self._watch.batches))
                write_coverage(self._out, self._coverage)
                self._summary += coverage_in_words(self._coverage)
            conclude(self._out, replace(manifest, notes=[self._launches_in_words(), *manifest.notes]))
            self._summary.append(f"report in {self._out / PAGE}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("kernelmatrix")
        for line in self._summary:
            terminalreporter.line(line, red=line.startswith("Incomplete"))

    def _sentences(self) -> Iterator[str]:
        warnings = Warnings()
        for results in self._results.values():
            for result in results:
                warnings.add(result)
        groups = list(warnings)
        for group in groups[:_SHOWN_WARNINGS]:
            yield f"WARNING {group.headline}\n  first: {group.case}"
        if groups:
            yield f"{count(len(groups), 'warning')}, failing nothing. --km-strict fails on them"
        yield from (f"note: {note}" for note in self._notes)
        if configs := Counter(result.status for _, *rest in self._results.values() for result in rest):
            words = {**{status: status.value for status in Status}, Status.UNSUPPORTED: "gated"}
            yield f"autotuned configs: {', '.join(f'{configs[s]:,} {words[s]}' for s in Status if configs[s])}"
        yield self._launches_in_words()
        if not self._launched:
            yield "Incomplete: no test launched a kernel, so this run proves nothing about one"

    def _launches_in_words(self) -> str:
        tests = count(len(self._results), "test")
        return (
            f"{len(self._launched):,} of {tests} launched a kernel, on the emulator for {self._watch.target}"
        )


def _case_of(test: str) -> tuple[str, str]:
    """The instance and the problem."""
    file, colons, name = test.partition("::")
    function, bracket, parameters = name.partition("[")
    return instance_name(f"{file}{colons}{function}"), _one_line(bracket + parameters) or PROGRAM_PROBLEM


def _joined(problem: str, config: str) -> str:
    if not config:
        return problem
    return _one_line(config if problem == PROGRAM_PROBLEM else f"{problem} {config}")


def _one_line(text: str) -> str:
    return "@".join(map(instance_name, text.split("@")))


def _entry(instance: str) -> InstanceEntry:
    return InstanceEntry(cell=instance.partition("::")[0], tile="", values={})
