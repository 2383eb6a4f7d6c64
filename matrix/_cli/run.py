"""Run an unchanged HIP program on the emulator, with every sanitizer on.

The exit status is the program's own if that is not 0. Otherwise it is 1 after a fault or an error, 3 if no
kernel ran, and else 0. Reports go to the standard error.

examples:
  kernelmatrix run -- ./my_test --gtest_filter='Pool*'
  kernelmatrix run --target gfx950 --out results -- build/bin/test_smfmac_op
  kernelmatrix run --known-faults known.json --timeout 600 -- ./my_test
  cmake -B build '-DCMAKE_TEST_LAUNCHER=kernelmatrix;run;--'
"""

import argparse
from pathlib import Path

from kernelmatrix._base.errors import Missing, UsageError
from kernelmatrix._base.options import add_check_options
from kernelmatrix._base.paths import DEFAULT_FOLDER
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.targets import DEFAULT_TARGET, find_target
from kernelmatrix._suites.program.suite import run_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", help=f"the GPU to emulate; default: {DEFAULT_TARGET}")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help=f"write the results and the report there; with --coverage, the default is {DEFAULT_FOLDER}",
    )
    add_check_options(add, timeout="the most that the program may take; default: no limit")
    add("command", nargs=argparse.REMAINDER, metavar="-- PROGRAM ARGS...")


def run(options: argparse.Namespace) -> int:
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise UsageError("run: no program is given. Write: kernelmatrix run -- PROGRAM ARGS...")
    target = find_target(options.target) if options.target else None
    if target and target.vendor != "amd":
        raise Missing(f"--target {target.name}: the emulator runs HIP programs for AMD's targets only.")
    checks = Checks.from_options(vars(options))
    out = options.out or (Path(DEFAULT_FOLDER) if checks.coverage else None)
    return run_program(command, target.name if target else None, checks, out)
