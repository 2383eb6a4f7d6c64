"""Private to the noxfile: the cells of every target, as JSON, for the options of `kernelmatrix test`."""

import argparse
import json
from collections import Counter
from dataclasses import replace
from typing import Any

from kernelmatrix._cli import options as shared
from kernelmatrix._cli import test
from kernelmatrix._errors import Exit, NothingSelected
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops import select
from kernelmatrix._report.folder import RUN
from kernelmatrix._report.terminal import count, sample_note
from kernelmatrix._run.earlier import last_failures
from kernelmatrix._space.select import Selection
from kernelmatrix._space.shard import cell_of

#: Past this many rejected combinations, they are counted for the target and not for each cell.
_MAX_SORTED = 20_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", type=json.loads, help="what follows `--` on nox's command line")


def run(given: argparse.Namespace) -> Exit:
    parser = argparse.ArgumentParser(prog="nox --", allow_abbrev=False, add_help=False)
    test.add_arguments(parser)
    options, _ = parser.parse_known_args(given.words)  # the rest may be for another session
    print(json.dumps({target: _target(options, target) for target in TARGETS}))
    return Exit.PASSED


def _target(options: argparse.Namespace, target: str) -> dict[str, Any]:
    """With no cell, the target's session runs the plain command, which says why and records an empty shard."""
    part = shared.slice_of(options)
    shard = "-shard-{}-of-{}".format(*part.shard) if options.shard else ""
    root = test.out_folder(options)
    entry: dict[str, Any] = {"out": str(root / f"{target}{shard}"), "cells": [], "why": "nothing is selected"}
    try:
        selection = select(replace(shared.request_of(options), target=[target]))
    except NothingSelected:
        return entry
    entry["why"] = "no case failed" if options.failed else "this shard is empty"
    rejected = _rejections(selection)
    for name, instances in part.cells(selection).items():
        out = root / f"{target}-{name}{shard}"
        if options.failed and not ((out / RUN).exists() and last_failures(out)):
            continue
        tiles = len({instance.operation._tile_name(instance.values) for instance in instances})
        rejections = (
            f"{rejected[name]:,} rejected"
            if name in rejected or "" not in rejected
            else f"{rejected['']:,} rejected on {target}"
        )
        entry["cells"].append(
            {
                "name": name,
                "out": str(out),
                "tags": [target, *name.split("-")],
                "summary": f"{count(tiles, 'tile')}, {count(len(instances), 'instance')}, {rejections}"
                + sample_note(options.sample),
            }
        )
    return entry


def _rejections(selection: Selection) -> Counter[str]:
    total = sum(space.rejected_count for space in selection.spaces)
    return Counter({"": total}) if total > _MAX_SORTED else Counter(map(cell_of, selection.rejected()))
