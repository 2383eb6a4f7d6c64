"""A small subset of the instances that still holds every pair of axis values that they hold."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from kernelmatrix._model.operation import by_operation_and_target
from kernelmatrix.operation import Instance


def sample_pairwise(instances: Sequence[Instance]) -> list[Instance]:
    """Each operation is covered on each target by itself, so a target's sample never depends on the others."""
    return [group[i] for group in by_operation_and_target(instances).values() for i in sorted(_cover(group))]


def _cover(instances: Sequence[Instance]) -> list[int]:
    """Greedy set cover: take the instance with the most pairs not yet covered until none is left."""
    codes = [np.unique([i[axis] for i in instances], return_inverse=True)[1] for axis in instances[0].values]
    columns = [a * (b.max() + 1) + b for a, b in combinations(codes, 2) if a.any() and b.any()]
    pairs = np.array(columns + codes, np.int32)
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
