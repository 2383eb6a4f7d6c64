"""Problems whose offsets pass 2**31 elements. Their windows lie far apart, and only those are ever filled."""

import mmap
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._ops.pool.problem import PoolProblem

#: Linux's MAP_NORESERVE, which Python names only from 3.13.
_NO_RESERVE = 0x4000

#: By their number of axes. Each has a window in every corner of its images.
PROBLEMS = {
    2: PoolProblem.parse("n3_c16_i8192x8194_k2_s8190x8192"),
    3: PoolProblem.parse("n3_c16_i256x512x514_k2_s254x510x512"),
}


def compact(problem: PoolProblem) -> PoolProblem:
    """The same windows, side by side."""
    size = tuple(k * out for k, out in zip(problem.window, problem.out, strict=True))
    return replace(problem, size=size, stride=problem.window)


def spread(small: NDArray[Any], problem: PoolProblem) -> NDArray[Any]:
    """The input of `problem` from that of its compact form. Pages that nothing touches take no memory."""
    size = prod(problem.input_shape) * small.itemsize
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _NO_RESERVE)
    x = np.frombuffer(pages, small.dtype).reshape(problem.input_shape)
    x[_windows(problem)] = small
    return x


def gather(x: NDArray[Any], problem: PoolProblem) -> NDArray[Any]:
    """The reverse of `spread`."""
    return np.ascontiguousarray(x[_windows(problem)])


def _windows(problem: PoolProblem) -> tuple[Any, ...]:
    axes = zip(problem.out, problem.stride, problem.window, strict=True)
    taps = ([at * stride + tap for at in range(out) for tap in range(k)] for out, stride, k in axes)
    return (slice(None), *np.ix_(*taps))
