"""What the heuristic is asked, and what it answers."""

import math
from dataclasses import dataclass

from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.tile import MAX_VECTOR_BYTES
from kernelmatrix._ops.pool.variants import patch_of, patch_shape, split_of, variant_supports
from kernelmatrix.operation import Value

_THREADS = 128  # of a workgroup, unless more share a window
CACHE_LINE = 128
#: About how many threads, each with a few loads in flight, keep the memory busy.
BUSY_THREADS = 70_000


@dataclass(frozen=True, kw_only=True)
class Choice:
    variant: str
    width: int
    lanes_m: int = 0  # 0: the whole wave
    warp_n: int = 1
    in_flight: int = 1

    def axes(self, wave: int) -> dict[str, Value]:
        lanes_m = self.lanes_m or wave
        lanes_n = wave // lanes_m
        warp_m = max(_THREADS // (wave * self.warp_n), 1)
        return {
            "variant": self.variant,
            "block_m": warp_m * lanes_m * self.width,
            "block_n": self.warp_n * lanes_n * self.in_flight,
            "warp_m": warp_m,
            "warp_n": self.warp_n,
            "warp_tile_m": lanes_m * self.width,
            "warp_tile_n": lanes_n * self.in_flight,
            "thread_tile_m": self.width,
            "thread_tile_n": self.in_flight,
        }


@dataclass(frozen=True, kw_only=True)
class Workload:
    problem: PoolProblem
    element: int  # bytes
    is_sum: bool
    output_index: bool

    @property
    def widest(self) -> int:
        """The widest vector that the pointers allow. Indices take registers and stores of their own."""
        most = MAX_VECTOR_BYTES
        if self.output_index and self.reuse > 4:
            most = min(4, 8 // self.element)
        elif self.output_index:
            most = 4 if self.reuse > 1 and len(self.problem.size) == 2 else 8
        return math.gcd(most, MAX_VECTOR_BYTES // self.element, *self.problem.misalign)

    @property
    def width(self) -> int:
        return math.gcd(self.widest, self.problem.c)

    @property
    def lane(self) -> int:
        """The bytes of registers that hold one channel of a running result."""
        return max(self.element, 4) if self.is_sum else max(self.element, 2) * (1 + self.output_index)

    @property
    def reuse(self) -> float:
        """The windows that an input element is in."""
        return self.problem.taps / math.prod(self.problem.stride)

    @property
    def overlaps(self) -> list[bool]:
        return [k > s for k, s in zip(self.problem.window, self.problem.stride, strict=True)]

    def can_use(self, choice: Choice) -> bool:
        variant, dims = choice.variant, f"{len(self.problem.size)}d"
        return (
            bool(patch_of(variant) or split_of(variant))  # a name holds only small numbers
            and not patch_shape.check(variant, dims, choice.width, self.output_index)
            and variant_supports(variant, choice.width, self.problem)
        )
