"""Factors and addends on which the rules in wmma_rules.py differ from their neighbours."""

import ml_dtypes
import numpy as np
from proofs.isa.wmma_rules import TYPES, codes_of, width
from proofs.values import noise

ROUNDS = 8
_LIMITS = np.uint32([0, 0x7FFFFFFF, 0x80000000, 0x7FFFFF00, 0x80000100, 0x7FFFC000, 0x80004000])


def _specials(kind):
    info = ml_dtypes.finfo(TYPES[kind])
    sizes = [np.inf, np.inf, np.inf, np.nan, float(info.max), float(info.smallest_subnormal)]
    codes = codes_of([*sizes, *(-size for size in sizes)], kind)
    return np.append(codes, codes[0] + 1)  # a signalling NaN


def floats(kind, result, shape, rng, addend=False):
    """Codes, rounds x shape. Each round has its own size of products, and of C beside them."""
    limits, own = ml_dtypes.finfo(TYPES[result]), ml_dtypes.finfo(TYPES[kind])
    least, most = limits.minexp, limits.maxexp
    # The products' mean exponent, its spread, and the same for C.
    sizes = [(0, 2, 0, 4), (0, 10, 0, 16), (4, 1, -22, 3), (least - 2, 4, least - 3, 4)]
    sizes += [(least + 22, 3, least - 6, 6), (most - 3, 2, most - 2, 1), (0, 0, 0, 0), (0, 2, 0, 4)]
    mean, spread = np.array(sizes).T[2 * addend :][:2].reshape(2, ROUNDS, *[1] * len(shape))
    shape = ROUNDS, *shape
    powers = np.round((mean + spread * rng.normal(size=shape)) / (1 if addend else 2))
    powers = np.clip(powers, own.minexp - own.nmant, own.maxexp - 1)
    # Short fractions make ties and cancel each other.
    fractions = np.where(rng.random(shape) < 0.3, 1, 1 + 0.74 * rng.random(shape))
    fractions[-2] = rng.choice([1, 1.5], shape[1:])
    codes = codes_of(fractions * 2.0**powers * rng.choice([0, 1, 1, 1, 1, 1], shape), kind)
    codes ^= noise(rng, shape) & np.uint32(1 << width(kind) - 1)
    rare = rng.random(shape[1:]) < (0.3 if addend else min(0.3, 1.5 / shape[-1] / 2))
    codes[-1] = np.where(rare, rng.choice(_specials(kind), shape[1:]), codes[-1])
    return codes


def near_limits(shape, rng):
    """Integer addends that saturate on the way, and may come back."""
    return rng.choice(_LIMITS, (ROUNDS, *shape)) + (noise(rng, (ROUNDS, *shape)) >> 25) - np.uint32(64)
