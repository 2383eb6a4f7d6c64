"""Join the results of shards or nox cells into one verdict, with JUnit XML, a Markdown summary and a page.

It exits 0 only if every planned case has exactly one result, none failed, and every instance ran.

examples:
  kernelmatrix merge kernelmatrix-shards --out report
  kernelmatrix merge results/1 results/2 --out report --baseline last-report
"""

import argparse
from pathlib import Path

from kernelmatrix._errors import Exit
from kernelmatrix._report import terminal
from kernelmatrix._report.merge import merge
from kernelmatrix._report.page import PAGE

_SHOWN = 10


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


def run(options: argparse.Namespace) -> Exit:
    report = merge(options.folders, options.out, options.baseline)
    print(f"merged {terminal.count(len(report.run['parts']), 'run')} of {', '.join(report.run['selection'])}")
    terminal.print_groups(report.groups, report.run["shrunk"])
    if report.groups_note:
        print(report.groups_note)
    for change in report.changes or ():
        print(f"\n{change.title}: {change.size}", *(f"  {line}" for line in change.lines[:_SHOWN]), sep="\n")
    if report.gaps:
        print("", *(f"INCOMPLETE: {gap}" for gap in report.gaps), sep="\n")
    terminal.print_verdict(report.verdict, report.note)
    print(f"{report.title}; report in {options.out / PAGE}")
    return report.exit
