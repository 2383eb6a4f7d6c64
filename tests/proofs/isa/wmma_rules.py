"""What one result of RDNA's matrix and dot products is. semantics/wmma_sums.h states the rules.

Every value on the way is exact in an f64. Factors and results are given as their bits.
"""

import ml_dtypes
import numpy as np

TYPES = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "fp8": np.dtype(ml_dtypes.float8_e4m3fn),
    "bf8": np.dtype(ml_dtypes.float8_e5m2),
}
_FACTOR_NAN = {"f32": 0xFFC00A3D, "f16": 0xFE3D, "bf16": 0xFFFD}
_INVALID_NAN = {"f32": 0xFFC00000, "f16": 0xFE00, "bf16": 0xFFC0}
_FAR_BELOW = -600


def width(kind):
    return int("".join(filter(str.isdigit, kind)))


def codes_of(values, kind):
    return np.asarray(values).astype(TYPES[kind]).view(f"u{width(kind) // 8}").astype(np.uint32)


def _values(codes, kind, flushed=False):
    values = codes.astype(f"u{width(kind) // 8}").view(TYPES[kind]).astype(np.float64)
    tiny = abs(values) < float(ml_dtypes.finfo(TYPES[kind]).smallest_normal)
    return np.where(tiny & flushed, np.copysign(0, values), values)


def _exponents(values, kind):
    return np.frexp(np.maximum(abs(values), float(ml_dtypes.finfo(TYPES[kind]).smallest_normal)))[1] - 1


def _down(values, unit):
    return np.floor(values / unit) * unit


def _sum_rdna3(products, units, c, result):
    unit = np.maximum(units.max(axis=-1), 2.0 ** (_exponents(c, result) - 26))
    sizes = _down(abs(products), unit[..., None])
    opposed = np.signbit(products) != np.signbit(c)[..., None]
    total = _down(abs(c), unit) + np.where(opposed, -sizes - unit[..., None], sizes).sum(axis=-1)
    total = np.where(np.signbit(c), -total, total)
    if result == "f16":
        return total
    fraction, power = np.frexp(total)
    total = np.ldexp(fraction.astype(np.float32).astype(np.float64), power)
    return np.where(abs(total) < 2.0**-126, 0, total)


def _sum_rdna4(products, units, c, result, group):
    least = ml_dtypes.finfo(TYPES[result]).minexp
    products, units = (part.reshape(*c.shape, -1, group) for part in (products, units))
    units = units.max(axis=-1)
    sums = _down(products, units[..., None]).sum(axis=-1)
    unit = np.maximum(units.max(axis=-1), 2.0 ** (_exponents(c, result) - 26))
    dropped = (abs(c) < unit) & (unit > 2.0**least)
    return _down(sums, unit[..., None]).sum(axis=-1) + np.where(dropped, 0, _down(c, unit))


def _rounded(total, result, saturates):
    if result == "f16":
        return codes_of((np.clip(total, -65504, 65504) if saturates else total).astype(np.float16) + 0, "f16")
    return codes_of(total.astype(np.float32) + np.float32(0), "f32") >> 32 - width(result)


def _step(a, b, c_codes, kinds, result, target, saturates):
    rdna3, eight_bits = target == "gfx1100", width(kinds[0]) == 8
    a, b = (_values(codes, kind, rdna3 and kind == "bf16") for codes, kind in zip((a, b), kinds, strict=True))
    c, products = _values(c_codes, result, rdna3 and result != "f16"), a * b
    powers = np.where(products == 0, _FAR_BELOW, _exponents(a, kinds[0]) + _exponents(b, kinds[1]))
    terms = products, 2.0 ** (powers - 24), c, result
    total = _sum_rdna3(*terms) if rdna3 else _sum_rdna4(*terms, 4 if eight_bits else 2)
    plain, invalid = products.sum(axis=-1), (_FACTOR_NAN if eight_bits else _INVALID_NAN)[result]
    quiet = 1 << ml_dtypes.finfo(TYPES[result]).nmant - 1
    outcomes = [
        ((np.isnan(a) | np.isnan(b)).any(axis=-1), _FACTOR_NAN[result]),
        (np.isnan(plain), invalid),
        (np.isnan(c), c_codes | quiet),
        (np.isnan(plain + c), invalid),
        (np.isinf(plain + c), codes_of(plain + c, result)),
    ]
    conditions, codes = zip(*outcomes, strict=True)
    return np.select(conditions, list(map(np.uint32, codes)), _rounded(total, result, saturates))


def float_sum(a, b, c, kinds, result, target, saturates=False):
    """C plus the products along the last axis. With `saturates` an f16 overflows to its largest number."""
    count = 2 if target == "gfx1100" else 64 // width(kinds[0])
    with np.errstate(all="ignore"):
        for k in range(0, a.shape[-1], count):
            c = _step(a[..., k : k + count], b[..., k : k + count], c, kinds, result, target, saturates)
    return c


def integer_sum(a, b, c, size, signed, target, clamp):
    """The factors have `size` bits, and `signed` says for each whether it has a sign."""
    a, b = (
        codes.astype(np.int64) - (codes >> size - 1 << size) * sign
        for codes, sign in zip((a, b), signed, strict=True)
    )
    total, products = c.view(np.int32).astype(np.int64), a * b
    count = 16 // size if target == "gfx1100" else products.shape[-1] // 2
    for k in range(0, products.shape[-1], count):
        total += products[..., k : k + count].sum(axis=-1)
        total = np.clip(total, -(2**31), 2**31 - 1) if clamp else total
    return total.astype(np.uint32)
