"""Writes the tables of docs/checks.md from the table of checks."""

import re
from pathlib import Path

from kernelmatrix._model.check_table import CHECKS, WRONG_OUTPUT, Check, Kind, Needs

PAGE = Path(__file__).resolve().parents[1] / "docs/checks.md"


def section_of(check: Check) -> str:
    if check.kind in (Kind.ERROR, Kind.SKIP):
        return "Errors" if check.kind is Kind.ERROR else "Cases that did not run"
    return {Needs.SANITIZERS: "Sanitizers", Needs.STRICT: "Warnings"}.get(check.needs, "Faults")


def with_tables(page: str) -> str:
    """The first table under each section's heading is replaced."""
    rows: dict[str, list[str]] = {}
    for name, check in {"wrong-OUTPUT": WRONG_OUTPUT, **CHECKS}.items():
        row = f"| `{name}` | {check.finds} | {check.example} | {check.cure} |\n"
        rows.setdefault(
            section_of(check), ["| check | finds | example | cure |\n|---|---|---|---|\n"]
        ).append(row)
    for section, table in rows.items():
        found = re.search(rf"^## {section}\n(?:(?!\|).*\n)*((?:\|.*\n)+)", page, re.MULTILINE)
        assert found, f"{PAGE} has no table under {section}"
        page = page[: found.start(1)] + "".join(table) + page[found.end(1) :]
    return page


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
