"""What the page's script is given. data.js names the parts."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any

from kernelmatrix._model.check_table import check_named
from kernelmatrix._model.findings import PROGRAM_INPUT, PROGRAM_PROBLEM, Finding
from kernelmatrix._model.results import EMULATOR
from kernelmatrix._results.ledger import NOT_RUN, REUSED, STATES, Row
from kernelmatrix._results.page_sources import sources
from kernelmatrix._results.report import RESOURCES, Report

SHOWN_GROUPS = 100
_DIGITS = {None if state == NOT_RUN else state: str(at) for at, state in enumerate(STATES)}

#: An instance and a problem.
_Case = tuple[str, str]


class _Shared(defaultdict[Hashable, int]):
    """What repeats, such as a list of problems or a line of a message, is stored once and named by its place."""

    def __init__(self) -> None:
        super().__init__(count().__next__)

    def pieces(self, text: str) -> int:
        """Reasons and commands differ in few of their lines and options."""
        return self[tuple(self[piece] for piece in re.split(r"(?=\n| --)", text))]

    def finding(self, finding: Finding) -> int:
        labels = "source", check_named(finding.check).other
        sites = zip(labels, (finding.at, finding.other), strict=True)
        return self[
            self[finding.check],
            self["" if finding.input == PROGRAM_INPUT else finding.input],
            self[f"accepted: {finding.known}" if finding.known else "warning" if finding.warns else ""],
            self.pieces(finding.reason),
            self.pieces(finding.repro),
            self[tuple((label, site.line) for label, site in sites if site and site.line)],
            self[tuple(finding.lines)],
        ]


def page_data(report: Report) -> dict[str, Any]:
    run, shared, findings = report.manifest, _Shared(), _findings(report)
    index = {identifier: at for at, identifier in enumerate(report.rows)}
    named = sum(len(row.cases) for row in report.rows.values())
    places = {
        line for cases in findings.values() for found in cases.values() for f in found for line in f.lines
    }
    return {
        "states": STATES,
        "emulator": EMULATOR,
        "reused": REUSED,
        "noun": run.noun,
        "whole": PROGRAM_PROBLEM,
        "cases": named,
        "unnamed": max(0, report.verdict.planned.total() - named),
        "maps": [vars(gate) | {"device": run.devices.get(gate.target)} for gate in run.gate],
        "instances": [_instance(name, row, findings.get(name), shared) for name, row in report.rows.items()],
        "groups": _groups(report, index, shared),
        **sources(report, sorted(places), index),
        "shared": list(shared),
    }


def _findings(report: Report) -> dict[str, dict[str, list[Finding]]]:
    """By instance and problem. The warnings are last."""
    found: dict[str, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for result in report.verdict.ledger.failures:
        found[result.identifier][result.problem] += result.findings
    for (identifier, problem), warnings in report.verdict.ledger.warnings.of_case.items():
        found[identifier][problem] += warnings
    return found


def _instance(
    identifier: str, row: Row, findings: Mapping[str, Sequence[Finding]] | None, shared: _Shared
) -> list[Any]:
    return [
        identifier,
        shared[row.entry.cell],
        shared[row.entry.tile],
        STATES.index(row.state),
        shared[" and ".join(sorted(row.devices))],
        shared[tuple(row.cases)],
        "".join(map(_DIGITS.__getitem__, row.cases.values())),
        findings
        and {at: list(map(shared.finding, findings[p])) for at, p in enumerate(row.cases) if p in findings},
        shared[tuple(shared[row.notes.get(problem, "")] for problem in row.cases) if row.notes else ()],
        *(row.entry.resources.get(name) for name in RESOURCES),
    ]


def _groups(report: Report, index: Mapping[str, int], shared: _Shared) -> dict[str, Any]:
    """The sets of cases that a link can pick, by their names in the URL.

    A member is the places of its instance, of its case in that, and of the finding that puts it in the group.
    """
    problems = cache(lambda identifier: {p: at for at, p in enumerate(report.rows[identifier].cases)})

    def group(label: str, members: Iterable[tuple[_Case, Finding | None]]) -> dict[str, Any]:
        places = [(index[i], problems(i)[p], each and shared.finding(each)) for (i, p), each in members]
        return {"label": label, "members": places}

    def warned(first: Finding, cases: Sequence[_Case]) -> Iterator[tuple[_Case, Finding]]:
        for case in cases:
            own = report.verdict.ledger.warnings.of_case.get(case, ())
            yield case, next((w for w in own if (w.check, w.place) == (first.check, first.place)), first)

    groups = {}
    for number, failures in enumerate(report.groups[:SHOWN_GROUPS], 1):
        example = report.example(failures)
        members = sorted(failures.members, key=lambda member: member[1].repro not in report.manifest.shrunk)
        found = group(failures.check, (((r.identifier, r.problem), finding) for r, finding in members))
        if example["shrunk"]:
            found["smallest"] = {key: example[key] for key in ("problem", "reason", "repro")}
        groups[f"failure-{number}"] = found
    for number, warning in enumerate(report.warnings[:SHOWN_GROUPS], 1):
        groups[f"warning-{number}"] = group(warning.first.check, warned(warning.first, warning.members))
    for number, change in enumerate(report.changes or (), 1):
        groups[f"change-{number}"] = group(change.title, ((case, None) for case in change.members))
    return groups
