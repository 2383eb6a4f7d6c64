"""VOPD: every pair of its opcodes. Each half's first source is the other's destination, so both must read first."""

from itertools import product

import numpy as np
from proofs.bench import Case, lane_bits
from proofs.isa.operations import OPERATIONS, encode, seeded, written
from proofs.values import bits_of, dtype_of, noise, operands

_ROUNDS, _LITERAL = 4, 0xC0490FDB
_EITHER_HALF = """fmac_f32 fmaak_f32 fmamk_f32 mul_f32 add_f32 sub_f32 subrev_f32 mul_dx9_zero_f32 mov_b32
cndmask_b32 max_f32 min_f32 max_num_f32 min_num_f32"""
_SECOND_HALF = f"{_EITHER_HALF} add_nc_u32 lshlrev_b32 and_b32"
# The opcode that computes the same, and its sources: A and B as written, the literal K and the destination D.
_SAME_AS = {
    "fmac_f32": ("fma_f32", "ABD"),
    "fmaak_f32": ("fma_f32", "ABK"),
    "fmamk_f32": ("fma_f32", "AKB"),
    "mul_dx9_zero_f32": ("mul_legacy_f32", "AB"),
    "add_nc_u32": ("add_u32", "AB"),
    "mov_b32": ("mov_b32", "A"),
}


def _half(name, number, first, given):
    """The text and the result of the half that writes v0 or v1."""
    old = given[f"v{number}"]
    constants = {hex(_LITERAL): _LITERAL, "2.0": 0x40000000, "s4": given["s4"][:, None]}
    values = given | {text: np.full_like(old, value) for text, value in constants.items()}
    same, order = _SAME_AS.get(name, (name, "AB"))
    texts = {"A": first or f"v{1 - number}", "B": f"v{2 + number}", "K": hex(_LITERAL), "D": f"v{number}"}
    sources = [values[texts[letter]] for letter in order]
    if name == "cndmask_b32":
        result = encode(np.where(lane_bits(given["vcc"]), sources[1], sources[0]), "u32")
    else:
        operation = OPERATIONS[f"v_{same}"]
        typed = [a.view(dtype_of(kind)) for a, kind in zip(sources, operation.sources, strict=True)]
        result = operation.bits(typed)[0]
    text = f"v_dual_{name} v{number}, {', '.join(texts[letter] for letter in order if letter != 'D')}"
    return text, written(result, 32, old, active=lane_bits(given["exec"]))


def cases():
    rng = seeded("dual issue")
    for names in product(_EITHER_HALF.split(), _SECOND_HALF.split()):
        columns = operands(["f32"] * 4, 64 * _ROUNDS, rng)
        given = {f"v{n}": bits_of(column).reshape(_ROUNDS, 64) for n, column in enumerate(columns)}
        given |= {
            "s4": given["v0"][:, 0],
            **{name: noise(rng, _ROUNDS, np.uint64) for name in ("exec", "vcc")},
        }
        # The two halves together may read only two scalars, of which VCC and the literal are one each.
        for firsts in (("", ""), rng.choice(["", "s4", "2.0", hex(_LITERAL)], 2)):
            texts, results = zip(*(_half(names[n], n, firsts[n], given) for n in (0, 1)), strict=True)
            expected = {"v0": results[0], "v1": results[1]}
            yield Case(" :: ".join(texts), given, expected, tentative=any(firsts), wave=32)
