"""Small problems at the edges of a tile, and at the edges of pooling itself."""

import math
from functools import cache

from kernelmatrix._ops.pool.problem import PoolProblem

# These are the same for every tile, so their references are shared. A C of 16 is a multiple of every vector
# width and a prime C of none, so each hard geometry meets both the vector path and the scalar path.
_FIXED = {
    2: (
        "n0_c16_i4x4_k2_s2",
        "n1_c1_i1x1_k1",
        # Every field differs between the axes, and from its default.
        "n2_c16_i8x11_k3x2_s3x4_d2x3_p1:2x3:1",
        "n3_c3_i9x8_k2x3_s4x3_d3x2_p2:1x1:3_nopad",
        # Ceil mode: windows that overhang the right pad; then one dropped (H) and a negative pad (W).
        "n1_c16_i5x7_k3x4_s2x4_p0:1x2:1_ceil",
        "n2_c5_i7x5_k4x3_s4x2_p2:1x0:1_ceil",
        "n1_c16_i5x9_k2x3_s2x3_p1x1:-2_ceil",
        # Windows wholly in padding, and one whose taps step over the input.
        "n1_c16_i2x3_k2x2_s1x3_d3x1_p1:2x3:1_nopad",
        "n1_c7_i2x4_k2x2_s1x2_d3x1_p1:2x2:-1_ceil",
        # Each pointer off by one element, where vectors would otherwise do.
        "n1_c16_i4x6_k2_s2_off1:0",
        "n1_c16_i5x4_k3_s2_p1_nopad_off0:1",
        # A global pool with more taps than a wave has lanes.
        "n1_c16_i9x8_k9x8",
    ),
    3: (
        "n0_c16_i2x4x4_k2_s2",
        "n1_c1_i1x1x1_k1",
        "n2_c16_i5x6x7_k2x3x2_s4x3x5_d3x2x4_p1:2x2:1x3:1",
        "n3_c3_i7x5x6_k3x2x2_s3x5x2_d2x4x3_p2:1x3:2x1:2_nopad",
        "n1_c16_i4x3x5_k3x3x3_s3x2x2_p0:1x0:1x2:1_ceil",
        "n2_c5_i3x4x3_k3x3x4_s2x3x3_p0:1x0:1x2:1_ceil",
        "n1_c16_i2x3x6_k1x2x3_s1x2x3_p0x1x1:-2_ceil",
        "n1_c16_i2x2x3_k1x2x2_s2x1x3_d1x3x1_p2:0x1:2x3:1_nopad",
        "n1_c7_i2x2x4_k2_s1x2x2_d3x1x1_p1:2x2:0x2:-1_ceil",
        "n1_c16_i2x4x6_k2_s2_off1:0",
        "n1_c16_i3x3x4_k2x3x3_s2_p1:0x1x1_nopad_off0:1",
        "n1_c16_i3x4x6_k3x4x6",
    ),
}

# Under, between and over the widths of vectors and of groups of lanes. The last two are whole vectors.
_PAIRED_CHANNELS = (1, 15, 33, 40, 72)

# The most windows that one problem spends on putting the winner at every tap.
_MAX_WINDOWS = 320


@cache
def edge_problems(
    *, dims: int, block_m: int, block_n: int, thread_tile_m: int, thread_tile_n: int
) -> tuple[PoolProblem, ...]:
    vector = thread_tile_m
    rows = -(-min(block_n + 1, _MAX_WINDOWS) // vector)
    sized = (  # channels, windows a channel, taps
        # Outputs one under, at and one over a block, and one vector over it.
        (1, block_m - 1, 2),
        (vector, block_m // vector, 4),
        (1, block_m + 1, 3),
        (vector, block_m // vector + 1, 2),
        # C around the vector width, with taps around a step. The last has a window for every tap.
        (max(vector - 1, 1), 3, block_n - 1),
        (vector + 1, 3, block_n),
        (vector, rows + 1, block_n + 1),
        # A last step that ends inside one thread's taps; C a multiple of half a vector.
        (vector + -(-vector // 2), 2, 2 * block_n + thread_tile_n + 1),
    )
    problems = [PoolProblem.parse(text) for text in _FIXED[dims]]
    problems += paired_problems(dims)
    problems += [_side_by_side(dims, *sizes) for sizes in sized if all(sizes)]
    return tuple(dict.fromkeys(problems))


@cache
def paired_problems(dims: int) -> tuple[PoolProblem, ...]:
    """Every setting of each feature meets every setting of each other.

    A count of channels has two problems, with every feature the other way round. Which way is in the bits
    of the feature's number, and no two numbers are the same or each other's opposite.
    """
    problems = []
    for place, c in enumerate(_PAIRED_CHANNELS):
        for side in (0, 1):
            window, stride, dilation, padded, batched, ceil, nopad, off_x, off_y, flat = (
                (feature >> place & 1) ^ side for feature in range(10)
            )
            span = 1 + window * (1 + dilation)
            problems.append(
                PoolProblem(
                    n=1 + batched,
                    c=c,
                    size=(*(span,) * (dims - 2), span + 1 - flat, span + 1),
                    window=(1 + window,) * dims,
                    stride=(1 + stride,) * dims,
                    dilation=(1 + dilation,) * dims,
                    pads=(*((0, 0),) * (dims - 1), (padded, padded)),
                    ceil_mode=bool(ceil),
                    count_include_pad=not nopad,
                    misalign=(off_x, off_y),
                )
            )
    return tuple(problems)


def _side_by_side(dims: int, c: int, windows: int, taps: int) -> PoolProblem:
    """Exactly so many windows of so many taps, without overlap, spread over the axes."""
    window = _factors(taps, dims)
    size = tuple(k * out for k, out in zip(window, _factors(windows, dims), strict=True))
    return PoolProblem(n=1, c=c, size=size, window=window, stride=window)


def _factors(number: int, count: int) -> tuple[int, ...]:
    """`count` factors of `number`, as even as its divisors allow."""
    if count == 1:
        return (number,)
    first = max(d for d in range(1, math.isqrt(number) + 1) if number % d == 0 and d**count <= number)
    return (first, *_factors(number // first, count - 1))
