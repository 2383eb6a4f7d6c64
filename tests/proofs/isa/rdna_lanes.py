"""RDNA's own ways to move data between lanes and registers, by the pseudo-code in its manuals."""

from itertools import product

import numpy as np
from proofs.bench import LANES, Case, in_both_waves
from proofs.isa.cross_lane import dpp_read, gathered, start
from proofs.isa.float_ops import fma
from proofs.isa.operations import encode, seeded, written
from proofs.isa.rdna_vector import dpp8_read
from proofs.values import bits_of, mixed, noise


def _permlanes(rng):
    """Each lane picks one of its own row or of the row beside it. OP_SEL holds FI and BOUND_CTRL, as in DPP."""
    for across, varying, fetch, bound, target in product((0, 1), (0, 1), (0, 1), (0, 1), ("v1", "v0")):
        given, data, _, active = start(rng)
        given |= {"s4": noise(rng, 5, np.uint64), "v2": noise(rng, data.shape)}
        picks = given["v2"] if varying else given["s4"][:, None] >> np.uint64(LANES % 16 * 4)
        source = (LANES // 16 ^ across) * 16 + (picks % 16).astype(int)
        valid = gathered(active | bool(fetch), True, source)
        expected = np.where(
            active & (valid | bool(bound)), gathered(data, True, source) * valid, given[target]
        )
        name = f"v_permlane{'x' * across}16{'_var' * varying}_b32"
        code = f"{name} {target}, v0, {'v2' if varying else 's4, s5'} op_sel:[{fetch},{bound}]"
        yield Case(code, given, {target: expected})


def _constant_selectors(rng):
    """As compilers write a butterfly: with a literal."""
    given, data, old, active = start(rng)
    given["s4"] = np.full(5, 0x76543210, np.uint32)
    expected = {"v1": np.where(active, data[:, LANES ^ 16], old)}
    yield Case("v_permlanex16_b32 v1, v0, s4, 0xfedcba98 op_sel:[1,0]", given, expected)


def _halves_of_the_wave(rng):
    """V_PERMLANE64 reads lanes that are off, and does nothing in a wave of 32."""
    given, data, _, active = start(rng)
    for target in ("v1", "v0"):
        code = f"v_permlane64_b32 {target}, v0"
        yield Case(code, given, {target: np.where(active, data[:, LANES ^ 32], given[target])})
        yield Case(code, given, {target: given[target]}, wave=32)


def _dpp8(rng):
    for target in ("v1", "v0") * 4:
        given, data, _, active = start(rng)
        modifiers, read = dpp8_read(data, active, rng)
        yield Case(
            f"v_mov_b32_dpp {target}, v0 {modifiers}", given, {target: np.where(active, read, given[target])}
        )


def _dpp_with_other_operands(rng):
    """On VOP3P, and on the opcodes that take or give a mask."""
    for eight in (False, True) * 3:
        given, _, old, active = start(rng)
        a, b = (mixed("f32", old.size, rng).reshape(old.shape) for _ in range(2))
        given |= {"v0": a, "v2": b, "vcc": noise(rng, 5, np.uint64)}
        if eight:
            modifiers, read = dpp8_read(a, active, rng)
        else:
            modifiers, read, active = dpp_read(
                "row_shr:3", a, active, rng, (15, 13), fetch=rng.random() < 0.5
            )
        vcc = given["vcc"][:, None] >> np.uint64(LANES) & 1 == 1
        for code, result in {
            "v_fma_mix_f32_e64_dpp v1, v0, v2, -v2": encode(fma(read, b, -b), "f32"),
            "v_cndmask_b32_dpp v1, v0, v2, vcc": encode(bits_of(np.where(vcc, b, read)), "u32"),
            "v_add_co_ci_u32_dpp v1, vcc, v0, v2, vcc": encode(bits_of(read) + bits_of(b) + vcc, "u32"),
            "v_sub_co_u32_e64_dpp v1, vcc, v0, v2": encode(bits_of(read) - bits_of(b), "u32"),
        }.items():
            yield Case(f"{code} {modifiers}", given, {"v1": written(result, 32, old, active=active)})


def _relative_moves(rng):
    """M0 moves the source, the destination or both. The _2 form and the swap have an index for each."""
    given, _, _, active = start(rng)
    rounds, index, other = np.arange(5), np.array([0, 1, 2, 3, 1]), np.array([2, 0, 3, 1, 1])
    file = noise(rng, (5, 64, 8))
    for name, m0, source, target in (
        ("movrels", index, index, 0),
        ("movreld", index, 0, index),
        ("movrelsd", index, index, index),
        ("movrelsd_2", index | other << 16, index, other),
        ("swaprel", index | other << 16, index, other),
    ):
        after = file.copy()
        after[rounds, :, 4 + target] = file[rounds, :, source]
        if name == "swaprel":
            after[rounds, :, source] = file[rounds, :, 4 + target]
        registers = {"v8": file, "m0": np.uint32(m0), "exec": given["exec"]}
        yield Case(f"v_{name}_b32 v12, v8", registers, {"v8": np.where(active[..., None], after, file)})


def _swapped_halves(rng):
    given, _, _, active = start(rng)
    file = noise(rng, (5, 64, 4), np.uint16)
    names = ("v0.l", "v0.h", "v1.l", "v1.h")
    for first, second in ((0, 1), (2, 0), (2, 1), (3, 0), (3, 1)):
        after = file.copy()
        after[..., [first, second]] = file[..., [second, first]]
        registers, expected = {"v0": file, "exec": given["exec"]}, np.where(active[..., None], after, file)
        yield Case(f"v_swap_b16 {names[first]}, {names[second]}", registers, {"v0": expected})


def cases():
    rng = seeded("lanes")
    yield from _halves_of_the_wave(rng)
    for family in (
        _permlanes,
        _constant_selectors,
        _dpp8,
        _dpp_with_other_operands,
        _relative_moves,
        _swapped_halves,
    ):
        yield from in_both_waves(family(rng))
