"""`--sample`: a subset of the instances that holds every pair of their axis values, or as many as a budget allows."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, combinations, zip_longest
from typing import Protocol, TypeVar

import numpy as np

from kernelmatrix._base.errors import UsageError
from kernelmatrix._model.axes import Value
from kernelmatrix._model.request import PAIRWISE, Request


class _Instance(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def values(self) -> Mapping[str, Value]: ...


_T = TypeVar("_T", bound=_Instance)


def sampled(instances: Sequence[_T], request: Request, group_of: Callable[[_T], tuple[str, str]]) -> list[_T]:
    """`group_of` gives an instance's target and its operation. A target's sample never depends on the others."""
    if request.round and request.sample in (None, PAIRWISE):
        raise UsageError("--round goes with a number of instances, as in --sample 500 --round 2.")
    if not request.sample:
        return list(instances)
    targets: dict[str, dict[str, list[int]]] = {}
    for at, (target, operation) in enumerate(map(group_of, instances)):
        targets.setdefault(target, {}).setdefault(operation, []).append(at)
    chosen: list[int] = []
    for operations in targets.values():
        covers = [
            [group[n] for n in _cover([instances[at] for at in group])] for group in operations.values()
        ]
        order = dict.fromkeys(at for each in zip_longest(*covers) for at in each if at is not None)
        if request.sample != PAIRWISE:
            rest = sorted(chain(*operations.values()), key=lambda at: zlib.crc32(instances[at].name.encode()))
            order = _round_of(list(order | dict.fromkeys(rest)), int(request.sample), int(request.round or 1))
        chosen += order
    return [instances[at] for at in sorted(chosen)]


def _round_of(order: Sequence[int], size: int, number: int) -> dict[int, None]:
    """Each round goes on where the one before ended, and at the end from the start."""
    return dict.fromkeys(order[((number - 1) * size + n) % len(order)] for n in range(min(size, len(order))))


def _cover(instances: Sequence[_Instance]) -> list[int]:
    """Greedy set cover: take the instance with the most pairs not yet covered until none is left."""
    codes = [
        np.unique([i.values[axis] for i in instances], return_inverse=True)[1] for axis in instances[0].values
    ]
    columns = [a * (b.max() + 1) + b for a, b in combinations(codes, 2) if a.any() and b.any()]
    pairs = np.array(columns + codes or [[0] * len(instances)], np.int32)
    gain = np.full(len(instances), len(pairs))
    covered: list[set[int]] = [set() for _ in pairs]
    chosen = []
    while gain.any():
        best = int(gain.argmax())
        chosen.append(best)
        for column, seen in zip(pairs, covered, strict=True):
            if column[best] not in seen:
                seen.add(column[best])
                gain -= column == column[best]
    return chosen
