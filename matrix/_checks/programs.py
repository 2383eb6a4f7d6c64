"""Runs the tests of a CMake build side by side, in the order that their fixtures and properties allow."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from kernelmatrix._checks.order import Settings
from kernelmatrix._devices.base import DEFAULT_TIMEOUT
from kernelmatrix._errors import UsageError
from kernelmatrix._model.case import Case
from kernelmatrix._model.checks import NO_KERNEL
from kernelmatrix._model.known import known_reason
from kernelmatrix._model.operation import by_operation_and_target
from kernelmatrix._model.results import Finding, Outcome, Status
from kernelmatrix._ops.ctest.operation import CTest
from kernelmatrix._programs.background import TestRun
from kernelmatrix._programs.ctest import Test
from kernelmatrix._programs.outcome import NO_KERNEL_RAN
from kernelmatrix._programs.record import PROGRAM_INPUT


def run_programs(
    cases: Sequence[Case], settings: Settings, receive: Callable[[Case, Outcome], bool], *, jobs: int
) -> None:
    """One target after another, since they share the fixtures. `receive` returns whether to go on."""
    by_instance = {case.instance: case for case in cases}
    for (suite, target), instances in by_operation_and_target(by_instance).items():
        assert isinstance(suite, CTest)
        wanted = {suite.tests[instance.name]: by_instance[instance] for instance in instances}
        if not _Schedule(suite.tests.values(), wanted, target.name, settings, receive).run(jobs):
            return


class _Fixtures:
    """As in ctest, each is set up once, before the tests that require it, and cleaned up after them."""

    def __init__(self, tests: Iterable[Test]) -> None:
        self._tests: dict[tuple[str, str], list[Test]] = defaultdict(list)
        for test in tests:
            for role in "FIXTURES_SETUP", "FIXTURES_CLEANUP":
                for fixture in test.listed(role):
                    self._tests[role, fixture].append(test)

    def setups(self, test: Test) -> list[Test]:
        return self._of(test, "FIXTURES_SETUP")

    def cleanups(self, test: Test) -> list[Test]:
        return self._of(test, "FIXTURES_CLEANUP")

    def with_helpers(self, tests: Iterable[Test]) -> list[Test]:
        found = list(tests)
        seen = set(found)
        for test in found:  # it grows as it is read
            found += [
                other
                for other in dict.fromkeys([*self.setups(test), *self.cleanups(test)])
                if other not in seen
            ]
            seen.update(self.setups(test), self.cleanups(test))
        return found

    def _of(self, test: Test, role: str) -> list[Test]:
        return [other for fixture in test.listed("FIXTURES_REQUIRED") for other in self._tests[role, fixture]]


class _Schedule:
    def __init__(
        self,
        tests: Iterable[Test],
        cases: Mapping[Test, Case],
        target: str,
        settings: Settings,
        receive: Callable[[Case, Outcome], bool],
    ) -> None:
        self._fixtures, self._cases = _Fixtures(tests), cases
        self._target, self._settings, self._receive = target, settings, receive
        self._order = self._ordered(self._fixtures.with_helpers(cases))
        self._running: dict[Future[Outcome], tuple[Test, TestRun]] = {}
        self._outcomes: dict[Test, Outcome] = {}
        #: Cases that have ended, and wait to hear how their fixtures were cleaned up.
        self._held: list[Test] = []
        self._go_on = True

    def run(self, jobs: int) -> bool:
        ready: list[Test] = []
        with ThreadPoolExecutor(jobs) as pool:
            try:
                while self._order.is_active():
                    ready += self._order.get_ready()
                    while len(self._running) < jobs and (test := next(filter(self._may_start, ready), None)):
                        ready.remove(test)
                        self._start(test, pool)
                    for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                        self._finish(self._running.pop(future)[0], future.result())
            finally:
                for _, run in self._running.values():
                    run.stop()
        return self._go_on

    def _ordered(self, tests: Sequence[Test]) -> TopologicalSorter[Test]:
        by_name = defaultdict(list)
        for test in tests:
            by_name[test.ctest_name].append(test)
        order = TopologicalSorter[Test]()
        for test in tests:
            earlier = [other for name in test.listed("DEPENDS") for other in by_name[name]]
            order.add(test, *earlier, *self._fixtures.setups(test))
            for cleanup in self._fixtures.cleanups(test):
                order.add(cleanup, test)
        try:
            order.prepare()
        except CycleError as error:
            names = " -> ".join(test.name for test in error.args[1])
            raise UsageError(f"--ctest: these tests depend on one another: {names}") from None
        return order

    def _may_start(self, test: Test) -> bool:
        return not any(
            test.properties.get("RUN_SERIAL")
            or other.properties.get("RUN_SERIAL")
            or set(test.listed("RESOURCE_LOCK")).intersection(other.listed("RESOURCE_LOCK"))
            for other, _ in self._running.values()
        )

    def _start(self, test: Test, pool: ThreadPoolExecutor) -> None:
        settings = self._settings
        if not self._go_on and not test.listed("FIXTURES_CLEANUP"):
            self._order.done(test)
        elif failures := self._failures(self._fixtures.setups(test), "set-up"):
            self._finish(test, Outcome(status=Status.ERROR, findings=failures))
        else:
            seconds = settings.timeout or DEFAULT_TIMEOUT
            run = TestRun(
                test,
                self._target,
                sanitize=settings.sanitize,
                coverage=settings.coverage,
                strict=settings.strict,
                default_seconds=seconds,
            )
            self._running[pool.submit(run.run)] = test, run

    def _finish(self, test: Test, outcome: Outcome) -> None:
        self._outcomes[test] = outcome
        self._order.done(test)
        # Only the end of a clean-up frees others.
        waiting, self._held = ([test], self._held) if test in self._cases else (self._held, [])
        for each in waiting:
            if all(cleanup in self._outcomes for cleanup in self._fixtures.cleanups(each)):
                self._go_on &= self._receive(self._cases[each], self._final(each))
                self._outcomes[each] = replace(self._outcomes[each], profiles=())
            else:
                self._held.append(each)

    def _final(self, test: Test) -> Outcome:
        outcome, case = self._outcomes[test], self._cases[test]
        findings = [*outcome.findings, *self._failures(self._fixtures.cleanups(test), "clean-up")]
        if not findings and (outcome.reason or "").startswith(NO_KERNEL_RAN):
            idle = Finding(input=PROGRAM_INPUT, check=NO_KERNEL, reason=NO_KERNEL_RAN)
            if known_reason(self._settings.known_faults, case.instance.identifier, str(case.problem), idle):
                findings.append(idle)
        # The status follows from the findings once the known ones are marked.
        return replace(outcome, findings=findings, status=Status.FAILED) if findings else outcome

    def _failures(self, helpers: Sequence[Test], role: str) -> list[Finding]:
        return [
            Finding(
                input=PROGRAM_INPUT,
                check="fixture",
                reason=f"its {role} {helper.name} failed: {finding.reason}",
            )
            for helper in helpers
            if helper in self._outcomes
            for finding in self._outcomes[helper].findings[:1]
        ]
