"""Packed, mixed-precision and dot-product instructions (CDNA4 manual, 6.7, 12.10 and 13.3.6)."""

from dataclasses import replace
from itertools import product

import numpy as np
from proofs.bench import Case, in_both_waves, lane_bits
from proofs.isa.float_ops import fma
from proofs.isa.integer_ops import dot
from proofs.isa.operations import OPERATIONS, encode, on_integers, pack, seeded, written
from proofs.isa.vector import in_register, span
from proofs.values import bits_of, dtype_of, noise, operands

from support.cdna import RDNA, TARGETS

_ROUNDS = 6
_NAMES = """mad_i16 mul_lo_u16 add_i16 sub_i16 lshlrev_b16 lshrrev_b16 ashrrev_i16 max_i16 min_i16 mad_u16 add_u16
sub_u16 max_u16 min_u16 fma_f16 add_f16 mul_f16 min_f16 max_f16 fma_f32 mul_f32 add_f32 minimum3_f16 maximum3_f16
minimum_f16 maximum_f16 min_num_f16 max_num_f16 min3_num_f16 max3_num_f16 add_bf16 mul_bf16 fma_bf16 min_num_bf16
max_num_bf16 min3_i16 min3_u16 max3_i16 max3_u16 add_min_i16 add_min_u16 add_max_i16 add_max_u16"""
_PACKED = [OPERATIONS[f"v_{name}"] for name in _NAMES.split()]


def _halves(kinds, rng):
    """For each source, rounds x lanes x 2."""
    return [column.reshape(_ROUNDS, 64, 2) for column in operands(kinds, _ROUNDS * 128, rng)]


def _case(code, sources, result, width, rng, low=0, old=None):
    given = {f"v{2 * n}": values for n, values in enumerate(sources)}
    given["exec"] = noise(rng, _ROUNDS, np.uint64)
    given["v6"] = noise(rng, (_ROUNDS, 64), np.uint64 if width == 64 else np.uint32) if old is None else old
    return Case(code, given, {"v6": written(result, width, given["v6"], low, True, lane_bits(given["exec"]))})


def _packed(operation, variant, rng):
    sources, floats = _halves(operation.sources, rng), "f" in operation.result
    count, size = len(sources), 2 * sources[0].itemsize
    texts, values = [span("v", 2 * n, size) for n in range(count)], list(sources)
    choices = {"op_sel": [0] * count, "op_sel_hi": [1] * count}
    if variant:
        keys = [*choices, *["neg_lo", "neg_hi"] * floats]
        choices = {key: rng.integers(2, size=count).tolist() for key in keys}
    if variant == "constant":
        # An inline constant fills the low half only, which is why compilers clear its bit of op_sel_hi.
        texts[1], values[1] = (
            ("-4.0", np.full_like(sources[1], -4)) if floats else ("3", np.full_like(sources[1], 3))
        )
        choices["op_sel"][1] = choices["op_sel_hi"][1] = 0
    if variant == "scalar":
        n = rng.integers(count)
        texts[n], values[n] = span("s", 4, size), np.broadcast_to(sources[n][:, :1], sources[n].shape)
    if variant == "literal":
        n = rng.integers(count)
        texts[n], values[n] = (
            "0xc2345678",
            np.full_like(bits_of(sources[n]), [0x5678, 0xC234]).view(sources[n].dtype),
        )
    clamp = variant == "clamp" and (floats or operation.saturates)
    results = []
    for select, negate in (("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi")):
        picked = [source[..., half] for source, half in zip(values, choices[select], strict=True)]
        signed = [-a if flip else a for a, flip in zip(picked, choices.get(negate, [0] * count), strict=True)]
        results.append(operation.bits(signed, clamp)[0])
    modifiers = " ".join(f"{key}:{bits}" for key, bits in choices.items()) + " clamp" * clamp
    code = f"v_pk_{operation.name[2:]} {span('v', 6, size)}, {', '.join(texts)} {modifiers}"
    case = _case(code, sources, pack(results, 4 * size), 8 * size, rng)
    if variant == "scalar":
        case.given["s4"] = sources[n][:, 0]
    return case


def _moves(rng):
    a, b = _halves(["u32", "u32"], rng)
    for first, second in np.ndindex(2, 2):
        result = pack([encode(a[..., first], "u32"), encode(b[..., second], "u32")], 32)
        yield _case(f"v_pk_mov_b32 v[6:7], v[0:1], v[2:3] op_sel:[{first},{second}]", [a, b], result, 64, rng)
    a, b, c = _halves(["f16"] * 3, rng)
    result = pack([encode(fma(a, b, c)[..., half], "f16") for half in (0, 1)], 16)
    yield _case("v_pk_fmac_f16 v6, v0, v2", [a, b], result, 32, rng, old=c.view(np.uint32)[..., 0])


