"""Number formats, and correct rounding to them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

_DTYPES: dict[str, np.dtype[Any]] = {
    "fp16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "fp32": np.dtype(np.float32),
    "fp64": np.dtype(np.float64),
    "fp8_fnuz": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "fp8_ocp": np.dtype(ml_dtypes.float8_e4m3fn),
    "bf8_fnuz": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "bf8_ocp": np.dtype(ml_dtypes.float8_e5m2),
    "fp4": np.dtype(ml_dtypes.float4_e2m1fn),
    "int8": np.dtype(np.int8),
    "int32": np.dtype(np.int32),
}


@dataclass(frozen=True, kw_only=True)
class Format:
    """What a dtype can hold. To the rounding, an integer type is one whose values are all denormal."""

    dtype: np.dtype[Any]
    precision: int  # significant bits, the hidden one included
    smallest: float  # the smallest positive value
    lowest: float  # the extreme finite values
    highest: float
    has_inf: bool = False
    has_nan: bool = False

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"

    @property
    def native(self) -> np.dtype[Any]:
        """A dtype that holds every value exactly and that the CPU computes in quickly."""
        return self.dtype if self.is_integer or self.dtype.itemsize >= 4 else np.dtype(np.float32)

    def round(self, values: ArrayLike, direction: Callable[[Array], Array] = np.rint) -> Array:
        """Round once; `direction` takes a number of units in the last place to a whole one."""
        given = np.asarray(values)
        if given.dtype == self.dtype:
            return given.copy()
        # ml_dtypes' casts round twice, by way of fp32, and turn overflow into NaN. So they are
        # only given values that they can hold.
        with np.errstate(over="ignore", invalid="ignore"):
            wide = given if given.dtype == np.longdouble else given.astype(np.float64, copy=False)
            if not self.has_nan and np.isnan(wide).any():
                raise ValueError(f"{self.dtype} has no NaN")
            unit = np.clip(np.ldexp(1.0, np.frexp(wide)[1] - self.precision), self.smallest, self.highest)
            rounded = direction(wide / unit) * unit
            if not self.has_inf:
                rounded = np.clip(rounded, self.lowest, self.highest)
            return np.asarray(rounded).astype(self.dtype)


@cache
def format_of(dtype: np.dtype[Any]) -> Format:
    if dtype.kind in "iu":
        whole = np.iinfo(dtype)
        return Format(dtype=dtype, precision=whole.bits, smallest=1, lowest=whole.min, highest=whole.max)
    if dtype not in _DTYPES.values():
        raise ValueError(f"dtype {dtype} is not supported; use integers or one of {', '.join(_DTYPES)}")
    real = cast(Any, ml_dtypes).finfo(dtype)
    inf, nan = np.array([np.inf, np.nan]).astype(dtype).astype(np.float64)
    return Format(
        dtype=dtype,
        precision=real.nmant + 1,
        smallest=float(real.smallest_subnormal),
        lowest=float(real.min),
        highest=float(real.max),
        has_inf=bool(np.isinf(inf)),
        has_nan=bool(np.isnan(nan)),
    )


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The NumPy dtype of a number format such as "fp16" or "fp8_fnuz". For "fp4" it is one value a byte."""
    if name in ("fp8", "bf8"):
        raise ValueError(f'"{name}" depends on the target: say "{name}_fnuz" or "{name}_ocp"')
    if name not in _DTYPES:
        raise ValueError(f'"{name}" is not a number format; use one of {", ".join(_DTYPES)}')
    return _DTYPES[name]


def round_to(values: ArrayLike, name: str) -> Array:
    """Round once, to nearest even. Overflow gives infinity, or saturates in a format without one."""
    return format_of(numpy_dtype(name)).round(values)
