"""Join the results of shards or nox cells into one verdict, with JUnit XML, a Markdown summary and a page.

It exits 0 only if every planned case has exactly one result, none failed, and every instance ran.

examples:
  kernelmatrix merge kernelmatrix-shards --out report
  kernelmatrix merge results/1 results/2 --out report --baseline last-report
"""

import argparse
from functools import partial
from pathlib import Path

from kernelmatrix._errors import Exit, UsageError
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.operation import program_digest
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._report.folder import PAGE
from kernelmatrix._report.merge import merge
from kernelmatrix._report.terminal import report_text
from kernelmatrix._words import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folders",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="a results folder, or a folder with some below it",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="for the merged results and the reports")
    add("--baseline", type=Path, metavar="DIR", help="an earlier run: show what changed since")
    add(
        "--ctest",
        metavar="BUILD",
        help="refuse results that are not of this CMake build's tests as they are now",
    )


def run(options: argparse.Namespace) -> Exit:
    report = merge(options.folders, options.out, options.baseline, partial(_require_build, options.ctest))
    manifest = report.manifest
    print(f"merged {count(len(manifest.parts or ()), 'run')} of {', '.join(manifest.selection)}")
    print(report_text(report, f"report in {options.out / PAGE}"))
    return report.verdict.exit


def _require_build(build: str | None, results: Manifest) -> None:
    if not build:
        return
    now = {
        each.identifier: each
        for each in select(Request(ctest=build, target=list(results.selection))).instances
    }
    for identifier in results.instances:
        instance = now.get(identifier)
        if not instance or program_digest(instance) != results.code.get(identifier):
            raise UsageError(
                f"--ctest {build}: the results of {identifier} are not from this build as it is now."
            )
