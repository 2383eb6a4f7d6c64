"""Pooling as the rules state it, one output and one tap at a time, and random problems to try it on."""

import itertools
import math
from dataclasses import asdict

import numpy as np

from kernelmatrix._ops.pool.problem import PoolProblem

FORMATS = ("fp16", "bf16", "fp32", "fp64", "fp8_fnuz", "fp8_ocp", "bf8_fnuz", "bf8_ocp")


def random_problem(rng):
    while True:
        dims = int(rng.integers(2, 4))

        def each(low, high, dims=dims):
            return tuple(rng.integers(low, high + 1, dims).tolist())

        try:
            problem = PoolProblem(
                n=int(rng.integers(1, 3)),
                c=int(rng.integers(1, 4)),
                size=each(1, 7),
                window=each(1, 4),
                stride=each(1, 4),
                dilation=each(1, 3),
                pads=tuple(zip(each(0, 3), each(-2, 3), strict=True)),
                ceil_mode=bool(rng.integers(2)),
                count_include_pad=bool(rng.integers(2)),
            )
        except ValueError:
            continue
        if math.prod(problem.output_shape) * problem.taps < 2000:
            return problem


def pool_arguments(problem):
    return {k: v for k, v in asdict(problem).items() if k not in ("n", "c", "size", "misalign")}


def windows(problem, **wrong):
    """For each output in order: the flat offsets of its real taps, and the divisor of its average.

    `wrong` replaces fields but not the output's shape, as a kernel that misreads them would.
    """
    p = asdict(problem) | wrong
    for n, *output, c in np.ndindex(problem.output_shape):
        real, padded = [], 1
        for o, size, k, s, d, (left, right) in zip(
            output, p["size"], p["window"], p["stride"], p["dilation"], p["pads"], strict=True
        ):
            places = [o * s + tap * d - left for tap in range(k) if o * s + tap * d - left < size + right]
            real.append([place for place in places if 0 <= place < size])
            padded *= len(places)
        offsets = []
        for place in itertools.product(*real):
            offset = n
            for size, at in zip(p["size"], place, strict=True):
                offset = offset * size + at
            offsets.append(offset * p["c"] + c)
        yield offsets, padded if p["count_include_pad"] else len(offsets)


def choose(values, offsets, *, op, propagate_nan):
    """The offset of the element that max or min picks, or -1."""
    best = -1
    for offset in offsets:
        if math.isnan(values[offset]):
            best = offset if propagate_nan else best
        elif best < 0 or (values[offset] > values[best] if op == "max" else values[offset] < values[best]):
            best = offset
    return best
