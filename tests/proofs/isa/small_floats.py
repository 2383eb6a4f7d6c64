"""fp8, bf8 and fp4 conversions, against ml_dtypes.

gfx942 has the FNUZ formats (CDNA3 manual, 7.2) and gfx950 the OCP ones (CDNA4 manual, 7.3 and 12.11), as has
gfx1201.
"""

from itertools import product

import ml_dtypes
import numpy as np
from proofs.bench import Case, Loose, in_both_waves
from proofs.isa.operations import encode, pack, seeded, written
from proofs.isa.vector import span
from proofs.values import bits_of, dtype_of, mixed, noise

FORMATS = {
    "gfx942": {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz},
    "gfx950": {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2, "fp4": ml_dtypes.float4_e2m1fn},
    "gfx1201": {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2},
}
# How the code picks each byte of a source, each half of a source, each half of the result, and each byte of it.
_CDNA_SELECTS = (
    [f" src0_sel:BYTE_{n}" for n in range(4)],
    [f" src0_sel:WORD_{n}" for n in range(2)],
    [f"v6, -v0, v2 op_sel:[0,0,{n}]" for n in range(2)],
    [f"op_sel:[0,0,{n % 2},{n // 2}]" for n in range(4)],
)
_RDNA_SELECTS = (
    [f" byte_sel:{n}" for n in range(4)],
    [".l", ".h"],
    [f"v6.{half}, -v0, v2" for half in "lh"],
    [f"byte_sel:{n}" for n in range(4)],
)
_ROUNDS = 20


def _width(dtype):
    return ml_dtypes.finfo(dtype).bits


def _value(words, number, dtype):
    width = _width(dtype)
    return (words >> number * width & (1 << width) - 1).astype(np.uint8).view(dtype).astype(np.float64)


def _every_code(rng):
    """Words in which each byte takes all of its values."""
    return (
        np.stack([rng.permutation(256) for _ in range(4)], axis=1)
        .astype(np.uint8)
        .view(np.uint32)
        .reshape(4, 64)
    )


def _around_every_code(dtype, rng):
    """Each value of the format, each midpoint, the floats beside the midpoints, and then anything."""
    values = np.unique(_value(np.arange(256), 0, dtype))
    values = values[np.isfinite(values)]
    values = np.concatenate([[2 * values[0] - values[1]], values, [2 * values[-1] - values[-2]]])
    middles = ((values[1:] + values[:-1]) / 2).astype(np.float32)
    near = [values, middles, np.nextafter(middles, np.inf), np.nextafter(middles, -np.inf)]
    chosen = np.concatenate([*near, mixed("f32", 64 * _ROUNDS, rng)], dtype=np.float32)[: 64 * _ROUNDS]
    return rng.permutation(chosen).reshape(_ROUNDS, 64)


def _rounded(values, dtype, saturate):
    """To nearest even. Overflow gives the largest value under FP16_OVFL, else infinity or, lacking one, NaN."""
    largest, width = float(ml_dtypes.finfo(dtype).max), _width(dtype)
    result = np.where(saturate | (width == 4), np.clip(values, -largest, largest), values).astype(dtype)
    bits, care = bits_of(result).astype(np.uint64), np.full(values.shape, (1 << width) - 1, np.uint64)
    if "fnuz" not in np.dtype(dtype).name:
        care[np.isnan(result)] = 0x7F if "e4" in np.dtype(dtype).name else 0x7E
        care[np.isnan(values) & (width == 4)] = 0  # fp4 has no NaN
    return Loose(bits, care, np.zeros_like(care))


def _case(target, code, given, result, width, low=0, saturate=False):
    old = noise(seeded(code), result.bits.shape, np.uint64 if width == 64 else np.uint32)
    mode = {"fp16_overflow": 1} if saturate else {}
    return Case(
        code, given | {"v6": old}, {"v6": written(result, width, old, low, keep=True)}, (target,), mode
    )


