"""SMFMAC on the emulator alone, against the layouts that AMD's Matrix Instruction Calculator prints.

Every element of every operand is placed, and every element of D is read, by looking it up in a table.
"""

import csv
import re
from functools import cache
from itertools import product

import numpy as np
import pytest
from proofs.bench import Case, run_cases
from proofs.isa.matrix import PAIRS
from proofs.tools import report
from proofs.values import dtype_of

from support.shared import shared_folder

_ROUNDS = 6


@cache
def table(shape, operand):
    """The register, lane and lowest bit of each element, from cells such as `v1{16}.[7:4]`."""
    path = shared_folder("smfmac") / f"v_smfmac_f32_{shape}_f16.{operand}.by_element.csv"
    rows = [row[1:] for row in csv.reader(path.read_text().splitlines()) if row and row[0].isdigit()]
    cell = re.compile(r"v(\d+)\{(\d+)\}(?:\.\[\d+:(\d+)\])?")
    return np.array([[cell.fullmatch(text).groups("0") for text in row] for row in rows], int).transpose(
        2, 0, 1
    )


def laid_out(values, lanes, items, dtype):
    registers = np.full((_ROUNDS, 64, items.max() + 1), np.nan)
    registers[:, lanes, items] = values
    assert not np.isnan(registers).any() and registers.size == values.size, "the table is not one to one"
    return registers.astype(dtype)


def sparse_case(shape, kind, cbsz, abid, rng):
    size, _, depth = map(int, shape.split("x"))
    # Over the rounds, each group of four takes each of the six patterns.
    patterns = PAIRS[(rng.integers(6, size=(size, depth // 4)) + np.arange(_ROUNDS)[:, None, None]) % 6]
    kept, b, c = (
        rng.integers(1, 200, (_ROUNDS, *extent)) * rng.choice([-1, 1], (_ROUNDS, *extent))
        for extent in ((size, depth // 4, 2), (depth, size), (size, size))
    )
    a = np.zeros((_ROUNDS, size, depth // 4, 4), int)
    np.put_along_axis(a, patterns, kept, axis=3)
    d = c + a.reshape(_ROUNDS, size, depth) @ b

    # A's and the index's tables give one place for the four columns of a group.
    a_places, index_places = table(shape, "A"), table(shape, "K_cbsz0_abid0")
    for places in (a_places, index_places):
        assert (places == places[..., ::4].repeat(4, axis=2)).all()
    register, lane, _ = a_places[..., ::4, None]
    given = {"v32": laid_out(kept, lane, 2 * register + np.arange(2), dtype_of(kind))}
    register, lane, bit = table(shape, "B")
    given["v40"] = laid_out(b, lane, 2 * register + bit // 16, dtype_of(kind))
    _, lane, bit = index_places[..., ::4]
    nibbles = laid_out(patterns @ [1, 4], lane, bit // 4, np.uint8)
    # The other three bytes hold other legal indices.
    given["v49"] = (PAIRS[rng.integers(6, size=(_ROUNDS, 64, 4, 2))] @ [1, 4] @ [1, 16]).astype(np.uint8)
    given["v49"][..., 0 if cbsz else abid] = nibbles @ [1, 16]
    register, lane, _ = table(shape, "D")
    given["v0"] = laid_out(c, lane, register, np.float32)
    code = (
        f"v_smfmac_f32_{shape}_{kind} v[0:{register.max()}], v[32:33], v[40:43], v49 cbsz:{cbsz} abid:{abid}"
    )
    return Case(code, given, {"v0": laid_out(d, lane, register, np.float32)})


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize("kind", ["f16", "bf16"])
@pytest.mark.parametrize("shape", ["16x16x32", "32x32x16"])
def test_every_element_and_index_byte(shape, kind, target):
    rng = np.random.default_rng(0)
    cases = [sparse_case(shape, kind, cbsz, abid, rng) for cbsz, abid in product(range(4), repeat=2)]
    problems, opcodes = run_cases(cases, target)
    report(problems)
    assert opcodes == {f"v_smfmac_f32_{shape}_{kind}"}
