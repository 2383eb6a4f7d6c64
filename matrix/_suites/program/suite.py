"""A program is a suite with one case."""

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernelmatrix._base.digests import digest_of_file
from kernelmatrix._base.errors import Exit, describe_ending
from kernelmatrix._base.words import count
from kernelmatrix._coverage.words import coverage_in_words
from kernelmatrix._device.context import Context
from kernelmatrix._device.hip.server import ADDRESS_VARIABLE
from kernelmatrix._device.journal import enclosing_context
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.manifest import InstanceEntry, Tested
from kernelmatrix._model.results import Outcome, Planned, Status, instance_name
from kernelmatrix._model.targets import DEFAULT_TARGET
from kernelmatrix._results.folder import PAGE
from kernelmatrix._results.report import Report
from kernelmatrix._results.writer import Start, results_in
from kernelmatrix._rocm.folder import own_rocm
from kernelmatrix._suites.base import new_manifest, selected
from kernelmatrix._suites.program.foreground import Foreground, become, cannot_start
from kernelmatrix._suites.program.launcher import is_launcher, would_pass_unrun

#: With these, GoogleTest, Catch2, doctest, Boost.Test and Google Benchmark only list their tests.
_LISTING = (
    *("--gtest_list_tests", "--list-tests", "--list-test-names-only", "--list-reporters"),
    *("--list-test-cases", "--list-test-suites", "--list_content", "--benchmark_list_tests"),
)


def run_program(command: Sequence[str], target: str | None, checks: Checks, out: Path | None) -> int:
    """The exit status, or minus the signal to end by."""
    path = shutil.which(command[0]) or shutil.which(command[0], path=own_rocm() / "bin")
    if not path:
        raise cannot_start(command[0], "No such program")
    outer, launches_test = enclosing_context(), is_launcher()
    if outer and (launches_test or not target):
        target = outer.target
    if outer and ADDRESS_VARIABLE in os.environ and (target, checks, out) == (outer.target, Checks(), None):
        become(command)  # the enclosing run does all that is asked here
    only_lists = any(word.partition("=")[0] in _LISTING for word in command[1:])
    context = _context(command, target or DEFAULT_TARGET, checks, outer)
    # ctest would match its regular expressions against our lines too, so a test that passes gets none.
    context.record.tell = lambda text, fails: _say(text) if fails or not launches_test else None
    with results_in(None if only_lists else out, coverage=checks.coverage) as (results, folder):
        # The program may be one of many that share the known faults, so only an outermost run finds any stale.
        start = _start(context, command, Path(path), folder, whole=not (outer or launches_test))
        results.begin([start])
        foreground = Foreground(command, context, digests=bool(out or outer))
        for _ in context.orders(lambda: bool(foreground.status) or context.record.fails):
            foreground.run()
        status, record = foreground.status, context.record
        if only_lists and not (record.findings or record.launches):
            return status
        failure = Finding(check="program-failed", message=describe_ending(status), during=foreground.during)
        outcome = record.program_outcome(*([failure] if status else []))
        repeat = shlex.join(
            ["kernelmatrix", "run", "--target", context.target, *checks.arguments(), "--", *command]
        )
        results.begin([replace(start, manifest=replace(start.manifest, notes=list(record.notes)))])
        results.add(record.case, outcome, lambda _: repeat)
        report, _ = results.conclude()
    if launches_test and (outer or not record.fails):
        return status if outer else _launchers_status(status, report, command)
    for line in _last_lines(report, outcome, context.target, results.home):
        _say(line)
    if launches_test:
        return -signal.SIGABRT  # no property of a test makes ctest pass one that a signal has ended
    return report.verdict.exit and (status or report.verdict.exit)


def _launchers_status(status: int, report: Report, command: Sequence[str]) -> int:
    if status or report.verdict.exit != Exit.NOTHING_RAN:
        return report.verdict.exit and status
    _say("it launched no kernel")
    return -signal.SIGABRT if would_pass_unrun(command) else Exit.NOTHING_RAN


def _context(command: Sequence[str], target: str, checks: Checks, outer: Context | None) -> Context:
    """Inside another run it makes that one's checks too, and tells it all."""
    case = Planned(instance_name(Path(command[0]).name), target)
    if not outer:
        return Context(target, checks, case)
    if target != outer.target:
        outer.record.note(f"an inner `kernelmatrix run` took the emulator for {target}")
    theirs = outer.checks
    checks = replace(
        checks,
        sanitize=(checks.sanitize and theirs.sanitize) or checks.strict or theirs.strict,
        strict=checks.strict or theirs.strict,
        coverage=checks.coverage or theirs.coverage,
        budget=checks.budget or theirs.budget,
        known_faults=checks.known_faults + theirs.known_faults,
    )
    context = Context(
        target, checks, outer.record.case._replace(target=target) if theirs.known_faults else case
    )
    context.root = outer.root

    def forward(event: str, arguments: tuple[object, ...]) -> None:
        if event != "count" or theirs.coverage:
            getattr(outer.record, event)(*arguments)

    context.record.forward = forward
    return context


def _start(context: Context, command: Sequence[str], program: Path, folder: Path, *, whole: bool) -> Start:
    case = context.record.case
    manifest = new_manifest(
        "program",
        context.checks,
        selected([(case.identifier, [case], command[1:])]),
        options={"program": list(command), "target": [case.target]},
        whole=whole,
        operations={
            "program": Tested(
                digest=digest_of_file(program), origin=shlex.join(command), kernel="its own kernels"
            )
        },
        instances={case.identifier: InstanceEntry(cell="program", tile="", values={})},
    )
    return Start(folder=folder, manifest=manifest, planned=[case])


def _last_lines(report: Report, outcome: Outcome, target: str, out: Path | None) -> list[str]:
    own = [finding for finding in outcome.findings if finding.check == "program-failed"]
    found = [finding for finding in outcome.findings if finding not in own and finding.check != "no-kernel"]
    lines = [
        f"{each.times:,} times: {each.check}{each.place and ' at '}{each.place}"
        for each in (*found, *outcome.warnings)
        if each.times > 1 and not each.known
    ]
    lines += [
        f"known: {each.check}{each.place and ' at '}{each.place} ({each.known})"
        for each in found
        if each.known
    ]
    lines += [*(coverage_in_words(report.coverage) if report.coverage else ())]
    lines += [sentence for sentence in report.verdict.objections if outcome.status is not Status.UNSUPPORTED]
    sizes = {
        "report": sum(each.fails for each in found),
        "known fault": sum(not each.fails for each in outcome.findings),
        "warning": len(outcome.warnings),
    }
    facts = [*(each.reason for each in own), *(count(size, word) for word, size in sizes.items() if size)]
    if outcome.launches:
        launches = count(outcome.launches, "launch", "launches")
        kernels = len({k.name for k in outcome.kernels})
        facts.append(f"{launches} of {count(kernels, 'kernel')} ran on the emulator for {target}")
    else:
        facts.append(outcome.reason or "it launched no kernel")
    facts += report.verdict.caveats
    facts += [f"report in {out / PAGE}"] if out else []
    return [*lines, f"{report.verdict.title}: {'; '.join(facts)}"]


def _say(text: str) -> None:
    with suppress(OSError):  # a closed pipe changes no verdict
        sys.stderr.write(f"kernelmatrix: {text}\n")
        sys.stderr.flush()
