"""The floating-point VALU opcodes as NumPy expressions (CDNA4 manual, 12.7 to 12.9 and 12.11).

Those that only RDNA has follow the pseudo-code in its manuals.
Keys read as in integer_ops.py; `~` after the result allows one unit in the last place, as the manual does.
A function may return more precision than its result has, a pair to be packed, or a masked array where the
manual leaves the result open. A float becomes an integer by truncation and saturation, and NaN becomes 0.
"""

import ctypes
import ctypes.util
import operator
from functools import reduce

import ml_dtypes
import numpy as np
from numpy.ma import masked_where
from proofs.values import bits_of

_LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
for _function, _type in ((_LIBM.fma, ctypes.c_double), (_LIBM.fmaf, ctypes.c_float)):
    _function.restype, _function.argtypes = _type, [_type] * 3


def wide(a):
    return a.astype(np.float64)


def fma(a, b, c):
    if a.dtype == np.float16:
        return wide(a) * wide(b) + wide(c)  # exact wherever the rounding could notice
    return np.frompyfunc(_LIBM.fmaf if a.dtype == np.float32 else _LIBM.fma, 3, 1)(a, b, c).astype(a.dtype)


def denormal(a):
    return (a != 0) & (abs(a) < np.finfo(a.dtype).smallest_normal)


def flushed(a):
    return np.where(denormal(a), a * 0, a)


def signalling(a):
    return np.isnan(a) & (bits_of(a) >> ml_dtypes.finfo(a.dtype).nmant - 1 & 1 == 0)


def largest(a, b):
    """In IEEE mode: a quiet NaN loses, a signalling one wins, and +0 is above -0."""
    result = np.where(a == b, np.where(np.signbit(a), b, a), np.fmax(a, b))
    return np.where(signalling(a) | signalling(b), a.dtype.type("nan"), result)


def smallest(a, b):
    return -largest(-a, -b)


def spreading(choose):
    """IEEE 754-2019's minimum and maximum, where any NaN wins."""
    return lambda *values: np.where(np.isnan(values).any(axis=0), np.nan, reduce(choose, values))


def of_numbers(choose):
    """IEEE 754-2019's minimumNumber and maximumNumber, where a signalling NaN loses too."""
    return lambda *values: choose(*(np.where(np.isnan(a), a.dtype.type("nan"), a) for a in values))


def _nested(inner, outer):
    return lambda a, b, c: outer(inner(a, b), c)


def _median(a, b, c):
    middle = np.sort([a, b, c], axis=0)[1]
    result = np.where(np.isnan(a) | np.isnan(b) | np.isnan(c), reduce(smallest, (a, b, c)), middle)
    # Which of two zeros the manual's steps pick depends on their order.
    return masked_where(np.sum([a == 0, b == 0, c == 0], axis=0) > 1, result)


def _unfused(a, b, c, multiply=np.multiply):
    result = multiply(a, b) + c
    return masked_where(reduce(operator.or_, map(denormal, (a, b, c, a * b, result))), result)


def _legacy_product(a, b):
    return np.where((a == 0) | (b == 0), 0 * np.ones_like(a), a * b)


def _legacy_fma(a, b, c):
    """With a zero product, an addend's zero may change its sign and its NaN may be quieted."""
    zero = (a == 0) | (b == 0)
    return masked_where(zero & ((c == 0) | np.isnan(c)), np.where(zero, c, fma(a, b, c)))


def _for_lighting(a, b, c):
    """Whether a product with 0 follows DX9's rule is left open."""
    lowest = np.finfo(np.float32).min
    lit = (b > lowest) & (c > 0)
    return masked_where(lit & ((a == 0) | (b == 0)), np.where(lit, a * b, lowest))


def _fraction(a):
    return np.minimum(a - np.floor(a), np.nextafter(np.ones_like(a), np.zeros_like(a)))


def _fixed_quotient(quotient, below, above):
    special = ~np.isfinite(below) | ~np.isfinite(above) | (below == 0) | (above == 0)
    result = np.where(special, above / below, np.copysign(quotient, np.sign(above) * np.sign(below)))
    # Overflow and underflow are checked by the random programs' divisions, on real quotients.
    return masked_where(~special & (~np.isfinite(quotient) | (above / below == 0)), result)


def _without_denormals(function):
    return lambda a: flushed(function(wide(flushed(a))).astype(a.dtype))


def _turns(function):
    """Near a zero of the function only the absolute error is bounded."""

    def result(a):
        exact = function(2 * np.pi * np.fmod(wide(a), 1))
        return masked_where(abs(exact) < 1e-6, exact)

    return result


def _toward_zero(a):
    nearest = a.astype(np.float16)
    return np.where(abs(nearest) > abs(a), np.nextafter(nearest, np.float16(0)), nearest)


def _normalized(low, scale):
    return lambda *sources: tuple(np.rint(np.clip(wide(a), low, 1) * scale) for a in sources)


