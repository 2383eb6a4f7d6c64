"""The gate and the verdict, as a terminal shows them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from textwrap import indent

from kernelmatrix._base.words import count
from kernelmatrix._coverage.words import coverage_in_words, waste_in_words
from kernelmatrix._model.manifest import Shrunk
from kernelmatrix._model.results import Status
from kernelmatrix._results.groups import Group
from kernelmatrix._results.report import Report

SHOWN_GROUPS = 8
_SHOWN_CHANGES = 10


def report_text(report: Report, where: str) -> str:
    """The failure groups, and last the verdict. `where` says where to find more."""
    lines = [
        *_warnings(report),
        *_groups(report),
        *_changes(report),
        *_coverage(report),
        "",
        *_counts(report),
    ]
    return "\n".join([*lines, f"{report.verdict.title}{report.verdict.label}; {where}"])


def _warnings(report: Report) -> Iterator[str]:
    warnings = report.warnings
    for group in warnings[:SHOWN_GROUPS]:
        yield f"\nWARNING {group.headline}"
        yield f"  first: {group.case} on {group.first.input}\n{indent(group.first.reason, '    ')}"
    if rest := warnings[SHOWN_GROUPS:]:
        yield f"\n{count(len(rest), 'more warning')}:"
        yield from (f"  {group.headline}" for group in rest[:20])


def _groups(report: Report) -> Iterator[str]:
    for group in report.groups[:SHOWN_GROUPS]:
        yield from _group(group, report.manifest.shrunk)
        yield from (f"  hint: {hint}" for hint in report.hints(group))
    if rest := report.groups[SHOWN_GROUPS:]:
        yield f"\n{count(len(rest), 'more group')}:"
        yield from (f"  {group.headline}" for group in rest[:20])
    if report.groups_note:
        yield report.groups_note


def _group(group: Group, shrunk: Mapping[str, Shrunk]) -> Iterator[str]:
    result, finding = group.members[0]
    yield f"\n{'XFAILED' if group.known else result.status.upper()} {group.headline}"
    if group.known:
        yield f"  known: {group.known}"
    yield f"  first: {result.id} on {finding.input}\n{indent(finding.reason, '    ')}"
    yield f"    repeat: {finding.repro}"
    if result.arrays:
        yield f"    arrays: {result.arrays}"
    window = finding.window
    if smallest := shrunk.get(finding.repro):
        heading = "smallest when the time for shrinking ran out" if smallest.out_of_time else "smallest"
        yield f"  {heading}: {smallest.problem}\n{indent(smallest.reason, '    ')}"
        yield f"    repeat: {smallest.repro}"
        window = smallest.window
    if window:
        yield from _window(window)
    if finding.fails and not finding.place and (entry := finding.entry(result.instance)):
        yield f"  to accept it: {entry}"


def _window(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    width = max(len(cell) for row in rows for cell in row or [""])
    yield "  its window:"
    yield from ("    " + " ".join(cell.rjust(width) for cell in row) for row in rows)


def _changes(report: Report) -> Iterator[str]:
    for change in report.changes or ():
        yield f"\n{change.title}: {change.size}"
        yield from (f"  {line}" for line in change.lines[:_SHOWN_CHANGES])


def _coverage(report: Report) -> Iterator[str]:
    if report.coverage:
        yield from ("", *coverage_in_words(report.coverage))
        yield from (f"  costly: {line}" for line in waste_in_words(report.coverage))


def _counts(report: Report) -> Iterator[str]:
    tally = report.tally
    yield from (f"note: {note}" for note in report.verdict.notes)
    for reason, times in tally.unsupported.most_common(8):
        yield f"unsupported, {count(times, 'case')}: {reason}"
    for sentence in report.verdict.objections:
        yield f"INCOMPLETE: {sentence}" if sentence in report.verdict.gaps else sentence
    if not_run := report.verdict.not_run:
        yield f"{count(not_run, 'planned case')} did not run"
    if warnings := report.warnings:
        yield f"{count(len(warnings), 'warning')}, failing nothing"
    if tally.derived:
        yield f"derived cases: {_statuses(tally.derived)}"
    devices = sorted({name for row in report.rows.values() for name in row.devices})
    yield f"cases: {_statuses(tally.own)}; ran on {' and '.join(f'the {name}' for name in devices) or 'no device'}"


def _statuses(counts: Counter[Status]) -> str:
    return ", ".join(f"{counts[s]:,} {s}" for s in Status if counts[s] or s is Status.PASSED)
