"""From many failures to few causes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kernelmatrix._base.words import count
from kernelmatrix._model.axes import Value
from kernelmatrix._model.findings import PROGRAM_INPUT, Finding
from kernelmatrix._model.results import Result


@dataclass(frozen=True, kw_only=True)
class Group:
    """Failures that the same check caught, and what all of their cases have in common."""

    check: str
    inputs: Sequence[str]
    known: str | None
    #: Each case, with its first finding of this kind.
    members: Sequence[tuple[Result, Finding]]
    shared: Sequence[str]
    #: What the run calls an instance.
    noun: str

    @property
    def headline(self) -> str:
        cases, instances = len(self.members), len({result.identifier for result, _ in self.members})
        head = f"{size_in_words(cases, instances, self.noun)}: {self.check}"
        if self.inputs[0] != PROGRAM_INPUT:
            head += f" on {', '.join(self.inputs)}"
        if not self.shared:
            return head
        *most, last = self.shared
        shared = f"{', '.join(most)} and {last}" if most else last
        return f"{head}; all {cases:,} have {shared}" if cases > 1 else f"{head}; it has {shared}"


def size_in_words(cases: int, instances: int, noun: str) -> str:
    return f"{count(cases, 'case')} of {count(instances, noun)}"


def group_failures(
    results: Iterable[Result], values: Mapping[str, Mapping[str, Value]], noun: str
) -> list[Group]:
    """`values` has the axis values of every instance that was run, by identifier. The largest group is first."""
    buckets: dict[tuple[str, str | None, str, str], list[tuple[Result, Finding]]] = defaultdict(list)
    for result in results:
        # What fails on the plainest input fails for a reason that the hostile ones do not narrow down.
        plain = {(f.check, f.known) for f in result.findings if f.input in result.inputs[:1]}
        # Outputs that are wrong on one input mostly have one cause, so the first stands for them.
        firsts = {(f.input, f.known, f.place, f.place and f.check): f for f in reversed(result.findings)}
        for finding in firsts.values():
            if finding.input in result.inputs[:1] or (finding.check, finding.known) not in plain:
                buckets[finding.check, finding.known, _symptom(finding), finding.input].append(
                    (result, finding)
                )
    statements = {identifier: _statements(identifier, axes) for identifier, axes in values.items()}
    always = _common(statements.values())
    # Inputs that expose the same kind of instance are taken for one cause. Which input does so can depend on
    # the number format: uniform noise has ties in fp8.
    merged: dict[tuple[object, ...], dict[str, list[tuple[Result, Finding]]]] = defaultdict(dict)
    for (check, known, symptom, name), members in buckets.items():
        instances = {result.identifier for result, _ in members}
        common = _common(statements[identifier] for identifier in instances)
        kind = frozenset(statement for statement in common if not statement.startswith(("dtype=", "target=")))
        merged[check, known, symptom, None if known else kind][name] = members
    groups = []
    for by_input in merged.values():
        members = list(
            {m[0].id: m for found in reversed(by_input.values()) for m in reversed(found)}.values()
        )
        members.sort(key=lambda member: member[0].id)
        shared = _common([*statements[result.identifier], *result.facts] for result, _ in members)
        finding = members[0][1]
        groups.append(
            Group(
                check=finding.check,
                inputs=sorted(by_input),
                known=finding.known,
                members=members,
                noun=noun,
                shared=[_fill_in(statement, shared) for statement in shared if statement not in always],
            )
        )
    return sorted(groups, key=lambda group: (group.known is not None, -len(group.members), group.headline))


def _symptom(finding: Finding) -> str:
    """Two source lines are two causes. So are a lost NaN and a lost infinity, even where one input shows both."""
    if finding.place:
        return finding.place
    if finding.check == "test-failed":  # which error, and where
        return " ".join(re.findall(r"\A[\w.]+(?=:)|(?<=\n  at ).*\Z", finding.message))
    lost = re.search(r"expected -?(nan|inf)\b", finding.message)
    return lost[1] if lost and not finding.known else ""


def _statements(identifier: str, axes: Mapping[str, Value]) -> list[str]:
    target = identifier.partition("@")[2]
    return [f"target={target}", *(f"{axis}={str(value).lower()}" for axis, value in axes.items())]


def _fill_in(fact: str, shared: Sequence[str]) -> str:
    """`C not a multiple of width` reads `C not a multiple of 4` where all have width=4."""
    values = dict(statement.split("=", 1) for statement in shared if "=" in statement)
    return " ".join(values.get(word, word) for word in fact.split(" "))


def _common(lists: Iterable[Sequence[str]]) -> list[str]:
    common: list[str] | None = None
    for items in lists:
        common = list(items) if common is None else [item for item in common if item in items]
    return common or []
