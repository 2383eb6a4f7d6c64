"""Shards and cells: the parts of a selection that run by themselves.

Every job works out the same split on its own machine. So costs are whole microseconds: sums of floats
differ between versions of Python.
"""

import heapq
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kernelmatrix._base.errors import NothingSelected, UsageError, not_one_of, suggest
from kernelmatrix._model.manifest import InstanceEntry

_COMPILE_SECONDS = 0.1
_RUNS_PER_SHARD = 6


class Load(NamedTuple):
    """An instance, as shards are cut."""

    identifier: str
    target: str
    #: Instances that share work sort side by side by this.
    kin: tuple[Any, ...]
    #: In microseconds.
    cost: int


class Shard(NamedTuple):
    loads: Sequence[Load]
    cost: int


def cell_of(entry: InstanceEntry) -> str:
    """The nox cell of an instance."""
    grain = os.environ.get("KERNELMATRIX_CELLS") or "trait"
    if grain not in ("trait", "tile"):
        raise UsageError(f"KERNELMATRIX_CELLS: {not_one_of(grain, ['trait', 'tile'])}")
    return f"{entry.cell}-{entry.tile}" if entry.tile and grain == "tile" else entry.cell


def pick(cells: Mapping[str, Sequence[str]], cell: str | None) -> list[str]:
    """The instances of one cell, or of all."""
    if cell and cell not in cells:
        raise NothingSelected(f"nothing is selected: no cell {cell} here.{suggest(cell, cells)}")
    return [identifier for name, members in cells.items() if cell in (None, name) for identifier in members]


def weighed(estimates: Sequence[Load], durations: Mapping[str, float]) -> list[Load]:
    """Each as measured in `durations`, else as estimated and scaled to those, and with its compiling."""
    known = [load for load in estimates if load.identifier in durations]
    measured = {load.identifier: microseconds(durations[load.identifier]) for load in known}
    expected = sum(load.cost for load in known)
    scale, compiling = sum(measured.values()) / expected if expected else 1.0, microseconds(_COMPILE_SECONDS)
    return [
        load._replace(cost=compiling + measured.get(load.identifier, round(load.cost * scale)))
        for load in estimates
    ]


def split(loads: Sequence[Load], count: int) -> list[Shard]:
    """`count` shards of about equal cost. None is empty unless there are fewer instances than shards.

    Where there are enough shards, each holds one target, so that it needs one compiler and one device.
    """
    costs, by_target = [load.cost for load in loads], dict[str, list[int]]()
    for at in sorted(range(len(loads)), key=lambda at: (loads[at].target, loads[at].kin)):
        by_target.setdefault(loads[at].target, []).append(at)
    pools = list(by_target.values())
    if count < len(pools):
        pools = [[at for pool in pools for at in pool]]
    dealt = [
        shard
        for pool, share in zip(pools, _shares(pools, costs, count), strict=True)
        for shard in _deal(pool, costs, share)
    ]
    shards = [Shard([loads[at] for at in sorted(part)], sum(costs[at] for at in part)) for part in dealt]
    return shards + [Shard([], 0)] * (count - len(shards))


def microseconds(seconds: float) -> int:
    return round(seconds * 1e6)


def _shares(pools: Sequence[Sequence[int]], costs: Sequence[int], count: int) -> list[int]:
    """How many shards each pool gets: the next always goes to the pool whose shards are the dearest."""
    totals = [sum(costs[at] for at in pool) for pool in pools]
    shares = [1] * len(pools)
    for _ in range(min(count, len(costs)) - len(pools)):
        divisible = (n for n, pool in enumerate(pools) if shares[n] < len(pool))
        shares[max(divisible, key=lambda n: totals[n] / shares[n])] += 1
    return shares


def _deal(pool: Sequence[int], costs: Sequence[int], count: int) -> list[list[int]]:
    """Cut the pool into runs of neighbours, and give each, the dearest first, to the cheapest shard.

    A shard gets runs from all over the matrix, so that errors in the costs even out. The last runs
    get ever shorter, to fill the gaps that the long ones leave.
    """
    left = sum(costs[at] for at in pool)
    usual, longest = left // (count * _RUNS_PER_SHARD), len(pool) // count
    runs: list[list[int]] = []
    weights: list[int] = []
    for at in pool:
        if not runs or weights[-1] + costs[at] > min(usual, left // count) or len(runs[-1]) == longest:
            runs.append([])
            weights.append(0)
        runs[-1].append(at)
        weights[-1] += costs[at]
        left -= costs[at]
    shards: list[list[int]] = [[] for _ in range(count)]
    loads = [(0, shard) for shard in range(count)]
    for weight, run in sorted(zip(weights, runs, strict=True), reverse=True):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + weight, shard))
        shards[shard] += run
    return shards
