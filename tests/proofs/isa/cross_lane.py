"""Instructions that move data between lanes. Sections are those of the CDNA4 manual.

What only RDNA has is in rdna_lanes.py.
"""

import numpy as np
from proofs.bench import LANES, Case, in_both_waves, lane_bits
from proofs.dialects import EVERY_TARGET, RDNA3, RDNA4
from proofs.isa.operations import seeded
from proofs.values import noise

from support.cdna import RDNA, TARGETS

_ROW, _IN_ROW, _NONE = LANES // 16 * 16, LANES % 16, -1


def _quads(selectors):
    return LANES // 4 * 4 + np.array(selectors)[LANES % 4]


_QUAD_SELECTORS = [[n >> low & 3 for low in (0, 2, 4, 6)] for n in range(256)]
# The lane that each lane reads (13.3.9, table 94).
_COMMON_CONTROLS = {
    **{f"quad_perm:{selectors}": _quads(selectors) for selectors in _QUAD_SELECTORS},
    **{f"row_shl:{n}": np.where(_IN_ROW + n < 16, LANES + n, _NONE) for n in range(1, 16)},
    **{f"row_shr:{n}": np.where(_IN_ROW - n >= 0, LANES - n, _NONE) for n in range(1, 16)},
    **{f"row_ror:{n}": _ROW + (_IN_ROW - n) % 16 for n in range(1, 16)},
    "row_mirror": LANES ^ 15,
    "row_half_mirror": LANES ^ 7,
}
RDNA_CONTROLS = {
    **_COMMON_CONTROLS,
    **{f"row_share:{n}": _ROW + n for n in range(16)},
    **{f"row_xmask:{n}": LANES ^ n for n in range(16)},
}
CDNA_CONTROLS = {
    **_COMMON_CONTROLS,
    **{f"row_newbcast:{n}": _ROW + n for n in range(16)},
    "wave_shl:1": np.where(LANES < 63, LANES + 1, _NONE),
    "wave_shr:1": LANES - 1,
    "wave_rol:1": np.roll(LANES, -1),
    "wave_ror:1": np.roll(LANES, 1),
    "row_bcast:15": _ROW - 1,
    "row_bcast:31": np.where(LANES > 31, 31, _NONE),
}
_CONTROLS = CDNA_CONTROLS | RDNA_CONTROLS
# The table does not say what the broadcasts give the rows that they do not reach, so those stay masked.
_ROWS_REACHED = {"row_bcast:15": 0b1110, "row_bcast:31": 0b1100}


