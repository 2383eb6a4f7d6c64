"""RDNA's own ways to address memory: range checks, long offsets, scratch's modes, and addresses by lane number."""

from dataclasses import replace
from itertools import product

import numpy as np
from proofs.bench import LANES, in_both_waves, lane_bits
from proofs.dialects import RDNA3, RDNA4
from proofs.isa.addressing import buffer_access
from proofs.isa.memory import CELL, DESCRIPTOR, ROUNDS, Memory
from proofs.isa.operations import seeded
from proofs.values import noise

from support.cdna import RDNA


def _range_checks(rng):
    """By OOB_SELECT, in bits 28 and 29 of the descriptor's last word, as Mesa's ac_descriptors.c lists them."""
    lanes, records = np.tile(np.uint32(LANES), (ROUNDS, 1)), np.uint32([0, 1, 40, 64])
    within, stride = lanes % 3 * 4, 16
    offsets = (within + 4)[..., None] + 4 * np.arange(4)
    # Every other record is used, so that the lanes' bytes past the stride do not meet.
    given = {"v0": 2 * lanes, "v1": within, "s4": 2 * records, "s5": np.zeros_like(records)}
    listed = (lanes < records[:, None])[..., None]
    for select, inside in enumerate((listed & (offsets < stride), listed, records[:, None, None] > 0)):
        setup = f"""s_mov_b32 s10, s4\n s_or_b32 s9, s9, {stride << 16}
            s_and_b32 s11, s11, 0xfffffff\n s_or_b32 s11, s11, {select << 28}"""
        places, inside = CELL * lanes[..., None] + offsets, np.broadcast_to(inside, offsets.shape)
        yield from buffer_access(
            setup, "v[0:1], s[8:11], s5 idxen offen offset:4", given, places, inside, rng, RDNA
        )
    # A raw buffer's range is counted from its base, so the scalar offset uses up some of it.
    places, records = 16 * lanes[..., None] + 4 * np.arange(4) + 64, np.uint32([0, 68, 500, 2048])
    given = {"v0": 16 * lanes, "s4": records, "s5": np.full(ROUNDS, 60, np.uint32)}
    operands, inside = "v0, s[8:11], s5 offen offset:4", places < records[:, None, None]
    yield from buffer_access("s_mov_b32 s10, s4", operands, given, places, inside, rng, RDNA)


def _load_and_store(space, setup, text, given, places, rng, targets, lanes_on=2**64 - 1):
    """`text` has a place for the verb, for a load's result and for a store's data, each with its comma."""
    memory, data = Memory(space, rng), noise(rng, (ROUNDS, 64))
    memory.exec &= np.uint64(lanes_on)
    memory.active = lane_bits(memory.exec)
    before, given = memory.words(), given | {"v4": data}
    expected = {"v4": np.where(memory.active, memory.read(places, 4).view(np.uint32)[..., 0], data)}
    yield memory.case(f"{setup}\n> {text.format('load', 'v4,', '')}", before, given, expected, targets)
    memory.write(places, data, memory.active)
    yield memory.case(f"{setup}\n> {text.format('store', '', ', v4')}", before, given, {}, targets)


def _long_offsets(rng):
    """Both ends of the field: 13 bits with a sign on RDNA3, and 24 on RDNA4. A buffer's offset is not negative."""
    places = np.tile(np.uint32(LANES * CELL), (ROUNDS, 1))
    for (targets, bits), sign in product(((RDNA3, 12), (RDNA4, 23)), (1, -1)):
        offset = (1 << bits) - 4 if sign > 0 else -1 << bits
        base = f"s_sub_u32 s8, s84, {offset}\n s_subb_u32 s9, s85, {offset >> 32}"
        pointer = f"{base}\n v_add_co_u32 v0, vcc, s8, v0\n v_addc_co_u32 v1, vcc, s9, 0, vcc"
        ways = {"global_{}_b32 {} v0{}, s[8:9]": base, "global_{}_b32 {} v[0:1]{}, off": pointer}
        if sign > 0 or targets == RDNA4:
            ways["flat_{}_b32 {} v[0:1]{}"] = pointer
        if sign > 0:
            ways["buffer_{0}_b32 v4, v0, s[8:11], ZERO offen"] = f"{DESCRIPTOR}\n s_mov_b32 s10, -1\n {base}"
        for text, setup in ways.items():
            yield from _load_and_store(
                "global", setup, f"{text} offset:{offset}", {"v0": places}, places, rng, targets
            )
        memory = Memory("global", rng)
        # A scalar load's two offsets may not add up to less than 0.
        start = base if sign > 0 else "s_mov_b64 s[8:9], s[84:85]"
        code = f"{start}\n s_dcache_inv\n> s_load_b32 s16, s[8:9], s4 offset:{offset}"
        given = {"s4": np.full(ROUNDS, CELL + max(-offset, 0), np.uint32)}
        yield memory.case(code, memory.words(), given, {"s16": memory.words()[:, 1, 0]}, targets)


