"""Private to the noxfile: the cells of each target that gets sessions, as JSON."""

import argparse
import json
import re
from collections import Counter
from typing import Any

from kernelmatrix._base.cards import LEADS
from kernelmatrix._base.errors import Exit, NothingSelected, OperationError
from kernelmatrix._base.words import count, sample_note
from kernelmatrix._cli.nox_call import TargetCall, parse_call, stored_runs, target_call
from kernelmatrix._cli.options import request_of
from kernelmatrix._ops import load_operations
from kernelmatrix._space.select import QUICKLY_TRIED, config_of
from kernelmatrix._space.shard import cell_of, pick
from kernelmatrix._suites.base import Suite, cells_of, open_suite
from kernelmatrix._suites.commands.description import read_description
from kernelmatrix._suites.commands.suite import Commands
from kernelmatrix._suites.operations.suite import Operations, entry_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("declared", type=json.loads, help="the options of `declare_sessions`")
    parser.add_argument("typed", type=json.loads, help="what follows `--` on nox's command line")
    parser.add_argument("selecting", help="the words with which nox selects sessions")


def run(given: argparse.Namespace) -> Exit:
    options, typed = parse_call(given.declared, given.typed, strict=False)
    runs = stored_runs(options)
    targets, mistakes = {}, []
    for target in _targets(options, given.selecting):
        try:
            targets[target] = _target(target_call(options, typed, runs, target), target)
        except OperationError as mistake:
            # A rule may know only some targets. The others' sessions then fail with this, and no more.
            mistakes.append(mistake)
            targets[target] = {"cells": [], "why": "the operation fails for this target"}
    if mistakes and not any(entry["cells"] for entry in targets.values()):
        raise mistakes[0]
    print(json.dumps(targets), file=given.stdout)
    return Exit.PASSED


def _targets(options: argparse.Namespace, selecting: str) -> list[str]:
    """One for each instruction set, and those that nox's own options, a config or a suite names."""
    named = re.findall(r"gfx[0-9a-f]+", selecting)
    request = request_of(options)
    if request.suite:
        named += read_description(request).targets
    elif not request.ctest:
        named += [name for each in load_operations(request) for name in config_of(request, each).targets]
    return [name for name, lead in LEADS.items() if name == lead or name in named]


def _target(call: TargetCall, target: str) -> dict[str, Any]:
    """`why` says why there is no cell, if there is none."""
    job = call.job
    request, part = job.rerun_only or (job.request, job.slice)
    try:
        suite = open_suite(request)
        pick(cells := cells_of(suite, part), part.cell)
    except NothingSelected:
        return {"cells": [], "why": "nothing is selected"}
    rejected = _rejections(suite)
    described = []
    for name, instances in cells.items():
        if part.cell not in (None, name) or (job.failed and not call.failures(name)):
            continue
        tiles = len({suite.instances[instance].tile for instance in instances})
        rejections = (
            f"{rejected['']:,} rejected on {target}" if "" in rejected else f"{rejected[name]:,} rejected"
        )
        summary = f"{count(tiles, 'tile')}, {count(len(instances), 'instance')}, {rejections}"
        described.append(
            {
                "name": name,
                "out": str(call.folder(name)),
                "tags": [target, *name.split("-")],
                "summary": summary + sample_note(request.sample_name),
            }
        )
    return {"cells": described, "why": "no case failed" if job.failed else "this shard is empty"}


def _rejections(suite: Suite) -> Counter[str]:
    if isinstance(suite, Commands):
        return Counter(cell_of(instance.entry) for instance in suite.excluded)
    if not isinstance(suite, Operations):  # ctest has no gate
        return Counter()
    total = sum(space.rejected_count for space in suite.selection.spaces)
    if total <= QUICKLY_TRIED:
        return Counter(cell_of(entry_of(instance)) for instance in suite.selection.rejected())
    counts = Counter[str]()
    for space in suite.selection.spaces:
        for first, last, times in space.rejected_without_tiles():
            if (cell := cell_of(entry_of(first))) != cell_of(entry_of(last)):  # the cells go by tile
                return Counter({"": total})
            counts[cell] += times
    return counts
