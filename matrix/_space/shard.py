"""Shards and cells: the parts of a selection that run by themselves."""

import heapq
import os
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean

from kernelmatrix._errors import UsageError, not_one_of
from kernelmatrix._space.select import Selection
from kernelmatrix.operation import Instance

_COMPILE_SECONDS = 0.1
_TEST_SECONDS = 0.001
_RUNS_PER_SHARD = 8


def cell_of(instance: Instance) -> str:
    """The nox cell of an instance."""
    operation = instance.operation
    grain = os.environ.get("KERNELMATRIX_CELLS") or "trait"
    if grain not in ("trait", "tile"):
        raise UsageError(f"KERNELMATRIX_CELLS: {not_one_of(grain, ['trait', 'tile'])}")
    cell = operation._cell_name(instance.values)
    tile = operation._tile_name(instance.values)
    return f"{cell}-{tile}" if grain == "tile" and tile else cell


def estimate_costs(selection: Selection, durations: Mapping[str, float]) -> list[float]:
    """Seconds for each instance: as measured in `durations`, else estimated and scaled to those."""
    estimates: dict[Hashable, float] = {}
    pairs = []
    for instance in selection.instances:
        operation = instance.operation
        if (key := (operation, operation._case_key(instance))) not in estimates:
            estimates[key] = sum(
                _TEST_SECONDS + len(case.inputs) * operation._cost(instance, case.problem)
                for case in selection.cases(instance)
            )
        pairs.append((instance, estimates[key]))
    ratios = [durations[i.identifier] / cost for i, cost in pairs if cost and i.identifier in durations]
    scale = fmean(ratios) if ratios else 1.0
    return [_COMPILE_SECONDS + durations.get(i.identifier, cost * scale) for i, cost in pairs]


def split(instances: Sequence[Instance], costs: Sequence[float], count: int) -> list[list[Instance]]:
    """`count` shards of about equal cost. None is empty unless there are fewer instances than shards.

    Neighbours in a cell share their references, so they stay together in short runs. Each shard gets
    runs from all over the matrix, so that errors in the costs even out.
    """
    budget = sum(costs) / (count * _RUNS_PER_SHARD)
    longest = max(1, len(instances) // count)
    cells = [instance.operation._cell_name(instance.values) for instance in instances]
    runs: list[list[int]] = []
    weights: list[float] = []
    for i in sorted(range(len(instances)), key=lambda i: (instances[i].target.name, cells[i])):
        if not runs or weights[-1] + costs[i] > budget or len(runs[-1]) == longest:
            runs.append([])
            weights.append(0.0)
        runs[-1].append(i)
        weights[-1] += costs[i]
    shards: list[list[int]] = [[] for _ in range(count)]
    loads = [(0.0, shard) for shard in range(count)]
    for weight, run in sorted(zip(weights, runs, strict=True), reverse=True):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + weight, shard))
        shards[shard] += run
    return [[instances[i] for i in sorted(shard)] for shard in shards]


def take_shard(
    selection: Selection, shard: tuple[int, int], durations: Mapping[str, float]
) -> Sequence[Instance]:
    index, count = shard
    if count == 1:
        return selection.instances
    return split(selection.instances, estimate_costs(selection, durations), count)[index - 1]