def _insert_byte(a, place, word):
    byte = np.nan_to_num(np.clip(a, 0, 255)).astype(np.uint32)
    result = word & ~(255 << place % 4 * 8) | byte << place % 4 * 8
    return masked_where(a != np.floor(a), result)  # the manual names no rounding


def _class(a, classes):
    size = np.select([a == 0, denormal(a), np.isfinite(a)], [0, 1, 2], 3)
    index = np.where(np.isnan(a), 1 - signalling(a), np.where(np.signbit(a), 5 - size, 6 + size))
    return classes >> index & 1 == 1


def _same(a):
    return a


_ROOTS = {
    "rcp": lambda a: 1 / a,
    "rsq": lambda a: 1 / np.sqrt(a),
    "sqrt": np.sqrt,
    "exp": np.exp2,
    "log": np.log2,
}


def _fma_of_bf16(*abc):
    """ml_dtypes rounds by way of an f32, so it cannot judge what is a tie there."""
    result = fma(*(a.astype(np.float32) for a in abc))
    return masked_where(bits_of(np.float32(result)) % 0x10000 == 0x8000, result)


FLOAT_OPS = {
    "v_fmac_f16: f16 f16 f16 f16D": fma,
    "v_fmac_f32: f32 f32 f32 f32D": fma,
    "v_fmac_f64: f64 f64 f64 f64D": fma,
    "v_fma_legacy_f16: f16 f16 f16 f16": fma,
    "v_mad_f32: f32 f32 f32 f32": _unfused,
    "v_mac_f32: f32 f32 f32 f32D": _unfused,
    "v_mad_f16 v_mad_legacy_f16: f16 f16 f16 f16": _unfused,
    "v_mac_f16: f16 f16 f16 f16D": _unfused,
    "v_mad_legacy_f32: f32 f32 f32 f32": lambda *abc: _unfused(*abc, _legacy_product),
    "v_mul_legacy_f32: f32 f32 f32": _legacy_product,
    "v_mullit_f32: f32 f32 f32 f32": _for_lighting,
    "v_fma_dx9_zero_f32: f32 f32 f32 f32": _legacy_fma,
    "v_fmac_dx9_zero_f32: f32 f32 f32 f32D": _legacy_fma,
    "v_cvt_pk_i16_f32: i16 f32 f32": lambda a, b: (a, b),
    "v_cvt_pk_u16_f32: u16 f32 f32": lambda a, b: (a, b),
    "v_div_fixup_legacy_f16: f16 f16 f16 f16": _fixed_quotient,
    "v_rcp_iflag_f32: f32~ f32": _without_denormals(_ROOTS["rcp"]),
    # What these two make of a NaN differs by card: tests/emulator/test_cards.py.
    "v_cvt_rpi_i32_f32: i32 f32": lambda a: masked_where(~(abs(a) < 2**23), np.floor(wide(a) + 0.5)),
    "v_cvt_flr_i32_f32: i32 f32": lambda a: masked_where(np.isnan(a), np.floor(a)),
    "v_cvt_off_f32_i4: f32 u32": lambda a: ((a.astype(np.int64) + 8) % 16 - 8) / 16,
    "v_cvt_f32_bf16: u32 bf16": lambda a: bits_of(a).astype(np.uint32) << 16,
    "v_cvt_pk_u8_f32: u32 f32 u32 u32": _insert_byte,
    "v_pack_b32_f16: f16 f16 f16": lambda a, b: tuple(masked_where(np.isnan(x), x) for x in (a, b)),
    "v_cvt_pk_f16_f32: f16 f32 f32": lambda a, b: (a, b),
    "v_cvt_pk_bf16_f32: bf16 f32 f32": lambda a, b: (a, b),
    "v_cvt_pkrtz_f16_f32: f16 f32 f32": lambda a, b: (_toward_zero(a), _toward_zero(b)),
    "v_cvt_norm_i16_f16: i16 f16": lambda a: _normalized(-1, 32767)(a)[0],
    "v_cvt_norm_u16_f16: u16 f16": lambda a: _normalized(0, 65535)(a)[0],
}
for _pair in "f32 i32", "f32 u32", "f64 i32", "f64 u32", "f16 i16", "f16 u16", "f16 f32", "f32 f64":
    for _to, _from in (_pair.split(), _pair.split()[::-1]):
        FLOAT_OPS[f"v_cvt_{_to}_{_from}: {_to} {_from}"] = _same
for _n in range(4):
    FLOAT_OPS[f"v_cvt_f32_ubyte{_n}: f32 u32"] = lambda a, n=_n: a >> 8 * n & 255
