"""The counts of a run, and the exit status that they earn."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kernelmatrix._errors import Exit
from kernelmatrix._model.known import KnownFault
from kernelmatrix._model.results import Result, Status


@dataclass
class Tally:
    #: By status, for the config's own cases and for the derived ones.
    own: Counter[Status] = field(default_factory=Counter)
    derived: Counter[Status] = field(default_factory=Counter)
    devices: Counter[str] = field(default_factory=Counter)
    unsupported: Counter[str] = field(default_factory=Counter)
    #: The instances whose machine code ran, or whose failure says why it did not.
    ran: set[str] = field(default_factory=set)
    with_findings: list[Result] = field(default_factory=list)

    def add(self, result: Result) -> None:
        (self.derived if result.derived else self.own)[result.status] += 1
        if result.launches:
            self.devices[result.device] += 1
        if result.launches or result.bad:
            self.ran.add(result.identifier)
        if result.findings:
            self.with_findings.append(result)
        if result.status is Status.UNSUPPORTED:
            self.unsupported[result.reason or ""] += 1

    @property
    def total(self) -> int:
        return self.own.total() + self.derived.total()

    @property
    def bad(self) -> int:
        return sum(counts[s] for counts in (self.own, self.derived) for s in (Status.FAILED, Status.ERROR))


@dataclass(frozen=True, kw_only=True)
class Verdict:
    tally: Tally
    #: How many planned cases have no result.
    not_run: int
    #: The instances that ran no case.
    idle: Sequence[str]
    stale: Sequence[KnownFault]

    @property
    def exit(self) -> Exit:
        if self.tally.bad or self.not_run or self.stale:
            return Exit.FAILED
        return Exit.NOTHING_RAN if self.idle else Exit.PASSED


def judge(tally: Tally, planned: int, identifiers: Iterable[str], stale: Sequence[KnownFault]) -> Verdict:
    not_run = planned - tally.total
    idle = [] if not_run else [identifier for identifier in identifiers if identifier not in tally.ran]
    return Verdict(tally=tally, not_run=not_run, idle=idle, stale=[] if not_run else stale)
