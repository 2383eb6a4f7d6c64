"""Seeded uniform noise in any number format."""

import math
import operator
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from kernelmatrix.reference._formats import Array, Format, format_of, numpy_dtype

# Each chunk has a random stream of its own, so the thread count cannot change the result.
# Changing this number changes every fill.
_CHUNK = 1 << 17
_LEVELS = 1 << 16
_MAX_THREADS = 16  # each holds about 2 MiB, and memory bandwidth is spent well before

_Filler = Callable[[np.random.Generator, Array], None]


def fill_uniform(
    size: int, dtype: str, a: float = -5.0, b: float = 5.0, seed: int = 42, threads: int | None = None
) -> Array:
    """`size` values drawn uniformly from [a, b] and rounded to the format named `dtype`, staying in [a, b].

    A seed gives the same bytes at any thread count, and a shorter fill is a prefix of a longer one.
    "fp4" comes packed as uint8, two values a byte, the first in the low half; an odd size is rounded up.
    """
    if operator.index(size) < 0 or operator.index(seed) < 0:
        raise ValueError(f"size and seed must be 0 or more, not {size} and {seed}")
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be 1 or more, not {threads}")
    fill = _filler(dtype, float(a), float(b))
    out = np.empty((size + 1) // 2, np.uint8) if dtype == "fp4" else np.empty(size, numpy_dtype(dtype))
    chunks = range(0, out.size, _CHUNK)
    workers = min(threads or os.cpu_count() or 1, _MAX_THREADS, len(chunks))

    def fill_share(worker: int) -> None:
        # A run of adjacent chunks, so that threads do not fault in the same huge pages.
        for start in chunks[len(chunks) * worker // workers : len(chunks) * (worker + 1) // workers]:
            stream = np.random.SeedSequence(seed, spawn_key=(start // _CHUNK,))
            fill(np.random.Generator(np.random.SFC64(stream)), out[start : start + _CHUNK])

    if workers == 1:
        fill_share(0)
    elif workers:
        with ThreadPoolExecutor(workers) as executor:
            list(executor.map(fill_share, range(workers)))
    return out


@lru_cache(maxsize=32)
def _filler(name: str, a: float, b: float) -> _Filler:
    number = format_of(numpy_dtype(name))
    if not (math.isfinite(a) and math.isfinite(b) and a <= b):
        raise ValueError(f"a and b must be finite with a <= b, not {a} and {b}")
    start, stop = max(a, number.lowest), min(b, number.highest)
    low, high = float(number.round(start, np.ceil)), float(number.round(stop, np.floor))
    if not a <= low <= high <= b:
        raise ValueError(f"{name} has no value in [{a}, {b}]; widen the range")
    if number.is_integer:
        start, stop = low - 0.5, high + 0.5  # the ends are as likely as the rest

    def spread(unit: Array) -> Array:
        """Map [0, 1) to the range, in place. Halves, because b - a may overflow."""
        unit -= 0.5
        unit *= stop / 2 - start / 2
        unit *= 2
        unit += start / 2 + stop / 2
        return np.clip(unit, low, high, out=unit)

    def fill_floats(rng: np.random.Generator, out: Array) -> None:
        spread(rng.random(dtype=out.dtype, out=out))

    def fill_integers(rng: np.random.Generator, out: Array) -> None:
        out[:] = np.rint(spread(rng.random(out.size)))

    if number.dtype.itemsize <= 2:
        return _table_filler(number, spread((np.arange(_LEVELS) + 0.5) / _LEVELS), packed=name == "fp4")
    return fill_integers if number.is_integer else fill_floats


def _table_filler(number: Format, levels: Array, *, packed: bool) -> _Filler:
    """Casts to narrow formats are slow, so 16 random bits pick a value from a table instead."""
    table = number.round(levels).view(f"u{number.dtype.itemsize}")

    def draw(rng: np.random.Generator, count: int) -> Array:
        return np.asarray(rng.bit_generator.random_raw((count + 3) // 4)).view(np.uint16)[:count]

    def fill(rng: np.random.Generator, out: Array) -> None:
        # Any mode but the default spares `take` a copy of its output.
        table.take(draw(rng, out.size), out=out.view(table.dtype), mode="wrap")

    def fill_packed(rng: np.random.Generator, out: Array) -> None:
        halves = table.take(draw(rng, 2 * out.size))
        out[:] = halves[0::2] | halves[1::2] << 4

    return fill_packed if packed else fill
