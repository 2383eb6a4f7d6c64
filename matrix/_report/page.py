"""The report as one HTML page that needs no other file. Its script draws the map and the table."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import count as numbers
from pathlib import Path
from typing import Any

import jinja2

from kernelmatrix._model.results import EMULATOR
from kernelmatrix._report.ledger import NOT_RUN, STATES, Row
from kernelmatrix._report.report import COLUMNS, RESOURCES, Report

_TEMPLATES = Path(__file__).with_name("templates")
_SHOWN_GROUPS = 100
_DIGITS = {None if state == NOT_RUN else state: str(at) for at, state in enumerate(STATES)}


def html_page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        report=report,
        verdict=report.verdict,
        run=report.manifest,
        columns=COLUMNS,
        totals=sum(report.cases_by_target().values(), Counter[str]()),
        groups=report.groups[:_SHOWN_GROUPS],
        warnings=report.warnings,
        kernels=report.kernels,
        resources=RESOURCES,
        data=_data(report),
        assets={name: (_TEMPLATES / f"page.{name}").read_text(encoding="utf-8") for name in ("css", "js")},
    )


def _data(report: Report) -> dict[str, Any]:
    """What repeats, such as a list of problems or a compiler's message, is stored once, in `shared`."""
    shared: dict[Hashable, int] = defaultdict(numbers().__next__)
    place = {identifier: at for at, identifier in enumerate(report.rows)}
    subsets = [
        *({result.identifier for result, _ in group.members} for group in report.groups[:_SHOWN_GROUPS]),
        *(change.instances for change in report.changes or ()),
    ]
    return {
        "states": STATES,
        "emulator": EMULATOR,
        "maps": [
            vars(gate) | {"device": report.manifest.devices.get(gate.target)} for gate in report.manifest.gate
        ],
        "instances": [_instance(identifier, row, shared) for identifier, row in report.rows.items()],
        "subsets": [sorted(place[identifier] for identifier in subset) for subset in subsets],
        "shared": list(shared),
    }


def _instance(identifier: str, row: Row, shared: dict[Hashable, int]) -> list[Any]:
    """In the order in which page.js names them."""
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
        *(resources.get(name) for name in RESOURCES),
    ]
