"""Loads, stores and atomics in every address space (CDNA4 manual, 8.2, 9.1, 9.2, 10.3 to 10.5 and 12.12).

Each case fills 32 bytes a lane from v40 to v47 with plain dword stores, and reads them back there at the end.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from proofs.bench import LANES, Case, Loose, in_both_waves, lane_bits, lane_mask
from proofs.dialects import CDNA5, EVERY_TARGET, having
from proofs.isa.float_ops import flushed, largest, of_numbers, smallest
from proofs.isa.operations import encode, on_integers, pack, seeded, written
from proofs.isa.vector import span
from proofs.values import dtype_of, noise, operands

from support.cdna import RDNA, TARGETS

ROUNDS, CELL = 4, 32
_SIZES = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
_WORD_STORES = {
    "global": ("global_store_dword v30, {}, s[84:85]", "global_load_dword {}, v30, s[84:85]"),
    "ds": ("ds_write_b32 v30, {}", "ds_read_b32 {}, v30"),
    "scratch": ("scratch_store_dword off, {}, s82", "scratch_load_dword {}, off, s82"),
}
_POINTER = "v_mov_b32 v1, s85\n v_add_u32 v0, s84, v0"
DESCRIPTOR = "s_mov_b64 s[8:9], s[84:85]\n s_mov_b32 s10, 2048\n s_mov_b32 s11, RAW"
# The ways to address byte v0 + 16: the prefix, the memory, the set-up, and the operands after the data.
_WAYS = (
    ("global", "global", "", "s[84:85]"),
    ("global", "global", _POINTER, "off"),
    ("flat", "global", _POINTER, ""),
    ("flat", "ds", "s_mov_b64 s[8:9], src_shared_base\n v_mov_b32 v1, s9", ""),
    ("flat", "scratch", "s_mov_b64 s[8:9], src_private_base\n v_mov_b32 v1, s9", ""),
    ("scratch", "scratch", "", "off"),
    ("buffer", "global", DESCRIPTOR, "s[8:11], ZERO offen"),
    ("ds", "ds", "", ""),
)


class Memory:
    """`bytes` is the model: rounds x 2,048, in which lane n's scratch is the nth cell."""

    def __init__(self, space, rng):
        self.space, self.rng = space, rng
        self.bytes = noise(rng, (ROUNDS, 64 * CELL), np.uint8)
        self.exec = noise(rng, ROUNDS, np.uint64)
        self.active = lane_bits(self.exec)

    def places(self, size):
        """An aligned place for each lane in the upper half of a cell of its own, and v0 for it."""
        within = self.rng.integers(16 // size, size=(ROUNDS, 64)) * size
        if self.space == "scratch":
            return LANES * CELL + 16 + within, np.uint32(within)
        places = self.rng.permutation(64) * CELL + 16 + within
        return places, np.uint32(places - 16)

    def read(self, places, size):
        return self.bytes[np.arange(ROUNDS)[:, None, None], places[..., None] + np.arange(size)]

    def write(self, places, values, active):
        values = np.ascontiguousarray(values).reshape(ROUNDS, 64, -1).view(np.uint8)
        for wave, lane in np.argwhere(np.broadcast_to(active, places.shape)):
            self.bytes[wave, places[wave, lane] :][: values.shape[2]] = values[wave, lane]

    def words(self):
        return self.bytes.reshape(ROUNDS, 64, CELL).view(np.uint32).copy()

    def case(self, code, before, given, expected, targets=EVERY_TARGET):
        store, load = (
            "\n".join(f"{text.format(f'v{40 + n}')} offset:{4 * n}" for n in range(8))
            for text in _WORD_STORES[self.space]
        )
        code = f"""s_mov_b32 s82, 0\n {store}\n s_waitcnt 0\n s_barrier\n s_mov_b64 exec, s[80:81]
            {code}\n s_waitcnt 0\n s_barrier\n s_mov_b64 exec, -1\n {load}"""
        cells = np.tile(np.uint32(LANES * CELL), (ROUNDS, 1))
        given = {**given, "s80": self.exec, "v30": cells, "v40": before}
        expected = {"v40": self.words(), **expected}
        if self.space != "scratch":
            return Case(code, given, expected, targets, masks=("s80",))
        # gfx90a reaches scratch through a buffer, which the random programs cover.
        targets = tuple(target for target in targets if target != "gfx90a")
        mode = {"enable_private_segment": 1, "private_segment_fixed_size": 32}
        return Case(code, given, expected, targets, mode, masks=("s80",))


def _instruction(way, name, data="", result=""):
    prefix, _, setup, tail = way
    address = "v[0:1]" if "v1" in setup else "v0"
    order = (data or result, address) if prefix == "buffer" else (result, address, data)
    return f"{setup}\n> {prefix}_{name} {', '.join(filter(None, (*order, tail)))} offset:16"


def _loads(way, rng):
    narrow = [(size, sign, "") for size, sign in product(("byte", "short"), "us")]
    halves = [
        (*pair, half)
        for pair in (("byte", "u"), ("byte", "s"), ("short", ""))
        for half in ("_d16", "_d16_hi")
    ]
    for word, sign, half in [*narrow, *halves, *((word, "", "") for word in _SIZES if "dword" in word)]:
        size, memory = _SIZES[word], Memory(way[1], rng)
        places, v0 = memory.places(size)
        values = (
            memory.read(places, size).view(f"{'i' if sign == 's' else 'u'}{min(size, 4)}").astype(np.uint32)
        )
        old, results = noise(rng, values.shape), {EVERY_TARGET: values}
        if half:
            # With ECC, which the CDNA GPUs have, the other half is zeroed (9.1.6).
            low = 16 * ("hi" in half)
            values = (values & 0xFFFF) << low
            results = {TARGETS + CDNA5: values, RDNA: values | old & 0xFFFF0000 >> low}
        letter = "b" if size >= 4 else "i" if sign == "s" else "u"
        name = f"read_{letter}{8 * size}" if way[0] == "ds" else f"load_{sign}{word}"
        code = _instruction(way, name + half, result=span("v", 4, size))
        for targets, result in results.items():
            expected = {"v4": np.where(memory.active[..., None], result, old)}
            yield memory.case(code, memory.words(), {"v0": v0, "v4": old}, expected, targets)


def _stores(way, rng):
    for word, half in [*((word, "") for word in _SIZES), ("byte", "_d16_hi"), ("short", "_d16_hi")]:
        size, memory = _SIZES[word], Memory(way[1], rng)
        (places, v0), before, data = memory.places(size), memory.words(), noise(rng, (ROUNDS, 64, 4))
        memory.write(places, data.view(np.uint8)[..., 2 * bool(half) :][..., :size], memory.active)
        name = f"write_b{8 * size}" if way[0] == "ds" else f"store_{word}"
        yield memory.case(
            _instruction(way, name + half, span("v", 4, size)), before, {"v0": v0, "v4": data}, {}
        )


# The names in LDS and in memory, the kind of number, and the new value from the old one and the data.
ATOMICS = (
    ("add", "add", "u", lambda old, a: old + a),
    ("sub", "sub", "u", lambda old, a: old - a),
    ("rsub", "", "u", lambda old, a: a - old),
    ("inc", "inc", "u", lambda old, a: old + 1 if old < a else 0),
    ("dec", "dec", "u", lambda old, a: old - 1 if 0 < old <= a else a),
    *(
        ("min", "smin", "i", min),
        ("max", "smax", "i", max),
        ("min", "umin", "u", min),
        ("max", "umax", "u", max),
    ),
    ("and", "and", "b", lambda old, a: old & a),
    ("or", "or", "b", lambda old, a: old | a),
    ("xor", "xor", "b", lambda old, a: old ^ a),
    ("wrxchg", "swap", "b", lambda old, a: a),
    ("mskor", "", "b", lambda old, mask, a: old & ~mask | a),
    ("cmpst", "", "b", lambda old, expected, a: a if old == expected else old),
    ("cmpstore", "cmpswap", "b", lambda old, a, expected: a if old == expected else old),
    ("cmpst", "", "f", lambda old, expected, a: np.ma.masked_invalid(np.where(old == expected, a, old))),
    *(("add", "add", "f", np.add), ("min", "min", "f", smallest), ("max", "max", "f", largest)),
    (
        "cmpstore",
        "cmpswap",
        "f",
        lambda old, a, expected: np.ma.masked_invalid(np.where(old == expected, a, old)),
    ),
    ("min_num", "min_num", "f", of_numbers(smallest)),
    ("max_num", "max_num", "f", of_numbers(largest)),
    ("sub_clamp", "csub", "u", lambda old, a: max(old - a, 0)),
    ("cond_sub", "cond_sub", "u", lambda old, a: old - a if old >= a else old),
    ("wrap", "", "b", lambda old, a, b: old - a if old >= a else old + b),
)


def _atomic(way, name, kind, function, returns, rng):
    """16-bit kinds come in pairs."""
    memory, two = Memory(way[1], rng), name.removeprefix("atomic_").startswith(("cmp", "mskor", "wrap"))
    width = 8 * dtype_of(kind).itemsize
    size = max(width // 8, 4)
    columns = operands([kind] * (2 + two), ROUNDS * 64 * 8 * size // width, rng)
    old, *data = (column.reshape(ROUNDS, 64, -1) for column in columns)
    for values in data * two:
        values[:] = np.where(rng.random(old.shape) < 0.3, old, values)
    places, v0 = memory.places(size)
    memory.write(places, old, True)
    before, unsigned = memory.words(), f"u{size}"
    new = function(old, *data)
    result = pack([encode(new[..., n], kind) for n in range(old.shape[2])], width)
    cell = written(result, 8 * size, old.view(unsigned)[..., 0], active=memory.active)
    memory.write(places, cell.bits, True)
    care = Memory(way[1], rng)
    care.bytes[:] = 255
    care.write(places, cell.care, True)
    expected = {"v40": Loose(memory.words(), care.words())}
    given = {"v0": v0, "v4": np.concatenate(data, axis=2), "v12": noise(rng, (ROUNDS, 64), unsigned)}
    texts = [span("v", 4 + n * size // 4, size) for n in range(len(data))]
    texts = ", ".join(texts) if way[0] == "ds" else span("v", 4, size * len(data))
    if returns:
        register = "v4" if way[0] == "buffer" else "v12"
        untouched = np.ascontiguousarray(data[0]).view(unsigned)[..., 0] if register == "v4" else given["v12"]
        expected[register] = np.where(memory.active, old.view(unsigned)[..., 0], untouched)
    code = _instruction(way, name, texts, span("v", 12, size) * returns)
    return memory.case(code + " RETURN" * (returns and way[0] != "ds"), before, given, expected)


def _atomics(way, rng):
    rows = [(*row[:2], f"{row[2]}{bits}", row[3]) for row in ATOMICS for bits in (32, 64)]
    rows += [("pk_add", "pk_add", kind, np.add) for kind in ("f16", "bf16")]
    for (in_lds, in_memory, kind, function), returns in product(rows, (False, True)):
        name = f"{in_lds}{'_rtn' * returns}_{kind}"
        if way[0] != "ds":
            name = f"atomic_{in_memory}" + (f"_{kind}" if "f" in kind else "_x2" * ("64" in kind))
        if "f" not in kind:
            kind, function = kind.replace("b", "u"), on_integers(function)
        if not having(f"{way[0]}_{name}", EVERY_TARGET):
            continue
        case = _atomic(way, name, kind, function, returns, rng)
        if (kind, way[1], in_memory) == ("f32", "global", "add"):
            # Table 53 has the L2 cache flush fp32 denormals. LLVM's code relies on their surviving after gfx90a.
            case.targets = EVERY_TARGET[1:]
            yield replace(_atomic(way, name, kind, _flushing_sum, returns, rng), targets=TARGETS[:1])
        yield case


def _exchanges_of_two(rng):
    """With st64 the second place lies in another lane's cell. The results may overwrite the data."""
    for size, stride, result in product((4, 8), ("", "st64"), (12, 8)):
        memory, step = Memory("ds", rng), size * (64 if stride else 1)
        memory.active &= (LANES < 8) | (not stride)
        memory.exec = lane_mask(memory.active)
        first = np.tile(LANES * CELL, (ROUNDS, 1)) % (256 if stride else 2048)
        before, (old, sent) = memory.words(), noise(rng, (2, ROUNDS, 64, 2), f"u{size}")
        found = np.concatenate([memory.read(first + n * step, size) for n in (1, 3)], axis=2).view(f"u{size}")
        for n, offset in enumerate((1, 3)):
            memory.write(first + offset * step, sent[..., n], memory.active)
        given = {"v0": np.uint32(first), f"v{result}": old, "v4": sent[..., 0]}
        given["v8"] = np.stack([sent[..., 1], old[..., 1]], axis=2)
        operands_ = f"{span('v', result, 2 * size)}, v0, {span('v', 4, size)}, {span('v', 8, size)}"
        code = f"> ds_wrxchg2{stride}_rtn_b{8 * size} {operands_} offset0:1 offset1:3"
        expected = {f"v{result}": np.where(memory.active[..., None], found, given[f"v{result}"])}
        yield memory.case(code, before, given, expected)


def _flushing_sum(old, a):
    total = flushed(old) + flushed(a)
    return np.ma.masked_where(total != flushed(total), total)


def _cases(rng):
    for way in _WAYS:
        yield from _loads(way, rng)
        yield from _stores(way, rng)
        if way[1] != "scratch":
            yield from _atomics(way, rng)
    yield from _exchanges_of_two(rng)


def cases():
    return in_both_waves(_cases(seeded("memory")))
