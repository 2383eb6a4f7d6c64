"""Folders that 022e3a4 stored, of each way in, open and merge whole."""

import shutil

import pytest

from support.cli import kernelmatrix, results
from support.shared import ROOT


@pytest.mark.parametrize("suite", ["operations", "program", "ctest", "pytest"])
def test_a_stored_folder_merges_with_all_that_it_said(suite, tmp_path):
    stored = shutil.copytree(ROOT / "tests/data/results-022e3a4" / suite, tmp_path / suite)
    said = kernelmatrix("merge", suite, "--out", "merged", cwd=tmp_path, expect=1).stdout
    assert results(tmp_path / "merged") == results(stored)
    reasons = [each["reason"] for row in results(stored) for each in row.get("findings", ())]
    assert reasons and all(line.strip() in said for line in reasons[0].splitlines())
    assert "INCOMPLETE" not in said and "ran on the emulator" in said
