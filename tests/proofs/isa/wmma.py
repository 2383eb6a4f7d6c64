"""WMMA and SWMMAC, against wmma_model.py. On RDNA3 the copies of A and B differ, to show which is read."""

import numpy as np
from proofs.bench import Case
from proofs.isa.matrix import PAIRS
from proofs.isa.operations import seeded
from proofs.isa.vector import span
from proofs.isa.wmma_model import NAME, Form, Modifiers, registers_of, run
from proofs.isa.wmma_rules import codes_of, width
from proofs.isa.wmma_values import ROUNDS, floats, near_limits
from proofs.tools import claimed
from proofs.values import noise

from support.cdna import RDNA

#: Where A, B, C (or the indices) and D start.
FIRST = 0, 8, 16, 24
#: The sums follow none of these.
ODD_MODE = {
    "float_round_mode_32": 1,
    "float_round_mode_16_64": 2,
    "float_denorm_mode_32": 0,
    "float_denorm_mode_16_64": 0,
}


def forms():
    for target in RDNA:
        for name in filter(NAME.fullmatch, sorted(claimed(target))):
            yield from ((name, Form.of(name, target, wave)) for wave in (32, 64))


def _registers(form, kind, count, rng, addend=False):
    if form.result == "i32":
        shape = form.wave, count
        return near_limits(shape, rng) if addend else noise(rng, (ROUNDS, *shape))
    size = width(kind)
    return registers_of(floats(kind, form.result, (form.wave, count * 32 // size), rng, addend), size)


def operands(form, rng):
    *counts, results = form.register_counts
    a, b = (_registers(form, kind, count, rng) for kind, count in zip(form.kinds, counts, strict=True))
    c, d = (_registers(form, form.result, results, rng, addend=True) for _ in range(2))
    if form.sparse:
        c = registers_of(
            PAIRS[rng.integers(len(PAIRS), size=(ROUNDS, form.wave, 8))].reshape(ROUNDS, -1, 16), 2
        )
    return [a, b, c, d]


def text_of(name, form, modifiers, first=FIRST, constant=None):
    a, b, results = form.register_counts
    counts = a, b, 1 if form.sparse else results, results
    a, b, c, d = (span("v", start, 4 * count) for start, count in zip(first, counts, strict=True))
    fields = {"neg_lo": modifiers.neg_lo, "neg_hi": modifiers.neg_hi}
    if not form.sparse:
        fields = {"op_sel": modifiers.op_sel} | fields
    words = [f"index_key:{modifiers.op_sel}"] * bool(form.sparse and modifiers.op_sel)
    words += [f"{key}:{[bits >> n & 1 for n in range(3)]}" for key, bits in fields.items() if bits]
    return " ".join([f"{name} {d}, {a}, {b}, {constant or c}", *words, *["clamp"] * modifiers.clamp])


def selections(form):
    """The values of op_sel, which is a sparse form's index_key."""
    if form.sparse:
        return range(form.index_sets)
    return (0, 4) if form.rdna3 and width(form.result) == 16 else (0,)


def _modifiers(form):
    """Each bit that LLVM lets the form have is set in some and clear in others."""
    if form.result == "i32":
        signs = [Modifiers(signs, clamp=True) for signs in range(4)] + [Modifiers(1), Modifiers(2)]
    else:
        allowed = (3 if form.size == 16 else 0) | (0 if form.sparse else 4)
        pairs = (0, 0), (1, 4), (6, 1), (4, 6), (3, 0)
        signs = [
            Modifiers(low & allowed, high & allowed, fp16_overflow=n % 2 == 1)
            for n, (low, high) in enumerate(pairs)
        ]
    keys = selections(form)
    return [each._replace(op_sel=keys[n % len(keys)]) for n, each in enumerate(signs)]


def _case(name, form, n, modifiers, rng):
    values, first, constant = operands(form, rng), list(FIRST), None
    if n == 1 and not form.sparse:
        values[3], first[3] = values[2], first[2]
    if n == 4 and not form.sparse:
        constant = "-7" if form.result == "i32" else "-0.5"
        size = width(form.result)
        code = np.int32(-7) if form.result == "i32" else codes_of(-0.5, form.result)
        values[2][:] = registers_of(np.full(32 // size, code), size)
    given = {f"v{start}": registers for start, registers in zip(first, values, strict=True)}
    expected = {f"v{first[3]}": run(form, *values, modifiers)}
    mode = {"fp16_overflow": int(modifiers.fp16_overflow)} | (ODD_MODE if n == 2 else {})
    code = text_of(name, form, modifiers, first, constant)
    return Case(
        code, given | {"exec": np.uint64([5] * ROUNDS)}, expected, (form.target,), mode, wave=form.wave
    )


def cases():
    for name, form in forms():
        rng = seeded(name)
        yield from (_case(name, form, n, modifiers, rng) for n, modifiers in enumerate(_modifiers(form)))
