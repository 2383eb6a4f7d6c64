"""Single instructions do what AMD's ISA manuals say."""

import numpy as np
import pytest
from proofs.bench import Case, Loose, run_cases
from proofs.instructions import FAMILIES, run_family
from proofs.tools import report

from support.cdna import TARGETS

_ONES = np.ones((1, 64), np.float32)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("family", FAMILIES)
def test_results(family, target, full):
    repeats = [8] if full and family == "vector-forms" else []
    problems, opcodes = run_family(family, target, *repeats)
    report(problems)
    assert bool(opcodes) == ((family, target) != ("small-floats", "gfx90a"))


def test_the_bench_notices_one_wrong_bit():
    right = (2 * _ONES).view(np.uint32)
    one_off, every = right + (np.arange(64, dtype=np.uint32) == 63), ~np.zeros_like(right)
    expectations = {
        "right": right,
        "within its slack": Loose(one_off, every, np.ones_like(right)),
        "left open": Loose(one_off, every - 1),
        "wrong": one_off,
        "past its slack": Loose(one_off + 1, every, np.ones_like(right)),
    }
    cases = [
        Case(f"v_add_f32 v1, v0, v0 ; {name}", {"v0": _ONES}, {"v1": v1}) for name, v1 in expectations.items()
    ]
    problems, _ = run_cases(cases, "gfx942")
    assert [problem.split("; ")[1].splitlines()[0].strip() for problem in problems] == [
        "wrong",
        "past its slack",
    ]
    assert all("lane 63" in problem for problem in problems)
