"""What an output should hold, and how it differs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kernelmatrix.reference._formats import Array, Format, format_of

_SLAB = 1 << 18  # elements rounded at a time, which bounds the temporaries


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

        number, size = format_of(self.dtype), self.values.size
        rounded, self._poison = np.empty(size, self.dtype), np.empty(size, self.dtype)
        self._may_be_nan = np.empty(size, bool)
        # Rounding is monotonic, so the rounded ends of the interval enclose exactly the right outputs.
        self._low = np.empty(size, number.native)
        self._high = np.empty(size, number.native) if bound.any() else self._low
        flat_values, flat_tolerance = self.values.reshape(-1), self.tolerance.reshape(-1)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, size, _SLAB):
                at = slice(start, start + _SLAB)
                self._low[at] = rounded[at] = number.round(flat_values[at])
                self._may_be_nan[at] = np.isnan(self._low[at])
                if self._high is not self._low:
                    self._widen(at, flat_values[at], flat_tolerance[at], number)
                self._poison[at] = self._wrong_values(at, number)
        self._bytes, self._poison = rounded.tobytes(), self._poison.reshape(self.shape)

    def _widen(self, at: slice, values: Array, tolerance: Array, number: Format) -> None:
        free = np.isinf(tolerance)
        centre = np.where(free, 0, values.astype(np.longdouble if self.dtype.itemsize == 8 else np.float64))
        self._low[at], self._high[at] = number.round(centre - tolerance), number.round(centre + tolerance)
        self._may_be_nan[at] |= free

    def _wrong_values(self, at: slice, number: Format) -> Array:
        if number.has_nan:
            return np.where(self._may_be_nan[at], np.float32(1), np.float32(np.nan))
        ends = np.array([number.lowest, number.highest], number.native)
        return np.asarray(np.where(self._low[at] > ends[0], ends[0], ends[1]))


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
        wide = got.reshape(-1).astype(expected._low.dtype, copy=False)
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


def find_wrong_number(got: Array, expected: Expected) -> Mismatch | None:
    """Passes over NaNs and poison, which is what unwritten and uninitialised elements hold."""
    with np.errstate(invalid="ignore"):
        undefined = (got != got) | (got == poison(expected))
    right = np.frombuffer(expected._bytes, expected.dtype).reshape(expected.shape)
    return find_mismatch(np.where(undefined, right, got), expected)


def can_fail(expected: Expected) -> bool:
    """Whether some number of the output's type is wrong for some element."""
    number = format_of(expected.dtype)
    with np.errstate(invalid="ignore"):
        return not ((expected._low <= number.lowest) & (expected._high >= number.highest)).all()


def poison(expected: Expected) -> Array:
    """A fresh output that is wrong at every element where a value can be wrong."""
    return expected._poison.copy()
