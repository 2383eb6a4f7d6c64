"""Coverage and costs in sentences, for a terminal and for a CI job's summary."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from kernelmatrix._base.paths import short_path
from kernelmatrix._base.words import count
from kernelmatrix._coverage.lines import Costs, Coverage

_SHOWN_FILES, _SHOWN_RANGES, _SHOWN_COSTS = 10, 20, 3


def totals_in_words(coverage: Coverage) -> str:
    lines = [runs for file in coverage.files.values() for runs in file.runs.values()]
    ways = [times for file in coverage.files.values() for pair in file.branches.values() for times in pair]
    ran, taken = (sum(map(bool, counts)) for counts in (lines, ways))
    return (
        f"{ran:,} of {count(len(lines), 'line')} ran, and {taken:,} of {count(len(ways), 'way')} of branches"
    )


def coverage_in_words(coverage: Coverage) -> Iterator[str]:
    yield f"coverage: {totals_in_words(coverage)}"
    gaps = [(path, file) for path, file in coverage.files.items() if file.missed_lines or file.one_way_lines]
    for path, file in sorted(gaps, key=lambda gap: (-len(gap[1].missed_lines), gap[0]))[:_SHOWN_FILES]:
        if file.missed_lines:
            yield f"  never ran: {short_path(path)}:{_ranges(file.missed_lines)}"
        if file.one_way_lines:
            yield f"  a branch went only one way: {short_path(path)}:{_ranges(file.one_way_lines)}"
    if gaps[_SHOWN_FILES:]:
        yield f"  and gaps in {count(len(gaps) - _SHOWN_FILES, 'more file')}"
    yield from (f"  note: {note}" for note in list(coverage.notes)[:_SHOWN_FILES])


def waste_in_words(coverage: Coverage) -> Iterator[str]:
    """The lines that cost the most beyond what they must."""
    wasteful = sorted(
        (entry for entry in coverage.costs() if entry[2].waste), key=lambda entry: -entry[2].waste
    )
    for path, line, costs in wasteful[:_SHOWN_COSTS]:
        yield f"{short_path(path)}:{line}: {', '.join(_wastes(costs))}"


def _wastes(costs: Costs) -> Iterator[str]:
    if costs.transactions > costs.ideal_transactions:
        yield f"{count(costs.transactions, 'transaction')} where {costs.ideal_transactions:,} could do"
    if costs.bank_conflicts:
        yield count(costs.bank_conflicts, "bank conflict")
    if costs.scratch_accesses:
        yield f"{count(costs.scratch_accesses, 'trip')} to scratch memory"


def _ranges(lines: Sequence[int]) -> str:
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    texts = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return ", ".join(texts[:_SHOWN_RANGES]) + (", ..." if texts[_SHOWN_RANGES:] else "")
