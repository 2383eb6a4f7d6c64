"""Vector opcodes with operands of their own, and the MODE register. Sections are the CDNA4 manual's."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import isqrt

import numpy as np
from proofs.bench import LANES, Case, in_both_waves, lane_bits, lane_mask
from proofs.dialects import EVERY_TARGET, RDNA3, RDNA4
from proofs.isa.float_ops import of_numbers
from proofs.isa.operations import OPERATIONS, encode, seeded, written
from proofs.isa.rdna_vector import RdnaDraft
from proofs.isa.vector import Draft, in_register
from proofs.values import bits_of, noise, operands

from support.cdna import TARGETS

MASKS = ("s4", "s6")


def start(name, kinds, rounds=8):
    """Sources in v0, v2 and v4, the destination v6, a mask in VCC and in s[4:5], and a random EXEC."""
    rng = seeded(name)
    values = [column.reshape(-1, 64) for column in operands(kinds, 64 * rounds, rng)]
    given = {f"v{2 * n}": in_register(column, rng) for n, column in enumerate(values)}
    given |= {name: noise(rng, rounds, np.uint64) for name in ("exec", "vcc", "s4", "s6")}
    given["v6"] = noise(rng, (rounds, 64), np.uint64 if "64" in kinds[-1] else np.uint32)
    return given, values, lane_bits(given["exec"])


def in_v6(given, values, kind, clamp=False):
    old = given["v6"]
    return written(encode(values, kind, clamp), 8 * old.itemsize, old, active=lane_bits(given["exec"]))


def _carries():
    """12.7 and 13.3.5. A lane that is off gets no carry."""
    for name, a_sign, b_sign, carry_sign in (
        *(("add", 1, 1, 0), ("sub", 1, -1, 0), ("subrev", -1, 1, 0)),
        *(("addc", 1, 1, 1), ("subb", 1, -1, -1), ("subbrev", -1, 1, -1)),
    ):
        given, (a, b), active = start(name, ["u32", "u32"], 16)
        for out, into, clamp in (("vcc", "vcc", ""), ("s6", "s4", ""), ("s6", "s4", "clamp")):
            exact = (
                a_sign * a.astype(np.int64)
                + b_sign * b.astype(np.int64)
                + carry_sign * lane_bits(given[into])
            )
            expected = {
                "v6": in_v6(given, exact, "u32", bool(clamp)),
                out: lane_mask((exact >> 32 != 0) & active),
            }
            texts = ("vcc", ", vcc") if out == "vcc" else ("s[6:7]", ", s[4:5]")
            code = f"v_{name}_co_u32 v6, {texts[0]}, v0, v2{texts[1] * abs(carry_sign)} {clamp}"
            yield Case(code, given, expected, masks=MASKS)
    for kind in "ui":
        given, (a, b, c), active = start(kind, [f"{kind}32", f"{kind}32", f"{kind}64"], 16)
        exact = a.astype(object) * b.astype(object) + c.astype(object)
        expected = {
            "v6": in_v6(given, exact, f"{kind}64"),
            "s6": lane_mask((exact >> 64 & 1 == 1) & active),
        }
        yield Case(f"v_mad_{kind}64_{kind}32 v[6:7], s[6:7], v0, v2, v[4:5]", given, expected, masks=MASKS)


def _selects():
    """12.7 and 12.11."""
    given, (a, b, c), active = start("select", ["u32"] * 3)
    for text, mask, first, second in (
        ("v0, v2, vcc", "vcc", a, b),
        ("-v0, |v2|, s[4:5]", "s4", a ^ 1 << 31, b & 0x7FFFFFFF),
        ("v0, v2, vcc src0_sel:BYTE_1 src1_sel:WORD_1", "vcc", a >> 8 & 255, b >> 16),
    ):
        chosen = np.where(lane_bits(given[mask]), second, first)
        expected, targets = {"v6": in_v6(given, chosen, "u32")}, TARGETS if "sel" in text else EVERY_TARGET
        yield Case(f"v_cndmask_b32 v6, {text}", given, expected, targets, masks=MASKS)
    for table in (0x01, 0x36, 0x80, 0x96, 0xCA, 0xE8, 0x6C):
        bits = sum((table >> 4 * (a >> n & 1) + 2 * (b >> n & 1) + (c >> n & 1) & 1) << n for n in range(32))
        for width in (16, 32):
            expected = written(encode(bits, f"u{width}"), width, given["v6"], keep=True, active=active)
            yield Case(f"v_bitop3_b{width} v6, v0, v2, v4 bitop3:{table}", given, {"v6": expected})
    moves = "> v_accvgpr_write_b32 a1, v0\n> v_accvgpr_mov_b32 a2, a1\n v_nop\n> v_accvgpr_read_b32 v6, a2"
    moved = {"a2": np.where(active, a, b), "v6": in_v6(given, a, "u32")}
    yield Case("v_nop", given, {"v6": given["v6"]})
    yield Case(moves, given | {"a1": c, "a2": b}, moved)


def _constants():
    """12.7: the MK forms multiply by a literal, and the AK forms add one."""
    for name, kind, text in (
        ("fma", "f32", "0x40490fdb"),
        ("mad", "f32", "0xc0490fdb"),
        ("mad", "f16", "0x4248"),
    ):
        given, (a, b), _ = start(name, [kind, kind])
        constant = np.full_like(bits_of(a), int(text, 16)).view(a.dtype)
        function = OPERATIONS[f"v_{name}_{kind}"].function
        for form, sources, values in (
            ("mk", f"{text}, v2", (a, constant, b)),
            ("ak", f"v2, {text}", (a, b, constant)),
        ):
            expected = in_v6(given, function(*values), kind)
            yield Case(f"v_{name}{form}_{kind} v6, v0, {sources}", given, {"v6": expected})


def _two_over_pi(bits):
    """By Viete's product, in fixed point."""
    one = 1 << bits + 64
    product, root = one, 0
    for _ in range(bits):
        root = isqrt((2 * one + root) * one)
        product = product * root // (2 * one)
    return product >> 64


