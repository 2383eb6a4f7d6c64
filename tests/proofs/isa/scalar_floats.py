"""The floats in scalar registers of RDNA3.5 and later, by the models of the vector opcodes that have the same names.

The scalar unit's are s_*, and the vector unit's with a scalar result are v_s_*. A 16-bit result clears the high half.
"""

import numpy as np
from proofs.bench import Case
from proofs.dialects import RDNA4, having
from proofs.isa.float_ops import flushed, fma
from proofs.isa.operations import OPERATIONS, encode, seeded, written
from proofs.isa.vector import in_register
from proofs.values import bits_of, noise, operands

_ROUNDS, _TARGETS = 400, (*RDNA4, "gfx1151")
_CONSTANTS = {"inline": -2.0, "literal": 3.140625}


def _start(kinds, rng, low=0):
    """The sources in s4, s5 and s6, and the destination s8. With EXEC empty, these opcodes run all the same."""
    values = operands(kinds, _ROUNDS, rng)
    given = {f"s{4 + n}": in_register(column, rng, low) for n, column in enumerate(values)}
    given |= {"s8": noise(rng, _ROUNDS), "scc": noise(rng, _ROUNDS) % 2, "exec": noise(rng, _ROUNDS) % 2}
    return given, values


def _case(code, given, result, width, mode=None):
    expected = {"s8": written(result, width, given["s8"]), "scc": given["scc"]}
    return Case(code, given, expected, _TARGETS, mode or {}, wave=32)


def _arithmetic(name, operation, form, rng):
    given, values = _start(operation.sources, rng, 16 * ("_hi_" in name))
    texts = [f"s{4 + n}" for n in range(len(values) - operation.accumulates)]
    if operation.accumulates:
        given["s8"] = given["s6"]
    if form in _CONSTANTS:
        values[0] = np.full_like(values[0], _CONSTANTS[form])
        texts[0] = str(_CONSTANTS[form]) if form == "inline" else hex(bits_of(values[0])[0])
    if form == "modifiers":
        texts[0], values[0] = "-|s4| clamp", -abs(values[0])
    mode = {}
    if form == "flushing":
        mode, values = {"float_denorm_mode_32": 2, "float_denorm_mode_16_64": 2}, list(map(flushed, values))
    if operation.result == "mask":
        expected = {"scc": np.uint32(operation.function(*values))}
        return Case(f"{name} {', '.join(texts)}", given, expected, _TARGETS, mode, wave=32)
    return _case(f"{name} s8, {', '.join(texts)}", given, *operation.bits(values, form == "modifiers"), mode)


def _with_literals(rng):
    given, (a, b) = _start(["f32", "f32"], rng)
    constant = np.full_like(bits_of(a), 0x40490FDB).view(np.float32)
    yield _case("s_fmamk_f32 s8, s4, 0x40490fdb, s5", given, encode(fma(a, constant, b), "f32"), 32)
    yield _case("s_fmaak_f32 s8, s4, s5, 0x40490fdb", given, encode(fma(a, b, constant), "f32"), 32)


def cases():
    rng = seeded("scalar floats")
    models = {prefix + name[2:]: each for name, each in OPERATIONS.items() for prefix in ("s_", "v_s_")}
    models |= {
        "s_cvt_hi_f32_f16": OPERATIONS["v_cvt_f32_f16"],
        "s_cvt_pk_rtz_f16_f32": OPERATIONS["v_cvt_pkrtz_f16_f32"],
    }
    for name, operation in models.items():
        kinds = [operation.result, *operation.sources]
        if not having(name, _TARGETS) or not any(kind[0] == "f" for kind in kinds):
            continue
        forms = ["plain"]
        if operation.sources[0][0] == "f" and "_hi_" not in name:
            forms += _CONSTANTS
        if name.startswith("v_s_"):
            forms.append("modifiers")
        if name.startswith(("s_add", "s_mul", "s_fmac", "s_cmp_eq")):
            forms.append("flushing")
        yield from (_arithmetic(name, operation, form, rng) for form in forms)
    yield from _with_literals(rng)
