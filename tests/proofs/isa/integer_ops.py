"""The integer VALU opcodes as arithmetic on unbounded integers (CDNA4 manual, 12.7, 12.8 and 12.11).

Those that only RDNA has follow the pseudo-code in its manuals.

A key is the opcodes, then the types of the result and the sources. `D` after a source makes it the old
destination, and `!` says that clamp saturates the result (6.5).
"""

from operator import add, and_, mul, or_, sub, xor


def signed(value, bits):
    value %= 1 << bits
    return value - (value >> bits - 1 << bits)


def parts(value, bits, sign=False, total=32):
    fields = [value >> low & (1 << bits) - 1 for low in range(0, total, bits)]
    return [signed(field, bits) for field in fields] if sign else fields


def joined(fields, bits):
    return sum(field % (1 << bits) << n * bits for n, field in enumerate(fields))


def reverse(value, bits):
    return int(f"{value:0{bits}b}"[::-1], 2)


def lowest_one(value):
    return (value & -value).bit_length() - 1


def highest_one(value, bits):
    """Counted from the top, or -1."""
    return bits - value.bit_length() if value else -1


def extract(value, offset, width, sign):
    field = value >> offset & (1 << width) - 1
    return signed(field, width) if sign and width else field


def clip(value, low, high):
    return min(max(value, low), high)


def _distance(a, b, bits, skip_zero=False):
    return sum(abs(x - y) for x, y in zip(parts(a, bits), parts(b, bits), strict=True) if y or not skip_zero)


def _permute(a, b, selectors):
    pool = parts(b, 8) + parts(a, 8)
    pool += [-(pool[n] >> 7) for n in (1, 3, 5, 7)] + [0]
    return joined((pool[n] if n < 13 else 255 for n in parts(selectors, 8)), 8)


def dot(bits, a_sign, b_sign):
    return lambda a, b, c: c + sum(map(mul, parts(a, bits, a_sign), parts(b, bits, b_sign)))


def _average(a, b, c):
    return joined(
        (x + y + (z & 1) >> 1 for x, y, z in zip(*(parts(n, 8) for n in (a, b, c)), strict=True)), 8
    )


def _u24(a, b):
    return (a & 0xFFFFFF) * (b & 0xFFFFFF)


def _i24(a, b):
    return signed(a, 24) * signed(b, 24)


