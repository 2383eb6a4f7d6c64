"""What a pooling kernel's outputs must hold, and the window behind one of them."""

import itertools
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix.reference import Expected
from kernelmatrix.reference._pool import expect_sums, index_of_maxima, pool_windows
from kernelmatrix.reference._windows import Axes, lay_out

#: In elements. Derived problems are many and have no more, so what they share is kept.
SMALL_INPUT = 1 << 14
_SUMS = ("avg", "sum")
_SHOWN_TAPS = 8  # of each axis, in a failure report


@lru_cache(maxsize=8)
def _axes(problem: PoolProblem, shape: tuple[int, ...]) -> Axes:
    names = "window", "stride", "dilation", "pads", "ceil_mode"
    return lay_out(shape, **{name: getattr(problem, name) for name in names})


def expected_outputs(
    problem: PoolProblem,
    x: NDArray[Any],
    *,
    op: str,
    propagate_nan: bool,
    output_index: bool,
    shared: bool = False,
) -> dict[str, Expected]:
    """The output "y" and, with `output_index`, "index". With `shared`, nobody may write to their arrays."""
    ignores_nan = not propagate_nan and op not in _SUMS
    if shared and x.size <= SMALL_INPUT:
        outputs = {"y": _values_of_small(problem, x.tobytes(), x.dtype, x.shape, op, ignores_nan)}
    else:
        outputs = {"y": _values(problem, x, op, ignores_nan)}
    if output_index and op not in _SUMS:
        outputs["index"] = Expected(index_of_maxima(x, _axes(problem, x.shape), propagate_nan))
    return outputs


def _values(problem: PoolProblem, x: NDArray[Any], op: str, ignores_nan: bool) -> Expected:
    axes = _axes(problem, x.shape)
    if op in _SUMS:
        return expect_sums(x, axes, op, count_include_pad=problem.count_include_pad)
    return Expected(pool_windows(x, axes, op, problem.count_include_pad, not ignores_nan))


@lru_cache(maxsize=64)
def _values_of_small(
    problem: PoolProblem,
    data: bytes,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    op: str,
    ignores_nan: bool,
) -> Expected:
    """Instances with and without an index share them, as do sums with and without propagate_nan."""
    return _values(problem, np.frombuffer(data, dtype).reshape(shape), op, ignores_nan)


def with_channels_first(outputs: Mapping[str, Expected], x_shape: Sequence[int]) -> dict[str, Expected]:
    """An index stays the offset of its element in the whole of x, which has moved too."""
    moved = {}
    for name, expected in outputs.items():
        values = expected.values
        if name == "index" and values.size:
            batch, *pixel, channel = np.unravel_index(np.maximum(values, 0), x_shape)
            shape = x_shape[0], x_shape[-1], *x_shape[1:-1]
            values = np.where(values < 0, values, np.ravel_multi_index((batch, channel, *pixel), shape))
        moved[name] = Expected(
            np.moveaxis(values, -1, 1).copy(), np.moveaxis(expected.tolerance, -1, 1), expected.dtype
        )
    return moved


def window_of(problem: PoolProblem, x: NDArray[Any], coordinates: Sequence[int]) -> list[list[str]]:
    """The window of one output in window order, a row for each D and H tap.

    A tap in the padding reads "pad", and one past it "-". A long axis keeps its ends, with "..." between.
    """
    batch, *outputs, channel = coordinates
    axes = _axes(problem, x.shape)[1:-1]
    *outer, columns = (
        [None if tap is None else axis.position(output, tap) for tap in _shown(axis.window)]
        for axis, output in zip(axes, outputs, strict=True)
    )

    def cell(*place: Any) -> str:
        if None in place:
            return "..."
        if any(at >= axis.padded_end for at, axis in zip(place, axes, strict=True)):
            return "-"
        if any(at not in axis.inputs for at, axis in zip(place, axes, strict=True)):
            return "pad"
        return str(x[(batch, *place, channel)])

    rows = [[cell(*row, column) for column in columns] for row in itertools.product(*outer)]
    return [row for i, row in enumerate(rows) if not (i and set(row + rows[i - 1]) == {"..."})]


def _shown(window: int) -> list[int | None]:
    if window <= _SHOWN_TAPS + 1:
        return list(range(window))
    return [*range(_SHOWN_TAPS // 2), None, *range(window - _SHOWN_TAPS // 2, window)]
