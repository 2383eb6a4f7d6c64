"""Run an unchanged HIP program on the emulator, with every sanitizer on.

The exit status is the program's own if that is not 0. Otherwise it is 1 after a fault or an error, 3 if no
kernel ran, and else 0. Reports go to the standard error.

examples:
  kernelmatrix run -- ./my_test --gtest_filter='Pool*'
  kernelmatrix run --target gfx950 --out results -- build/bin/test_smfmac_op
  cmake -B build '-DCMAKE_TEST_LAUNCHER=kernelmatrix;run;--'
"""

import argparse
import os
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from kernelmatrix._errors import Exit, Missing, UsageError
from kernelmatrix._model.targets import DEFAULT_TARGET, find_target
from kernelmatrix._paths import DEFAULT_FOLDER
from kernelmatrix._programs.foreground import become, end_by_signal, run_in_foreground
from kernelmatrix._programs.outcome import OwnVerdict, describe_ending, outcome_of, why_nothing_ran
from kernelmatrix._programs.record import Record
from kernelmatrix._programs.server import ADDRESS_VARIABLE, Server
from kernelmatrix._words import count

#: With these, GoogleTest, Catch2, doctest, Boost.Test and Google Benchmark only list their tests.
_LISTING = (
    *("--gtest_list_tests", "--list-tests", "--list-test-names-only", "--list-reporters"),
    *("--list-test-cases", "--list-test-suites", "--list_content", "--benchmark_list_tests"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target", default=DEFAULT_TARGET, help=f"the GPU to emulate; default: {DEFAULT_TARGET}"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write the results and the report there")
    parser.add_argument(
        "--strict", action="store_true", help="fail on warnings, and run workgroups in reverse order"
    )
    parser.add_argument(
        "--coverage",
        action="store_true",
        help=f"count which lines of the kernels run; --out defaults to {DEFAULT_FOLDER}",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- PROGRAM ARGS...")


def run(options: argparse.Namespace) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise UsageError("run: no program is given. Write: kernelmatrix run -- PROGRAM ARGS...")
    target = find_target(options.target)
    if target.vendor != "amd":
        raise Missing(f"--target {target.name}: the emulator runs HIP programs for AMD's targets only.")
    if ADDRESS_VARIABLE in os.environ and not options.out:
        become(command)  # the launcher of a test in `kernelmatrix test --ctest`, which judges it
    only_lists = any(word.partition("=")[0] in _LISTING for word in command[1:])
    record = Record(target.name, _say, strict=options.strict)
    if options.coverage:
        options.out = options.out or Path(DEFAULT_FOLDER)
    with ExitStack() as stack:
        if options.out and not only_lists:
            from kernelmatrix._run.program import results_folder  # slow to import

            store = stack.enter_context(
                results_folder(options.out, command, record, coverage=options.coverage)
            )
        with Server(record) as server:
            started = time.monotonic()
            status = run_in_foreground(command, server)
        if options.out and not only_lists:
            own = OwnVerdict(failure=describe_ending(status) if status else None)
            for line in store(outcome_of(record, own, time.monotonic() - started)):
                _say(line)
    if only_lists and not (record.findings or record.launches):
        verdict = Exit.PASSED
    else:
        verdict = Exit.FAILED if record.findings else Exit.PASSED if record.launches else Exit.NOTHING_RAN
        _say(_last_line(record, status, options.out))
    if status < 0:
        end_by_signal(-status)
    return status or verdict


def _last_line(record: Record, status: int, out: Path | None) -> str:
    title = "Failed" if status or record.findings else "Passed" if record.launches else "Incomplete"
    facts = [describe_ending(status)] if status else []
    facts += [
        count(len(found), word)
        for word, found in (("report", record.findings), ("warning", record.warnings))
        if found
    ]
    if record.launches:
        launches = f"{record.launches:,} launch{'' if record.launches == 1 else 'es'}"
        facts.append(
            f"{launches} of {count(record.kernel_count, 'kernel')} ran on the emulator for {record.target}"
        )
    else:
        facts.append(why_nothing_ran(record))
    return f"{title}: {'; '.join(facts)}" + (f"; report in {out / 'report.html'}" if out else "")


def _say(text: str) -> None:
    with suppress(OSError):  # a closed pipe changes no verdict
        sys.stderr.write(f"kernelmatrix: {text}\n")
        sys.stderr.flush()
