"""A verdict with its failures grouped. The terminal, the JUnit file, the summary and the page all show this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmatrix._coverage.files import read_coverage
from kernelmatrix._coverage.lines import Coverage
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import EMULATOR, KernelUse, Status
from kernelmatrix._results.baseline import Baseline, Change, compare
from kernelmatrix._results.groups import Group, group_failures
from kernelmatrix._results.hints import hints_for
from kernelmatrix._results.ledger import NOT_RUN, Row, Tally
from kernelmatrix._results.verdict import Verdict
from kernelmatrix._results.warnings import WarningGroup

#: The order in which counts are shown.
COLUMNS = (*Status, NOT_RUN)
#: What a kernel occupies, and the heading of each.
RESOURCES = {
    "registers": "registers",
    "scalar_registers": "scalar registers",
    "lds": "LDS bytes",
    "scratch": "scratch bytes",
    "spills": "spills",
}


@dataclass(frozen=True, kw_only=True)
class Report:
    verdict: Verdict
    #: Where its results are.
    folders: Sequence[Path]
    groups: Sequence[Group]
    #: None without a baseline.
    changes: Sequence[Change] | None
    coverage: Coverage | None = None

    @property
    def manifest(self) -> Manifest:
        return self.verdict.manifest

    @property
    def rows(self) -> Mapping[str, Row]:
        return self.verdict.ledger.rows

    @property
    def tally(self) -> Tally:
        return self.verdict.ledger.tally

    @property
    def warnings(self) -> list[WarningGroup]:
        return list(self.verdict.ledger.warnings)

    @property
    def kernels(self) -> list[tuple[str, KernelUse]]:
        """Those that programs launched, each with its target. The most launched is first."""
        found = [(target, kernel) for (target, _), kernel in self.verdict.ledger.kernels.items()]
        return sorted(found, key=lambda entry: (-entry[1].launches, entry[1].name, entry[0]))

    @property
    def groups_note(self) -> str:
        """Says so if the groups leave failures out."""
        grouped, failures = len(self.verdict.ledger.failures), self.tally.with_findings
        if grouped == failures:
            return ""
        return f"The groups hold {grouped:,} of the {failures:,} failing cases, with every failing instance."

    def cases_by_target(self) -> dict[str, Counter[str]]:
        counts: dict[str, Counter[Any]] = {target: Counter() for target in self.manifest.selection}
        for identifier, row in self.rows.items():
            counts[identifier.partition("@")[2]].update(row.cases.values())
        for target, found in counts.items():
            del found[None]
            found[NOT_RUN] = max(0, self.verdict.planned[target] - found.total())
        return counts

    def place(self, target: str) -> str:
        """Where a target's code ran."""
        name = self.manifest.devices.get(target)
        return "the emulator" if name == EMULATOR else name or "no device"

    def hints(self, group: Group) -> list[str]:
        return list(hints_for(group, self.manifest, self.rows))

    def example(self, group: Group) -> dict[str, Any]:
        """The case to show for a group: the smallest, if a run has shrunk one of its members."""
        shrunk = self.manifest.shrunk
        result, finding = next((m for m in group.members if m[1].repro in shrunk), group.members[0])
        return {
            "instance": result.identifier,
            "problem": result.problem,
            "input": finding.input,
            "device": result.device,
            "reason": finding.reason,
            "window": finding.window,
            "repro": finding.repro,
            "arrays": result.arrays,
            "shrunk": finding.repro in shrunk,
            **(vars(shrunk[finding.repro]) if finding.repro in shrunk else {}),
        }


def report_of(verdict: Verdict, folders: Sequence[Path], baseline: Baseline | None = None) -> Report:
    rows = verdict.ledger.rows
    return Report(
        verdict=verdict,
        folders=folders,
        groups=group_failures(
            verdict.ledger.failures,
            {name: row.entry.values for name, row in rows.items()},
            verdict.manifest.noun,
        ),
        changes=compare(rows, baseline, verdict.manifest.noun) if baseline else None,
        coverage=read_coverage(folders),
    )
