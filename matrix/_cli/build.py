"""Compile the selected instances into the cache. It needs no GPU.

examples:
  kernelmatrix build --target sm90
  kernelmatrix build --config my.json --out tree
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from textwrap import indent

from kernelmatrix._base.errors import Exit, UsageError
from kernelmatrix._build.launched import launched_by
from kernelmatrix._build.tree import export_trees
from kernelmatrix._cli import options as shared
from kernelmatrix._model.job import Slice
from kernelmatrix._model.request import Request
from kernelmatrix._results import terminal
from kernelmatrix._space.shard import pick
from kernelmatrix._suites.base import cells_of
from kernelmatrix._suites.commands.suite import Commands
from kernelmatrix._suites.operations.building import build_and_say
from kernelmatrix._suites.operations.describe import print_gate
from kernelmatrix._suites.operations.suite import Operations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_selection(parser)
    shared.add_programs(parser)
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
    request, part = shared.request_of(options), shared.slice_of(options)
    failed = (_build_suite if request.suite else _build_operations)(options, request, part)
    for n, (identifier, message) in enumerate(failed.items()):
        print(f"does not compile: {identifier}")
        print(indent(message if n < terminal.SHOWN_GROUPS else message.partition("\n")[0], "    "))
    return Exit.FAILED if failed else Exit.PASSED


def _build_suite(options: argparse.Namespace, request: Request, part: Slice) -> Mapping[str, str]:
    if options.out:
        raise UsageError("--out: a suite's own commands build it, so it has no CMake tree.")
    suite = Commands(request)
    return suite.build(pick(cells_of(suite, part), part.cell), options.jobs)


def _build_operations(options: argparse.Namespace, request: Request, part: Slice) -> Mapping[str, str]:
    suite = Operations(request)
    print_gate(suite.selection)
    instances = [suite.by_identifier[identifier] for identifier in pick(cells_of(suite, part), part.cell)]
    launched = launched_by(instances, suite.selection.cases)
    for case in (
        case for instance in instances if not launched[instance] for case in suite.selection.cases(instance)
    ):
        # It raises what kept it from naming a kernel.
        case.instance.operation.launch(case.instance, case.problem)
    built = build_and_say(launched, options.jobs)
    if options.out:
        export_trees(built.launched(built.built), options.out)
    return {instance.identifier: message for instance, message in built.failed.items()}
