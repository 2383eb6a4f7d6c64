"""What a run prints: progress bars on a terminal, plain lines elsewhere."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from textwrap import indent
from typing import Any

from kernelmatrix._model.results import Status
from kernelmatrix._report.folder import FAILURES_ONLY
from kernelmatrix._report.groups import Group
from kernelmatrix._report.verdict import Verdict
from kernelmatrix._space.gate import Gated

SHOWN_GROUPS = 8
_SECONDS_BETWEEN_LINES = 10


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def print_gate(spaces: Sequence[Gated]) -> None:
    for space in spaces:
        rejected = space.rejected_count
        print(
            f"{space.operation.name} on {space.target.name}: {count(space.combinations, 'combination')}, "
            f"{rejected:,} rejected, {count(space.combinations - rejected, 'instance')}"
        )
        for rule, times in space.rejections.items():
            print(f"  {times:>9,} rejected by {rule}")


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances by a number of steps."""
    if sys.stdout.isatty() and not os.environ.get("CI"):
        from rich.progress import MofNCompleteColumn, Progress

        with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), transient=True) as bar:
            task = bar.add_task(label, total=total)
            yield lambda steps: bar.advance(task, steps)
        return
    done, due = 0, time.monotonic() + _SECONDS_BETWEEN_LINES

    def advance(steps: int) -> None:
        nonlocal done, due
        done += steps
        if time.monotonic() > due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(f"{label}: {done:,} of {total:,}", flush=True)

    yield advance


def print_groups(groups: Sequence[Group], shrunk: Mapping[str, Mapping[str, Any]]) -> None:
    """`shrunk` has the smallest failing problem of a group, by its first finding's `repro`."""
    for group in groups[:SHOWN_GROUPS]:
        result, finding = group.members[0]
        print(f"\n{'XFAILED' if group.known else result.status.upper()} {group.headline}")
        if group.known:
            print(f"  known: {group.known}")
        print(f"  first: {result.id} on {finding.input}\n{indent(finding.reason, '    ')}")
        print(f"    repeat: {finding.repro}")
        window = finding.window
        if smallest := shrunk.get(finding.repro):
            print(f"  smallest: {smallest['problem']}\n{indent(smallest['reason'], '    ')}")
            print(f"    repeat: {smallest['repro']}")
            window = smallest["window"]
        if window:
            width = max(len(cell) for row in window for cell in row or [""])
            print(
                "  its window:", *("    " + " ".join(c.rjust(width) for c in row) for row in window), sep="\n"
            )
    if rest := groups[SHOWN_GROUPS:]:
        print(
            f"\n{count(len(rest), 'more group')}:", *(f"  {group.headline}" for group in rest[:20]), sep="\n"
        )


def print_verdict(verdict: Verdict, note: str) -> None:
    tally = verdict.tally
    print()
    for reason, times in tally.unsupported.most_common(8):
        print(f"unsupported, {count(times, 'case')}: {reason}")
    for fault in verdict.stale:
        print(f"STALE known fault, which matches no failure: {fault}")
    if verdict.idle:
        print(f"{count(len(verdict.idle), 'instance')} ran no case, such as {verdict.idle[0]}")
    if verdict.not_run:
        print(f"{count(verdict.not_run, 'planned case')} did not run")
    if tally.derived:
        print(f"derived cases: {_statuses(tally.derived)}")
    places = " and ".join(f"the {name}" for name in tally.devices) or "no device"
    print(f"cases: {_statuses(tally.own)}; ran on {places}{note}")


def _statuses(counts: Counter[Status]) -> str:
    return ", ".join(f"{counts[s]:,} {s}" for s in Status if counts[s] or s is Status.PASSED)


def sample_note(sample: str | None) -> str:
    """Follows every count and verdict of a run that is not the whole selection."""
    if sample == FAILURES_ONLY:
        return " (only the last failures, not the whole matrix)"
    return f" (a {sample} sample, not the whole matrix)" if sample else ""
