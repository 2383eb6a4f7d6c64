"""Every planned case, ticked off as its result is read. It keeps a status a case, not a result."""

import json
import sys
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kernelmatrix._model.manifest import InstanceEntry, Manifest
from kernelmatrix._model.results import KernelUse, Result, Status
from kernelmatrix._report.folder import CASES, RESULTS
from kernelmatrix._report.staleness import KnownFaultWatch
from kernelmatrix._report.warnings import Warnings

NOT_RUN = "not run"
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

    @property
    def total(self) -> int:
        return self.own.total() + self.derived.total()

    @property
    def bad(self) -> int:
        return sum(counts[s] for counts in (self.own, self.derived) for s in (Status.FAILED, Status.ERROR))


@dataclass
class Reading:
    """How one folder's results compare with its plan."""

    planned: int = 0
    answered: int = 0
    #: The results that do not count, by kind: how many, and where the first is.
    extra: Counter[str] = field(default_factory=Counter)
    first_line: dict[str, int] = field(default_factory=dict)


class Ledger:
    def __init__(self, manifest: Manifest) -> None:
        self.rows = {identifier: Row(entry) for identifier, entry in manifest.instances.items()}
        self.tally = Tally()
        self.known_faults = KnownFaultWatch(manifest)
        #: The results with findings, up to a limit.
        self.failures: list[Result] = []
        self._findings = 0
        self.warnings = Warnings()
        #: By target and name, the kernels that programs launched.
        self.kernels: dict[tuple[str, str], KernelUse] = {}

    def read(self, folder: Path, copy: Callable[[bytes], object] | None) -> Reading:
        """Each line that is a planned case's first result goes to `copy`, with whatever keys it has."""
        reading = Reading()
        for line in _lines(folder / CASES):
            # The name of a test of ctest may have colons.
            name, _, rest = line.decode(errors="replace").rstrip("\r\n").partition("@")
            target, _, problem = rest.partition(":")
            identifier = f"{name}@{target}"
            if (row := self.rows.get(identifier)) and problem not in row.cases:
                row.cases[sys.intern(problem)] = None
                reading.planned += 1
        for number, line in enumerate(_lines(folder / RESULTS), 1):
            try:
                extra = self._tick_off(json.loads(line.decode()))
            except (ValueError, KeyError, TypeError):
                extra = "damaged"
            if not extra:
                reading.answered += 1
                if copy:
                    copy(line if line.endswith(b"\n") else line + b"\n")
            elif line.strip():
                reading.extra[extra] += 1
                reading.first_line.setdefault(extra, number)
        return reading

    def planned(self) -> Iterator[str]:
        return (f"{identifier}:{problem}" for identifier, row in self.rows.items() for problem in row.cases)

    def _tick_off(self, record: dict[str, Any]) -> str | None:
        """Returns why it does not count, if it does not."""
        identifier, problem = f"{record['instance']}@{record['target']}", record["problem"]
        row = self.rows.get(identifier)
        if not row or problem not in row.cases:
            return "unplanned"
        if row.cases[problem]:
            return "repeated"
        row.seconds += record.get("seconds", 0)
        # Nearly all pass, and making a Result of each would double the time of a merge.
        status = (
            Status.PASSED if record["status"] == Status.PASSED else self._add(row, Result.from_json(record))
        )
        if "warnings" in record or "kernels" in record:
            self._add_details(Result.from_json(record))
        if record.get("launches"):
            row.devices.add(record["device"])
            self.known_faults.saw_launch(identifier, record)
        (self.tally.derived if record.get("derived") else self.tally.own)[status] += 1
        row.cases[problem] = status
        return None

    def _add_details(self, result: Result) -> None:
        self.warnings.add(result)
        for kernel in result.kernels:
            if earlier := self.kernels.get((result.target, kernel.name)):
                kernel = replace(kernel, launches=earlier.launches + kernel.launches)
            self.kernels[result.target, kernel.name] = kernel

    def _add(self, row: Row, result: Result) -> Status:
        if STATES.index(result.status) < STATES.index(row.worst.status if row.worst else Status.PASSED):
            row.worst = result
        if result.status is Status.UNSUPPORTED:
            self.tally.unsupported[result.reason or ""] += 1
        if result.findings:
            self.known_faults.saw_findings(result)
            self.tally.with_findings += 1
            self._findings += len(result.findings)
            if self._findings <= _MAX_FINDINGS or row.worst is result:
                self.failures.append(result)
        return result.status


def _lines(path: Path) -> Iterator[bytes]:
    if path.exists():
        with path.open("rb") as file:
            yield file.readline().removeprefix(BOM_UTF8)
            yield from file
