"""Dense MFMA (CDNA4 manual, 7.1.4 and 7.1.6) and SMFMAC (7.5), with the shapes that the opcodes' names give.

The values are small integers, so every sum is exact: this checks layouts, and matrix_rounding.py the rest.
In two places the manual's formulas differ from AMD's Matrix Instruction Calculator, and the calculator is
followed: CBSZ makes 2**CBSZ blocks share one, and blocks that share an output register interleave by rows.
"""

import re
from itertools import combinations
from math import ceil
from typing import NamedTuple

import numpy as np
from proofs.bench import LANES, Case
from proofs.isa.operations import seeded
from proofs.isa.small_floats import FORMATS
from proofs.isa.vector import span
from proofs.tools import claimed
from proofs.values import dtype_of

from support.cdna import TARGETS

_NAME = re.compile(r"v_s?mfmac?_(\w\d\d)_(\d+)x\d+x(\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_(..8))?(?:_1k)?")
# The lane from which each lane takes B, for each BLGP (table 29).
_B_LANES = [LANES, LANES % 32, LANES % 32 + 32, (LANES + 16) % 64, *(LANES % 16 + 16 * n for n in range(4))]
PAIRS = np.array(list(combinations(range(4), 2)))


def _dtype(kind, target):
    return FORMATS.get(target, {}).get(kind) or dtype_of(kind.lstrip("x"))


def _blocks(name, kind, size, depth):
    """Names on gfx90a leave the count out. It is what fills the lanes, at so many values a lane."""
    each = 4 if name.endswith("_1k") else {"f32": 1, "f64": 1, "bf16": 2}.get(kind, 4)
    if not re.search(rf"\d{kind}", name):
        return int(found[1]) if (found := re.search(r"_(\d+)b_", name)) else 1
    return 64 * each // (size * depth)


class Form(NamedTuple):
    result: str
    size: int
    depth: int
    blocks: int
    a_kind: str
    a_type: type
    b_type: type

    @classmethod
    def of(cls, name, target):
        result, size, depth, a_kind, b_kind = _NAME.fullmatch(name).groups()
        blocks = _blocks(name, a_kind, int(size), int(depth))
        return cls(
            result,
            int(size),
            int(depth),
            blocks,
            a_kind,
            _dtype(a_kind, target),
            _dtype(b_kind or a_kind, target),
        )


def input_places(blocks, size, depth):
    """The lane and item of A[b, i, k], and equally of B[b, k, i] (7.1.4.1)."""
    each = depth * size * blocks // 64
    b, i, k = np.indices((blocks, size, depth))
    return i + size * (b + blocks * (k // each)), k % each


def output_places(blocks, size, height):
    """The lane and item of D[b, i, j] (7.1.4.2)."""
    blocks_an_item = ceil(64 * height / size**2)
    rows_an_item = 64 // blocks_an_item // size
    groups = size // (height * rows_an_item)
    b, i, j = np.indices((blocks, size, size))
    lane = j + size * (b % blocks_an_item + blocks_an_item * (i // height % rows_an_item))
    return lane, i % height + height * (i // (height * rows_an_item) + groups * (b // blocks_an_item))


def laid_out(values, places, dtype):
    registers = np.zeros((64, values.size // 64))
    registers[places] = values
    return registers.astype(dtype)[None]


def register_text(register, values):
    return span(register[0], int(register[1:]), values[0, 0].nbytes)


def _dense(name, target, variant, rng):
    result, size, depth, blocks, _, a_type, b_type = Form.of(name, target)
    double = result == "f64"
    inputs, outputs = input_places(blocks, size, depth), output_places(blocks, size, 1 if double else 4)
    a, b = rng.integers(-8, 9, (2, 64, blocks * size * depth // 64))
    c = rng.integers(1, 1000, (blocks, size, size)) + 0.5 * (result != "i32")
    a_blocks, b_lanes, modifiers = np.arange(blocks), LANES, ""
    if variant == "broadcast" and not double:
        cbsz, blgp = blocks.bit_length() - 1 and rng.integers(1, blocks.bit_length()), rng.integers(1, 8)
        abid = rng.integers(1 << cbsz)
        a_blocks, b_lanes = (a_blocks >> cbsz << cbsz) + abid, _B_LANES[blgp]
        modifiers = f"cbsz:{cbsz} abid:{abid} blgp:{blgp}"
    if variant == "constant":
        c[:] = 4
    d = c + np.einsum("bik,bjk->bij", a[inputs][a_blocks], b[b_lanes][inputs])
    file = "a" if variant == "broadcast" else "v"
    given = {
        f"{file}32": a.astype(a_type)[None],
        "v40": b.astype(b_type)[None],
        f"{file}0": laid_out(c, outputs, dtype_of(result)),
    }
    texts = [register_text(*item) for item in given.items()]
    addend = {"f": "4.0", "i": "4"}[result[0]] if variant == "constant" else texts[2]
    code = f"{name} {texts[2]}, {texts[0]}, {texts[1]}, {addend} {modifiers}"
    expected = {f"{file}0": laid_out(d, outputs, dtype_of(result))}
    return Case(code, given | {"exec": np.uint64([5])}, expected, (target,), tentative=bool(modifiers))


def sparse_b_places(size, depth, b_type):
    """Where B has eight registers, the later four hold the later half of K."""
    if size * depth * np.dtype(b_type).itemsize < 64 * 32:
        return input_places(1, size, depth)
    lanes, items = input_places(1, size, depth // 2)
    return np.concatenate([lanes, lanes], axis=2), np.concatenate(
        [items, items + size * depth // 128], axis=2
    )


def _sparse(name, target, cbsz, abid, rng):
    """A lane's index register holds several sets, of two bits for each of its values of A (7.5.1)."""
    result, size, depth, _, _, a_type, b_type = Form.of(name, target)
    each = size * depth // 128
    kept, b = rng.integers(-8, 9, (64, each)), rng.integers(-8, 9, (64, 2 * each))
    indices = PAIRS[rng.integers(6, size=(64, 8))].reshape(64, 16)
    chosen = indices.reshape(64, -1, each)[:, 0 if cbsz else abid % (16 // each)]
    a = np.zeros_like(b)
    np.put_along_axis(a, np.arange(each) // 2 * 4 + chosen, kept, axis=1)
    inputs, outputs = input_places(1, size, depth), output_places(1, size, 4)
    b_places = sparse_b_places(size, depth, b_type)
    c = rng.integers(1, 1000, (1, size, size)) + 0.5 * (result != "i32")
    d = c + np.einsum("bik,bjk->bij", a[inputs], b[b_places])
    accumulator = "a0" if abid % 2 else "v0"
    given = {
        accumulator: laid_out(c, outputs, dtype_of(result)),
        "v32": kept.astype(a_type)[None],
        "v40": b.astype(b_type)[None],
        "v49": np.uint32(indices << 2 * np.arange(16)).sum(axis=1, dtype=np.uint32)[None],
    }
    code = f"{name} {', '.join(register_text(*item) for item in given.items())} cbsz:{cbsz} abid:{abid}"
    return Case(code, given, {accumulator: laid_out(d, outputs, dtype_of(result))}, (target,))


def cases():
    for target in TARGETS:
        for name in filter(_NAME.fullmatch, sorted(claimed(target))):
            rng = seeded(name)
            if "smfmac" in name:
                yield from (_sparse(name, target, cbsz, abid, rng) for cbsz in (0, 1) for abid in range(4))
            else:
                yield from (
                    _dense(name, target, form, rng) for form in (None, "constant", *["broadcast"] * 3)
                )
