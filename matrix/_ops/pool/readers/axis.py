"""One spatial axis of a problem, which is how other tools describe them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kernelmatrix._ops.pool.problem import PoolProblem


@dataclass(frozen=True, kw_only=True)
class Axis:
    size: int
    window: int
    stride: int = 1
    dilation: int = 1
    left: int = 0
    right: int = 0

    def padding_for(self, out: int) -> int:
        """The total padding with which `out` windows end exactly at the padded input's end."""
        return (out - 1) * self.stride + (self.window - 1) * self.dilation + 1 - self.size

    def padded_same(self, *, odd_pad_left: bool = False) -> "Axis":
        """Padded for ceil(size / stride) outputs."""
        if self.stride < 1:
            raise ValueError(f"the stride is {self.stride}, but must be at least 1.")
        total = max(self.padding_for(-(-self.size // self.stride)), 0)
        left = (total + odd_pad_left) // 2
        return replace(self, left=left, right=total - left)


def problem_of(
    n: int, c: int, axes: Sequence[Axis], *, ceil_mode: bool = False, count_include_pad: bool = True
) -> PoolProblem:
    """A 1-D problem runs as 2-D with an H of 1."""
    if len(axes) == 1:
        axes = [Axis(size=1, window=1), *axes]
    return PoolProblem(
        n=n,
        c=c,
        size=tuple(axis.size for axis in axes),
        window=tuple(axis.window for axis in axes),
        stride=tuple(axis.stride for axis in axes),
        dilation=tuple(axis.dilation for axis in axes),
        pads=tuple((axis.left, axis.right) for axis in axes),
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
    )
