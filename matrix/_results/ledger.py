"""Every planned case, ticked off as its result is read. It keeps a status a case, not a result."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kernelmatrix._model.manifest import InstanceEntry, Manifest
from kernelmatrix._model.results import KernelUse, Planned, Result, Status
from kernelmatrix._results.folder import CASES, DAMAGE, RESULTS, as_result, read_lines
from kernelmatrix._results.staleness import KnownFaultWatch
from kernelmatrix._results.warnings import Warnings

NOT_RUN = "not run"
#: How the note on a case starts that `--reuse` has taken over.
REUSED = "not run again"
#: What an instance can be, the worst first.
STATES = (Status.ERROR, Status.FAILED, NOT_RUN, Status.XFAILED, Status.UNSUPPORTED, Status.PASSED)

#: Past this many findings, failure groups are made from only one more case of each instance.
_MAX_FINDINGS = 50_000


@dataclass(slots=True)
class Row:
    """One instance."""

    entry: InstanceEntry
    #: By problem. None until its result is read.
    cases: dict[str, Status | None] = field(default_factory=dict)
    #: Where its machine code ran.
    devices: set[str] = field(default_factory=set)
    seconds: float = 0.0
    #: By problem, what a case has to say beside findings: why it is unsupported, or that it was reused.
    notes: dict[str, str] = field(default_factory=dict)
    #: The first of its worst results, unless all passed.
    worst: Result | None = None

    @property
    def state(self) -> str:
        if self.worst and self.worst.bad:
            return self.worst.status
        if not self.cases or None in self.cases.values():
            return NOT_RUN
        if not self.devices:
            return Status.UNSUPPORTED
        return Status.XFAILED if self.worst and self.worst.status is Status.XFAILED else Status.PASSED

    @property
    def idle(self) -> bool:
        """No case is left, none ran its machine code, and no finding says why."""
        return (
            not self.devices and None not in self.cases.values() and not (self.worst and self.worst.findings)
        )


@dataclass
class Tally:
    #: By status, for the config's own cases and for the derived ones.
    own: Counter[Status] = field(default_factory=Counter)
    derived: Counter[Status] = field(default_factory=Counter)
    #: By reason.
    unsupported: Counter[str] = field(default_factory=Counter)
    #: How many results have findings.
    with_findings: int = 0
    #: How many cases that were asked for, and not derived, are too large for the machine.
    too_large: int = 0
    #: By the run that they come from, the passes that did not run again.
    reused: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> int:
        return self.own.total() + self.derived.total()

    @property
    def bad(self) -> int:
        return sum(counts[s] for counts in (self.own, self.derived) for s in (Status.FAILED, Status.ERROR))


@dataclass
class Answers:
    """How one folder's results compare with its plan."""

    planned: int = 0
    answered: int = 0
    #: The results that do not count, by kind: how many, and where the first is.
    extra: Counter[str] = field(default_factory=Counter)
    first_line: dict[str, int] = field(default_factory=dict)
    #: By name, the digests that its results give for a program or a source.
    files: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


class Ledger:
    def __init__(self, manifest: Manifest) -> None:
        self.rows = {identifier: Row(entry) for identifier, entry in manifest.instances.items()}
        self.tally = Tally()
        self.known_faults = KnownFaultWatch(manifest)
        #: The results with findings, up to a limit.
        self.failures: list[Result] = []
        self._findings = 0
        self.warnings = Warnings(manifest.noun)
        #: By target and name, the kernels that programs launched.
        self.kernels: dict[tuple[str, str], KernelUse] = {}

    def read(self, folder: Path, copy: Callable[[str], object] | None) -> Answers:
        """Each line that is a planned case's first result goes to `copy`, with whatever keys it has."""
        answers = Answers()
        for case in map(Planned.parse, read_lines(folder / CASES)):
            if (row := self.rows.get(case.identifier)) and case.problem not in row.cases:
                row.cases[sys.intern(case.problem)] = None
                answers.planned += 1
        for number, line in enumerate(read_lines(folder / RESULTS), 1):
            try:
                extra = self._tick_off(json.loads(line), answers)
            except DAMAGE:
                extra = "damaged"
            if not extra:
                answers.answered += 1
                if copy:
                    copy(f"{line}\n")
            elif line.strip():
                answers.extra[extra] += 1
                answers.first_line.setdefault(extra, number)
        return answers

    def planned(self) -> Iterator[str]:
        return (f"{identifier}:{problem}" for identifier, row in self.rows.items() for problem in row.cases)

    def _tick_off(self, record: dict[str, Any], answers: Answers) -> str | None:
        """Returns why it does not count, if it does not."""
        identifier, problem = f"{record['instance']}@{record['target']}", record["problem"]
        row = self.rows.get(identifier)
        if not row or problem not in row.cases:
            return "unplanned"
        if row.cases[problem]:
            return "repeated"
        row.seconds += record.get("seconds", 0)
        # Nearly all pass, and making a Result of each would double the time of a merge.
        status = Status.PASSED if record["status"] == Status.PASSED else self._add(row, as_result(record))
        if "warnings" in record or "kernels" in record:
            self._add_details(as_result(record), answers)
        if record.get("reused"):
            self.tally.reused[record["reused_from"]] += 1
            row.notes[problem] = sys.intern(f"{REUSED}: it passed in {record['reused_from']}")
        if record.get("launches"):
            row.devices.add(record["device"])
            self.known_faults.saw_launch(identifier, record)
        (self.tally.derived if record.get("derived") else self.tally.own)[status] += 1
        row.cases[problem] = status
        return None

    def _add_details(self, result: Result, answers: Answers) -> None:
        self.warnings.add(result)
        if result.warnings:
            self.known_faults.saw_findings(result)
        for name, digest in result.programs.items():  # each target may have a build of its own
            answers.files[f"{name} for {result.target}"].add(digest)
        for kernel in result.kernels:
            for name, digest in kernel.sources.items():
                answers.files[name].add(digest)
            if earlier := self.kernels.get((result.target, kernel.name)):
                kernel = replace(kernel, launches=earlier.launches + kernel.launches)
            self.kernels[result.target, kernel.name] = kernel

    def _add(self, row: Row, result: Result) -> Status:
        if STATES.index(result.status) < STATES.index(row.worst.status if row.worst else Status.PASSED):
            row.worst = result
        if result.status is Status.UNSUPPORTED:
            self.tally.unsupported[result.reason or ""] += 1
            self.tally.too_large += result.too_large and not result.derived
        if result.reason and not result.findings:
            row.notes[result.problem] = sys.intern(result.reason)
        if result.findings:
            self.known_faults.saw_findings(result)
            self.tally.with_findings += 1
            self._findings += len(result.findings)
            if self._findings <= _MAX_FINDINGS or row.worst is result:
                self.failures.append(result)
        return result.status