INTEGER_OPS = {
    "v_mov_b32: u32 u32": lambda a: a,
    "v_mov_b64: u64 u64": lambda a: a,
    "v_not_b32: u32 u32": lambda a: ~a,
    "v_bfrev_b32: u32 u32": lambda a: reverse(a, 32),
    "v_ffbh_u32: u32 u32": lambda a: highest_one(a, 32),
    "v_ffbh_i32: i32 i32": lambda a: highest_one(max(a, ~a), 32),
    "v_ffbl_b32: u32 u32": lowest_one,
    "v_mov_b16: u16 u16": lambda a: a,
    "v_not_b16: u16 u16": lambda a: ~a,
    "v_cvt_i32_i16: i32 i16": lambda a: a,
    "v_cvt_u32_u16: u32 u16": lambda a: a,
    "v_and_b16: u16 u16 u16": and_,
    "v_or_b16: u16 u16 u16": or_,
    "v_xor_b16: u16 u16 u16": xor,
    "v_xor3_b32: u32 u32 u32 u32": lambda a, b, c: a ^ b ^ c,
    "v_prng_b32: u32 u32": lambda a: 2 * a ^ (a >> 31) * 197,
    "v_sat_pk_u8_i16: u16 u32": lambda a: joined((clip(n, 0, 255) for n in parts(a, 16, True)), 8),
    "v_and_b32: u32 u32 u32": and_,
    "v_or_b32: u32 u32 u32": or_,
    "v_xor_b32: u32 u32 u32": xor,
    "v_xnor_b32: u32 u32 u32": lambda a, b: ~a ^ b,
    "v_mul_lo_u16: u16 u16 u16": mul,
    "v_mul_lo_u32: u32 u32 u32": mul,
    "v_mul_hi_u32: u32 u32 u32": lambda a, b: a * b >> 32,
    "v_mul_hi_i32: i32 i32 i32": lambda a, b: a * b >> 32,
    "v_mul_u32_u24: u32! u32 u32": _u24,
    "v_mul_i32_i24: i32! i32 i32": _i24,
    "v_mul_hi_u32_u24: u32 u32 u32": lambda a, b: _u24(a, b) >> 32,
    "v_mul_hi_i32_i24: i32 i32 i32": lambda a, b: _i24(a, b) >> 32,
    "v_mad_u32_u24: u32! u32 u32 u32": lambda a, b, c: _u24(a, b) + c,
    "v_mad_i32_i24: i32! i32 i32 i32": lambda a, b, c: _i24(a, b) + c,
    "v_mad_u16 v_mad_legacy_u16: u16! u16 u16 u16": lambda a, b, c: a * b + c,
    "v_mad_i16 v_mad_legacy_i16: i16! i16 i16 i16": lambda a, b, c: a * b + c,
    "v_mad_u32_u16: u32! u16 u16 u32": lambda a, b, c: a * b + c,
    "v_mad_i32_i16: i32! i16 i16 i32": lambda a, b, c: a * b + c,
    "v_bcnt_u32_b32: u32 u32 u32": lambda a, b: a.bit_count() + b,
    "v_bfm_b32: u32 u32 u32": lambda a, b: 2 ** (a % 32) - 1 << b % 32,
    "v_bfe_u32: u32 u32 u32 u32": lambda a, b, c: extract(a, b % 32, c % 32, False),
    "v_bfe_i32: i32 i32 u32 u32": lambda a, b, c: extract(a, b % 32, c % 32, True),
    "v_bfi_b32: u32 u32 u32 u32": lambda a, b, c: c ^ a & (b ^ c),
    "v_alignbit_b32: u32 u32 u32 u32": lambda a, b, c: joined((b, a), 32) >> c % 32,
    "v_alignbyte_b32: u32 u32 u32 u32": lambda a, b, c: joined((b, a), 32) >> c % 4 * 8,
    "v_perm_b32: u32 u32 u32 u32": _permute,
    "v_lerp_u8: u32 u32 u32 u32": _average,
    "v_sad_u8: u32! u32 u32 u32": lambda a, b, c: _distance(a, b, 8) + c,
    "v_sad_hi_u8: u32! u32 u32 u32": lambda a, b, c: _distance(a, b, 8) * 65536 + c,
    "v_sad_u16: u32! u32 u32 u32": lambda a, b, c: _distance(a, b, 16) + c,
    "v_sad_u32: u32! u32 u32 u32": lambda a, b, c: abs(a - b) + c,
    "v_msad_u8: u32! u32 u32 u32": lambda a, b, c: _distance(a, b, 8, skip_zero=True) + c,
    "v_mad_u32: u32 u32 u32 u32": lambda a, b, c: a * b + c,
    "v_mad_nc_u64_u32: u64 u32 u32 u64": lambda a, b, c: a * b + c,
    "v_mad_nc_i64_i32: i64 i32 i32 i64": lambda a, b, c: a * b + c,
    "v_add_nc_u64: u64 u64 u64": add,
    "v_sub_nc_u64: u64 u64 u64": sub,
    "v_mul_u64: u64 u64 u64": mul,
    "v_sat_pk4_i4_i8: u16 u32": lambda a: joined((clip(n, -8, 7) for n in parts(a, 8, True)), 4),
    "v_sat_pk4_u4_u8: u16 u32": lambda a: joined((min(n, 15) for n in parts(a, 8)), 4),
    "v_xad_u32: u32 u32 u32 u32": lambda a, b, c: (a ^ b) + c,
    "v_add3_u32: u32 u32 u32 u32": lambda a, b, c: a + b + c,
    "v_or3_b32: u32 u32 u32 u32": lambda a, b, c: a | b | c,
    "v_and_or_b32: u32 u32 u32 u32": lambda a, b, c: a & b | c,
    "v_lshl_or_b32: u32 u32 u32 u32": lambda a, b, c: a << b % 32 | c,
    "v_lshl_add_u32: u32 u32 u32 u32": lambda a, b, c: (a << b % 32) + c,
    "v_add_lshl_u32: u32 u32 u32 u32": lambda a, b, c: a + b << c % 32,
    # The manual allows shifts up to 4.
    "v_lshl_add_u64: u64 u64 u32 u64": lambda a, b, c: (a << b % 8) + c if b % 8 <= 4 else None,
    "v_cvt_pk_u16_u32: u32 u32 u32": lambda *ab: joined((min(n, 65535) for n in ab), 16),
    "v_cvt_pk_i16_i32: u32 i32 i32": lambda *ab: joined((clip(n, -32768, 32767) for n in ab), 16),
    "v_ashr_pk_i8_i32: u16 i32 i32 u32": lambda a, b, c: joined(
        (clip(n >> c % 32, -128, 127) for n in (a, b)), 8
    ),
    "v_ashr_pk_u8_i32: u16 i32 i32 u32": lambda a, b, c: joined(
        (clip(n >> c % 32, 0, 255) for n in (a, b)), 8
    ),
}
for _type in ("u64", "i64"):
    INTEGER_OPS |= {f"v_{pick.__name__}_{_type}: {_type} {_type} {_type}": pick for pick in (min, max)}
