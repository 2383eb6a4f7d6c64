"""The right result of a pooling, and how far from it a right kernel may be."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kernelmatrix.reference._compare import Expected
from kernelmatrix.reference._formats import Array, Format, format_of
from kernelmatrix.reference._windows import (
    Axes,
    Pads,
    PerAxis,
    count_taps,
    input_slices,
    lay_out,
    output_shape,
    output_slices,
    pieces,
    reduce_windows,
)

OPS = ("max", "min", "avg", "sum")


def pool(
    x: ArrayLike,
    op: str = "max",
    *,
    window: PerAxis,
    stride: PerAxis | None = None,
    dilation: PerAxis = 1,
    pads: Pads = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    propagate_nan: bool = True,
    return_index: bool = False,
) -> Any:
    """Pool a channels-last tensor with "max", "min", "avg" or "sum". docs/pooling.md has the rules.

    `window`, `stride` (default: the window) and `dilation` are a number, or one for each spatial axis.
    `pads` is a number, or one (left, right) pair an axis. The result has the dtype of `x`.
    With `return_index` it is a pair: the result, and each maximum's int32 offset in the whole of `x`.
    """
    x = np.asarray(x)
    geometry = {
        "window": window,
        "stride": stride,
        "dilation": dilation,
        "pads": pads,
        "ceil_mode": ceil_mode,
    }
    axes = check_arguments(x.shape, x.dtype, op, return_index=return_index, **geometry)
    y = pool_windows(x, axes, op, count_include_pad, propagate_nan)
    return (y, index_of_maxima(x, axes, propagate_nan)) if return_index else y


def pool_windows(x: Array, axes: Axes, op: str, count_include_pad: bool, propagate_nan: bool) -> Array:
    """The values of `pool`, once its arguments are checked."""
    number, y = format_of(x.dtype), np.empty(output_shape(axes), x.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        for piece in pieces(axes):
            block, where = x[input_slices(piece)], output_slices(piece)
            if op in ("max", "min"):
                y[where] = _extremes(block, piece, number, op, propagate_nan)
            else:
                total = reduce_windows(block.astype(_wide(number)), piece, np.add, 0)
                y[where] = number.round(_overflow(total, number) / _divisor(piece, op, count_include_pad))
    return y


def index_of_maxima(x: Array, axes: Axes, propagate_nan: bool) -> Array:
    index = np.empty(output_shape(axes), np.int32)
    with np.errstate(over="ignore", invalid="ignore"):
        for piece in pieces(axes):
            index[output_slices(piece)] = _offsets_of_maxima(
                x[input_slices(piece)], piece, x.shape, propagate_nan
            )
    return index


def check_arguments(
    shape: tuple[int, ...], dtype: np.dtype[Any], op: str, *, return_index: bool, **geometry: Any
) -> Axes:
    """Refuse what `pool` refuses, without the data. `geometry` is the arguments of `lay_out`."""
    if op not in OPS:
        raise ValueError(f'op "{op}" is not one of {", ".join(OPS)}')
    if return_index and op != "max":
        raise ValueError(f'return_index needs op "max", not "{op}"')
    if return_index and math.prod(shape) > 2**31:
        raise ValueError(
            f"x has {math.prod(shape):,} elements, so an index would not fit int32; split the batch"
        )
    if format_of(dtype).is_integer and op in ("avg", "sum"):
        raise ValueError(f'op "{op}" needs floating-point input, not {dtype}')
    return lay_out(shape, **geometry)


def expect_sums(x: Array, axes: Axes, op: str, *, count_include_pad: bool) -> Expected:
    """Every output that "avg" or "sum" may rightly give, whatever the order of the additions."""
    number = format_of(x.dtype)
    values, tolerance = np.empty(output_shape(axes), _wide(number)), np.empty(output_shape(axes))
    with np.errstate(over="ignore", invalid="ignore"):
        for piece in pieces(axes):
            total, error = _bounded_sums(x[input_slices(piece)], piece, number)
            divisor = _divisor(piece, op, count_include_pad)
            # The division may be a multiplication by a reciprocal that is good to one unit in the last
            # place: 2 roundoffs for that, 1 for the product, and their own small product. Only underflow
            # makes it inexact when the divisor is a power of two.
            accumulator = _accumulator(number)
            relative = np.where(np.frexp(divisor)[0] == 0.5, 0, 3.001 * 2.0**-accumulator.precision)
            slack = np.where(np.isfinite(total + error), relative * (np.abs(total) + error), 0)
            underflow = np.where(divisor == 1, 0, max(accumulator.smallest / 2, math.ulp(0)))
            values[output_slices(piece)] = total / divisor
            tolerance[output_slices(piece)] = (error + slack) / divisor + underflow
    return Expected(values, tolerance, x.dtype)


def _extremes(block: Array, axes: Axes, number: Format, op: str, propagate_nan: bool) -> Array:
    lowest, highest = (-np.inf, np.inf) if number.has_inf else (number.lowest, number.highest)
    combine, identity = (np.maximum, lowest) if op == "max" else (np.minimum, highest)
    values = block.astype(number.native, copy=False)
    if not propagate_nan:
        values = np.where(np.isnan(values), identity, values)
    return reduce_windows(values, axes, combine, identity)


def _offsets_of_maxima(block: Array, axes: Axes, shape: tuple[int, ...], propagate_nan: bool) -> Array:
    """NumPy orders complex numbers by real part, then imaginary part: here by value, then tie-break.

    Offsets grow in window order. So a number's tie-break is minus its offset, and the first one wins.
    A NaN that propagates is an infinity with a positive tie-break: it beats all numbers and the last wins.
    """
    grids = np.ix_(*(np.arange(axis.inputs.start, axis.inputs.stop) for axis in axes))
    offsets = sum(grid * math.prod(shape[i + 1 :]) for i, grid in enumerate(grids))
    nothing = complex(-np.inf, -np.inf)
    keys = np.empty(block.shape, np.clongdouble if block.dtype in (np.int64, np.uint64) else np.complex128)
    keys.real, keys.imag = block, -offsets
    nan = np.isnan(keys.real)
    keys[nan] = keys[nan].imag * -1j + complex(np.inf, 1) if propagate_nan else nothing
    tie_break = reduce_windows(keys, axes, np.maximum, nothing).imag
    return np.select([tie_break == -np.inf, tie_break > 0], [-1, tie_break - 1], -tie_break)


def _accumulator(number: Format) -> Format:
    """What a kernel sums in."""
    return format_of(number.native)


def _wide(number: Format) -> type[np.floating[Any]]:
    """What the reference sums in: more range and precision than the kernel has."""
    return np.longdouble if number.dtype == np.float64 else np.float64


def _overflow(total: Array, number: Format) -> Array:
    """A sum that the accumulator cannot hold is infinite, even if its average would fit."""
    held = total.astype(number.native)
    return np.where(np.isinf(held), held, total)


def _divisor(axes: Axes, op: str, count_include_pad: bool) -> Array:
    return np.maximum(count_taps(axes, padding=count_include_pad), 1) if op == "avg" else np.ones(1)


def _bounded_sums(block: Array, axes: Axes, number: Format) -> tuple[Array, Array]:
    """Each window's sum, and how far from it the accumulator can end."""
    accumulator = _accumulator(number)
    terms = block.astype(_wide(number))
    gain = reduce_windows(np.maximum(terms, 0), axes, np.add, 0)
    loss = reduce_windows(np.maximum(-terms, 0), axes, np.add, 0)
    total = gain - loss

    # In any order, n terms sum to within (n - 1) * roundoff * sum(|term|); additions are exact where they
    # underflow. The reference's own additions are allowed for in the same way.
    roundoff = 2.0**-accumulator.precision + float(np.finfo(terms.dtype).eps)
    growth = np.maximum(count_taps(axes, padding=False) - 1, 0) * roundoff
    # Every partial sum lies in [-loss, gain] and is a multiple of the lowest bit set in any term.
    # If the accumulator holds all such numbers, no addition rounds.
    lowest_bit = reduce_windows(_lowest_bit(block), axes, np.minimum, np.inf)
    exact = np.maximum(gain, loss) / lowest_bit <= 2.0**accumulator.precision
    error = np.where(exact | ~np.isfinite(total), 0, growth * (gain + loss))

    # Whether a partial sum overflows can depend on the order. Unless the result is the same infinity
    # or NaN either way, such a window has no one right result.
    may_rise, may_fall = (part * (1 + growth) > accumulator.highest for part in (gain, loss))
    infinite = (may_rise != may_fall) & np.isinf((np.abs(total) - error).astype(accumulator.dtype))
    error = np.select([infinite | np.isnan(total), may_rise | may_fall], [0, np.inf], error)
    return _overflow(total, number), error


def _lowest_bit(block: Array) -> Array:
    """The largest power of two that divides each element; infinity for zero, infinity and NaN."""
    values = block.astype(np.float64)
    mantissa, exponent = np.frexp(np.where(np.isfinite(values), values, 0))
    bits = (mantissa * 2.0**53).astype(np.int64)
    return np.where(bits, np.ldexp(bits & -bits, exponent - 53), np.inf)
