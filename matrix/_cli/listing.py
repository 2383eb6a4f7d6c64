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

from kernelmatrix._cli import options as shared
from kernelmatrix._errors import Exit
from kernelmatrix._ops import load_operations
from kernelmatrix._space.gate import reasons
from kernelmatrix._space.select import require_instances, survey
from kernelmatrix.operation import Instance


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_selection(parser)
    shared.add_ctest(parser)
    shared.add_slice(parser)
    parser.add_argument(
        "--rejected", action="store_true", help="the rejected combinations, with every reason"
    )
    parser.add_argument(
        "--json", action="store_true", help="an array of objects: name, target, dtype, reasons"
    )


def run(options: argparse.Namespace) -> Exit:
    request = shared.request_of(options)
    selection = survey(request, load_operations(request))
    rows: Iterable[tuple[Instance, list[str]]]
    if not (options.rejected and next(selection.rejected(), None)):
        require_instances(selection)
    if options.rejected:
        rows = ((instance, reasons(instance)) for instance in selection.rejected())
    else:
        part = shared.slice_of(options)
        chosen = set(part.pick(part.cells(selection)))
        rows = ((instance, []) for instance in selection.instances if instance in chosen)
    if options.json:
        _print_json(rows, options.stdout)
    else:
        several = len({space.target.name for space in selection.spaces}) > 1
        for instance, why in rows:
            print(instance.identifier if several else instance.name, *why, sep="\n    ", file=options.stdout)
    for note in () if options.rejected else selection.notes:
        print(f"kernelmatrix: {note}", file=sys.stderr)
    if options.sample:
        print(f"kernelmatrix: this is a {options.sample} sample, not the whole matrix", file=sys.stderr)
    return Exit.PASSED


def _print_json(rows: Iterable[tuple[Instance, list[str]]], out: TextIO) -> None:
    """A row at a time, as there may be millions."""
    out.write("[")
    for n, (instance, why) in enumerate(rows):
        row = {
            "name": instance.name,
            "target": instance.target.name,
            "dtype": instance.values.get("dtype"),
            "reasons": why,
        }
        out.write(f"{',' if n else ''}\n{json.dumps(row)}")
    out.write("\n]\n")
