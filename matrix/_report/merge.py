"""Many results folders in, one out, with its verdict and reports."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from kernelmatrix._errors import UsageError
from kernelmatrix._paths import write_atomically
from kernelmatrix._report.baseline import Baseline, compare, read_baseline
from kernelmatrix._report.folder import CASES, FAILURES_ONLY, RESULTS, Run, find_folders, read_run, write_run
from kernelmatrix._report.groups import group_failures
from kernelmatrix._report.junit import JUNIT, junit_xml
from kernelmatrix._report.ledger import Ledger, Reading
from kernelmatrix._report.page import PAGE, html_page
from kernelmatrix._report.parts import Part, find_gaps, find_inputs, join_runs, parts_of
from kernelmatrix._report.report import Report
from kernelmatrix._report.summary import SUMMARY, markdown_summary
from kernelmatrix._report.terminal import count
from kernelmatrix._report.verdict import judge

_EXTRAS = {
    "damaged": "that cannot be read",
    "unplanned": f"for no case in its {CASES}",
    "repeated": "for a case that already has one",
}


def merge(roots: Sequence[Path], out: Path, baseline: Path | None = None) -> Report:
    if baseline and out.resolve() in map(Path.resolve, find_folders(baseline)):
        raise UsageError(f"--out {out}: is also the baseline, which would be lost. Give another folder.")
    folders, empty = find_inputs(roots, out)
    joined, runs, unreadable = join_runs(folders)
    if not runs:
        raise UsageError(f"nothing to merge: {(unreadable + empty)[0]}")
    earlier = read_baseline(baseline) if baseline else None
    # Until the end, the folder reads as damaged, and as one that the next merge may write over.
    write_run(out, {"parts": []})
    remove_reports(out)
    ledger = Ledger(joined)
    with (out / RESULTS).open("wb") as results:
        parts = [part for folder, run in runs for part in _read(ledger, folder, run, results.write)]
    with (out / CASES).open("w", encoding="utf-8") as cases:
        cases.writelines(f"{case}\n" for case in ledger.planned())
    unread = empty + unreadable
    if not find_gaps(parts):
        # No missing shard stands for these, so a later merge of this folder has to be told.
        parts[0].gaps, unread = unread, []
    report = _judge(joined, ledger, parts, unread, earlier)
    _write_reports(report, out)
    write_run(out, report.run | {"exit": report.exit})
    return report


def write_reports(folder: Path) -> Path | None:
    """Put the reports beside a finished run's results, and return the page. A shard or cell gets none."""
    run = read_run(folder)
    if run["cell"] or run["shard"][1] > 1 or run["sample"] == FAILURES_ONLY:
        return None
    ledger = Ledger(run)
    _write_reports(_judge(run, ledger, _read(ledger, folder, run, len), [], None), folder)
    return folder / PAGE


def remove_reports(folder: Path) -> None:
    """So that an earlier verdict never stands beside newer results."""
    for name in (JUNIT, SUMMARY, PAGE):
        (folder / name).unlink(missing_ok=True)


def _read(ledger: Ledger, folder: Path, run: Run, copy: Callable[[bytes], object]) -> list[Part]:
    reading = ledger.read(folder, copy)
    parts = parts_of(folder, run)
    name = f"the merge in {folder}" if "parts" in run else f"{parts[0].name} in {folder}"
    # An earlier merge has already named what its parts lacked.
    missing = max(0, reading.planned - reading.answered - sum(part.missing for part in parts))
    parts[0].missing += missing
    parts[0].gaps = [*parts[0].gaps, *(f"{name} {fault}." for fault in _faults(run, reading, missing))]
    return parts


def _faults(run: Run, reading: Reading, missing: int) -> Iterator[str]:
    if missing:
        yield f"is cut off: no result for {missing:,} of its {count(reading.planned, 'case')}"
    elif run["exit"] is None:
        yield "is cut off: it did not finish"
    if run["sample"] == FAILURES_ONLY and "parts" not in run:
        yield "holds only the failures of an earlier run"
    for kind, times in reading.extra.items():
        yield f"has {count(times, 'result')} {_EXTRAS[kind]}, first on line {reading.first_line[kind]:,}"


def _judge(
    run: Run, ledger: Ledger, parts: Sequence[Part], unread: Sequence[str], baseline: Baseline | None
) -> Report:
    planned: Counter[str] = Counter()
    devices: dict[str, set[str]] = defaultdict(set)
    for identifier, row in ledger.rows.items():
        target = identifier.partition("@")[2]
        planned[target] += len(row.cases)
        devices[target] |= row.devices
    selected = {target: size["cases"] for target, size in run["selection"].items()}
    gaps = [*find_gaps(parts), *unread] or [
        f"the shards of {target} hold {planned[target]:,} of its {count(cases, 'case')}. "
        "Were they split by different --durations?"
        for target, cases in selected.items()
        if planned[target] != cases
    ]
    tally = ledger.tally
    stale = ledger.unmatched if run["whole"] and not gaps else []
    grouped, failures = len(tally.with_findings), ledger.with_findings
    places = {target: " and ".join(sorted(names)) for target, names in devices.items() if names}
    return Report(
        run=run | {"devices": places, "parts": [asdict(part) for part in parts]},
        rows=ledger.rows,
        verdict=judge(tally, max(sum(selected.values()), tally.total), ledger.rows, stale),
        gaps=gaps,
        groups=group_failures(
            tally.with_findings, {k: row.entry["values"] for k, row in ledger.rows.items()}
        ),
        groups_note=f"The groups hold {grouped:,} of the {failures:,} failing cases, with every failing instance."
        * (grouped < failures),
        changes=compare(ledger.rows, baseline) if baseline else None,
    )


def _write_reports(report: Report, folder: Path) -> None:
    def write(name: str, text: str) -> None:
        write_atomically(folder / name, text.encode(errors="backslashreplace"))

    write(JUNIT, junit_xml(report, folder))
    write(SUMMARY, markdown_summary(report))
    write(PAGE, html_page(report))
