"""Shards and cells: the parts of a selection that run by themselves.

Every job works out the same split on its own machine. So costs are whole microseconds: sums of floats
differ between versions of Python.
"""

import heapq
import os
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from kernelmatrix._errors import UsageError, not_one_of
from kernelmatrix._model.parts import case_key, cell_and_tile, size_of
from kernelmatrix._space.select import Selection
from kernelmatrix.operation import Instance

_COMPILE_SECONDS = 0.1
_TEST_SECONDS = 0.001
_RUNS_PER_SHARD = 6


class Shard(NamedTuple):
    instances: Sequence[Instance]
    cost: int


def cell_of(instance: Instance) -> str:
    """The nox cell of an instance."""
    grain = os.environ.get("KERNELMATRIX_CELLS") or "trait"
    if grain not in ("trait", "tile"):
        raise UsageError(f"KERNELMATRIX_CELLS: {not_one_of(grain, ['trait', 'tile'])}")
    cell, tile = cell_and_tile(instance)
    return f"{cell}-{tile}" if tile and grain == "tile" else cell


def estimate_costs(selection: Selection, durations: Mapping[str, float]) -> list[int]:
    """For each instance: as measured in `durations`, else estimated and scaled to those."""
    alike: dict[Hashable, int] = {}
    estimates = []
    for instance in selection.instances:
        if (key := case_key(instance)) not in alike:
            alike[key] = sum(
                _microseconds(_TEST_SECONDS + len(case.inputs) * size_of(instance, case.problem).seconds)
                for case in selection.cases(instance)
            )
        estimates.append(alike[key])
    measured = {
        at: _microseconds(durations[instance.identifier])
        for at, instance in enumerate(selection.instances)
        if instance.identifier in durations
    }
    expected = sum(estimates[at] for at in measured)
    scale = sum(measured.values()) / expected if expected else 1.0
    compiling = _microseconds(_COMPILE_SECONDS)
    return [compiling + measured.get(at, round(cost * scale)) for at, cost in enumerate(estimates)]


def split(instances: Sequence[Instance], costs: Sequence[int], count: int) -> list[Shard]:
    """`count` shards of about equal cost. None is empty unless there are fewer instances than shards.

    Where there are enough shards, each holds one target, so that it needs one compiler and one device.
    """
    by_target: dict[str, list[int]] = {}
    for at in sorted(range(len(instances)), key=lambda at: _shared_work(instances[at])):
        by_target.setdefault(instances[at].target.name, []).append(at)
    pools = list(by_target.values())
    if count < len(pools):
        pools = [[at for pool in pools for at in pool]]
    dealt = [
        shard
        for pool, share in zip(pools, _shares(pools, costs, count), strict=True)
        for shard in _deal(pool, costs, share)
    ]
    shards = [Shard([instances[at] for at in sorted(part)], sum(costs[at] for at in part)) for part in dealt]
    return shards + [Shard([], 0)] * (count - len(shards))


def take_shard(
    selection: Selection, shard: tuple[int, int], durations: Mapping[str, float]
) -> Sequence[Instance]:
    index, count = shard
    if count == 1:
        return selection.instances
    return split(selection.instances, estimate_costs(selection, durations), count)[index - 1].instances


def _microseconds(seconds: float) -> int:
    return round(seconds * 1e6)


def _shared_work(instance: Instance) -> tuple[object, ...]:
    """Sorts instances that share inputs and references side by side."""
    operation = instance.operation
    axes = [instance.values[axis] for axis in operation.reference_axes or ()]
    return instance.target.name, operation.name, cell_and_tile(instance)[0], axes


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
