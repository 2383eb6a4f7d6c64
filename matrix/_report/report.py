"""What a merge found. The terminal, the JUnit file, the summary and the page all say this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelmatrix._devices.base import EMULATOR
from kernelmatrix._errors import Exit
from kernelmatrix._model.results import Status
from kernelmatrix._report.baseline import Change
from kernelmatrix._report.folder import Run
from kernelmatrix._report.groups import Group
from kernelmatrix._report.ledger import NOT_RUN, Row
from kernelmatrix._report.terminal import count, sample_note
from kernelmatrix._report.verdict import Verdict

#: The order in which counts are shown.
COLUMNS = (*Status, NOT_RUN)


@dataclass(frozen=True, kw_only=True)
class Report:
    run: Run
    rows: Mapping[str, Row]
    verdict: Verdict
    #: Why the results are not the whole plan, each case once.
    gaps: Sequence[str]
    groups: Sequence[Group]
    #: Says so if the groups leave failures out.
    groups_note: str
    #: None without a baseline.
    changes: Sequence[Change] | None

    @property
    def exit(self) -> Exit:
        return Exit.FAILED if self.gaps else self.verdict.exit

    @property
    def title(self) -> str:
        if self.verdict.tally.bad or self.verdict.stale:
            return "Failed"
        return "Incomplete" if self.exit else "Passed"

    @property
    def note(self) -> str:
        return sample_note(self.run["sample"])

    @property
    def objections(self) -> list[str]:
        """Everything but a failed case that keeps the exit status from 0."""
        idle = self.verdict.idle
        return [
            *self.gaps,
            *(f"A known fault matches no failure: {fault}" for fault in self.verdict.stale),
            *(f"{count(len(idle), 'instance')} ran no case, such as {first}." for first in idle[:1]),
        ]

    def cases_by_target(self) -> dict[str, Counter[str]]:
        counts: dict[str, Counter[Any]] = {target: Counter() for target in self.run["selection"]}
        for identifier, row in self.rows.items():
            counts[identifier.partition("@")[2]].update(row.cases.values())
        for target, found in counts.items():
            del found[None]
            found[NOT_RUN] = max(0, self.run["selection"][target]["cases"] - found.total())
        return counts

    def place(self, target: str) -> str:
        """Where a target's code ran."""
        name = self.run["devices"].get(target)
        return "the emulator" if name == EMULATOR else name or "no device"

    def example(self, group: Group) -> dict[str, Any]:
        """The case to show for a group: the smallest, if a run has shrunk one of its members."""
        shrunk = self.run["shrunk"]
        result, finding = next((m for m in group.members if m[1].repro in shrunk), group.members[0])
        return {
            "instance": result.identifier,
            "problem": result.problem,
            "input": finding.input,
            "device": result.device,
            "reason": finding.reason,
            "window": finding.window,
            "repro": finding.repro,
            "shrunk": finding.repro in shrunk,
            **shrunk.get(finding.repro, {}),
        }
