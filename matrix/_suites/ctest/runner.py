"""One call of ctest, with our HIP runtime in each test. A test's outcome joins ctest's verdict and our record."""

import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.progress import stage
from kernelmatrix._device.context import Context
from kernelmatrix._device.family import Family, ends_with_parent
from kernelmatrix._device.hip.server import Server
from kernelmatrix._device.journal import CASE_VARIABLE
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import UNKNOWN_READS, Outcome, Planned, Status
from kernelmatrix._suites.ctest.listing import CTEST, Test, as_argument, view_of
from kernelmatrix._suites.ctest.output import Ending, Output
from kernelmatrix._suites.program.cases import ProgramCases

#: With these, ctest would print lines that a test could make up, or colours.
_UNWANTED = ("CTEST_OUTPUT_ON_FAILURE", "CLICOLOR_FORCE")
_TICK_SECONDS = 0.05


class Runner:
    """For one target, and tests whose names differ: ctest tells our properties apart only by name."""

    def __init__(self, build: Path, tests: Sequence[Test], target: str, checks: Checks, jobs: int) -> None:
        self._build, self._tests, self._jobs = build, tests, jobs
        self.cases = ProgramCases(target, checks, build.resolve())
        self._helpers: dict[tuple[str, str], list[Test]] = defaultdict(list)
        for test in (test for test in tests if not test.properties.get("DISABLED")):
            for role in "FIXTURES_SETUP", "FIXTURES_CLEANUP":
                for fixture in test.listed(role):
                    self._helpers[role, fixture].append(test)

    def run(self, wanted: Sequence[Test], receive: Callable[[Test, Outcome], bool]) -> bool:
        """Returns whether `receive` wants to go on."""
        return self.cases.run_in_each_order(wanted, self._context, self._call, receive)

    def _call(self, wanted: Sequence[Test], receive: Callable[[Test, Outcome], bool]) -> bool:
        self._planned = self._with_helpers(wanted)
        with self.cases.served() as (family, server):
            with self._ctest(wanted, family, server) as (ctest, output):
                if all(
                    receive(test, self._outcome(test, output))
                    for test in self._ended(wanted, ctest, output, family)
                ):
                    return True
                family.kill()
            begun = [
                test for test in wanted if any(h in output.endings for h in self._of(test, "FIXTURES_SETUP"))
            ]
            left = {
                h for test in begun for h in self._of(test, "FIXTURES_CLEANUP") if h not in output.endings
            }
            if left:
                with self._ctest(list(left), family, server, "-FA", ".*") as (ctest, output):
                    list(self._ended(list(left), ctest, output, family))
        return False

    @contextmanager
    def _ctest(
        self, tests: Sequence[Test], family: Family, server: Server, *more: str
    ) -> Iterator[tuple[subprocess.Popen[bytes], Output]]:
        properties = []
        for name, case in self._planned.items():
            # After the test's own changes, so that one to LD_PRELOAD cannot take the runtime out.
            changes = [f"{CASE_VARIABLE}=set:{family.variables(case)[CASE_VARIABLE]}"]
            changes += [
                f"{variable}=path_list_append:{path}"
                for variable, paths in server.libraries.listed.items()
                for path in paths
            ]
            value = as_argument(";".join(changes))
            properties.append(
                f"set_tests_properties({as_argument(name)} PROPERTIES ENVIRONMENT_MODIFICATION {value})\n"
            )
        given = {name: value for name, value in os.environ.items() if name not in _UNWANTED}
        limit = f"{self.cases.settings.time_limit:f}"
        options = "-V", f"-j{self._jobs}", "--timeout", limit, "-I", "numbers", *more
        with view_of(self._build, "".join(properties)) as folder:
            (folder / "numbers").write_text(",".join(["0,0,0", *(str(test.number) for test in tests)]) + "\n")
            with subprocess.Popen(
                [CTEST, *options],
                cwd=folder,
                env=self.cases.environment(server, given | family.variables(self.cases.settings.record.case)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                preexec_fn=ends_with_parent(),
            ) as ctest:
                assert ctest.stdout
                try:
                    server.start()
                    yield ctest, Output(ctest.stdout, self._tests)
                finally:
                    ctest.kill()

    def _ended(
        self, wanted: Sequence[Test], ctest: subprocess.Popen[bytes], output: Output, family: Family
    ) -> Iterator[Test]:
        """Each once it and its fixtures have ended, with every process that they started."""
        waiting, closed = {test: self._with_fixtures([test]) for test in wanted}, set[Test]()
        finished_at, looked_at = 0.0, 0.0
        with stage("ctest") as progress:
            while waiting:
                has_exited = ctest.poll() is not None
                if not output.read(_TICK_SECONDS) and has_exited:
                    time.sleep(_TICK_SECONDS if finished_at else 0)
                    finished_at = finished_at or time.monotonic()
                    self._require_endings(waiting, output)
                if not finished_at and time.monotonic() < looked_at + _TICK_SECONDS:
                    continue
                over = [
                    test for test, ending in output.endings.items() if ending.verdict and test not in closed
                ]
                processes, looked_at = family.processes() if over else {}, time.monotonic()
                awaited = {test: self._close(test, output, processes, family, finished_at) for test in over}
                closed.update(test for test in over if not awaited[test])
                progress.label = self._doing(output, awaited, len(closed), len(wanted))
                for test in [test for test in waiting if closed.issuperset(waiting[test])] if over else ():
                    del waiting[test]
                    yield test

    def _close(
        self, test: Test, output: Output, everyone: Mapping[int, str], family: Family, since: float
    ) -> str:
        """Returns what it still waits for. While ctest runs, that is any process: a fixture's may serve others."""
        context = self._context(test)
        record = context.record
        own = {pid: case for pid, case in everyone.items() if case == context.record.case.id}
        if output.endings[test].verdict == "Timeout":
            limit = test.properties.get("TIMEOUT")
            cure = f"the test did not end in {limit:g} seconds. That is its TIMEOUT in CMake" if limit else ""
            family.time_out(
                context, cure or context.checks.out_of_time("the test", context.time_limit), record.case.id
            )
        elif awaited := family.awaited(own, context, since or time.monotonic()):
            if not since or time.monotonic() < since + context.time_limit:
                return awaited
            family.time_out(context, context.checks.out_of_time(awaited, context.time_limit), record.case.id)
        else:
            family.close_case(own, context)
        return ""

    def _doing(self, output: Output, awaited: Mapping[Test, str], closed: int, wanted: int) -> str:
        running = [test for test, ending in output.endings.items() if not ending.verdict]
        for test in running[:1]:
            kernels = "".join(
                f" in {name:.100}" for name in list(self._context(test).record.running.values())[:1]
            )
            return f"{min(closed, wanted):,} of {wanted:,} tests have ended; {test.name} is running{kernels}"
        return next(
            (f"waiting for {what}, which {test.name} left" for test, what in awaited.items() if what), "ctest"
        )

    def _require_endings(self, waiting: Mapping[Test, Sequence[Test]], output: Output) -> None:
        for test in (each for needed in waiting.values() for each in needed):
            if test not in output.endings or not output.endings[test].verdict:
                said = "\n".join(output.remarks).strip()
                raise UsageError(
                    f"--ctest {self._build}: ctest ended with no verdict on {test.name}:\n{said}"
                )

    def _outcome(self, test: Test, output: Output) -> Outcome:
        outcome, troubles = self._own_outcome(test, output.endings[test]), []
        for helper in self._with_fixtures([test])[1:]:
            role = "set-up" if helper.listed("FIXTURES_SETUP") else "clean-up"
            for fault in [
                each for each in self._own_outcome(helper, output.endings[helper]).findings if each.fails
            ][:1]:
                troubles.append(
                    Finding(check="fixture", message=f"its {role} {helper.name} failed: {fault.reason}")
                )
        if troubles:
            own = [] if output.endings[test].verdict == "Not Run" else outcome.findings
            outcome = replace(outcome, findings=[*own, *troubles], status=Status.ERROR, reason=None)
        if self._with_fixtures([test])[1:] or test.listed("DEPENDS"):
            return replace(outcome, reads={UNKNOWN_READS: "other tests"})
        return replace(outcome, reads=self.cases.reads.of(self._planned[test.ctest_name].id))

    def _own_outcome(self, test: Test, ending: Ending) -> Outcome:
        record, verdict, own = self._context(test).record, ending.verdict, []
        if verdict == "Not Run":
            unbuilt = "its program is not built. With several configurations, set CMAKE_CONFIG_TYPE"
            why = ending.remark if test.command else unbuilt
            own = [Finding(check="not-started", message=f"it cannot start: {why}")]
        elif verdict not in ("Passed", "Skipped", "Timeout"):
            own = [self.cases.failure(f"ctest says: {verdict}", ending.last_lines, test.command, test.folder)]
        outcome = record.program_outcome(
            *own, skipped="the test skipped itself" if verdict == "Skipped" else None
        )
        return replace(outcome, seconds=round(ending.seconds, 5))

    def _context(self, test: Test) -> Context:
        return self.cases.context_of(self._planned[test.ctest_name].id)

    def _with_helpers(self, wanted: Sequence[Test]) -> dict[str, Planned]:
        """By ctest's name. A helper that has the name of a case counts as a part of it."""
        return {
            t.ctest_name: Planned(t.name, self.cases.settings.target)
            for t in reversed(self._with_fixtures(wanted))
        }

    def _with_fixtures(self, tests: Sequence[Test]) -> list[Test]:
        """ctest adds these by itself, and what happens in them counts for the tests that require them."""
        found = list(tests)
        seen = set(found)
        for test in found:  # it grows as it is read
            helpers = dict.fromkeys([*self._of(test, "FIXTURES_SETUP"), *self._of(test, "FIXTURES_CLEANUP")])
            found += [helper for helper in helpers if helper not in seen]
            seen.update(helpers)
        return found

    def _of(self, test: Test, role: str) -> list[Test]:
        return [
            other for fixture in test.listed("FIXTURES_REQUIRED") for other in self._helpers[role, fixture]
        ]
