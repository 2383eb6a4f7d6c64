"""WMMA and SWMMAC on registers, which are arrays of rounds x lanes x dwords.

The layouts, and the order of K, are those of AMD's Matrix Instruction Calculator.
"""

import re
from typing import NamedTuple

import numpy as np
from proofs.isa.wmma_rules import float_sum, integer_sum, width

NAME = re.compile(r"v_(wmma|swmmac)_([a-z]+\d\d)_16x16x(\d\d)_([a-z]+\d+)(?:_(..8))?")

# Where each bit of an index goes, from the lowest: to the item's number, or 16 (h) or 32 (w) lanes on.
# RDNA4's factors, by their width and the length of their line, in waves of 32 and of 64.
_RDNA4_FACTORS = {
    (16, 16): ("iihi", "iihw"),
    (16, 32): ("iiihi", "iiihw"),
    (8, 16): ("iiih", "iiwh"),
    (8, 32): ("iiiih", "iiiwh"),
    (4, 16): ("iiih", "iiih"),
    (4, 32): ("iiiih", "iiiwh"),
    (4, 64): ("iiiiih", "iiiiwh"),
}
_RESULT_ROWS = {"gfx1100": ("hiii", "hwii"), "gfx1201": ("iiih", "iiwh")}


def _places(pattern):
    """The lanes and items of 16 lines, each by the index along it."""
    index = np.arange(1 << len(pattern))
    lanes, items = np.arange(16)[:, None] + 0 * index, 0 * index
    for n, letter in enumerate(pattern):
        lanes += (index >> n & 1) * {"i": 0, "h": 16, "w": 32}[letter]
        items += (index >> n & 1) * (letter == "i") << pattern[:n].count("i")
    return lanes, np.broadcast_to(items, lanes.shape)


def items_of(registers, size):
    fields = registers[..., None] >> np.arange(0, 32, size, dtype=np.uint32) & np.uint32((1 << size) - 1)
    return fields.reshape(*registers.shape[:-1], -1)


def registers_of(items, size):
    fields = items.astype(np.uint32).reshape(*items.shape[:-1], -1, 32 // size)
    return np.bitwise_or.reduce(fields << np.arange(0, 32, size, dtype=np.uint32), axis=-1)


class Modifiers(NamedTuple):
    """The first three have a bit each for A, B and C."""

    neg_lo: int = 0
    neg_hi: int = 0
    op_sel: int = 0
    clamp: bool = False
    fp16_overflow: bool = False


class Form(NamedTuple):
    target: str
    wave: int
    sparse: bool
    result: str
    depth: int
    kinds: tuple

    @classmethod
    def of(cls, name, target, wave):
        family, result, depth, a_kind, b_kind = NAME.fullmatch(name).groups()
        return cls(target, wave, family == "swmmac", result, int(depth), (a_kind, b_kind or a_kind))

    @property
    def size(self):
        return width(self.kinds[0])

    @property
    def rdna3(self):
        return self.target == "gfx1100"

    def factor_places(self, operand):
        """By line and K. RDNA3 repeats them in each 16 lanes."""
        length = self.depth // 2 if self.sparse and operand == 0 else self.depth
        return _places("iiii" if self.rdna3 else _RDNA4_FACTORS[self.size, length][self.wave // 64])

    def result_places(self, op_sel=0):
        """By row and column."""
        lanes, items = (part.T for part in _places(_RESULT_ROWS[self.target][self.wave // 64]))
        return lanes, 2 * items + (op_sel >> 2) if self.rdna3 and width(self.result) == 16 else items

    @property
    def register_counts(self):
        """Of A, B and D."""
        places = *(self.factor_places(operand) for operand in (0, 1)), self.result_places(4)
        sizes = self.size, self.size, width(self.result)
        return [(int(items.max()) + 1) * size // 32 for (_, items), size in zip(places, sizes, strict=True)]

    @property
    def index_sets(self):
        return self.size // 2 // self.register_counts[0]


def _lines(form, operand, registers):
    """Rounds x rows x columns x K: what goes into each result."""
    lanes, items = form.factor_places(operand)
    lanes, items = (np.expand_dims(part, 1 - operand) for part in (lanes, items))
    group = form.result_places()[0] // 16 * 16 * form.rdna3
    return items_of(registers, form.size)[:, lanes + group[..., None], items]


def run(form, a, b, c, d, modifiers):
    """The new D. A sparse form has its indices in `c`."""
    neg_lo, neg_hi, op_sel, clamp, fp16_overflow = modifiers
    left, right = _lines(form, 0, a), _lines(form, 1, b)
    if form.sparse:
        lanes, items = form.factor_places(0)
        sets = items_of(c, 2).reshape(len(c), form.wave, form.index_sets, -1)
        steps = sets[:, lanes, op_sel % form.index_sets, items] + np.arange(form.depth // 2) // 2 * 4
        right, c = np.take_along_axis(right, steps[:, :, None], axis=-1), d
    places, size = (slice(None), *form.result_places(op_sel)), width(form.result)
    addend, results = items_of(c, size)[places], items_of(d, size)
    if form.result == "i32":
        signed = neg_lo & 1, neg_lo >> 1 & 1
        results[places] = integer_sum(left, right, addend, form.size, signed, form.target, clamp)
        return registers_of(results, size)
    if form.size == 16:
        for n, factors in enumerate((left, right)):
            factors[..., 0::2] ^= (neg_lo >> n & 1) << 15
            factors[..., 1::2] ^= (neg_hi >> n & 1) << 15
        addend = addend & ~np.uint32(neg_hi >> 2 << size - 1) ^ np.uint32(neg_lo >> 2 << size - 1)
    results[places] = float_sum(left, right, addend, form.kinds, form.result, form.target, fp16_overflow)
    return registers_of(results, size)
