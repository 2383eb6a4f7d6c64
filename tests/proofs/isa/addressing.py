"""Range checks and the less plain ways to address memory. Sections are those of the CDNA4 manual."""

from itertools import product

import numpy as np
from proofs.bench import LANES, in_both_waves
from proofs.dialects import EVERY_TARGET
from proofs.isa.memory import CELL, DESCRIPTOR, ROUNDS, Memory
from proofs.isa.operations import seeded
from proofs.isa.vector import span
from proofs.values import noise

from support.cdna import TARGETS

_DWORDS = {"dword": 1, "dwordx2": 2, "dwordx3": 3, "dwordx4": 4}


def buffer_access(setup, operands, given, places, inside, rng, targets):
    """A load and a store of each width. `places` and `inside` are given for each dword of the widest."""
    for name, count in _DWORDS.items():
        memory, data = Memory("global", rng), noise(rng, (ROUNDS, 64, count))
        before, reached = memory.words(), np.where(inside, places, 0)
        read = np.concatenate([memory.read(reached[..., n], 4).view(np.uint32) for n in range(count)], axis=2)
        expected = {"v4": np.where(memory.active[..., None], read * inside[..., :count], data)}
        code = f"{DESCRIPTOR}\n {setup}\n> buffer_{{}}_{name} {span('v', 4, 4 * count)}, {operands}"
        yield memory.case(code.format("load"), before, given | {"v4": data}, expected, targets)
        for n in range(count):
            memory.write(reached[..., n], data[..., n], memory.active & inside[..., n])
        yield memory.case(code.format("store"), before, given | {"v4": data}, {}, targets)


def _buffers(rng):
    """9.1.5.1: out of range, a read gives 0 and a write is dropped, dword by dword.

    The manual says that SOFFSET is not checked, but AMD's emulator has from cards that it is.
    """
    lanes, dwords = np.tile(np.uint32(LANES), (ROUNDS, 1)), 4 * np.arange(4)
    for offset, scalar in ((0, 0), (8, 0), (4, 64)):
        records, v0 = (
            np.uint32([0, 4, 500, 1000]),
            np.where(lanes % 7 == 6, 0x80000000 + 16 * lanes, 16 * lanes),
        )
        offsets = v0[..., None] + offset + dwords
        operands = f"v0, s[8:11], {scalar or 'ZERO'} offen offset:{offset}"
        inside = offsets + scalar < records[:, None, None]
        given, targets = {"v0": v0, "s4": records}, TARGETS if scalar else EVERY_TARGET
        yield from buffer_access("s_mov_b32 s10, s4", operands, given, offsets + scalar, inside, rng, targets)
    # A structured buffer checks the index.
    records, within = np.uint32([0, 1, 40, 64]), lanes % 3 * 4
    places = (CELL * lanes + within + 4)[..., None] + dwords
    inside = np.broadcast_to((lanes < records[:, None])[..., None], places.shape)
    setup, given = (
        f"s_mov_b32 s10, s4\n s_or_b32 s9, s9, {CELL << 16}",
        {"v0": lanes, "v1": within, "s4": records},
    )
    yield from buffer_access(
        setup, "v[0:1], s[8:11], 0 idxen offen offset:4", given, places, inside, rng, TARGETS
    )
    for name, size in (("ubyte", 1), ("ushort", 2)):
        memory, v0, records = Memory("global", rng), lanes * size, np.uint32([0, 2, 34, 62])
        read = memory.read(v0, size).view(f"u{size}")[..., 0] * (v0 < records[:, None])
        code = f"{DESCRIPTOR}\n s_mov_b32 s10, s4\n> buffer_load_{name} v0, v0, s[8:11], ZERO offen"
        yield memory.case(
            code, memory.words(), {"v0": v0, "s4": records}, {"v0": np.where(memory.active, read, v0)}
        )


def _pairs(rng):
    """12.12: two places, each at its own offset, counted in elements or in 64s of them."""
    first, second = 3, 1
    for size, (form, step) in product((4, 8), (("", 1), ("st64", 64))):
        memory, data = Memory("ds", rng), noise(rng, (ROUNDS, 64, 2), f"u{size}")
        v0 = np.tile(np.uint32(rng.permutation(64) * (size if form else CELL)), (ROUNDS, 1))
        places, before = [v0 + offset * step * size for offset in (first, second)], memory.words()
        read = np.concatenate([memory.read(place, size).view(data.dtype) for place in places], axis=2)
        given, offsets = {"v0": v0, "v4": data}, f"offset0:{first} offset1:{second}"
        code = f"> ds_read2{form}_b{8 * size} {span('v', 4, 2 * size)}, v0 {offsets}"
        yield memory.case(code, before, given, {"v4": np.where(memory.active[..., None], read, data)})
        for n, place in enumerate(places):
            memory.write(place, data[..., n], memory.active)
        code = f"> ds_write2{form}_b{8 * size} v0, {span('v', 4, size)}, {span('v', 4 + size // 4, size)} {offsets}"
        yield memory.case(code, before, given, {})


