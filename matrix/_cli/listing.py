"""List the selected instances, or the combinations that the gate rejects.

examples:
  kernelmatrix list --target gfx950 --dtype fp8
  kernelmatrix list --config my.json --rejected --json
"""

import argparse
import json
import sys
from collections.abc import Iterable
from typing import TextIO

from kernelmatrix._base.errors import Exit, UsageError
from kernelmatrix._cli import options as shared
from kernelmatrix._ops import load_operations
from kernelmatrix._space.gate import reasons
from kernelmatrix._space.select import require_instances, survey
from kernelmatrix._space.shard import pick
from kernelmatrix._suites.base import cells_of, open_suite
from kernelmatrix._suites.commands.suite import Commands

#: An identifier, its dtype if it has one, and why it is rejected.
_Row = tuple[str, object, list[str]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_selection(parser)
    shared.add_programs(parser)
    shared.add_slice(parser)
    parser.add_argument(
        "--rejected", action="store_true", help="the rejected combinations, with every reason"
    )
    parser.add_argument(
        "--json", action="store_true", help="an array of objects: name, target, dtype, reasons"
    )


def run(options: argparse.Namespace) -> Exit:
    request = shared.request_of(options)
    rows: Iterable[_Row]
    if options.rejected and request.suite:
        excluded = Commands(request).excluded
        rows = (
            (f"{each.name}@{each.target}", each.values.get("dtype"), ["the suite excludes it"])
            for each in excluded
        )
        targets = {each.target for each in excluded}
    elif options.rejected:
        if request.ctest:
            raise UsageError("--rejected: the tests of ctest pass no gate.")
        selection = survey(request, load_operations(request))
        if not next(selection.rejected(), None):
            require_instances(selection)
        rows = ((each.identifier, each["dtype"], reasons(each)) for each in selection.rejected())
        targets = {space.target.name for space in selection.spaces}
    else:
        suite, part = open_suite(request), shared.slice_of(options)
        chosen = set(pick(cells_of(suite, part), part.cell))
        rows = ((i, entry.values.get("dtype"), []) for i, entry in suite.instances.items() if i in chosen)
        targets = {*request.targets, *(identifier.partition("@")[2] for identifier in suite.instances)}
        for note in suite.notes:
            print(f"kernelmatrix: {note}", file=sys.stderr)
    if options.json:
        _print_json(rows, options.stdout)
    else:
        for identifier, _, why in rows:
            name = identifier if len(targets) > 1 else identifier.partition("@")[0]
            print(name, *why, sep="\n    ", file=options.stdout)
    if options.sample:
        print(f"kernelmatrix: this is a {request.sample_name} sample, not the whole matrix", file=sys.stderr)
    return Exit.PASSED


def _print_json(rows: Iterable[_Row], out: TextIO) -> None:
    """A row at a time, as there may be millions."""
    out.write("[")
    for n, (identifier, dtype, why) in enumerate(rows):
        name, _, target = identifier.partition("@")
        row = {"name": name, "target": target, "dtype": dtype, "reasons": why}
        out.write(f"{',' if n else ''}\n{json.dumps(row)}")
    out.write("\n]\n")
