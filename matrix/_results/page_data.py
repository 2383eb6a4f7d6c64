"""What the page's script is given. view.js names the parts."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import astuple
from itertools import count
from typing import Any

from kernelmatrix._coverage.lines import Coverage
from kernelmatrix._coverage.words import short_path
from kernelmatrix._model.findings import PROGRAM_INPUT
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import EMULATOR
from kernelmatrix._results.ledger import NOT_RUN, STATES, Row
from kernelmatrix._results.report import RESOURCES, Report

SHOWN_GROUPS = 100
_DIGITS = {None if state == NOT_RUN else state: str(at) for at, state in enumerate(STATES)}


def is_program(run: Manifest) -> bool:
    """Its cases are those of ctest, pytest or `kernelmatrix run`."""
    return run.suite != "operations"


def page_data(report: Report) -> dict[str, Any]:
    """What repeats, such as a list of problems or a compiler's message, is stored once, in `shared`."""
    shared: dict[Hashable, int] = defaultdict(count().__next__)
    run, findings, warnings = report.manifest, _findings(report), _warnings(report)
    named = sum(len(row.cases) for row in report.rows.values())
    return {
        "states": STATES,
        "emulator": EMULATOR,
        "isProgram": is_program(run),
        "noun": "Test" if is_program(run) else "Instance",
        "cases": named,
        "unnamed": max(0, report.verdict.planned.total() - named),
        "maps": [vars(gate) | {"device": run.devices.get(gate.target)} for gate in run.gate],
        "instances": [
            _instance(name, row, findings.get(name, {}), warnings.get(name, ()), shared)
            for name, row in report.rows.items()
        ],
        "groups": _groups(report),
        "sources": _sources(report.coverage) if report.coverage else [],
        "shared": list(shared),
    }


def _instance(
    identifier: str,
    row: Row,
    findings: Mapping[str, str],
    warnings: Collection[str],
    shared: dict[Hashable, int],
) -> list[Any]:
    resources, worst = row.entry.resources, row.worst
    return [
        identifier,
        shared[row.entry.cell],
        shared[row.entry.tile],
        STATES.index(row.state),
        shared[" and ".join(sorted(row.devices))],
        shared[tuple(row.cases)],
        "".join(map(_DIGITS.__getitem__, row.cases.values())),
        worst and [shared[text] for text in (worst.problem, worst.input, worst.reason, worst.repro)],
        {at: shared[findings[each]] for at, each in enumerate(row.cases) if each in findings}
        if findings
        else None,
        shared[", ".join(warnings)],
        *(resources.get(name) for name in RESOURCES),
    ]


def _findings(report: Report) -> dict[str, dict[str, str]]:
    """By instance and problem, each check that failed with its input."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for result in report.verdict.ledger.failures:
        words = (f.check if f.input == PROGRAM_INPUT else f"{f.check} on {f.input}" for f in result.findings)
        found[result.identifier][result.problem] = ", ".join(dict.fromkeys(words))
    return found


def _warnings(report: Report) -> dict[str, dict[str, None]]:
    """By instance, their checks."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for group in report.warnings:
        for identifier in group.instances:
            found[identifier][group.first.check] = None
    return found


def _groups(report: Report) -> dict[str, Any]:
    """The sets of instances that a link can pick, by their names in the URL."""
    kinds: dict[str, list[tuple[str, Collection[str]]]] = {
        "failure": [
            (g.check, {result.identifier for result, _ in g.members}) for g in report.groups[:SHOWN_GROUPS]
        ],
        "warning": [(group.first.check, group.instances) for group in report.warnings[:SHOWN_GROUPS]],
        "change": [(change.title, change.instances) for change in report.changes or ()],
    }
    place = {identifier: at for at, identifier in enumerate(report.rows)}
    return {
        f"{kind}-{number}": {"label": label, "members": sorted(place[each] for each in members)}
        for kind, groups in kinds.items()
        for number, (label, members) in enumerate(groups, 1)
    }


def _sources(coverage: Coverage) -> list[dict[str, Any]]:
    """The file with the most lines that never ran is first."""
    sources: list[dict[str, Any]] = [
        {
            "name": short_path(path),
            "text": file.text,
            "runs": list(file.runs.items()),
            "missed": file.missed_lines,
            "oneWay": file.one_way_lines,
            "costs": [(line, *astuple(costs)) for line, costs in file.costs.items()],
        }
        for path, file in coverage.files.items()
        if file.runs or file.costs
    ]
    return sorted(sources, key=lambda source: (-len(source["missed"]), source["name"]))