def _unscaled(target, name, dtype, rng):
    from_byte, from_half, to_half, to_byte = _RDNA_SELECTS if target == "gfx1201" else _CDNA_SELECTS
    words = _every_code(rng)
    single = [encode(_value(words, n, dtype), "f32") for n in range(4)]
    for n, select in [(0, ""), *enumerate(from_byte)]:
        yield _case(target, f"v_cvt_f32_{name} v6, v0{select}", {"v0": words}, single[n], 32)
    for n, select in ((0, ""), (0, from_half[0]), (2, from_half[1])):
        yield _case(
            target, f"v_cvt_pk_f32_{name} v[6:7], v0{select}", {"v0": words}, pack(single[n : n + 2], 32), 64
        )
    a, b = _around_every_code(dtype, rng), _around_every_code(dtype, rng)
    for high, saturate in product((0, 1), (False, True)):
        # A gfx1201 saturates what overflows, and not what was infinite.
        halves = [_rounded(x, dtype, saturate & ~(np.isinf(x) & (target == "gfx1201"))) for x in (-a, b)]
        result = pack(halves, 8)
        code = f"v_cvt_pk_{name}_f32 {to_half[high]}"
        yield _case(target, code, {"v0": a, "v2": b}, result, 16, 16 * high, saturate)
    # Stochastic rounding adds the top random bits below the last kept one and truncates.
    dropped, info = 23 - ml_dtypes.finfo(dtype).nmant, ml_dtypes.finfo(dtype)
    a = (rng.choice([-1, 1], a.shape) * 2 ** rng.uniform(info.minexp, info.maxexp - 2, a.shape)).astype(
        np.float32
    )
    random = noise(rng, a.shape)
    result = _rounded(
        (bits_of(a) + (random >> 32 - dropped) >> dropped << dropped).view(np.float32), dtype, False
    )
    for byte in range(4):
        code = f"v_cvt_sr_{name}_f32 v6, v0, v2 {to_byte[byte]}"
        yield _case(target, code, {"v0": a, "v2": random}, result, 8, 8 * byte)


def _scales(shape, rng):
    """Only a scale's exponent counts."""
    powers = 2.0 ** rng.integers(-3, 4, shape)
    return powers, (powers * rng.uniform(1, 1.9, shape)).astype(np.float32)


def _scaled_up(name, dtype, rng):
    words, width = _every_code(rng), _width(dtype)
    powers, scales = _scales(words.shape, rng)
    given = {"v0": words, "v2": scales}
    for kind in ("f32", "f16", "bf16"):
        size = 8 * dtype_of(kind).itemsize
        values = [encode(_value(words, n, dtype) * powers, kind) for n in range(32 // width)]
        for n in range(16 // width):
            code = f"v_cvt_scalef32_pk_{kind}_{name} {span('v', 6, size // 4)}, v0, v2 op_sel:[{n % 2},{n // 2},0]"
            yield _case("gfx950", code, given, pack(values[2 * n : 2 * n + 2], size), 2 * size)
        for n, high in product(range(4), range(32 // size)):
            code = f"v_cvt_scalef32_{kind}_{name} v6, v0, v2 op_sel:[{n % 2},{n // 2},{high}]"
            yield _case("gfx950", code, given, values[n], size, 16 * high)


def _scaled_down(name, dtype, rng):
    width = _width(dtype)
    for kind, n, saturate in product(("f32", "f16", "bf16"), range(16 // width), (False, True)):
        powers, scales = _scales((_ROUNDS, 64), rng)
        a, b = ((_around_every_code(dtype, rng) * powers).astype(dtype_of(kind)) for _ in range(2))
        result = pack([_rounded(x.astype(np.float64) / powers, dtype, saturate) for x in (a, b)], width)
        given = {"v0": a, "v2": b} if kind == "f32" else {"v0": np.stack([a, b], axis=2)}
        select = [0, 0, n % 2, n // 2] if width == 4 else [0] * (1 + len(given)) + [n]
        code = f"v_cvt_scalef32_pk_{name}_{kind} v6, {', '.join(given)}, v4 op_sel:{select}"
        yield _case("gfx950", code, given | {"v4": scales}, result, 2 * width, 2 * width * n, saturate)


def cases():
    rng = seeded("small floats")
    for target, name in product(FORMATS, ("fp8", "bf8")):
        yield from in_both_waves(_unscaled(target, name, FORMATS[target][name], rng))
    for name, dtype in FORMATS["gfx950"].items():
        yield from _scaled_up(name, dtype, rng)
        yield from _scaled_down(name, dtype, rng)
