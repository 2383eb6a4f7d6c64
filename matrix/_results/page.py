"""The report as one HTML page that needs no other file. Its script draws the map, the table and the source."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import jinja2

from kernelmatrix._base.words import count
from kernelmatrix._coverage.words import totals_in_words
from kernelmatrix._model.check_table import check_named
from kernelmatrix._results.page_data import SHOWN_GROUPS, page_data
from kernelmatrix._results.report import COLUMNS, RESOURCES, Report

_TEMPLATES = Path(__file__).with_name("templates")
_SCRIPTS = ("data.js", "view.js", "filter.js", "source.js", "finding.js", "map.js", "table.js", "page.js")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")


def html_page(report: Report) -> str:
    data, coverage, warnings, kernels = page_data(report), report.coverage, report.warnings, report.kernels
    sections = {
        "groups": (count(len(report.groups), "failure group"), report.groups),
        "warnings": (count(len(warnings), "warning"), warnings),
        "instances": (f"{report.manifest.noun.title()}s", True),
        "coverage": ("Coverage and costs", coverage),
        "source": ("Source", data["sources"] and not coverage),
        "kernels": ("Kernels", kernels),
        "unsupported": ("Unsupported", report.tally.unsupported),
        "rejections": ("Rejections", any(gate.rejected for gate in report.manifest.gate)),
    }
    return _template().render(
        report=report,
        verdict=report.verdict,
        run=report.manifest,
        facts=list(_facts(report)),
        sections=sections,
        columns=COLUMNS,
        totals=sum(report.cases_by_target().values(), Counter[str]()),
        groups=report.groups[:SHOWN_GROUPS],
        warnings=warnings[:SHOWN_GROUPS],
        kernels=kernels,
        resources=RESOURCES,
        coverage_totals=coverage and totals_in_words(coverage),
        occupancy=coverage
        and sorted(coverage.occupancy.items(), key=lambda entry: (entry[1].waves, entry[0])),
        check_named=check_named,
        data=data,
        css=(_TEMPLATES / "page.css").read_text(encoding="utf-8"),
        script="\n".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in _SCRIPTS),
    )


def _facts(report: Report) -> Iterator[str]:
    """What was tested, where and how."""
    run = report.manifest
    yield from (f"{target} on {report.place(target)}" for target in run.selection)
    for name, tested in run.operations.items():
        if run.suite == "operations":
            yield f"{name} ({tested.origin}), with {tested.kernel}"
        else:
            yield f"ctest in {tested.origin}" if run.suite == "ctest" else tested.origin
    if config := run.options.get("config"):
        yield f"config {config}"
    switches = {
        "narrowed by options": not run.whole and not run.sample,
        "sanitizers off": not run.sanitize,
        "strict": run.strict,
        f"seed {run.seed}": run.suite == "operations",
        f"{len(run.parts or ()):,} runs merged": len(run.parts or ()) > 1,
    }
    yield from (words for words, holds in switches.items() if holds)
