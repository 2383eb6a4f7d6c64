"""Transposing loads. Each layout is Triton's: for each bit of a result's place, the bit of the place in memory."""

import numpy as np
from proofs.bench import LANES, Case
from proofs.dialects import CDNA5, RDNA4
from proofs.isa.operations import seeded
from proofs.isa.vector import span
from proofs.values import noise

# An item's width, and which bits of the result's lane (l) and item (n) make the loading lane, from the lowest.
# The loaded item is the rest of the result's lane.
_EIGHTS, _SIXES, _NIBBLES = "n0 n1 n2 l3 l4", "n0 n1 l4 n2 n3", "n0 n1 n2 l4 n3"
_LOADS = {
    "global_load_tr_b128": (16, _EIGHTS),
    "global_load_tr_b64": (8, _EIGHTS),
    "global_load_tr16_b128": (16, _EIGHTS),
    "global_load_tr8_b64": (8, _EIGHTS),
    "global_load_tr6_b96": (6, _SIXES),
    "global_load_tr4_b64": (4, _NIBBLES),
    "ds_load_tr16_b128": (16, _EIGHTS),
    "ds_load_tr8_b64": (8, "n0 n1 l3 n2 l4"),
    "ds_load_tr6_b96": (6, _SIXES),
    "ds_load_tr4_b64": (4, _NIBBLES),
}


def _case(name, wave, rng):
    (width, loader), size = _LOADS[name], int(name.rpartition("b")[2]) // 8
    count, words = 8 * size // width, noise(rng, (1, wave, 4))
    items = np.unpackbits(words[0].view(np.uint8), axis=1, bitorder="little")[:, : 8 * size].reshape(
        wave, count, width
    )
    place = dict(zip("ln", np.indices((32, count)), strict=True))
    lanes = sum((place[bit[0]] >> int(bit[1]) & 1) << n for n, bit in enumerate(loader.split()))
    # A wave of 64 has the later half of each result in its upper lanes.
    result = np.concatenate(np.split(items[lanes, place["l"] % count], wave // 32, axis=1)).reshape(wave, -1)
    expected = np.packbits(result, axis=1, bitorder="little").view(np.uint32)[None]
    store, base = ("ds_store_b128", "") if "ds" in name else ("global_store_b128", ", s[84:85]")
    code = f"{store} v0, v[4:7]{base}\n s_waitcnt 0\n> {name} {span('v', 8, expected[0, 0].nbytes)}, v0{base}"
    given = {"v0": np.uint32(16 * LANES[None, :wave]), "v4": words}
    return Case(code, given, {"v8": expected}, (*RDNA4, *CDNA5), wave=wave)


def cases():
    rng = seeded("transposes")
    return (_case(name, wave, rng) for name in _LOADS for wave in (32, 64) if wave == 32 or "_tr_" in name)
