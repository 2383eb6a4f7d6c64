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


def _high_registers():
    """Only VOP3 reaches the halves of the registers from 128 on, whose numbers are the short forms' high halves."""
    given, (a, b), active = start("high", ["f16", "f16"])
    given |= {"v128": given["v0"] << 16, "v130": given["v2"], "v134": given["v6"], "v0": ~given["v0"]}
    expected = {"v134": written(encode(a - b, "f16"), 16, given["v6"], 16, True, active), "v6": given["v6"]}
    yield Case("v_sub_f16_e64 v134.h, v128.h, v130.l", given, expected)


def _hints():
    """They change no register, and a prefetch may name any address."""
    given, _, _ = start("hints", ["u32"])
    given |= {"s8": given["s4"], "s10": given["s6"], "scc": np.uint32(given["s4"] % 2)}
    for code in (
        *(
            "s_delay_alu instid0(VALU_DEP_1)",
            "s_set_inst_prefetch_distance 1",
            "s_sleep_var s4",
            "v_pipeflush",
        ),
        *("s_prefetch_inst s[4:5], 0, s6, 1", "s_prefetch_inst_pc_rel 64, s6, 1"),
        *("s_prefetch_data s[4:5], 0, s6, 1", "s_prefetch_data_pc_rel 64, s6, 1"),
        "s_buffer_prefetch_data s[8:11], 0, s6, 1",
    ):
        yield Case(code, given, given)


def _first_at_the_barrier():
    """At each barrier one of the two waves gets SCC. They count those in LDS."""
    arrive = """> s_barrier_signal_isfirst -1
        s_cselect_b32 s4, 1, 0\n s_barrier_wait -1\n v_mov_b32 v1, s4\n ds_add_u32 v0, v1\n"""
    code = f"ds_write_b32 v0, v0\n s_waitcnt 0\n {arrive * 3} s_waitcnt 0\n s_barrier\n ds_read_b32 v2, v0"
    zeros = np.zeros((2, 64), np.uint32)
    yield Case(code, {"v0": zeros}, {"v2": zeros + 3 * 32}, wave=32)


def cases():
    yield from _first_at_the_barrier()
    yield from _masks_in_odd_registers()
    for family in (_null, _in_halves, _high_registers, _hints, _denormal_modes):
        yield from in_both_waves(family())
