"""How every float matrix instruction rounds, and gfx950's F8F6F4 forms (CDNA4 manual, 7.1.5 and 7.2.1)."""

from itertools import product

import ml_dtypes
import numpy as np
from proofs.bench import LANES, Case, Loose
from proofs.isa import matrix_rules
from proofs.isa.matrix import (
    PAIRS,
    Form,
    input_places,
    laid_out,
    output_places,
    register_text,
    sparse_b_places,
)
from proofs.isa.operations import seeded
from proofs.tools import claimed
from proofs.values import bits_of, edges, noise

from support.cdna import TARGETS

#: Fractions are slow, so this many results of each product are worked out.
_CHECKED = 24
_STYLES = ("uniform", "spread", "tiny", "wild")
# By the value of CBSZ for A, and of BLGP for B.
_ANY_FORMAT = (
    *(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2),
    *(ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn, ml_dtypes.float4_e2m1fn),
)


def _numbers(style, shape, dtype, rng):
    info = ml_dtypes.finfo(dtype)
    values = rng.uniform(-1, 1, shape)
    if style == "spread":
        values *= 2.0 ** rng.integers(max(info.minexp - 2, -20), min(info.maxexp - 1, 20), shape)
    if style == "tiny":  # products and sums around the smallest normal f32, or the format's own
        values *= 2.0 ** (max(info.minexp, -66) + rng.integers(-3, 4, shape))
    if style == "wild":
        values = np.where(rng.random(shape) < 0.03, rng.choice(edges("f32", False), shape), values)
    return values.astype(dtype)


def _addend(style, shape, rng):
    values = _numbers(style, shape, np.float32, rng)
    return values * np.float32(2.0**-63) if style == "tiny" else values


def _some_results(c, places, rng, rule):
    """The registers of D, of which a few count. `rule` takes a result's block, row and column."""
    d, care = np.zeros_like(c), np.zeros(c.shape, np.uint32)
    for flat in rng.choice(c.size, _CHECKED, replace=False):
        where = np.unravel_index(flat, c.shape)
        d[where] = rule(*where)
        # Only the aligned rule says which NaN.
        care[where] = 0x7FC00000 if np.isnan(d[where]) and bits_of(d[where]) != 0xFFC00000 else 0xFFFFFFFF
    return Loose(laid_out(bits_of(d), places, np.uint32), laid_out(care, places, np.uint32))