for _type in ("u16", "i16", "u32", "i32"):
    _low = -(2 ** (int(_type[1:]) - 1)) * (_type[0] == "i")
    _range = _low, _low + 2 ** int(_type[1:]) - 1
    INTEGER_OPS |= {
        f"v_add_min_{_type}: {_type} {_type} {_type} {_type}": lambda a, b, c, r=_range: min(
            clip(a + b, *r), c
        ),
        f"v_add_max_{_type}: {_type} {_type} {_type} {_type}": lambda a, b, c, r=_range: max(
            clip(a + b, *r), c
        ),
        f"v_add_{_type}: {_type}! {_type} {_type}": add,
        f"v_sub_{_type}: {_type}! {_type} {_type}": sub,
        f"v_subrev_{_type}: {_type}! {_type} {_type}": lambda a, b: b - a,
        f"v_min_{_type}: {_type} {_type} {_type}": min,
        f"v_max_{_type}: {_type} {_type} {_type}": max,
        f"v_min3_{_type}: {_type} {_type} {_type} {_type}": min,
        f"v_max3_{_type}: {_type} {_type} {_type} {_type}": max,
        f"v_med3_{_type}: {_type} {_type} {_type} {_type}": lambda *abc: sorted(abc)[1],
        f"v_minmax_{_type}: {_type} {_type} {_type} {_type}": lambda a, b, c: max(min(a, b), c),
        f"v_maxmin_{_type}: {_type} {_type} {_type} {_type}": lambda a, b, c: min(max(a, b), c),
    }
for _n, _count in ((16, "u16"), (32, "u32"), (64, "u32")):
    INTEGER_OPS |= {
        f"v_lshlrev_b{_n}: u{_n} {_count} u{_n}": lambda a, b, n=_n: b << a % n,
        f"v_lshrrev_b{_n}: u{_n} {_count} u{_n}": lambda a, b, n=_n: b >> a % n,
        f"v_ashrrev_i{_n}: i{_n} {_count} i{_n}": lambda a, b, n=_n: b >> a % n,
    }
for _n in (16, 8, 4):
    INTEGER_OPS |= {
        f"v_dot{32 // _n}_u32_u{_n}: u32! u32 u32 u32": dot(_n, False, False),
        f"v_dot{32 // _n}_i32_i{_n}: i32! u32 u32 i32": dot(_n, True, True),
        f"v_dot{32 // _n}c_i32_i{_n}: i32 u32 u32 i32D": dot(_n, True, True),
    }
