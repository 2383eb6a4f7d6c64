"""The verdict as Markdown, for a CI job's summary. It stays far below GitHub's limit of 1 MiB."""

import re
from collections.abc import Iterable, Iterator, Sequence

from kernelmatrix._base.words import count
from kernelmatrix._coverage.words import coverage_in_words
from kernelmatrix._results.groups import Group
from kernelmatrix._results.report import COLUMNS, RESOURCES, Report

_SHOWN = 20
_MAX_CHARACTERS = 4000


def markdown_summary(report: Report) -> str:
    return "\n\n".join(filter(None, _blocks(report))) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    yield f"## kernelmatrix: {report.verdict.title}{report.verdict.label}"
    yield _list([*report.verdict.objections, *report.verdict.notes])
    yield _table(
        ["target", "ran on", "instances", *COLUMNS],
        (
            [
                target,
                report.place(target),
                report.manifest.selection[target].instances,
                *(cases[c] for c in COLUMNS),
            ]
            for target, cases in report.cases_by_target().items()
        ),
    )
    for change in report.changes or ():
        yield f"### {change.title}: {change.size}"
        yield _list(change.lines)
    if report.groups:
        yield "### Failure groups"
        yield report.groups_note
        for group in report.groups[:_SHOWN]:
            yield from _group(report, group)
        yield _more(report.groups)
    if warnings := report.warnings:
        yield "### Warnings"
        yield _list([group.headline for group in warnings])
    if report.coverage:
        yield "### Coverage"
        yield _list([line.removeprefix("coverage: ") for line in coverage_in_words(report.coverage)])
    if kernels := report.kernels:
        yield f"<details><summary>{count(len(kernels), 'kernel')} launched</summary>"
        rows = (
            [kernel.name, target, kernel.launches, *map(kernel.resources.get, RESOURCES)]
            for target, kernel in kernels[:_SHOWN]
        )
        yield _table(["kernel", "target", "launches", *RESOURCES.values()], rows)
        yield _more(kernels)
        yield "</details>"
    if unsupported := report.tally.unsupported:
        yield "### Unsupported"
        yield _table(["reason", "cases"], unsupported.most_common(_SHOWN))
    if rules := [(gate.target, *rule) for gate in report.manifest.gate for rule in gate.rejections.items()]:
        yield "<details><summary>Rejections by rule</summary>"
        yield _table(["target", "rule", "combinations"], rules)
        yield "</details>"


def _group(report: Report, group: Group) -> Iterator[str]:
    example = report.example(group)
    yield f"**{_text(group.headline)}**" + (f" (known: {_text(group.known)})" if group.known else "")
    window = [" ".join(cell.rjust(10) for cell in row) for row in example["window"]]
    case = "{instance}:{problem} on {input}".format_map(example)
    yield _code("\n".join([case, example["reason"], *window])[:_MAX_CHARACTERS], "text")
    yield _list([f"Hint: {hint}" for hint in report.hints(group)])
    yield _code(example["repro"], "sh")


def _list(lines: Sequence[str]) -> str:
    return "\n".join([*(f"- {_text(line)}" for line in lines[:_SHOWN]), "", _more(lines)]).strip()


def _more(items: Sequence[object]) -> str:
    return f"The page has {len(items) - _SHOWN:,} more." if len(items) > _SHOWN else ""


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = ([f"{cell:,}" if isinstance(cell, int) else _text(str(cell)) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def _text(text: str) -> str:
    """On one line, with everything escaped that could start markup, HTML, a link or a table's cell."""
    return re.sub(
        r"[\\`*_\[\]<>&|~#$!@:]|^[-+]|(?<=www)\.", r"\\\g<0>", " ".join(text[:_MAX_CHARACTERS].split())
    )


def _code(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