def rule_for(form, target):
    if form.a_kind == "f32":
        return matrix_rules.fused
    if target == "gfx90a":
        group = min(form.depth * form.size * form.blocks // 64, 4)
        return lambda a, b, c: matrix_rules.pairwise(a, b, c, form.a_type, group)
    group = {"xf32": 4, "f16": 8, "bf16": 8}.get(form.a_kind, 16)

    def rule(a, b, c):
        if form.a_kind == "xf32":
            a, b = ((bits_of(x) >> 13 << 13).view(np.float32) for x in (a, b))
        return matrix_rules.aligned(a, b, c, (form.a_type, form.b_type), group)

    return rule


def _rounding(name, target, style, rng):
    form, sparse = Form.of(name, target), "smfmac" in name
    blocks, size, depth = form.blocks, form.size, form.depth
    a = _numbers(style, (blocks, size, depth >> sparse), form.a_type, rng)
    b = _numbers(style, (blocks, size, depth), form.b_type, rng)
    c, outputs = _addend(style, (blocks, size, size), rng), output_places(blocks, size, 4)
    given = {
        "v0": laid_out(c, outputs, np.float32),
        "v32": laid_out(a, input_places(*a.shape), a.dtype),
        "v40": laid_out(
            b, sparse_b_places(size, depth, b.dtype) if sparse else input_places(*b.shape), b.dtype
        ),
    }
    texts = [register_text(*item) for item in given.items()]
    columns = np.broadcast_to(np.arange(depth), b.shape)
    if sparse:
        indices = PAIRS[rng.integers(6, size=(1, size, depth // 4))].reshape(a.shape)
        columns = np.arange(depth // 2) // 2 * 4 + indices
        by_lane = laid_out(indices, input_places(*a.shape), np.uint32)
        given["v49"] = (by_lane << 2 * np.arange(by_lane.shape[2], dtype=np.uint32)).sum(2, dtype=np.uint32)
    rule = rule_for(form, target)
    d = _some_results(c, outputs, rng, lambda n, i, j: rule(a[n, i], b[n, j][columns[n, i]], c[n, i, j]))
    return Case(f"{name} {', '.join(texts)}, {'v49' if sparse else texts[0]}", given, {"v0": d}, (target,))


def _packed(values):
    """The registers of a matrix with a row for each line. A lane has 32 items, or two runs of 16 bytes."""
    (size, depth), width = values.shape, ml_dtypes.finfo(values.dtype).bits
    item, group = np.arange(32), LANES[:, None] // size
    k = 16 * group + item % 16 + item // 16 * depth // 2 if width == 8 else 32 * group + item
    codes = bits_of(values)[LANES[:, None] % size, k]
    bits = np.unpackbits(codes[..., None], axis=2, bitorder="little")[..., :width]
    return np.packbits(bits.reshape(64, -1), axis=1, bitorder="little").view(np.uint32)[None]


def _any_format(name, formats, rng):
    size, scaled = 16 if "16x16" in name else 32, "scale" in name
    depth, dtypes = 2048 // size, [_ANY_FORMAT[n] for n in formats]
    a, b = (_numbers("spread", (size, depth), dtype, rng) for dtype in dtypes)
    c, outputs = _addend("spread", (1, size, size), rng), output_places(1, size, 4)
    given = {"v0": laid_out(c, outputs, np.float32), "v32": _packed(a), "v40": _packed(b)}
    texts = [register_text(*item) for item in given.items()]
    code, shifts = f"{name} {', '.join(texts)}, {texts[0]}", np.zeros((2, 64))
    if scaled:
        scales, chosen = noise(rng, (2, 64, 4), np.uint8) % 16 + 120, rng.integers(4, size=2)
        scales[rng.random(scales.shape) < 0.03] = rng.choice([0, 254, 255])
        given |= {"v50": scales[:1], "v51": scales[1:]}
        picked = scales[[0, 1], :, chosen]
        shifts = np.where(picked == 255, np.nan, picked - 127.0)
        low, high = chosen % 2, chosen // 2
        code += f", v50, v51 op_sel:[{low[0]},{low[1]},0] op_sel_hi:[{high[0]},{high[1]},0]"
    lanes = np.arange(depth) // 32 * size

    def rule(_, i, j):
        return matrix_rules.aligned(
            a[i], b[j], c[0, i, j], dtypes, 16, list(shifts[0, lanes + i] + shifts[1, lanes + j])
        )

    code += f" cbsz:{formats[0]} blgp:{formats[1]}"
    return Case(code, given, {"v0": _some_results(c, outputs, rng, rule)}, ("gfx950",))


def _overflows():
    """FP16_OVFL clamps a result that overflows, but not one that was infinite before (CDNA3 manual, 7.1.5)."""
    largest, every = np.finfo(np.float32).max, (1, 64, 4)
    c = np.resize(np.float32([largest, np.inf, -largest, 1]), every)
    factors = np.resize(np.array([2.0**62, 0, 0, 0], ml_dtypes.bfloat16), every)
    whole, bytes_ = np.resize(np.int32([2**31 - 5, 7]), every), np.full((1, 64, 8), 2, np.int8)
    for clamp in (0, 1):
        options = TARGETS[1:], {"fp16_overflow": clamp}
        d = np.resize(np.float32([largest if clamp else np.inf, np.inf, 2.0**124 - largest, 2.0**124]), every)
        code = "v_mfma_f32_4x4x4_16b_bf16 v[0:3], v[4:5], v[4:5], v[0:3]"
        yield Case(code, {"v0": c, "v4": factors}, {"v0": d}, *options)
        d = np.resize(np.int32([2**31 - 1 if clamp else 123 - 2**31, 135]), every)
        code = "v_mfma_i32_16x16x32_i8 v[0:3], v[4:5], v[4:5], v[0:3]"
        yield Case(code, {"v0": whole, "v4": bytes_}, {"v0": d}, *options)


def cases():
    for target in TARGETS:
        for name in sorted(name for name in claimed(target) if "mfma" in name and "_f32_" in name):
            rng = seeded(name + target)
            if name.endswith("f8f6f4"):
                yield from (_any_format(name, formats, rng) for formats in product(range(5), repeat=2))
            else:
                styles = _STYLES[:-1] if Form.of(name, target).a_kind == "f32" else _STYLES
                yield from (_rounding(name, target, style, rng) for style in styles)
    yield from _overflows()
