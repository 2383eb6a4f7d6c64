"""Warnings, grouped by check and source line. They fail nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import Result
from kernelmatrix._results.groups import size_in_words

#: Past this many, a case is known only as a member of its groups.
_MAX_KEPT = 50_000


@dataclass(kw_only=True)
class WarningGroup:
    first: Finding
    noun: str
    #: The instance and problem of each case.
    members: list[tuple[str, str]] = field(default_factory=list)

    @property
    def case(self) -> str:
        """The id of the first."""
        return ":".join(self.members[0])

    @property
    def headline(self) -> str:
        size = size_in_words(len(self.members), len({instance for instance, _ in self.members}), self.noun)
        return f"{size}: {self.first.check}{self.first.place and f' at {self.first.place}'}"


class Warnings:
    def __init__(self, noun: str) -> None:
        self._noun, self._kept = noun, 0
        self._groups: dict[tuple[str, str], WarningGroup] = {}
        #: By instance and problem.
        self.of_case: dict[tuple[str, str], Sequence[Finding]] = {}

    def add(self, result: Result) -> None:
        case = result.identifier, result.problem
        for key, warning in {(each.check, each.place): each for each in reversed(result.warnings)}.items():
            self._groups.setdefault(key, WarningGroup(first=warning, noun=self._noun)).members.append(case)
        self._kept += len(result.warnings)
        if result.warnings and self._kept <= _MAX_KEPT:
            self.of_case[case] = result.warnings

    def __iter__(self) -> Iterator[WarningGroup]:
        """The largest group is first."""
        return iter(sorted(self._groups.values(), key=lambda group: (-len(group.members), group.headline)))
