"""Warnings, grouped by check and source line. They fail nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import Result
from kernelmatrix._results.groups import size_in_words


@dataclass(kw_only=True)
class WarningGroup:
    first: Finding
    #: The id of its case.
    case: str
    cases: int = 0
    instances: set[str] = field(default_factory=set)

    @property
    def headline(self) -> str:
        where = f" at {self.first.place}" if self.first.place else ""
        return (
            f"{size_in_words(self.cases, len(self.instances), self.first.input)}: {self.first.check}{where}"
        )


class Warnings:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], WarningGroup] = {}

    def add(self, result: Result) -> None:
        firsts = {(each.check, each.place): each for each in reversed(result.warnings)}
        for key, warning in firsts.items():
            group = self._groups.setdefault(key, WarningGroup(first=warning, case=result.id))
            group.cases += 1
            group.instances.add(result.identifier)

    def __iter__(self) -> Iterator[WarningGroup]:
        """The largest group is first."""
        return iter(sorted(self._groups.values(), key=lambda group: (-group.cases, group.headline)))
