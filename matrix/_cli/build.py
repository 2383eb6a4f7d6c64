"""Compile the selected instances into the cache. It needs no GPU.

examples:
  kernelmatrix build --target sm90
  kernelmatrix build --config my.json --out tree
"""

import argparse
from pathlib import Path
from textwrap import indent

from kernelmatrix._build.launched import units_of
from kernelmatrix._build.tree import export_trees
from kernelmatrix._cli import options as shared
from kernelmatrix._errors import Exit, UsageError
from kernelmatrix._ops import select
from kernelmatrix._report import terminal
from kernelmatrix._run.building import build_and_say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_selection(parser)
    shared.add_ctest(parser)
    shared.add_slice(parser)
    shared.add_jobs(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR",
        help="also write a CMake tree under DIR, with a target for each instance",
    )  # fmt: skip
    shared.add_checking(parser, "without effect here, so that one line of options serves build and test")


def run(options: argparse.Namespace) -> Exit:
    if options.ctest:
        raise UsageError(f"--ctest: CMake builds those tests. Run: cmake --build {options.ctest}")
    selection = select(shared.request_of(options))
    terminal.print_gate(selection)
    part = shared.slice_of(options)
    built = build_and_say(units_of(part.pick(part.cells(selection)), selection.cases), options.jobs)
    if options.out:
        export_trees(built.units(built.built), options.out)
    for n, (instance, message) in enumerate(built.failed.items()):
        print(f"does not compile: {instance.identifier}")
        print(indent(message if n < terminal.SHOWN_GROUPS else message.partition("\n")[0], "    "))
    return Exit.FAILED if built.failed else Exit.PASSED
