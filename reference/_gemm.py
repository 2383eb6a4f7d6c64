"""The dense matrix product, and how far from it a kernel that sums in fp32 may be."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from kernelmatrix.reference._compare import Expected
from kernelmatrix.reference._formats import Array, format_of

_FP32_LAST_PLACE = 2.0**-23


def expected_gemm(
    a: Array, b: Array, dtype: DTypeLike, *, splits: Sequence[Sequence[int]] = (), truncates: bool = False
) -> Expected:
    """`a @ b`, stored as `dtype`: rounded to nearest or, by a kernel that `truncates`, towards zero.

    A kernel may cut K into parts, round each part's sum to `dtype`, and add those in `dtype` in any order.
    Each of `splits` is one way to cut it, as the positions in K at which the later parts begin.
    """
    number = format_of(np.dtype(dtype))
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    with np.errstate(invalid="ignore"):
        product = wide_a @ wide_b
    # What a NaN or an infinity reaches is not finite, and needs no tolerance.
    x, y = (np.where(np.isfinite(matrix), matrix, 0) for matrix in (wide_a, wide_b))
    whole = all((matrix == np.rint(matrix)).all() for matrix in (x, y))
    bound = _summing_error(x, y, whole=whole) + _flushing_error(x, y, a.dtype)
    if splits:
        last_place = 2.0 ** ((1 if truncates else 0) - number.precision)
        parts = len(splits[0]) + 1
        total = np.max([_sum_of_parts(x, y, cuts) for cuts in splits], axis=0) + bound
        # The parts' roundings together, and each addition, lose at most that share of the total.
        rounding = np.expm1(parts * last_place) * total + parts * number.smallest
        bound += np.where(whole & (total <= 2.0**number.precision), 0, rounding)
    elif truncates:
        # With half a last place more, rounding to nearest reaches both neighbours.
        finite = np.where(np.isfinite(product), product, 0)
        half = np.ldexp(0.5, np.frexp(abs(finite) + bound)[1] - number.precision)
        bound += np.where((bound == 0) & (number.round(finite) == finite), 0, half)
    return Expected(product, bound, dtype)


def _summing_error(a: Array, b: Array, *, whole: bool) -> Array:
    """A matrix instruction cuts each product off below the largest of its group, and then adds it.

    Either step loses less than a last place of the sum of magnitudes. Whole numbers below 2**24 lose nothing.
    """
    magnitude = abs(a) @ abs(b)
    return np.where(whole & (magnitude < 2**24), 0, np.expm1(2 * len(b) * _FP32_LAST_PLACE) * magnitude)


def _flushing_error(a: Array, b: Array, dtype: DTypeLike) -> Array | float:
    """gfx90a's matrix instructions take a 16-bit denormal for zero."""
    number = format_of(np.dtype(dtype))
    if number.dtype.itemsize != 2:
        return 0.0
    least_normal = number.smallest * 2.0 ** (number.precision - 1)
    tiny_a, tiny_b = (np.where(abs(matrix) < least_normal, abs(matrix), 0) for matrix in (a, b))
    return np.asarray(tiny_a @ abs(b) + abs(a) @ tiny_b) if tiny_a.any() or tiny_b.any() else 0.0


def _sum_of_parts(a: Array, b: Array, cuts: Sequence[int]) -> Array:
    return np.asarray(sum(abs(a[:, i:j] @ b[i:j]) for i, j in pairwise((0, *cuts, len(b)))))
