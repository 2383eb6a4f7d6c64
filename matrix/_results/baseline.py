"""What changed since an earlier run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.words import count
from kernelmatrix._model.results import Status
from kernelmatrix._results.folder import find_folders, read_manifest, read_results
from kernelmatrix._results.groups import size_in_words
from kernelmatrix._results.ledger import Row

_BAD = (Status.FAILED, Status.ERROR)


@dataclass(frozen=True, kw_only=True)
class Baseline:
    #: By instance and problem, the cases that failed, as expected or not.
    faulty: Mapping[str, Mapping[str, Status]]
    #: By instance, for those that were built.
    spills: Mapping[str, int]


@dataclass(frozen=True, kw_only=True)
class Change:
    title: str
    size: str
    #: By instance, how it changed.
    instances: Mapping[str, str]
    #: The instance and problem of each case that it is about.
    members: Sequence[tuple[str, str]]

    @property
    def lines(self) -> list[str]:
        return [f"{identifier}: {how}" for identifier, how in self.instances.items()]


def read_baseline(root: Path) -> Baseline:
    if not (folders := find_folders(root)):
        raise UsageError(f"--baseline {root}: holds no results. Give the --out folder of a run or a merge.")
    faulty: dict[str, dict[str, Status]] = defaultdict(dict)
    spills = {}
    for folder in folders:
        for identifier, entry in read_manifest(folder).instances.items():
            if "spills" in entry.resources:
                spills[identifier] = entry.resources["spills"]
        for result in read_results(folder):
            if result.bad or result.status is Status.XFAILED:
                faulty[result.identifier][result.problem] = result.status
    return Baseline(faulty=faulty, spills=spills)


def compare(rows: Mapping[str, Row], baseline: Baseline, noun: str) -> list[Change]:
    """A case is fixed only if it passed now: one that did not run says nothing."""
    broken, fixed, spilling = {}, {}, {}
    for identifier, row in rows.items():
        before = baseline.faulty.get(identifier, {})
        broken[identifier] = [p for p, now in row.cases.items() if now in _BAD and before.get(p) not in _BAD]
        fixed[identifier] = [problem for problem in before if row.cases.get(problem) is Status.PASSED]
        if baseline.spills.get(identifier) == 0 and (spills := row.entry.resources.get("spills")):
            spilling[identifier] = f"spills {count(spills, 'register')}"
    return [
        _of_cases("Newly failing", broken, noun),
        _of_cases("Fixed", fixed, noun),
        Change(
            title="Began to spill",
            size=count(len(spilling), noun),
            instances=spilling,
            members=[(name, problem) for name in spilling for problem in rows[name].cases],
        ),
    ]


def _of_cases(title: str, problems: Mapping[str, Sequence[str]], noun: str) -> Change:
    instances = {
        identifier: f"{count(len(found), 'case')}, such as {found[0]}" if found[1:] else found[0]
        for identifier, found in problems.items()
        if found
    }
    members = [(identifier, problem) for identifier, found in problems.items() for problem in found]
    size = size_in_words(len(members), len(instances), noun) if members else count(0, "case")
    return Change(title=title, size=size, instances=instances, members=members)
