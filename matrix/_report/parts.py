"""The runs that go into a merge: where they are, whether they belong together, and which are missing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmatrix._errors import UsageError
from kernelmatrix._report.folder import RESULTS, RUN, Run, read_run
from kernelmatrix._report.manifest import MUST_AGREE, disagreement

_TABLES = ("selection", "sources", "device_kinds", "instances", "shrunk")
_NEEDED = {*MUST_AGREE, *_TABLES, "options", "sample", "whole", "shard", "cell", "cells", "exit", "gate"}
_MAX_NAMED = 256


@dataclass(kw_only=True)
class Part:
    """One run of `kernelmatrix test`. A merge's run.json lists them, so that it can be merged again."""

    folder: str
    #: Of the whole selection, which the shard is cut from.
    targets: Sequence[str]
    shard: Sequence[int]
    cell: str | None
    #: All cells of its shard.
    cells: Sequence[str]
    #: How many of its planned cases have no result.
    missing: int = 0
    #: What is wrong with its folder, in sentences.
    gaps: Sequence[str] = ()

    @property
    def name(self) -> str:
        return _name(self.targets, self.shard, self.cell)


def parts_of(folder: Path, run: Run) -> list[Part]:
    if "parts" in run:
        return [Part(**{key: part[key] for key in Part.__dataclass_fields__}) for part in run["parts"]]
    place = {key: run[key] for key in ("shard", "cell", "cells")}
    return [Part(folder=str(folder), targets=sorted(run["selection"]), **place)]


def find_inputs(roots: Sequence[Path], out: Path) -> tuple[list[Path], list[str]]:
    """The results folders at and below `roots`, and a sentence for each root that has none."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"--out {out}: is a file. Give a folder.")
    if any((out / name).exists() for name in (RUN, RESULTS)) and "parts" not in read_run(out):
        raise UsageError(
            f"--out {out}: holds the results of a run, which would be lost. Give another folder."
        )
    folders, empty = [], []
    for root in roots:
        found = sorted(path.parent for path in root.rglob(RUN))
        others = [folder for folder in found if folder.resolve() != out.resolve()]
        if found and not others:
            raise UsageError(f"--out {out}: is also an input, which would be lost. Give another folder.")
        folders += others
        if not found:
            empty.append(f"{root}: {f'holds no {RUN}' if root.is_dir() else 'no such folder'}.")
    return folders, empty


def join_runs(folders: Sequence[Path]) -> tuple[Run, list[tuple[Path, Run]], list[str]]:
    """One run.json for them all, the runs that could be read, and a sentence for each that could not."""
    joined: Run = {}
    runs: list[tuple[Path, Run]] = []
    unreadable = []
    for folder in folders:
        try:
            run = read_run(folder)
        except UsageError as error:
            unreadable.append(str(error))
            continue
        if absent := _NEEDED - run.keys():
            unreadable.append(f'{folder / RUN}: damaged: it has no "{min(absent)}".')
            continue
        if not joined:
            joined = run | {key: {} for key in _TABLES} | {"gate": {}, "options": dict(run["options"])}
        elif subject := disagreement(joined, run):
            other = next(path for path, earlier in runs if disagreement(earlier, run) == subject)
            raise UsageError(f"{folder} is from another {subject} than {other}. Merge the parts of one run.")
        _take_in(joined, run)
        runs.append((folder, run))
    if joined:
        joined |= {"gate": list(joined["gate"].values()), "shard": [1, 1], "cell": None}
        joined["options"] |= {
            "target": list(joined["selection"]),
            "shard": None,
            "cell": None,
            "durations": None,
        }
    return joined, runs, unreadable


def _take_in(joined: Run, run: Run) -> None:
    for key in _TABLES:
        joined[key] |= run[key]
    # Every shard repeats the gate, which can be large.
    joined["gate"] |= {(gate["operation"], gate["target"]): gate for gate in run.pop("gate")}
    joined["cells"] = list(dict.fromkeys([*joined["cells"], *run["cells"]]))
    joined["sample"] = joined["sample"] or run["sample"]
    joined["whole"] &= run["whole"]
    if joined["options"].get("device") != run["options"].get("device"):
        joined["options"]["device"] = None


def find_gaps(parts: Sequence[Part]) -> list[str]:
    """A sentence for each shard or cell that is missing, repeated or damaged."""
    splits: dict[tuple[tuple[str, ...], int], dict[int, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        index, count = part.shard
        splits[tuple(part.targets), count][index].append(part)
    gaps = [gap for part in parts for gap in part.gaps]
    for (targets, count), shards in splits.items():
        for index in range(1, count + 1):
            gaps += _shard_gaps(targets, (index, count), shards[index])
    rest = len(gaps) - _MAX_NAMED
    return gaps[:_MAX_NAMED] + [f"{rest:,} more shards or cells are missing, repeated or damaged."] * (
        rest > 0
    )


def _shard_gaps(targets: Sequence[str], shard: tuple[int, int], parts: Sequence[Part]) -> Iterator[str]:
    by_cell: Mapping[Any, list[Part]] = defaultdict(list)
    for part in parts:
        by_cell[part.cell].append(part)
    whole = by_cell.get(None, [])
    if not parts:
        yield f"{_name(targets, shard)} is missing."
    elif not whole:
        yield from (
            f"{_name(targets, shard, cell)} is missing." for cell in parts[0].cells if cell not in by_cell
        )
    for cell, same in by_cell.items():
        if len(holders := same + whole if cell else same) > 1:
            yield f"{same[0].name} is repeated: it is in {' and '.join(part.folder for part in holders)}."


def _name(targets: Sequence[str], shard: Sequence[int], cell: str | None = None) -> str:
    words = [f"cell {cell}"] * bool(cell) + ["shard {}/{}".format(*shard)] * (shard[1] > 1 or not cell)
    return " of ".join([*words, ", ".join(targets)])
