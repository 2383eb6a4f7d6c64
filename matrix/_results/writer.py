"""The one writer of results folders. It erases nothing until it has something new to put there."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from kernelmatrix._base.digests import digest_of
from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._base.paths import write_atomically
from kernelmatrix._base.words import count
from kernelmatrix._coverage.files import (
    read_coverage,
    remove_coverage,
    require_room_for_coverage,
    write_coverage,
    write_lcov,
)
from kernelmatrix._coverage.gathering import Gathering
from kernelmatrix._coverage.lines import Coverage
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import Outcome, Planned, Result, Status
from kernelmatrix._results.baseline import Baseline
from kernelmatrix._results.claim import claim_for_run
from kernelmatrix._results.excerpts import Excerpts
from kernelmatrix._results.folder import (
    CASES,
    FORMAT_VERSION,
    JUNIT,
    NEXT_RUN,
    PAGE,
    RESULTS,
    RUN,
    SUMMARY,
    StoredRun,
)
from kernelmatrix._results.report import Report, report_of
from kernelmatrix._results.verdict import Scope, Verdict, judge

_FAILURES = "failures"
_OUR_ARRAYS = re.compile(r"[\w.-]+@\w+-[0-9a-f]{8}\.npz")


@dataclass(frozen=True, kw_only=True)
class Start:
    """How a folder begins. A case that is neither kept nor to do stays planned, and not run."""

    folder: Path
    manifest: Manifest
    planned: Sequence[Planned] = ()
    to_do: Sequence[Planned] = ()
    #: The run that it goes on from, if any.
    earlier: Manifest | None = None
    #: By id, the earlier results that still stand.
    kept: Mapping[str, Result] = field(default_factory=dict)
    #: The earlier failures that have no result now.
    to_rerun: Collection[str] = ()
    #: The source is as it was, so the earlier counts of --coverage still fit its lines.
    keeps_coverage: bool = False


class Results(ExitStack):
    """The folders of one run, held until its `with` ends. `home` gets the reports, unless it is None."""

    def __init__(self, folders: Iterable[Path], home: Path | None, *, coverage: bool) -> None:
        super().__init__()
        self.home, self.starts = home, list[Start]()
        self._with_coverage, self._is_open = coverage, False
        self._folder_of: dict[str, Path] = {}
        self._lines_in = cache(lambda folder: folder / RESULTS)
        self._coverage: dict[Path, Gathering] = {}
        self._excerpts: dict[Path, Excerpts] = defaultdict(Excerpts)
        with ExitStack() as claims:
            for folder in folders:
                claims.enter_context(claim_for_run(folder, coverage=coverage))
            self.push(claims.pop_all())
        self.push(self._leave)

    def begin(self, starts: Sequence[Start]) -> None:
        """It may be called again with more that is known, but for the cases that have results."""
        self.starts = list(starts)
        self._folder_of = {name: start.folder for start in starts for name in start.manifest.instances}
        for start in starts:
            if self._is_open:
                _write_plan(start.folder, start.manifest, (case.id for case in start.planned))
            elif not start.earlier:
                _write_manifest(start.folder / NEXT_RUN, start.manifest)

    def withdraw(self) -> None:
        """For a run that turns out to have nothing to run. Earlier results stand as they were."""
        for start in () if self._is_open else self.starts:
            if (start.folder / RUN).exists():  # or a merge would not know that it is missing
                (start.folder / NEXT_RUN).unlink(missing_ok=True)

    def add(self, case: Planned, outcome: Outcome, repeat: Callable[[str], str]) -> Result:
        """`repeat` gives the command that repeats an input."""
        self._open()
        folder = self._folder_of.get(case.identifier) or self.starts[0].folder
        if outcome.counts:
            self._coverage[folder].add_counts(outcome.counts, case.identifier)
        self._excerpts[folder].add(outcome)
        result = result_of(case, outcome, repeat)
        if outcome.npz:
            name = re.sub(r"[^\w.-]", "_", case.instance, flags=re.ASCII)[:150]
            path = folder / _FAILURES / f"{name}@{case.target}-{digest_of(case.id)[:8]}.npz"
            write_atomically(path, outcome.npz)
            result = replace(result, arrays=str(path))
        with self._lines_in(folder).open("ab") as file:
            file.write(result_line(result))
        return result

    def rewrite(self, results: Iterable[Result]) -> None:
        """For one folder, in which a case has run twice."""
        write_atomically(self.starts[0].folder / RESULTS, b"".join(map(result_line, results)))

    def conclude(
        self, scope: Scope = Scope.FOLDERS, others: Sequence[StoredRun] = (), *, more_to_come: bool = False
    ) -> tuple[Report, list[Verdict]]:
        """The report on these folders and `others`, and each folder's own verdict. It writes both down."""
        self._open()
        self._write_coverage()
        runs = [
            StoredRun(start.folder, self._excerpts[start.folder].put_into(start.manifest))
            for start in self.starts
        ]
        verdict = judge([*others, *runs], scope, more_to_come=more_to_come)
        report = report_of(verdict, [run.folder for run in (*others, *runs)])
        self._write_reports(report)
        # A cell of nox leaves it to the whole call whether a known fault is stale.
        own = [judge([run], scope, more_to_come=True) if run.manifest.invocation else verdict for run in runs]
        for run, each in zip(runs, own, strict=True):
            _write_manifest(run.folder / RUN, each.stamp(run.manifest))
        return report, own

    def take_over(
        self, runs: Sequence[StoredRun], joined: Manifest, unread: Sequence[str], baseline: Baseline | None
    ) -> Report:
        """Makes `home` the merge of these runs."""
        assert self.home
        if coverage := read_coverage([run.folder for run in runs]):
            require_room_for_coverage(self.home)
        # Until the end, the folder reads as a merge of nothing, which the next merge may write over.
        self.starts = [
            Start(folder=self.home, manifest=replace(joined, parts=[], gate=[], instances={}, exit=None))
        ]
        self._open()
        with (self.home / RESULTS).open("w", encoding="utf-8") as results:
            verdict = judge(runs, Scope.SELECTION, unread=unread, copy=results.write)
        if coverage:
            write_coverage(self.home, coverage)
        report = report_of(verdict, [self.home], baseline)
        _write_cases(self.home, verdict.ledger.planned())
        self._write_reports(report)
        _write_manifest(self.home / RUN, replace(verdict.manifest, exit=verdict.exit))
        return report

    def _open(self) -> None:
        """In this order, a kill between two steps never leaves another run's results under this run's name."""
        if self._is_open:
            return
        self._is_open = True
        for start in self.starts if self._with_coverage else ():
            self._coverage[start.folder] = Gathering(_earlier_coverage(start))
        for folder in filter(None, [self.home, *(start.folder for start in self.starts)]):
            for name in (JUNIT, SUMMARY, PAGE):  # an earlier verdict never stands beside newer results
                (folder / name).unlink(missing_ok=True)
            remove_coverage(folder)
        for start in self.starts:
            folder = start.folder
            for path in () if start.earlier else folder.glob(f"{_FAILURES}/*"):
                if _OUR_ARRAYS.fullmatch(path.name):
                    path.unlink()
            if not (folder / RUN).exists():
                _write_manifest(folder / RUN, start.manifest)  # it marks the other files as ours
            write_atomically(folder / RESULTS, b"".join(map(result_line, start.kept.values())))
            _write_plan(folder, start.manifest, (case.id for case in start.planned))
            (folder / NEXT_RUN).unlink(missing_ok=True)

    def _leave(self, kind: object, failure: BaseException | None, _: object) -> None:
        if isinstance(failure, KernelMatrixError):
            self.withdraw()
        if failure:
            self._write_coverage()

    def _write_coverage(self) -> None:
        for folder, gathering in self._coverage.items():
            write_coverage(folder, gathering.by_line())

    def _write_reports(self, report: Report) -> None:
        if not self.home:
            return
        # These are slow to import, and `kernelmatrix run` often writes no report.
        from kernelmatrix._results.junit import junit_xml
        from kernelmatrix._results.page import html_page
        from kernelmatrix._results.summary import markdown_summary

        for name, render in {JUNIT: junit_xml, SUMMARY: markdown_summary, PAGE: html_page}.items():
            write_atomically(self.home / name, render(report).encode(errors="backslashreplace"))
        if report.coverage:
            write_lcov(self.home, report.coverage)