for _t, _exponent in (("f16", "i16"), ("f32", "i32"), ("f64", "i32")):
    FLOAT_OPS |= {
        f"v_add_{_t}: {_t} {_t} {_t}": np.add,
        f"v_sub_{_t}: {_t} {_t} {_t}": np.subtract,
        f"v_subrev_{_t}: {_t} {_t} {_t}": lambda a, b: b - a,
        f"v_mul_{_t}: {_t} {_t} {_t}": np.multiply,
        f"v_fma_{_t}: {_t} {_t} {_t} {_t}": fma,
        f"v_med3_{_t}: {_t} {_t} {_t} {_t}": _median,
        f"v_med3_num_{_t}: {_t} {_t} {_t} {_t}": of_numbers(_median),
        f"v_div_fixup_{_t}: {_t} {_t} {_t} {_t}": _fixed_quotient,
        f"v_floor_{_t}: {_t} {_t}": np.floor,
        f"v_ceil_{_t}: {_t} {_t}": np.ceil,
        f"v_trunc_{_t}: {_t} {_t}": np.trunc,
        f"v_rndne_{_t}: {_t} {_t}": np.rint,
        f"v_fract_{_t}: {_t} {_t}": _fraction,
        f"v_ldexp_{_t}: {_t} {_t} {_exponent}": lambda a, b: np.ldexp(wide(a), b.astype(np.int32)),
        f"v_frexp_mant_{_t}: {_t} {_t}": lambda a: np.frexp(wide(a))[0],
        f"v_frexp_exp_{_exponent}_{_t}: {_exponent} {_t}": lambda a: np.frexp(wide(a))[1] * np.isfinite(a),
        f"v_cvt_pknorm_i16_{_t}: i16 {_t} {_t}": _normalized(-1, 32767),
        f"v_cvt_pknorm_u16_{_t}: u16 {_t} {_t}": _normalized(0, 65535),
        f"v_sin_{_t}: {_t}~ {_t}": _turns(np.sin),
        f"v_cos_{_t}: {_t}~ {_t}": _turns(np.cos),
        f"v_cmp_class_{_t} v_cmpx_class_{_t}: mask {_t} u32": _class,
    }
    for _min, _max, _ending, _low, _high in (
        ("min", "max", _t, smallest, largest),
        ("min", "max", f"num_{_t}", of_numbers(smallest), of_numbers(largest)),
        ("minimum", "maximum", _t, spreading(smallest), spreading(largest)),
    ):
        FLOAT_OPS |= {
            f"v_{_min}_{_ending}: {_t} {_t} {_t}": _low,
            f"v_{_max}_{_ending}: {_t} {_t} {_t}": _high,
            f"v_{_min}3_{_ending}: {_t} {_t} {_t} {_t}": _nested(_low, _low),
            f"v_{_max}3_{_ending}: {_t} {_t} {_t} {_t}": _nested(_high, _high),
            f"v_{_min}{_max}_{_ending}: {_t} {_t} {_t} {_t}": _nested(_low, _high),
            f"v_{_max}{_min}_{_ending}: {_t} {_t} {_t} {_t}": _nested(_high, _low),
        }
    for _name, _function in _ROOTS.items():
        FLOAT_OPS[f"v_{_name}_{_t}: {_t}~ {_t}"] = (
            _without_denormals(_function) if _t == "f32" else lambda a, f=_function: f(wide(a))
        )
for _t in ("f16", "f32", "bf16"):
    FLOAT_OPS[f"v_tanh_{_t}: {_t}~ {_t}"] = lambda a: np.tanh(wide(a))
for _name, _function in (_ROOTS | {"sin": _turns(np.sin), "cos": _turns(np.cos)}).items():
    FLOAT_OPS[f"v_{_name}_bf16: bf16~ bf16"] = lambda a, f=_function: f(wide(a))
FLOAT_OPS |= {
    "v_add_bf16: bf16 bf16 bf16": np.add,
    "v_mul_bf16: bf16 bf16 bf16": np.multiply,
    "v_fma_bf16: bf16 bf16 bf16 bf16": _fma_of_bf16,
    "v_min_num_bf16: bf16 bf16 bf16": of_numbers(smallest),
    "v_max_num_bf16: bf16 bf16 bf16": of_numbers(largest),
}

# A comparison is the set of outcomes for which it holds: less, equal, greater, unordered.
_FLOAT_TESTS = (
    "f: lt:< eq:= le:<= gt:> lg:<> ge:=> o:<=> u:? nge:<? nlg:=? ngt:<=? nle:>? neq:<>? nlt:=>? tru:<=>?"
)
_INTEGER_TESTS = "f: lt:< eq:= le:<= gt:> ne:<> ge:=> t:<=>"


def _holds(outcomes):
    return lambda a, b: np.select(
        [a < b, a == b, a > b], [sign in outcomes for sign in "<=>"], "?" in outcomes
    )


for _t in (f"{letter}{bits}" for letter in "fiu" for bits in (16, 32, 64)):
    for _test in (_FLOAT_TESTS if _t[0] == "f" else _INTEGER_TESTS).split():
        _name, _outcomes = _test.split(":")
        FLOAT_OPS[f"v_cmp_{_name}_{_t} v_cmpx_{_name}_{_t}: mask {_t} {_t}"] = _holds(_outcomes)
