"""Private to the noxfile: runs cells of one target in one go, and answers in a file. nox.py has the keys."""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from kernelmatrix._base.errors import Exit, NothingSelected
from kernelmatrix._cli.debugger import debug_first_failure
from kernelmatrix._cli.nox_call import TargetCall, parse_call, stored_runs, target_call
from kernelmatrix._model.job import NoxCells
from kernelmatrix._model.manifest import Invocation
from kernelmatrix._results.report import Report
from kernelmatrix._results.terminal import SHOWN_GROUPS
from kernelmatrix._run.flow import run_tests
from kernelmatrix._space.shard import cell_of
from kernelmatrix._suites.base import cells_of, open_suite


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("exchange", type=Path, help="holds the question, and then the answer")


def run(given: argparse.Namespace) -> Exit:
    asked = json.loads(given.exchange.read_bytes())
    options, typed = parse_call(asked["declared"], asked["typed"], strict=True)
    call = target_call(options, typed, stored_runs(options), asked["target"])
    cells = asked["cells"] or [options.cell]
    if options.failed:
        if not asked["cells"]:
            raise NothingSelected(f"--failed: no case failed for {asked['target']} in {call.job.out}.")
        cells += [cell for cell in _cells_that_passed(call) if cell not in cells]
    folders = {cell: call.folder(cell) for cell in cells}
    invocation = call.latest and call.latest.invocation
    nox = NoxCells(
        folders=folders,
        invocation=invocation or Invocation(started=asked["started"], targets=asked["targets"]),
        done=[Path(folder) for folder in asked["done"] if Path(folder) not in folders.values()],
        more_to_come=asked["more_to_come"],
    )
    conclusion = run_tests(replace(call.job, nox=nox))
    answer = {
        "statuses": {cell or "": status for cell, status in conclusion.by_cell.items()},
        "failures": _failures_by_cell(conclusion.report),
        "folders": list(map(str, conclusion.report.folders)),
        "verdict": conclusion.text,
    }
    given.exchange.write_text(json.dumps(answer), encoding="utf-8")
    if options.pdb:
        debug_first_failure(conclusion.report)
    return conclusion.report.verdict.exit


def _failures_by_cell(report: Report) -> dict[str, list[str]]:
    """A line for each group that has cases in the cell. The verdict has the groups in full."""
    lines = defaultdict(list)
    for group in (group for group in report.groups if not group.known):
        by_cell = defaultdict(list)
        for result, finding in group.members:
            by_cell[f"{result.target} {cell_of(report.manifest.instances[result.identifier])}"].append(
                (result, finding)
            )
        for cell, [(result, finding), *others] in by_cell.items():
            more = f" and {len(others):,} more" if others else ""
            lines[cell].append(
                f"{result.status.upper()} {result.id}{more}: {finding.reason.splitlines()[0]:.300}"
            )
    return {cell: own[:SHOWN_GROUPS] for cell, own in lines.items()}


def _cells_that_passed(call: TargetCall) -> list[str]:
    """They have nothing to run again, but belong to the verdict: as passed or, after a change, as not run."""
    return [
        cell
        for cell in cells_of(open_suite(call.job.request), call.job.slice)
        if call.failures(cell) == set()
    ]
