"""Single instructions do what AMD's ISA manuals say."""

import numpy as np
import pytest
from proofs.bench import Case, Loose, run_cases
from proofs.instructions import FAMILIES, run_family
from proofs.tools import report

from support.cdna import RDNA

_ONES = np.ones((1, 64), np.float32)


@pytest.mark.parametrize(
    ("family", "target"), [(name, target) for name, (_, targets) in FAMILIES.items() for target in targets]
)
def test_results(family, target, full, once):
    repeats = [8] if full and family.endswith("-forms") else []
    problems, opcodes = once(run_family, family, target, *repeats)
    report(problems)
    assert opcodes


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


@pytest.mark.parametrize("target", RDNA)
def test_the_bench_notices_a_write_beside_a_mask_of_32(target):
    compare, given = "> v_cmp_eq_f32 vcc, v0, v0", {"v0": _ONES, "vcc": np.uint64([0])}
    right, wrong = (
        Case(code, given, {"vcc": np.uint64([2**64 - 1])}, wave=32)
        for code in (compare, f"{compare}\n s_mov_b32 vcc_hi, 0")
    )
    assert not run_cases([right], target)[0]
    assert run_cases([wrong], target)[0]