def dpp_read(control, values, active, rng, masks=None, bound=None, wave=64, fetch=False):
    """The modifiers, what each lane reads, and the lanes that write.

    A lane that is off is out of bounds, unless RDNA's FI bit says to fetch from it.
    """
    rows, banks = masks or rng.integers(16, size=2) | rng.integers(16, size=2)
    rows &= _ROWS_REACHED.get(control, 15)
    bound = rng.integers(2) if bound is None else bound
    source = _CONTROLS[control]
    valid = (source != _NONE) & (active[:, source] | fetch)
    enabled = (rows >> LANES % wave // 16) & (banks >> _IN_ROW // 4) & 1 == 1
    modifiers = (
        f"{control} row_mask:{rows} bank_mask:{banks}" + " bound_ctrl:1" * int(bound) + " fi:1" * fetch
    )
    return (
        modifiers,
        np.where(valid, values[:, source], np.zeros_like(values)),
        active & enabled & (valid | bool(bound)),
    )


def start(rng, lanes=64):
    """Data in v0, the destination v1, and EXEC: all lanes, random lanes, few lanes and none."""
    masks = np.array([2**64 - 1, *noise(rng, 2, np.uint64), 1 << 63 | 1 << 31, 0], np.uint64)
    given = {"v0": noise(rng, (5, lanes)), "v1": noise(rng, (5, lanes)), "exec": masks}
    return given, given["v0"], given["v1"], lane_bits(masks)[:, :lanes]


def _dpp(rng, controls, targets, wave):
    for control in controls:
        variants = [((15, 15), 0), ((15, 15), 1), (None, 0), (None, 1)]
        for masks, bound in [(None, None)] if "quad" in control else variants:
            given, data, old, active = start(rng)
            fetch = targets == RDNA and rng.random() < 0.5
            modifiers, read, writes = dpp_read(control, data, active, rng, masks, bound, wave, fetch)
            expected = {"v1": np.where(writes, read, old)}
            yield Case(f"v_mov_b32_dpp v1, v0 {modifiers}", given, expected, targets, wave=wave)
    # In place, as reductions use it: every lane reads before any writes.
    given, data, _, active = start(rng)
    modifiers, read, writes = dpp_read("row_shr:1", data, active, rng, (15, 15), 1)
    expected = {"v0": np.where(writes, read + data, data)}
    yield Case(f"v_add_u32_dpp v0, v0, v0 {modifiers}", given, expected, targets, wave=wave)


def _listed(text):
    half = np.array([int(n, 16) - 1 for n in text.split()])
    return np.concatenate([half, half + 32])


def _swizzles(rng):
    """12.12, DS_SWIZZLE_B32. The two lists are the manual's examples of the FFT mode."""
    half = LANES // 32 * 32
    yield 0xE000, _listed("1 11 9 19 5 15 d 1d 3 13 b 1b 7 17 f 1f 2 12 a 1a 6 16 e 1e 4 14 c 1c 8 18 10 20")
    yield 0xE010, _listed("1 9 5 d 3 b 7 f 2 a 6 e 4 c 8 10 11 19 15 1d 13 1b 17 1f 12 1a 16 1e 14 1c 18 20")
    yield 0xE01F, LANES
    for n in (1, 5, 16, 31):
        yield 0xC000 | n << 5, half + (LANES + n) % 32
        yield 0xC400 | n << 5, half + (LANES - n) % 32
    for n in rng.integers(256, size=8):
        yield 0x8000 | n, _quads(_QUAD_SELECTORS[n])
    exchanges = [(31, 0, n) for n in (1, 2, 4, 8, 16, 31)]
    for keep, force, flip in [*exchanges, *rng.integers(32, size=(16, 3))]:
        yield keep | force << 5 | flip << 10, half + ((LANES & keep | force) ^ flip)


def gathered(data, active, source):
    return np.take_along_axis(data * active, np.broadcast_to(source, data.shape), axis=1)


def _swizzled(rng):
    for offset, source in _swizzles(rng):
        given, data, old, active = start(rng)
        expected = np.where(active, gathered(data, active, source), old)
        yield Case(f"ds_swizzle_b32 v1, v0 offset:{offset}", given, {"v1": expected})


def _permutes(rng, reach, targets, wave):
    """12.12. A lane that is off sends 0, and of several senders to one lane the highest wins."""
    for offset in (0, 4, 252, 1000):
        given, data, old, active = start(rng)
        given["v2"] = noise(rng, data.shape) // 8 * 4
        lanes = (given["v2"] + offset) // 4 % reach + LANES // reach * reach
        pulled, pushed = gathered(data, active, lanes), np.zeros_like(data)
        for round_, lane in np.argwhere(active):
            pushed[round_, lanes[round_, lane]] = data[round_, lane]
        moves = {"bpermute": pulled, "permute": pushed, "bpermute_fi": gathered(data, True, lanes)}
        for name, moved in moves.items():
            expected = {"v1": np.where(active, moved, old)}
            yield Case(f"ds_{name}_b32 v1, v2, v0 offset:{offset}", given, expected, targets, wave=wave)


def _single_lanes(rng, targets, wave):
    """12.8 and 12.11. READLANE and WRITELANE ignore EXEC, and take the lane number modulo the wave's size."""
    given, data, old, active = start(rng, wave)
    given |= {"s4": noise(rng, 5), "s5": noise(rng, 5)}
    rounds, lanes, chosen = np.arange(5), LANES[:wave], given["s4"] % wave
    results = {
        "v_readfirstlane_b32 s6, v0": {"s6": data[rounds, active.argmax(axis=1)]},
        "v_readlane_b32 s6, v0, s4": {"s6": data[rounds, chosen]},
        "v_readlane_b32 s6, v0, 63": {"s6": data[:, -1]},
        "v_writelane_b32 v1, s5, 37": {"v1": np.where(lanes == 37 % wave, given["s5"][:, None], old)},
        "v_writelane_b32 v1, 9, s4": {"v1": np.where(chosen[:, None] == lanes, 9, old)},
    }
    for name, first in (("lo", 0), ("hi", 32)):
        below = ((1 << np.clip(lanes - first, 0, 32)) - 1).astype(np.uint32)
        counted = np.where(active, np.bitwise_count(data & below) + old, old)
        results[f"v_mbcnt_{name}_u32_b32 v1, v0, v1"] = {"v1": counted}
    for code, expected in results.items():
        yield Case(code, given, expected, targets, wave=wave)


def _swaps(rng):
    """12.8. The destination's odd groups of lanes trade places with the source's even ones."""
    given, data, old, active = start(rng)
    yield Case(
        "v_swap_b32 v1, v0", given, {"v0": np.where(active, old, data), "v1": np.where(active, data, old)}
    )
    for size in (16, 32):
        odd = LANES & size != 0
        swapped = {
            "v0": np.where(odd, data, old[:, LANES ^ size]),
            "v1": np.where(odd, data[:, LANES ^ size], old),
        }
        for suffix in ("_e32", "_e64"):
            yield Case(f"v_permlane{size}_swap_b32{suffix} v1, v0", {"v0": data, "v1": old}, swapped)


def cases():
    rng = seeded("cross-lane")
    yield from _dpp(rng, CDNA_CONTROLS, TARGETS, 64)
    # A quad's selectors work alike in both sizes of wave.
    yield from _dpp(rng, RDNA_CONTROLS, RDNA, 32)
    yield from _dpp(rng, [control for control in RDNA_CONTROLS if "row" in control], RDNA, 64)
    yield from _permutes(rng, 64, TARGETS + RDNA4, 64)
    # RDNA3 permutes within each half of a wave of 64.
    yield from _permutes(rng, 32, RDNA3, 64)
    yield from _permutes(rng, 32, RDNA, 32)
    yield from _single_lanes(rng, EVERY_TARGET, 64)
    yield from _single_lanes(rng, RDNA, 32)
    yield from in_both_waves([*_swizzled(rng), *_swaps(rng)])
