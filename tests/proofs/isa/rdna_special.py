"""RDNA's operands and opcodes that fit no table: null, masks in odd places, 16-bit selects and S_DENORM_MODE."""

from itertools import product

import numpy as np
from proofs.bench import Case, in_both_waves, lane_bits, lane_mask
from proofs.isa.float_ops import fma
from proofs.isa.operations import encode, written
from proofs.isa.special import MASKS, in_v6, start
from proofs.values import bits_of


def _null():
    """It reads as 0 and drops what is written. Its number is the one that M0 has on CDNA."""
    given, (a, b), _ = start("null", ["u32", "u32"])
    first, second = a[:, 0], b[:, 0]
    given |= {"m0": first, "s8": first, "s9": second}
    zeros = np.zeros_like(first)
    for code, expected in {
        "s_mov_b64 s[8:9], null": {"s8": zeros, "s9": zeros},
        "s_add_u32 null, s8, s9": {"scc": np.uint32(first + second < first)},
        "s_mov_b64 null, s[8:9]": {},
        "s_mov_b32 s9, m0": {"s9": first},
        "v_sub_u32 v6, null, v0": {"v6": in_v6(given, -a, "u32")},
        "v_add_co_u32 v6, null, v0, v2": {"v6": in_v6(given, a + b, "u32")},
        "v_addc_co_u32 v6, null, v0, v2, null": {"v6": in_v6(given, a + b, "u32")},
        "v_cmp_lt_u32_e64 null, v0, v2": {},
    }.items():
        untouched = {name: given[name] for name in ("m0", "vcc", "exec")}
        # What was written to null must not come back.
        yield Case(f"> {code}\n s_mov_b32 s12, null", given, expected | untouched | {"s12": zeros})


def _masks_in_odd_registers():
    """In a wave of 32 any one register can hold a mask, and compilers use VCC_HI as they do the others."""
    given, (a, b), active = start("odd", ["u32", "u32"])
    given = {name: values[:, :32] if values.ndim == 2 else values for name, values in given.items()}
    less = (a < b) & active
    mask = lane_mask(less).astype(np.uint32)
    smaller = np.where(active, np.where(less, a, b), np.tile(given["v6"], 2))[:, :32]
    for register in ("s9", "vcc_hi"):
        code = f"""> v_cmp_lt_u32_e64 {register}, v0, v2\n> v_cndmask_b32 v6, v2, v0, {register}
            s_mov_b32 s12, {register}\n s_mov_b32 s13, vcc_lo"""
        expected = {"v6": smaller, "s12": mask, "s13": given["vcc"].astype(np.uint32), "s6": given["s6"]}
        yield Case(code, given, expected, wave=32)


def _in_halves():
    """The 16-bit opcodes with a mask or a literal of their own."""
    given, (a, b), active = start("halves", ["f16", "f16"])
    constant = np.full_like(a, 3.140625)
    chosen = np.where(lane_bits(given["s4"]), bits_of(b) ^ 0x8000, bits_of(a))
    for highs in product((0, 1), repeat=3):
        d, x, y = (f"v{n}.{'lh'[high]}" for n, high in zip((6, 0, 2), highs, strict=True))
        turned = {
            name: given[name] << 16 | given[name] >> 16
            for name, high in zip(("v0", "v2"), highs[1:], strict=True)
            if high
        }
        for code, result in {
            f"v_cndmask_b16 {d}, {x}, -{y}, s[4:5]": encode(chosen, "u16"),
            f"v_fmamk_f16 {d}, {x}, 0x4248, {y}": encode(fma(a, constant, b), "f16"),
            f"v_fmaak_f16 {d}, {x}, {y}, 0x4248": encode(fma(a, b, constant), "f16"),
        }.items():
            expected = {"v6": written(result, 16, given["v6"], 16 * highs[0], True, active)}
            yield Case(code, given | turned, expected, masks=MASKS)


def _denormal_modes():
    """Two bits for fp32 and then two for the others: the lower lets denormals in, and the higher lets them out."""
    ones = np.ones((1, 64), np.uint32)
    given = {"v0": ones, "v1": ones << 23, "v2": ones << 10}
    for fields in range(16):
        # The least denormal is added to the least normal number, and the least normal number is halved.
        code = f"""> s_denorm_mode {fields}
            v_add_f32 v4, v0, v1\n v_mul_f32 v5, 0.5, v1\n v_add_f16 v6.l, v0.l, v2.l\n v_mul_f16 v6.h, 0.5, v2.l"""
        in_32, out_32, in_16, out_16 = (fields >> n & 1 for n in range(4))
        results = {"v4": 1 << 23 | in_32, "v5": out_32 << 22, "v6": 1 << 10 | in_16 | out_16 << 25}
        yield Case(code, given, {name: ones * bits for name, bits in results.items()})


def cases():
    yield from _masks_in_odd_registers()
    for family in (_null, _in_halves, _denormal_modes):
        yield from in_both_waves(family())
