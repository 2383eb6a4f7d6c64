"""Uninitialised bits spoil those results of WMMA, SWMMAC and the float dots that depend on them, and no others."""

import numpy as np
import pytest
from proofs.bench import Case, Loose, run_cases
from proofs.isa.operations import seeded
from proofs.isa.wmma import FIRST, forms, operands, selections, text_of
from proofs.isa.wmma_model import Modifiers, items_of, registers_of, run
from proofs.isa.wmma_rules import codes_of, width
from proofs.tools import report
from proofs.values import noise

from support.cdna import RDNA

# One of each layout.
_NAMES = ("f32_16x16x16_f16", "bf16_16x16x16_bf16", "f16_16x16x32_f16", "bf8_fp8", "iu4")


def _probe(target, wave, code, given, poison, shown, first):
    """Stores the bits `shown` of the registers from `first` on. Before `code`, `poison`'s bits become uninitialised."""
    register, bits = poison
    lines = [f"v_bfi_b32 v{register}, v40, v70, v{register}", f"> {code}"]
    lines += [f"v_and_b32 v{first + n}, v{first + n}, v{48 + n}" for n in range(shown.shape[-1])]
    given = given | {"v40": bits[None], "v48": shown[None]}
    anything = Loose(0 * shown[None], 0 * shown[None])
    return Case("\n".join(lines), given, {f"v{first}": anything}, (target,), wave=wave)


def _check(probes, target):
    """Each probe is a case to make, and the bits that must be spoilt. Those at the ends and one more are tried."""
    clean, dirty, rng = [], [], seeded(target)
    for make, spoilt in probes:
        clean.append(make(~spoilt))
        places = np.flatnonzero(spoilt)
        for place in {places[0], rng.choice(places), places[-1]} if len(places) else ():
            dirty.append(
                make(np.where(np.arange(spoilt.size) == place, spoilt.ravel(), 0).reshape(spoilt.shape))
            )
    report(run_cases(clean, target)[0])
    problems, _ = run_cases(dirty, target)
    assert sum("uninitialised" in problem for problem in problems) == len(dirty) > 0


def _small(form, values, rng):
    """Small whole numbers, on which every change shows."""
    for n, kind in enumerate((*form.kinds, form.result, form.result)):
        if form.result != "i32" and not (form.sparse and n == 2):
            shape = items_of(values[n], width(kind)).shape
            values[n] = registers_of(codes_of(rng.integers(1, 4, shape).astype(float), kind), width(kind))
    return values


def _matrix_probe(name, form, operand, rng):
    values, modifiers = _small(form, operands(form, rng), rng), Modifiers(op_sel=selections(form)[-1])
    lane, register = rng.integers(form.wave), rng.integers(values[operand].shape[-1])
    bits = np.zeros(form.wave, np.uint32)
    bits[lane] = 0xFFFF << 16 * rng.integers(2)
    if form.sparse and operand == 2:
        bits[lane] &= 0x00FFFF00
    before, changed = run(form, *values, modifiers), 0
    for _ in range(3):
        others = [each.copy() for each in values]
        others[operand][..., register] ^= noise(rng, (len(before), form.wave)) & bits
        changed |= np.bitwise_or.reduce(run(form, *others, modifiers) ^ before)
    size = width(form.result)
    spoilt = registers_of((items_of(changed, size) != 0) * np.uint32((1 << size) - 1), size)
    given = {f"v{first}": each[:1] for first, each in zip(FIRST, values, strict=True)}
    start = form.target, form.wave, text_of(name, form, modifiers), given, (FIRST[operand] + register, bits)
    return lambda shown: _probe(*start, shown, FIRST[3]), spoilt


@pytest.mark.parametrize("target", RDNA)
def test_matrices(target):
    rng = seeded("undefined")
    chosen = [(name, form) for name, form in forms() if form.target == target and name.endswith(_NAMES)]
    _check([_matrix_probe(name, form, operand, rng) for name, form in chosen for operand in range(4)], target)


@pytest.mark.parametrize("target", RDNA)
def test_dots(target):
    lane = np.arange(32) == 5
    given = {"v0": np.full((1, 32, 4), 0x3C3C3C3C, np.uint32)}
    # The code, the register and bits that are uninitialised, and the bits of v3 that may then be.
    table = [
        ("v_dot2_f32_f16 v3, v0, v1, v2", 0, 0xFFFF0000, 0xFFFFFFFF),
        ("v_dot2_f32_bf16 v3, v0, v1, v2", 2, 0xFFFFFFFF, 0xFFFFFFFF),
        ("v_dot2_f32_f16 v3, v0, v1, v2 op_sel_hi:[1,0,1]", 1, 0xFFFF0000, 0),
        ("v_dot2_f16_f16 v3.h, v0, v1, v2.l", 1, 0x0000FFFF, 0xFFFF0000),
        ("v_dot2_bf16_bf16 v3.l, v0, v1, v2.l", 2, 0xFFFF0000, 0),
        *[("v_dot4_f32_fp8_bf8 v3, v0, v1, v2", 1, 0x00FF0000, 0xFFFFFFFF)] * (target == "gfx1201"),
    ]

    def probe(code, register, bits, spoilt):
        start = target, 32, code, given, (register, lane * np.uint32(bits))
        return lambda shown: _probe(*start, shown, 3), lane[:, None] * np.uint32(spoilt)

    _check([probe(*row) for row in table], target)