def _argument_reduction():
    """12.11, V_TRIG_PREOP_F64: 53 bits of 2/pi, from a place that the argument's exponent sets."""
    given, (a, _), _ = start("preop", ["f64", "f64"], 4)
    given["v2"] = np.broadcast_to(LANES % 3, a.shape).astype(np.uint32)
    digits = _two_over_pi(1201)

    def segment(exponent, number):
        end = 53 * (number + 1) + max(exponent - 1077, 0)
        return float(Fraction(digits >> 1201 - end & 2**53 - 1, 2**end) * 2 ** (128 * (exponent >= 1968)))

    exponents = (bits_of(a) >> 52 & 2047).astype(object)
    expected = np.frompyfunc(segment, 2, 1)(exponents, given["v2"].astype(object)).astype(np.float64)
    yield Case("v_trig_preop_f64 v[6:7], v[0:1], v2", given, {"v6": in_v6(given, expected, "f64")})


def _with_mode(draft_kind, name, mode, function):
    draft = draft_kind(OPERATIONS[name]._replace(function=function), None, seeded(name))
    draft.mode = mode
    return draft.case(tentative=False)


def _modes():
    """3.5, table 4. RDNA4 has neither IEEE nor DX10_CLAMP."""
    for kind, (draft_kind, targets) in product(("f16", "f32", "f64"), ((Draft, TARGETS), (RdnaDraft, RDNA3))):
        for name in (f"v_min_{kind}", f"v_max_{kind}"):

            def outside_ieee(*values, function=OPERATIONS[name].function):
                result = of_numbers(function)(*values)
                return np.ma.masked_where(np.isnan(result), result)

            yield replace(_with_mode(draft_kind, name, {"ieee_mode": 0}, outside_ieee), targets=targets)
        case = _with_mode(
            draft_kind, f"v_add_{kind}", {"dx10_clamp": 0}, lambda a, b: np.clip(a + b, 0, 1) + 0
        )
        loose = case.expected["v6"]
        sign = loose.bits.dtype.type(1 << int(kind[1:]) - 1)
        loose.care[loose.bits & sign - 1 == 0] &= ~sign  # either zero
        yield Case(f"{case.code} clamp", case.given, case.expected, targets, case.mode)


def _mode_register():
    least, zero = np.ones((1, 64), np.uint32), np.zeros((1, 64), np.uint32)
    switching = """
        > s_getreg_b32 s6, hwreg(HW_REG_MODE, 0, 10)
        > s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0
        v_add_f32 v1, v0, v0
        > s_getreg_b32 s7, hwreg(HW_REG_MODE, 4, 4)
        > s_setreg_b32 hwreg(HW_REG_MODE, 4, 2), s4
        v_add_f32 v2, v0, v0"""
    for targets, at_first in ((TARGETS + RDNA3, 0x3F0), (RDNA4, 0xF0)):
        expected = {"s6": np.uint32([at_first]), "s7": np.uint32([0b1100]), "v1": zero, "v2": 2 * least}
        yield Case(switching, {"v0": least, "s4": np.uint32([3])}, expected, targets)


def _indexing():
    """6.6: M0 moves the chosen sources or the destination up the register file."""
    rng = seeded("indexing")
    file, index = noise(rng, (4, 64, 8)), np.uint32([0, 1, 2, 3])
    code = """
        > s_set_gpr_idx_on s4, gpr_idx(SRC0)
        v_sub_u32 v8, v0, v1
        > s_set_gpr_idx_mode gpr_idx(DST)
        > s_set_gpr_idx_idx s5
        v_mov_b32 v0, v7
        > s_set_gpr_idx_off
        v_mov_b32 v9, v1"""
    after = file.copy()
    after[index, :, 3 - index] = file[:, :, 7]
    expected = {"v0": after, "v8": file[index, :, index] - file[:, :, 1], "v9": after[:, :, 1]}
    yield Case(code, {"v0": file, "s4": index, "s5": 3 - index, "m0": index}, expected)


def cases():
    for family in (_carries, _selects, _constants, _argument_reduction, _modes, _mode_register, _indexing):
        yield from in_both_waves(family())
