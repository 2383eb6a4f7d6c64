"""Measurements as a table, JSON, CSV and a plot."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from kernelmatrix._base.paths import write_atomically
from kernelmatrix._bench.profiler import Measurement, contest_of
from kernelmatrix._coverage.words import waste_in_words
from kernelmatrix._dispatch.tuning import traits
from kernelmatrix._model.results import Status

_FORMAT = 1
#: Column: its heading in the terminal, and its format there.
_FIGURES = {
    "microseconds": ("microseconds", ",.1f"),
    "gb_per_second": ("GB/s", ",.0f"),
    "floor_microseconds": ("copy floor", ",.1f"),
    "floor_ratio": ("x floor", ".2f"),
    "instruction_count": ("instructions", ","),
    "load_transaction_count": ("load transactions", ","),
    "store_transaction_count": ("store transactions", ","),
    "ideal_transaction_count": ("ideal transactions", ","),
    "bank_conflict_count": ("bank conflicts", ","),
    "scratch_access_count": ("scratch", ","),
    "lanes_in_use": ("lanes in use", ".0%"),
    "waves_per_simd": ("waves a SIMD", "d"),
    "occupancy_limit": ("limited by", "s"),
}
_PLOTTED = 12  # of each contest
_LINE, _BAR, _CHARACTER = 18, 360, 7.3  # pixels


def contests(measurements: Iterable[Measurement]) -> list[list[Measurement]]:
    """The best of each first."""
    found: dict[object, list[Measurement]] = {}
    for each in measurements:
        found.setdefault(contest_of(each.case), []).append(each)
    return [sorted(contest, key=lambda each: each.cost) for contest in found.values()]


def _row(each: Measurement) -> dict[str, Any]:
    row = {
        "instance": each.case.instance.name,
        "target": each.case.instance.target.name,
        "device": each.device,
        "problem": str(each.case.problem),
        "status": str(each.status),
        "bytes": each.nbytes,
        **dict.fromkeys(_FIGURES),
        "reason": each.reason,
    }
    if each.seconds and each.floor:
        row["microseconds"], row["floor_microseconds"] = (
            round(1e6 * s, 3) for s in (each.seconds, each.floor)
        )
        row["gb_per_second"] = round(each.nbytes / each.seconds / 1e9, 3)
        row["floor_ratio"] = round(each.seconds / each.floor, 4)
    if each.counts:
        row["instruction_count"] = each.counts.instructions
        row["load_transaction_count"] = each.counts.load_transactions
        row["store_transaction_count"] = each.counts.store_transactions
        row["ideal_transaction_count"] = each.counts.ideal_transactions
        row["bank_conflict_count"] = each.counts.bank_conflicts
        row["scratch_access_count"] = each.counts.scratch_accesses
        row["lanes_in_use"] = round(each.counts.lanes / each.counts.wave_lanes, 4)
    if each.lines:
        row["waves_per_simd"], _, row["occupancy_limit"] = min(each.lines.occupancy.values())
    return row


def _title(contest: Sequence[Measurement]) -> str:
    first = contest[0]
    note = ": counts, not times" if first.counts else ""
    what = f"{first.case.problem} ({traits(first.case.instance)})"
    return f"{what} for {first.case.instance.target.name} on the {first.device}{note}"


def print_table(measurements: Sequence[Measurement]) -> None:
    for contest in contests(measurements):
        print(f"\n{_title(contest)}")
        rows = [_row(each) for each in contest]
        columns = {key: style for key, style in _FIGURES.items() if rows[0][key] is not None}
        widths = {
            key: max(len(heading), *(len(format(row[key], style)) for row in rows if row[key] is not None))
            for key, (heading, style) in columns.items()
        }
        if columns:
            print(
                *(f"  {heading:>{widths[key]}}" for key, (heading, _) in columns.items()),
                "  instance",
                sep="",
            )
        for each, row in zip(contest, rows, strict=True):
            if row["status"] == Status.PASSED:
                cells = (f"  {row[key]:>{widths[key]}{style}}" for key, (_, style) in columns.items())
                print(*cells, f"  {row['instance']}", sep="")
                for line in waste_in_words(each.lines) if each.lines else ():
                    print(f"      {line}")
            else:
                print(f"  {row['status'].upper()} {row['instance']}: {row['reason']}")


#: How each file that we write starts.
FILES = {
    "bench.json": r'\{\s*"format": \d+,\s*"rows": ',
    "bench.csv": r"\Z|instance,target,device,problem,status,",
    "bench.svg": r'<svg xmlns="http://www.w3.org/2000/svg" width="\d+" height="\d+" font-family="monospace" ',
}


def write_files(measurements: Sequence[Measurement], folder: Path) -> None:
    rows = [_row(each) for contest in contests(measurements) for each in contest]
    write_atomically(folder / "bench.json", json.dumps({"format": _FORMAT, "rows": rows}, indent=1).encode())
    write_atomically(folder / "bench.csv", _csv(rows).encode())
    write_atomically(folder / "bench.svg", _plot(measurements).encode())


def _csv(rows: Sequence[dict[str, Any]]) -> str:
    def inert(cell: object) -> object:
        """A spreadsheet runs a cell that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    text = io.StringIO()
    csv.writer(text).writerows([*map(list, rows[:1]), *(map(inert, row.values()) for row in rows)])
    return text.getvalue()


def _plot(measurements: Sequence[Measurement]) -> str:
    """Bars by contest, each on its own scale. A line marks the copy floor."""
    shown = [contest[:_PLOTTED] for contest in contests(m for m in measurements if m.status is Status.PASSED)]
    left = 20 + _CHARACTER * max(
        (len(each.case.instance.name) for contest in shown for each in contest), default=0
    )
    width = max([left + _BAR + 380, *(20 + _CHARACTER * len(_title(contest)) for contest in shown)])
    parts, y = [], 0
    for contest in shown:
        y += 2 * _LINE
        parts.append(f'<text x="8" y="{y}" font-weight="bold">{escape(_title(contest))}</text>')
        top, floor = y + 5, contest[0].floor or 0
        scale = _BAR / max(contest[-1].cost, floor)
        for each in contest:
            y += _LINE
            label = (
                f"{1e6 * each.cost:,.1f} µs, {each.cost / floor:.2f} x floor"
                if floor
                else f"{each.cost:,} steps, of which {each.counts.instructions if each.counts else 0:,} instructions"
            )
            parts += [
                f'<text x="8" y="{y}">{escape(each.case.instance.name)}</text>',
                f'<rect x="{left:.0f}" y="{y - 11}" width="{each.cost * scale:.1f}" height="13" fill="#4878a8"/>',
                f'<text x="{left + _BAR + 8:.0f}" y="{y}">{label}</text>',
            ]
        if floor:
            parts.append(
                f'<path d="M{left + floor * scale:.1f} {top}V{y + 5}" stroke="#c33" stroke-width="2"/>'
            )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{y + _LINE}" font-family="monospace" '
        'font-size="12">\n<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
