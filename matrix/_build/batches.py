"""Which instances share a file, and so pay for the compiler's start and the templates together."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import ceil

from kernelmatrix._build.fingerprint import Fingerprint
from kernelmatrix._build.tree import Batches
from kernelmatrix._build.units import Unit
from kernelmatrix._model.parts import part_of
from kernelmatrix.operation import Sizes

_UNCACHED_BATCH = 16


def into_batches(units: Sequence[Unit], fingerprint: Fingerprint, jobs: int) -> Batches:
    # Instances of one tile share template instantiations.
    ordered = sorted(
        units, key=lambda unit: list(map(str, unit.instance.values.values() if unit.instance else ()))
    )
    costs = list(accumulate(_costs(ordered)))
    if fingerprint.blind_spot:
        count = ceil(len(ordered) / _UNCACHED_BATCH)  # whole images are compared, so -j must not change them
    else:
        count = (
            ceil(costs[-1] / fingerprint.recipe.batch_size / jobs) * jobs
        )  # which keeps every compiler busy
    batches: dict[str, list[Unit]] = {}
    for unit, cost in zip(ordered, costs, strict=True):
        batches.setdefault(f"batch_{(cost - 1) * count // costs[-1]}", []).append(unit)
    return batches


def _costs(units: Sequence[Unit]) -> Iterator[int]:
    """Of each in kernels, after the one before it."""
    last = None
    for instance, kernels in units:
        tile, for_a_tile = None, 0
        if instance:
            shared = max((n for n, axis in enumerate(instance.operation.axes, 1) if axis.tile), default=0)
            tile = list(instance.values.values())[:shared]
            for_a_tile = part_of(instance.operation, Sizes).kernels_per_tile
        yield (len(kernels) or 1) + (for_a_tile if tile != last else 0)
        last = tile


def parts_of_failed(units: Sequence[Unit], log: str) -> list[Sequence[Unit]]:
    """One bad instance fails its batch. Those that the compiler names are tried alone, and the rest in halves."""
    words = set(re.findall(r"\w+", log))
    rest = [unit for unit in units if unit.name not in words]
    if len(rest) == len(units):
        return [[unit] for unit in units]
    halves = rest[: len(rest) // 2], rest[len(rest) // 2 :]
    return [*([unit] for unit in units if unit.name in words), *filter(None, halves)]
