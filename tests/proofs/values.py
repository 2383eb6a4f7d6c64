"""Number types by their names in the ISA, and the values at which arithmetic goes wrong."""

from functools import cache

import ml_dtypes
import numpy as np


def dtype_of(kind):
    """`u16`, `i32`, `f64`, `bf16` and so on."""
    return np.dtype(ml_dtypes.bfloat16 if kind == "bf16" else f"{kind[0]}{int(kind[1:]) // 8}")


def bits_of(values):
    return values.view(f"u{values.itemsize}")


def noise(rng, shape, dtype=np.uint32):
    dtype = np.dtype(dtype)
    return rng.integers(0, 1 << 8 * dtype.itemsize, shape, f"u{dtype.itemsize}").view(dtype)


@cache
def edges(kind, signalling=True):
    dtype = dtype_of(kind)
    bits, unsigned = 8 * dtype.itemsize, f"u{dtype.itemsize}"
    if "f" not in kind:
        powers = [1 << n for n in (5, 7, 15, 23, 31, 32, 63) if n < bits]
        values = [0, 1, 2, 13, -1, -2, *powers, *(n - 1 for n in powers), 256, -powers[-1] + 1]
        return np.array([n % (1 << bits) for n in values], unsigned).view(dtype)
    info = ml_dtypes.finfo(dtype)
    tiny, least, eps = (float(x) for x in (info.smallest_normal, info.smallest_subnormal, info.eps))
    sizes = [0, least, tiny - least, tiny, eps / 2, 0.5 - eps / 4, 0.5, 1, 1 + eps, 1.5, 2.5, 255.5]
    sizes += [32768, 65520, 2.0**31, 2.0**32, float(info.max), np.inf]
    with np.errstate(over="ignore"):
        values = np.array([*sizes, *(-float(x) for x in sizes), np.nan]).astype(dtype)
    lowest_nan = bits_of(np.array([np.inf], dtype)) + 1
    return np.concatenate([values, lowest_nan.view(dtype)]) if signalling else values


def mixed(kind, count, rng, signalling=True):
    """Edge values, everyday values, and values from the type's whole range."""
    dtype = dtype_of(kind)
    anything = noise(rng, count, dtype)
    if "f" in kind:
        everyday = (rng.normal(size=count) * 4.0 ** rng.integers(-2, 6, count)).astype(dtype)
        with np.errstate(invalid="ignore"):
            anything = np.where(np.isnan(anything), everyday, anything)
    else:
        everyday = anything >> rng.integers(0, 8 * dtype.itemsize, count).astype(dtype)
    pool = np.stack([rng.choice(edges(kind, signalling), count), anything, everyday, everyday[::-1]])
    return pool[rng.integers(0, 4, count), np.arange(count)]


def operands(kinds, count, rng):
    """A column for each kind. The first two begin with every pair of their edge values, as far as fits."""
    columns = [mixed(kind, count, rng) for kind in kinds]
    pairs = np.meshgrid(*(edges(kind) for kind in kinds[:2]))
    if pairs:
        chosen = rng.permutation(pairs[0].size)[: count * 3 // 4]
        for column, values in zip(columns, pairs, strict=False):
            column[: len(chosen)] = values.ravel()[chosen]
    return columns
