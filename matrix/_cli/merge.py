"""Join the results of shards or nox cells into one verdict, with JUnit XML, a Markdown summary and a page.

It exits 0 only if every planned case has exactly one result, none failed, and every instance ran.

examples:
  kernelmatrix merge kernelmatrix-shards --out report
  kernelmatrix merge results/1 results/2 --out report --baseline last-report
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kernelmatrix._base.errors import Exit, UsageError
from kernelmatrix._base.words import count
from kernelmatrix._model.request import Request
from kernelmatrix._results.folder import PAGE, StoredRun, read_results
from kernelmatrix._results.merge import merge
from kernelmatrix._results.terminal import report_text
from kernelmatrix._suites.base import open_suite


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


def _require_build(build: str | None, runs: Sequence[StoredRun]) -> None:
    if not build:
        return
    suite = open_suite(
        Request(ctest=build, target=[target for run in runs for target in run.manifest.selection])
    )
    now = suite.digest([result for run in runs for result in read_results(run.folder)], [])
    for run in runs:
        for instance in run.manifest.instances:
            if (
                instance not in now
                or now[instance].outdated
                or now[instance].digest != run.manifest.code.get(instance)
            ):
                raise UsageError(
                    f"--ctest {build}: the results of {instance} are not from this build as it is now."
                )
