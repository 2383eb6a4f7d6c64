"""Time `fill_uniform` beside NumPy's `uniform` plus a cast, and measure the memory beyond the result."""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np

from kernelmatrix.reference import fill_uniform, numpy_dtype

MIB = 1 << 20
FORMATS = ("fp16", "bf16", "fp32", "fp64", "fp8_fnuz", "fp4")


def numpy_fill(size: int, name: str) -> object:
    """A slab at a time: in one piece, 1 GiB of fp8 would pass through 8 GiB of fp64. fp4 stays unpacked."""
    rng, out = np.random.default_rng(42), np.empty(size, numpy_dtype(name))
    for start in range(0, size, MIB):
        slab = out[start : start + MIB]
        slab[:] = rng.uniform(-5, 5, slab.size)
    return out


def best_seconds(fill: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        fill()
        times.append(time.perf_counter() - start)
    return min(times)


def extra_bytes(size: int, name: str) -> int:
    tracemalloc.start()
    result = fill_uniform(size, name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - result.nbytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024, help="the size of each fill (default 1024)")
    parser.add_argument("--repeats", type=int, default=2, help="the best of so many is shown (default 2)")
    parser.add_argument("--dtype", action="append", help=f"repeatable (default: {', '.join(FORMATS)})")
    options = parser.parse_args()

    print(f"{options.mib} MiB; wall seconds, best of {options.repeats}")
    print(f"{'format':10}{'NumPy':>8}{'1 thread':>10}{'default':>9}{'speed-up':>10}{'extra MiB':>11}")
    for name in options.dtype or FORMATS:
        size = options.mib * MIB * (2 if name == "fp4" else 1) // numpy_dtype(name).itemsize
        peer, single, ours = (
            best_seconds(partial(fill, size, name), options.repeats)
            for fill in (numpy_fill, partial(fill_uniform, threads=1), fill_uniform)
        )
        extra = extra_bytes(size, name) / MIB
        print(f"{name:10}{peer:8.2f}{single:10.2f}{ours:9.2f}{peer / ours:9.1f}x{extra:11.1f}", flush=True)


if __name__ == "__main__":
    main()
