"""What an output should hold, and how it differs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kernelmatrix.reference._formats import Array, format_of


class Expected:
    """What an output should hold.

    `values` is the exact or high-precision result. `tolerance`, a number or one for each element, bounds the
    absolute error that a kernel may have made before it rounds to `dtype` (default: that of `values`).
    That last rounding, to nearest even, is allowed for here: leave it out of the tolerance.

    NaN matches only NaN, and either zero matches the other. An infinite tolerance accepts anything.
    """

    def __init__(self, values: ArrayLike, tolerance: ArrayLike = 0.0, dtype: DTypeLike | None = None) -> None:
        self.values: Array = np.asarray(values)
        self.shape: tuple[int, ...] = self.values.shape
        self.dtype: np.dtype[Any] = self.values.dtype if dtype is None else np.dtype(dtype)
        bound = np.asarray(tolerance, dtype=np.float64)
        if not (bound >= 0).all():
            raise ValueError("a tolerance must be zero or more, and not NaN")
        self.tolerance: Array = np.broadcast_to(bound, self.shape)

        number = format_of(self.dtype)
        rounded = number.round(self.values)
        self._bytes = rounded.tobytes()
        # Rounding is monotonic, so the rounded ends of the interval enclose exactly the right outputs.
        with np.errstate(over="ignore", invalid="ignore"):
            self._low = self._high = rounded.astype(number.native, copy=False)
            self._may_be_nan = np.isnan(self._low)
            if bound.any():
                free = np.isinf(self.tolerance)
                wide = np.longdouble if self.dtype.itemsize == 8 else np.float64
                centre = np.where(free, 0, self.values.astype(wide))
                self._low = number.round(centre - bound).astype(number.native, copy=False)
                self._high = number.round(centre + bound).astype(number.native, copy=False)
                self._may_be_nan = self._may_be_nan | free

        if number.has_nan:
            wrong = np.where(self._may_be_nan, np.float32(1), np.float32(np.nan))
        else:
            ends = np.array([number.lowest, number.highest], number.native)
            wrong = np.where(self._low > ends[0], ends[0], ends[1])
        self._poison = wrong.astype(self.dtype)


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """How many elements are wrong, and the first of them.

    `expected` is rounded to the output's type, and `tolerance` is how far from that a right output may be.
    """

    count: int
    total: int
    coordinates: tuple[int, ...]
    got: float
    expected: float
    tolerance: float


def find_mismatch(got: Array, expected: Expected) -> Mismatch | None:
    if got.shape != expected.shape or got.dtype != expected.dtype:
        raise ValueError(
            f"the output is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
        )
    if got.tobytes() == expected._bytes:
        return None
    with np.errstate(invalid="ignore"):
        wide = got.astype(expected._low.dtype, copy=False)
        right = ((expected._low <= wide) & (wide <= expected._high)) | (np.isnan(wide) & expected._may_be_nan)
    count = got.size - int(np.count_nonzero(right))
    if not count:
        return None

    first = int(np.argmin(right))
    rounded = np.frombuffer(expected._bytes, expected.dtype)[first].item()
    low, high = expected._low.item(first), expected._high.item(first)
    return Mismatch(
        count=count,
        total=got.size,
        coordinates=tuple(int(i) for i in np.unravel_index(first, got.shape)),
        got=wide.item(first),
        expected=rounded,
        tolerance=max(
            (abs(end - rounded) for end in (low, high) if end < rounded or end > rounded), default=0
        ),
    )


def poison(expected: Expected) -> Array:
    """A fresh output that is wrong at every element where a value can be wrong."""
    return expected._poison.copy()