def _transposed(rng):
    """11.4 gives no lane map. This is the one by which AMD's rocjitsu translates the instruction for CDNA3."""
    memory = Memory("ds", rng)
    memory.exec[:] = 2**64 - 1
    places, v0 = memory.places(8)
    read = memory.read(places, 8).view(np.uint16)
    expected = read.reshape(ROUNDS, 4, 4, 16).swapaxes(2, 3).reshape(ROUNDS, 64, 4)
    yield memory.case(
        "> ds_read_b64_tr_b16 v[4:5], v0 offset:16", memory.words(), {"v0": v0}, {"v4": expected}
    )


def _collisions(rng):
    """Atomics of many lanes on one word all count."""
    for space, code in (("ds", "ds_add_u32 v0, v4"), ("global", "global_atomic_add v0, v4, s[84:85]")):
        memory, data = Memory(space, rng), noise(rng, (ROUNDS, 64))
        words, before = rng.integers(5, size=data.shape), memory.words()
        np.add.at(memory.bytes.view(np.uint32), (np.arange(ROUNDS)[:, None], words), data * memory.active)
        yield memory.case(f"> {code}", before, {"v0": np.uint32(4 * words), "v4": data}, {})


def _into_lds(rng):
    """9.1.9 and 10.3: lane n's data lands at M0 + the offset + 4n, or + 16n for three or four dwords."""
    for name, kind, count in (
        *(("ubyte", "u1", 1), ("sbyte", "i1", 1), ("ushort", "u2", 1), ("sshort", "i2", 1)),
        *(("dword", "u4", 1), ("dwordx3", "u4", 3), ("dwordx4", "u4", 4)),
    ):
        for text in (f"global_load_lds_{name} v0, s[84:85]", f"buffer_load_{name} v0, s[8:11], 0 offen"):
            memory, old = Memory("global", rng), noise(rng, (ROUNDS, 64, 4 if count > 1 else 1))
            (places, v0), expected = memory.places(16), old.copy()
            read = memory.read(places, count * int(kind[1])).view(kind).astype(np.uint32)
            expected[..., :count] = np.where(memory.active[..., None], read, old[..., :count])
            size, data = old[0, 0].nbytes, span("v", 4, old[0, 0].nbytes)
            code = f"""{DESCRIPTOR}\n s_mov_b32 m0, 48\n s_mov_b64 exec, -1\n ds_write_b{8 * size} v1, {data}
                s_waitcnt 0\n s_mov_b64 exec, s[80:81]\n> {text} offset:16 {"lds" * ("buffer" in text)}
                s_waitcnt 0\n s_mov_b64 exec, -1\n ds_read_b{8 * size} {data}, v1"""
            given = {"v0": v0, "v1": np.tile(np.uint32(64 + size * LANES), (ROUNDS, 1)), "v4": old}
            case = memory.case(code, memory.words(), given, {"v4": expected}, TARGETS)
            case.tentative = True
            yield case


def _scalar_loads(rng):
    """8.2.1.1: the base, an offset in the instruction, and one in a register."""
    for count in (1, 2, 3, 4, 8, 16):
        for prefix, base in (("s", "s[84:85]"), ("s_buffer", "s[8:11]")):
            for offsets, moved in (("0x40", 0), ("s4 offset:0x40", 1)):
                memory, s4 = Memory("global", rng), np.uint32([0, 4, 100, 1024])
                read = memory.read((64 + moved * s4)[:, None], 4 * count).view(np.uint32)[:, 0]
                name = f"{prefix}_load_dword" + f"x{count}" * (count > 1)
                code = f"{DESCRIPTOR}\n s_dcache_inv\n> {name} {span('s', 16, 4 * count)}, {base}, {offsets}"
                yield memory.case(code, memory.words(), {"s4": s4}, {"s16": read})


def _negative_offset(rng):
    """GLOBAL's offset is signed."""
    memory = Memory("global", rng)
    places, v0 = memory.places(4)
    expected = {"v0": np.where(memory.active, memory.read(places, 4).view(np.uint32)[..., 0], v0 + 4112)}
    yield memory.case(
        "> global_load_dword v0, v0, s[84:85] offset:-4096", memory.words(), {"v0": v0 + 4112}, expected
    )


def cases():
    rng = seeded("addressing")
    for family in (_buffers, _pairs, _transposed, _collisions, _into_lds, _scalar_loads, _negative_offset):
        yield from in_both_waves(family(rng))
