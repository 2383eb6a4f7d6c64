"""Scalar stores and atomics (CDNA4 manual, 8.2), VSKIP and the status register (3.3 to 3.5)."""

from itertools import product

import numpy as np
from proofs.bench import Case
from proofs.isa.memory import ATOMICS, DESCRIPTOR
from proofs.isa.operations import encode, on_integers, seeded
from proofs.isa.vector import span
from proofs.values import noise, operands

_ROUNDS = 48
_WAYS = (("s", "s[84:85]"), ("s_buffer", "s[8:11]"))


def _around(code):
    """Memory's bytes 16 to 31 come from s[20:23], and go back there."""
    store, load = (f"s_{verb}_dwordx4 s[20:23], s[84:85], 16\n s_waitcnt 0" for verb in ("store", "load"))
    return f"{DESCRIPTOR}\n {store}\n> {code}\n s_waitcnt 0\n {load}"


def _stores(rng):
    for (prefix, base), (suffix, count) in product(_WAYS, (("", 1), ("x2", 2), ("x4", 4))):
        old, data = noise(rng, (2, _ROUNDS, 4))
        new = np.concatenate([data[:, :count], old[:, count:]], axis=1)
        code = f"{prefix}_store_dword{suffix} {span('s', 24, 4 * count)}, {base}, 16"
        yield Case(_around(code), {"s20": old, "s24": data}, {"s20": new})
    # Only the dwords within a descriptor's range are stored.
    code = _around("s_buffer_store_dwordx4 s[24:27], s[8:11], 16").replace("2048", "24")
    yield Case(code, {"s20": old, "s24": data}, {"s20": np.concatenate([data[:, :2], old[:, 2:]], axis=1)})


def _atomics(rng):
    rows = [row[1:] for row in ATOMICS if row[1] and row[2] != "f"]
    for (prefix, base), (name, letter, function), size, returns in product(_WAYS, rows, (4, 8), (0, 1)):
        kind, two = f"{letter.replace('b', 'u')}{8 * size}", name == "cmpswap"
        old, *data = operands([kind] * (2 + two), _ROUNDS, rng)
        if two:
            data[1][::2] = old[::2]
        new = encode(on_integers(function)(old, *data), kind).bits.astype(f"u{size}")
        cells = np.stack([old, *[data[0]] * (16 // size - 1)], axis=1)
        registers = span("s", 24, size * len(data))
        code = f"{prefix}_atomic_{name}{'_x2' * (size == 8)} {registers}, {base}, 16{' glc' * returns}"
        expected = {"s20": new, "s24": old if returns else data[0]}
        yield Case(_around(code), {"s20": cells, "s24": np.stack(data, axis=1)}, expected)


def _skips(rng):
    flags, places, old = noise(rng, _ROUNDS), noise(rng, _ROUNDS), noise(rng, (_ROUNDS, 64))
    skipped = flags >> places % 32 & 1
    code = """> s_setvskip s20, s21
        v_mov_b32 v0, 7\n ds_read_b32 v1, v0 offset:60000\n s_mov_b32 s22, 5\n s_setvskip 0, 0"""
    ones = np.full(_ROUNDS, 2**32 - 1, np.uint32)
    yield Case(
        code, {"s20": ones, "s21": places, "v0": old}, {"v0": old, "s22": np.full(_ROUNDS, 5, np.uint32)}
    )
    code = "> s_setvskip s20, s21\n v_mov_b32 v0, 7\n s_getreg_b32 s22, hwreg(HW_REG_MODE, 28, 1)\n s_setvskip 0, 0"
    expected = {"v0": np.where(skipped[:, None], old, np.uint32(7)), "s22": skipped}
    yield Case(code, {"s20": flags, "s21": places, "v0": old}, expected)


def _status():
    scc, exec_, vcc = np.array(list(product((0, 1), repeat=3)), np.uint64).T
    status = np.uint32(scc | (1 - exec_) << 9 | (1 - vcc) << 10)
    given = {"scc": np.uint32(scc), "exec": exec_ << 40, "vcc": vcc << 33}
    return Case("s_getreg_b32 s20, hwreg(HW_REG_STATUS, 0, 11)", given, {"s20": status})


def cases():
    rng = seeded("scalar memory")
    yield from _stores(rng)
    yield from _atomics(rng)
    yield from _skips(rng)
    yield _status()