def _mixed(name, kind, low, rng):
    """op_sel_hi makes a source a half, op_sel says which, and neg_hi is ABS."""
    narrow, high = rng.integers(2, size=(2, 3))
    values = [
        a[..., 0]
        for a in _halves(
            [name.rpartition("_")[2].replace("32", "16") if bit else "f32" for bit in narrow], rng
        )
    ]
    sources = [in_register(a, rng, 16 * int(half)) for a, half in zip(values, high, strict=True)]
    texts = []
    for n, sign in enumerate(rng.choice(["{}", "-{}", "|{}|", "-|{}|"], 3)):
        size = abs(values[n]) if "|" in sign else values[n]
        values[n] = (-size if "-" in sign else size).astype(np.float32)
        texts.append(sign.format(f"v{2 * n}"))
    clamp = rng.random() < 0.25
    code = f"{name} v6, {', '.join(texts)} op_sel:{(high & narrow).tolist()} op_sel_hi:{narrow.tolist()}"
    return _case(
        code + " clamp" * clamp, sources, encode(fma(*values), kind, clamp), int(kind[-2:]), rng, low
    )


def _mixed_with_literal(rng):
    """RDNA: op_sel_hi makes the literal two halves, as it does a register. LLVM assembles only 16 bits of it."""
    a, c = (each[..., 0] for each in _halves(["f32", "f32"], rng))
    halves = np.uint16([0x5678, 0])
    for narrow, high in ((0, 0), (1, 0), (1, 1)):
        b = np.full_like(a, halves.view(np.float16)[high] if narrow else halves.view(np.float32)[0])
        code = f"v_fma_mix_f32 v6, v0, 0x5678, v2 op_sel:[0,{high},0] op_sel_hi:[0,{narrow},0]"
        yield replace(_case(code, [a, c], encode(fma(a, b, c), "f32"), 32, rng), targets=RDNA)


def _dots(rng):
    """On small integers, since the manual does not fix the rounding between the terms."""
    for kind in ("f16", "bf16"):
        a, b = rng.integers(-100, 100, (2, _ROUNDS, 64, 2)).astype(dtype_of(kind))
        c = rng.integers(1, 1000, (_ROUNDS, 64)).astype(np.float32)
        result = encode((a.astype(np.float64) * b.astype(np.float64)).sum(axis=2) + c, "f32")
        yield _case(f"v_dot2_f32_{kind} v6, v0, v2, v4", [a, b, c], result, 32, rng)
        yield _case(f"v_dot2c_f32_{kind} v6, v0, v2", [a, b], result, 32, rng, old=bits_of(c))


def _dots_of_either_sign(rng):
    """RDNA: neg_lo makes a source's parts signed."""
    for bits, a_sign, b_sign, clamp in product((8, 4), (0, 1), (0, 1), (False, True)):
        sources = [a[..., 0] for a in _halves(["u32", "u32", "i32"], rng)]
        result = encode(on_integers(dot(bits, a_sign, b_sign))(*sources), "i32", clamp)
        code = f"v_dot{32 // bits}_i32_iu{bits} v6, v0, v2, v4 neg_lo:[{a_sign},{b_sign},0]"
        yield _case(code + " clamp" * clamp, sources, result, 32, rng)


def _cases(rng):
    for operation in _PACKED:
        for variant in (None, "select", "select", "select", "constant", "scalar", "clamp"):
            yield _packed(operation, variant, rng)
        yield replace(_packed(operation, "literal", rng), targets=RDNA)
    mixes = [("v_fma_mix_f32", "f32", 0), ("v_fma_mix_f32_bf16", "f32", 0)]
    mixes += [
        (f"v_fma_mix{half}_{kind}", kind, 16 * (half == "hi"))
        for half in ("lo", "hi")
        for kind in ("f16", "bf16")
    ]
    yield from (_mixed(*form, rng) for form in mixes for _ in range(8))
    yield from _mixed_with_literal(rng)
    yield from _moves(rng)
    yield from (replace(case, targets=TARGETS) for case in _dots(rng))
    yield from _dots_of_either_sign(rng)


def cases():
    return in_both_waves(_cases(seeded("packed")))