@contextmanager
def results_in(out: Path | None, *, coverage: bool) -> Iterator[tuple[Results, Path]]:
    """With their one folder. A run that stores nothing gets its verdict in the same way, from a temporary one."""
    with ExitStack() as stack:
        folder = out or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kernelmatrix-")))
        yield stack.enter_context(Results([out] if out else [], out, coverage=coverage)), folder


def result_of(case: Planned, outcome: Outcome, repeat: Callable[[str], str]) -> Result:
    fields: dict[str, Any] = {name: getattr(outcome, name) for name in Outcome.__dataclass_fields__}
    fields |= {"folders": (), "counts": (), "npz": None}
    if outcome.findings:
        fields["findings"] = findings = [replace(each, repro=repeat(each.input)) for each in outcome.findings]
        first = next((finding for finding in findings if not finding.known), findings[0])
        reason = f"{first.reason} (known: {first.known})" if first.known else first.reason
        fields |= {"input": first.input, "reason": reason, "repro": first.repro}
    elif outcome.status is not Status.PASSED:
        fields |= {"input": case.inputs[0], "repro": repeat(case.inputs[0])}
    return Result(id=case.id, **case._asdict(), **fields)


def result_line(result: Result) -> bytes:
    record = _with_values({"id": result.id, **msgspec.to_builtins(result)})
    for key in record.keys() & {"findings", "warnings"}:
        pairs = zip(record[key], getattr(result, key), strict=True)
        record[key] = [_with_values({**stored, "reason": finding.reason}) for stored, finding in pairs]
    return json.dumps(record).encode() + b"\n"


#: A key is left out where it has this value, or an empty one.
_USUAL = {"too_large": False, "reused": False, "warns": False, "times": 1}


def _with_values(record: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in record.items() if (value or value == 0) and value is not _USUAL.get(key)
    }


def _write_plan(folder: Path, manifest: Manifest, planned: Iterable[str]) -> None:
    _write_cases(folder, planned)
    _write_manifest(folder / RUN, manifest)


def _write_cases(folder: Path, planned: Iterable[str]) -> None:
    write_atomically(folder / CASES, "".join(f"{case}\n" for case in planned).encode())


def _write_manifest(path: Path, manifest: Manifest) -> None:
    record = {"format_version": FORMAT_VERSION, **msgspec.to_builtins(manifest)}
    if manifest.parts is None:
        del record["parts"]
    # A key a line: with `indent`, json falls back on an encoder that takes seconds for a large matrix.
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
    write_atomically(path, f"{{\n{lines}\n}}\n".encode())


def _earlier_coverage(start: Start) -> Coverage:
    if start.kept and start.keeps_coverage and (earlier := read_coverage([start.folder])):
        return earlier
    note = f"it leaves out the {count(len(start.kept), 'case')} of an earlier run in {start.folder}"
    return Coverage(notes={note: None} if start.kept else {})