def _scratch_modes(rng):
    """The address is the sum of the offset, and of a vector register, a scalar one, both or neither."""
    given = {"v0": noise(rng, (ROUNDS, 64)) % 3 * 4, "s4": np.uint32([4, 12, 8, 4])}
    for vector, scalar, offset in (*product((0, 1), (0, 1), (8,)), (0, 1, -4), (1, 1, -4)):
        places = LANES * CELL + vector * given["v0"] + scalar * given["s4"][:, None] + offset
        text = f"scratch_{{}}_b32 {{}} {'v0' if vector else 'off'}{{}}, {'s4' if scalar else 'off'} offset:{offset}"
        yield from _load_and_store("scratch", "", text, given, places, rng, RDNA)
    # RDNA4's registers have signs.
    given = {"v0": given["v0"] - np.uint32(4000), "s4": -given["s4"]}
    places = LANES * CELL + given["v0"].view(np.int32) + given["s4"].view(np.int32)[:, None] + 4016
    yield from _load_and_store(
        "scratch", "", "scratch_{}_b32 {} v0{}, s4 offset:4016", given, places, rng, RDNA4
    )


def _by_lane_number(rng):
    """ADDTID: each lane has the next dword. Two waves of 32 would have the same ones, so only the second runs."""
    for wave, lanes_on in ((64, 2**64 - 1), (32, 2**32 - 1 << 32)):
        given = {"m0": np.full(ROUNDS, 48, np.uint32)}
        places = np.tile(4 * (LANES % wave) + 264, (ROUNDS, 1))
        for space, text in (
            ("ds", "ds_{}_addtid_b32 v4 offset:216"),
            ("global", "global_{}_addtid_b32 v4, s[84:85] offset:264"),
        ):
            for case in _load_and_store(space, "", text, given, places, rng, RDNA, lanes_on):
                yield replace(case, wave=wave)


def _narrow_scalar_loads(rng):
    for kind, (prefix, base) in product(
        ("i1", "u1", "i2", "u2"), (("s", "s[84:85]"), ("s_buffer", "s[8:11]"))
    ):
        memory, size = Memory("global", rng), int(kind[1])
        s4 = np.uint32([0, 1, 2, 103]) * size
        read = memory.read((s4 + 64 + size)[:, None], size).view(kind).astype(np.uint32).ravel()
        code = f"{DESCRIPTOR}\n s_dcache_inv\n> {prefix}_load_{kind[0]}{8 * size} s16, {base}, s4 offset:{64 + size}"
        yield memory.case(code, memory.words(), {"s4": s4}, {"s16": read}, RDNA4)


def _scalar_range(rng):
    """A scalar load gives 0 for each dword past the buffer's end."""
    memory, records = Memory("global", rng), np.uint32([0, 64, 72, 80])
    expected = memory.words()[:, 2, :4] * (64 + 4 * np.arange(4) < records[:, None])
    code = f"{DESCRIPTOR}\n s_mov_b32 s10, s4\n s_dcache_inv\n> s_buffer_load_b128 s[16:19], s[8:11], 64"
    yield memory.case(code, memory.words(), {"s4": records}, {"s16": expected}, RDNA)


def cases():
    rng = seeded("rdna addressing")
    for family in (_range_checks, _long_offsets, _scratch_modes, _narrow_scalar_loads, _scalar_range):
        yield from in_both_waves(family(rng))
    yield from _by_lane_number(rng)
