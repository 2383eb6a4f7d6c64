"""The rounding modes and FP16_OVFL (CDNA4 manual, 3.5 and 6.4), against arithmetic on fractions."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import islice, product

import numpy as np
from proofs.bench import Case
from proofs.dialects import RDNA4
from proofs.isa.operations import seeded
from proofs.isa.vector import span
from proofs.values import bits_of, dtype_of, mixed

from support.cdna import RDNA

_ROUNDS = 3
# By the value of MODE's field.
_DIRECTIONS = (round, math.ceil, math.floor, math.trunc)
# The opcode, its result, its sources, and what it computes.
_OPERATIONS = (
    *((f"v_add_{kind}", kind, [kind] * 2, lambda a, b: a + b) for kind in ("f16", "f32", "f64")),
    *((f"v_mul_{kind}", kind, [kind] * 2, lambda a, b: a * b) for kind in ("f16", "f32", "f64")),
    *((f"v_fma_{kind}", kind, [kind] * 3, lambda a, b, c: a * b + c) for kind in ("f16", "f32", "f64")),
    ("v_cvt_f16_f32", "f16", ["f32"], lambda a: a),
    ("v_cvt_f32_f64", "f32", ["f64"], lambda a: a),
    ("v_cvt_f32_i32", "f32", ["i32"], lambda a: a),
    ("v_cvt_f32_u32", "f32", ["u32"], lambda a: a),
    ("v_cvt_f16_u16", "f16", ["u16"], lambda a: a),
    ("v_rndne_f32", "f32", ["f32"], lambda a: Fraction(round(a))),
)


def rounded(exact, kind, direction=round, saturate=False):
    """A fraction that is not zero, as a float."""
    info = np.finfo(dtype_of(kind))
    size = abs(exact)
    power = size.numerator.bit_length() - size.denominator.bit_length()
    step = Fraction(2) ** (max(power - (size < Fraction(2) ** power), info.minexp) - info.nmant)
    nearest = abs(direction(exact / step) * step)
    away = direction is round or abs(direction(Fraction(1 if exact > 0 else -1, 2))) == 1
    if nearest > Fraction(float(info.max)):
        nearest = math.inf if away and not saturate else info.max
    return float(nearest) if exact > 0 else -float(nearest)


def _registers(values):
    bits = bits_of(values).reshape(_ROUNDS, 64)
    return bits if bits.itemsize == 8 else bits.astype(np.uint32)


def _case(name, result, sources, function, direction, saturate):
    rng = seeded(name)
    rows = (
        (*values, rounded(exact, result, _DIRECTIONS[direction], saturate))
        for values in zip(*(mixed(kind, 8 * 64 * _ROUNDS, rng) for kind in sources), strict=True)
        if np.isfinite(values).all() and (exact := function(*(Fraction(value.item()) for value in values)))
    )
    *columns, expected = zip(*islice(rows, 64 * _ROUNDS), strict=True)
    given = {
        f"v{2 * n}": _registers(np.array(column, dtype_of(kind)))
        for n, (column, kind) in enumerate(zip(columns, sources, strict=True))
    }
    texts = [span("v", 2 * n, dtype_of(kind).itemsize) for n, kind in (*[(4, result)], *enumerate(sources))]
    # The other field is set against it.
    single = result == "f32" and sources != ["f64"]
    fields = (direction, 3 - direction) if single else (3 - direction, direction)
    mode = {
        "float_round_mode_32": fields[0],
        "float_round_mode_16_64": fields[1],
        "fp16_overflow": int(saturate),
    }
    code = f"v_mov_b32 v8, 0\n> {name} {', '.join(texts)}"
    return Case(code, given, {"v8": _registers(np.array(expected, dtype_of(result)))}, mode=mode)


def _set_by_instruction(case):
    """S_ROUND_MODE takes both fields, and overrides the descriptor's."""
    mode = dict(case.mode)
    fields = mode.pop("float_round_mode_32") | mode.pop("float_round_mode_16_64") << 2
    return replace(case, code=f"> s_round_mode {fields}\n{case.code}", targets=RDNA, mode=mode, wave=32)


def _on_scalar_unit(case):
    """RDNA4's scalar floats obey the same fields. Each lane becomes a round."""
    given, expected = (
        {f"s{int(name[1:]) + 20}": values.ravel() for name, values in registers.items()}
        for registers in (case.given, case.expected)
    )
    name = case.subjects[0].split()[0].replace("v_", "s_", 1)
    return Case(f"{name} {', '.join([*expected, *given])}", given, expected, RDNA4, case.mode, wave=32)


def _halves(*values):
    return np.resize(bits_of(np.array(values, np.float16)), (1, 64)).astype(np.uint32)


def cases():
    for (name, result, sources, function), direction in product(_OPERATIONS, range(4)):
        for saturate in (False, True)[: 1 + (result == "f16")]:
            case = _case(name, result, sources, function, direction, saturate)
            yield from (case, _set_by_instruction(case), _on_scalar_unit(case))
    # Under FP16_OVFL a true infinity stays, in either half.
    low, high = _halves(np.inf, 60000, -60000, 1), _halves(60000, -np.inf, 2, -60000)
    expected = _halves(np.inf, 65504, -65504, 2) | _halves(65504, -np.inf, 4, -65504) << 16
    yield Case(
        "v_pk_add_f16 v1, v0, v0", {"v0": low | high << 16}, {"v1": expected}, mode={"fp16_overflow": 1}
    )
    # gfx90a's dot products have no denormals.
    given = {"v0": _halves(2.0**-20, 2.0**-14), "v1": _halves(4)}
    for targets, first in (("gfx90a",), 0), (("gfx942", "gfx950"), 2.0**-18):
        sums = np.resize(np.float32([first, 2.0**-12]), (1, 64))
        yield Case("v_dot2_f32_f16 v2, v0, v1, 0", given, {"v2": sums}, targets)
