import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.operations import edited, findings, outcomes
from support.shared import ROOT

pytestmark = pytest.mark.skipif(
    not find_spec("triton") and os.environ.get("CI") != "true", reason="triton is not installed"
)

MATMUL = Path("examples/triton_matmul/matmul.py")


def test_the_matrix_product_example_passes():
    found = outcomes(ROOT / MATMUL, target=["gfx942", "gfx950"])
    assert [(outcome.status, outcome.launches) for outcome in found.values()] == [("passed", 1)] * 12


def test_a_missing_mask_is_caught_and_placed_in_the_python_source(tmp_path):
    operation = edited(MATMUL, tmp_path, "total, (rows < m) & (columns < n))", "total)")
    found = findings(outcomes(operation, only=["*_32x32x4"], problem=["m=31,n=32,k=32"]))
    assert [finding.check for finding in found] == ["out-of-bounds"]
    assert "matmul.py:" in found[0].reason
