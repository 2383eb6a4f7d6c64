"""Coverage of unchanged HIP programs, ctest suites and Triton tests."""

import json
from pathlib import Path

from pytest_plugin.running import SUITE, run_pytest

from support.cli import kernelmatrix
from support.lcov import Lcov, marked
from support.programs import SOURCES, hip_program, run

PROGRAM = (SOURCES / "branches.hip").read_text()


def program():
    return hip_program("branches", flags=["-gline-tables-only"])


def test_a_program_with_its_child_even_if_it_crashes(tmp_path):
    done = run(program(), "crash", options=["--coverage"], cwd=tmp_path, expect=-6)
    found = Lcov(tmp_path / "kernelmatrix-results", "branches.hip")
    assert found.missed == marked(PROGRAM, "never ran", "for another test")
    assert found.ran >= marked(PROGRAM, "in the child")
    assert found.files == [str(SOURCES / "branches.hip")]
    assert "never ran: " in done.stderr


def test_the_tests_of_ctest_add_up(tmp_path):
    tests = "".join(f'add_test({name} "{program()}" {name})\n' for name in ("first", "other"))
    (tmp_path / "CTestTestfile.cmake").write_text(tests)
    kernelmatrix("test", "--ctest", ".", "--coverage", "--out", "out", cwd=tmp_path)
    assert Lcov(tmp_path / "out", "branches.hip").missed == marked(PROGRAM, "never ran")
    assert (
        "keeps its arrays to itself"
        in kernelmatrix("test", "--ctest", ".", "--pdb", cwd=tmp_path, expect=2).stderr
    )


def test_triton_and_compile_under_xdist(tmp_path):
    options = "--km-target=gfx942", "--km-coverage", f"--km-out={tmp_path}"
    said = run_pytest("branches.py", *options, "-n2", expect=0)
    source, found = (SUITE / "branches.py").read_text(), Lcov(tmp_path, "branches.py")
    assert found.missed == marked(source, "never ran")
    assert found.one_way == marked(source, "one way")
    assert found.ran >= marked(source, "ran") and found.both_ways >= marked(source, "both ways")
    assert sorted(Path(path).name for path in found.files) == ["branches.py", "library.hip"]
    assert "never ran: branches.py:" in said
    assert "steps@gfx942" in json.loads((tmp_path / "lines.json").read_text())["occupancy"]
