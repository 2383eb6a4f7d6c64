"""The gate: which combinations of axis values become instances, and why the others do not."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._model.axes import Rule, Value
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.targets import compiled_with
from kernelmatrix._space.config import Block
from kernelmatrix.operation import Instance, Operation, Target

Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class Gated:
    """The verdict on every combination of one operation for one target."""

    operation: Operation[Any]
    target: Target
    #: How many combinations each rule rejects. One combination can count under several.
    rejections: Mapping[str, int]
    _verdicts: Sequence[tuple[Block, Mask, Mask]]  # accepted, rejected

    @property
    def rejected_count(self) -> int:
        return sum(int(rejected.sum()) for _, _, rejected in self._verdicts)

    @property
    def combinations(self) -> int:
        return self.rejected_count + sum(int(accepted.sum()) for _, accepted, _ in self._verdicts)

    def accepted(self) -> Iterator[Instance]:
        for block, accepted, _ in self._verdicts:
            yield from self._instances(block, accepted)

    def rejected(self) -> Iterator[Instance]:
        for block, _, rejected in self._verdicts:
            yield from self._instances(block, rejected)

    def rejected_without_tiles(self) -> Iterator[tuple[Instance, Instance, int]]:
        """For each choice of the other axes: the first and the last of its combinations, and how many are rejected."""
        tiles = {axis.name for axis in self.operation.axes if axis.tile}
        for block, _, rejected in self._verdicts:
            counts = rejected.sum(tuple(at for at, name in enumerate(block) if name in tiles), keepdims=True)
            ends = (
                {name: values[end:][:1] if name in tiles else values for name, values in block.items()}
                for end in (0, -1)
            )
            firsts, lasts = (self._instances(each, counts > 0) for each in ends)
            yield from zip(firsts, lasts, counts[counts > 0].tolist(), strict=True)

    def _instances(self, block: Block, mask: Mask) -> Iterator[Instance]:
        chosen = np.flatnonzero(mask)
        for start in range(0, len(chosen), 4096):
            positions = np.unravel_index(chosen[start : start + 4096], mask.shape)
            columns = [
                [axis[i] for i in at.tolist()] for axis, at in zip(block.values(), positions, strict=True)
            ]
            for row in zip(*columns, strict=True):
                yield make_instance(self.operation, self.target, dict(zip(block, row, strict=True)))


def gate(operation: Operation[Any], blocks: Sequence[Block], target: Target) -> Gated:
    target = compiled_with(target, operation.flags)
    rejections: Counter[str] = Counter()
    verdicts = []
    for block, fresh in _without_repeats(blocks):
        rejected = np.zeros_like(fresh)
        for name in dict.fromkeys(rule.name for rule in operation.rules):
            failing = np.zeros_like(fresh)
            for rule in operation.rules:
                if rule.name == name:
                    failing |= _failing(rule, block, target)
            failing &= fresh
            rejections[name] += int(failing.sum())
            rejected |= failing
        verdicts.append((block, fresh & ~rejected, rejected))
    return Gated(operation=operation, target=target, rejections=+rejections, _verdicts=verdicts)


def verdicts(instance: Instance) -> Iterator[tuple[Rule, str | None]]:
    """Each rule, with its reason to reject the instance or None."""
    known = {**instance.values, "target": instance.target}
    for rule in instance.operation.rules:
        yield rule, rule.check(*(known[axis] for axis in rule.axes))


def reasons(instance: Instance) -> list[str]:
    return [reason for _, reason in verdicts(instance) if reason]


def _failing(rule: Rule, block: Block, target: Target) -> Mask:
    """Run the rule over its own axes only, and shape the result to broadcast over the others."""
    axes: list[Sequence[object]] = [(target,) if name == "target" else block[name] for name in rule.axes]
    failing = np.fromiter(map(bool, starmap(rule.check, product(*axes))), np.bool_)
    own = [name for name in rule.axes if name != "target"]
    failing = failing.reshape([len(block[name]) for name in own])
    failing = failing.transpose([own.index(name) for name in block if name in own])
    return failing.reshape([len(values) if name in own else 1 for name, values in block.items()])


def _without_repeats(blocks: Sequence[Block]) -> Iterator[tuple[Block, Mask]]:
    """Each block, with the mask of its combinations that no earlier block holds."""
    # For each axis and value, a bit for each earlier block that has it. A combination is the AND of its values.
    holders: dict[tuple[str, Value], int] = defaultdict(int)
    for number, block in enumerate(blocks):
        shared: NDArray[np.object_] = np.array(-1, object)
        for name, values in block.items():
            bits = [holders[name, value] for value in values]
            shared = shared[..., np.newaxis] & np.array(bits if len(set(bits)) > 1 else bits[:1], object)
            for value in values:
                holders[name, value] |= 1 << number
        yield block, np.broadcast_to(shared == 0, [len(values) for values in block.values()])
