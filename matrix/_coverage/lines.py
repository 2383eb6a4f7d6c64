"""Counts by source line. Those of kernels, targets and shards add up."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, Self


@dataclass(slots=True)
class Costs:
    """Counts, never time. docs/commands.md says what each is."""

    instructions: int = 0
    #: Those that were enabled, and those that the waves had.
    lanes: int = 0
    wave_lanes: int = 0
    load_transactions: int = 0
    store_transactions: int = 0
    ideal_transactions: int = 0
    bank_conflicts: int = 0
    scratch_accesses: int = 0

    def add(self, other: "Costs") -> None:
        for name in COSTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def figures(self) -> list[int]:
        return [getattr(self, name) for name in COSTS]

    @property
    def transactions(self) -> int:
        return self.load_transactions + self.store_transactions

    @property
    def waste(self) -> int:
        return self.transactions - self.ideal_transactions + self.bank_conflicts + self.scratch_accesses

    @property
    def steps(self) -> int:
        """One figure to rank by."""
        return self.instructions + self.transactions + self.bank_conflicts + self.scratch_accesses


COSTS = tuple(each.name for each in fields(Costs))


class Occupancy(NamedTuple):
    """In waves a SIMD."""

    waves: int
    most: int
    limit: str


@dataclass(kw_only=True)
class SourceFile:
    text: str
    #: By line, how often a wave ran it. A line with no machine code of its own has no entry.
    runs: dict[int, int] = field(default_factory=dict)
    #: By line and column, how often a branch went each way. The first way leads to the earlier source.
    branches: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    costs: dict[int, Costs] = field(default_factory=dict)
    #: By instance and line, its share of those. A run of very many instances leaves some out.
    shares: dict[tuple[str, int], Costs] = field(default_factory=dict)

    def add_branch(self, place: tuple[int, int], first_way: int, other_way: int) -> None:
        before = self.branches.get(place, (0, 0))
        self.branches[place] = before[0] + first_way, before[1] + other_way

    def add(self, other: "SourceFile") -> None:
        for line, runs in other.runs.items():
            self.runs[line] = self.runs.get(line, 0) + runs
        for place, ways in other.branches.items():
            self.add_branch(place, *ways)
        for line, costs in other.costs.items():
            self.costs.setdefault(line, Costs()).add(costs)
        for key, costs in other.shares.items():
            self.shares.setdefault(key, Costs()).add(costs)

    @property
    def missed_lines(self) -> list[int]:
        return sorted(line for line, runs in self.runs.items() if not runs)

    @property
    def one_way_lines(self) -> list[int]:
        """Those with a branch that ran, and always went the same way."""
        return sorted({line for (line, _), ways in self.branches.items() if any(ways) and not all(ways)})


@dataclass(kw_only=True)
class Coverage:
    #: By absolute path.
    files: dict[str, SourceFile] = field(default_factory=dict)
    #: By KERNEL@TARGET, that of its launch with the fewest waves.
    occupancy: dict[str, Occupancy] = field(default_factory=dict)
    #: What is missing, in sentences.
    notes: dict[str, None] = field(default_factory=dict)

    def add(self, other: "Coverage") -> None:
        """A shard from another checkout has the same files under other paths."""
        paths = {(Path(path).name, file.text): path for path, file in self.files.items()}
        for path, file in other.files.items():
            path = path if path in self.files else paths.get((Path(path).name, file.text), path)
            ours = self.files.setdefault(path, SourceFile(text=file.text))
            if ours.text == file.text:
                ours.add(file)
            else:
                self.notes[f"{path} changed between these runs, and only the first is counted"] = None
        for kernel, occupancy in other.occupancy.items():
            self.add_occupancy(kernel, occupancy)
        self.notes |= other.notes

    def add_occupancy(self, kernel: str, occupancy: Occupancy) -> None:
        self.occupancy[kernel] = min(occupancy, self.occupancy.get(kernel, occupancy))

    def costs(self) -> Iterator[tuple[str, int, Costs]]:
        return (
            (path, line, costs) for path, file in self.files.items() for line, costs in file.costs.items()
        )

    def to_json(self) -> dict[str, Any]:
        files = {
            path: {
                "text": file.text,
                "runs": sorted(file.runs.items()),
                "branches": sorted((*place, *ways) for place, ways in file.branches.items()),
                "costs": sorted((line, *costs.figures) for line, costs in file.costs.items()),
                "shares": sorted((*key, *costs.figures) for key, costs in file.shares.items()),
            }
            for path, file in sorted(self.files.items())
        }
        return {"files": files, "occupancy": self.occupancy, "notes": list(self.notes)}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        files = {
            path: SourceFile(
                text=str(file["text"]),
                runs={int(line): int(runs) for line, runs in file["runs"]},
                branches={(int(a), int(b)): (int(c), int(d)) for a, b, c, d in file["branches"]},
                costs={int(line): Costs(*map(int, costs[: len(COSTS)])) for line, *costs in file["costs"]},
                shares={
                    (str(instance), int(line)): Costs(*map(int, costs[: len(COSTS)]))
                    for instance, line, *costs in file.get("shares", ())
                },
            )
            for path, file in record["files"].items()
        }
        occupancy = {kernel: Occupancy(*figures) for kernel, figures in record["occupancy"].items()}
        return cls(files=files, occupancy=occupancy, notes=dict.fromkeys(record["notes"]))
