"""What one result of a matrix instruction is, in fractions. semantics/matrix_sums.h states the rules."""

import math
from fractions import Fraction
from functools import cache

import ml_dtypes
import numpy as np
from proofs.isa.rounding import rounded

NAN = np.uint32(0xFFC00000).view(np.float32)


@cache
def _least_exponent(dtype):
    return ml_dtypes.finfo(dtype).minexp


@cache
def _two_to(power):
    return Fraction(2) ** power


def _exponent(value, dtype):
    return max(math.frexp(value)[1] - 1, _least_exponent(dtype))


def _cut(value, power):
    return value // _two_to(power) * _two_to(power)


def _group_sum(terms):
    top = max((power for value, power in terms if value), default=-1000)
    return sum(math.trunc(math.ldexp(value, 24 - top)) for value, _ in terms) * _two_to(top - 24), top


def _step(a, b, c, dtypes, shifts, eight_bits):
    products = [x * y * 2.0**shift for x, y, shift in zip(a, b, shifts, strict=True)]
    wild = [p * math.inf for p in products if not abs(p) < 2.0**128] + [c] * (not math.isfinite(c))
    if wild:
        return sum(wild)
    powers = [
        _exponent(x, dtypes[0]) + _exponent(y, dtypes[1]) + s for x, y, s in zip(a, b, shifts, strict=True)
    ]
    terms = list(zip(products, powers, strict=True))
    parts = [_group_sum(part) for part in ((terms[::2], terms[1::2]) if eight_bits else (terms,))]
    power = max(power for _, power in parts)
    total = sum(_cut(value, power - 24) for value, _ in parts)
    c_power = _exponent(c, np.float32) if c else -126
    top = max(power, c_power)
    total = _cut(total, top - 32) + (0 if eight_bits and c_power < top - 25 else _cut(Fraction(c), top - 24))
    total = _cut(total, _exponent(float(total), np.float32) - 31)
    return rounded(total, "f32") if total else 0.0


def aligned(a, b, c, dtypes, group, shifts=None):
    """gfx942 and gfx950. A scale adds its shift to a product's exponent."""
    a, b, c, shifts = (
        list(map(float, a)),
        list(map(float, b)),
        float(c),
        list(map(float, shifts or [0] * len(a))),
    )
    shifts = [shift if math.isnan(shift) else int(shift) for shift in shifts]
    for k in range(0, len(a), group):
        part = slice(k, k + group)
        c = _step(a[part], b[part], c, dtypes, shifts[part], group == 16)
    return NAN if math.isnan(c) else np.float32(c)


def _without_denormal(value, dtype=np.float32):
    return np.float32(value) * np.float32(
        not abs(float(value)) < float(ml_dtypes.finfo(dtype).smallest_normal)
    )


def pairwise(a, b, c, dtype, group):
    """gfx90a, for 16-bit factors."""
    zero = np.float32(0)

    def tree(terms):
        half = len(terms) // 2
        return _without_denormal(tree(terms[:half]) + tree(terms[half:]) if half else terms[0] + zero)

    products = [_without_denormal(x, dtype) * _without_denormal(y, dtype) for x, y in zip(a, b, strict=True)]
    total = _without_denormal(c) + zero
    for k in range(0, len(a), group):
        total = _without_denormal(total + tree(products[k : k + group]))
    return total


def fused(a, b, c):
    """f32 factors, all finite."""
    for x, y in zip(a, b, strict=True):
        exact = Fraction(float(x)) * Fraction(float(y)) + Fraction(float(c))
        c = rounded(exact, "f32") if exact else 0.0
    return np.float32(c)
