"""One call of nox prints the gate once, and ends with one verdict and one report for the cells that it ran."""

import pytest

from kernelmatrix._results.claim import REPORTS, claim

FP32, FP16 = "test-gfx942(scale-fp32)", "test-gfx942(scale-fp16)"
OUT = "kernelmatrix-results"
WRONG_IN_FP16 = "sizeof(typename Config::dtype) == 2 ? 3 : 2"


@pytest.fixture(autouse=True)
def _two_cells(project):
    project.edit("scale.py", '["fp32"]', '["fp32", "fp16"]')


def pages(project):
    return [str(path.relative_to(project.folder)) for path in project.folder.rglob("report.html")]


def test_folders_of_an_earlier_run_do_not_count(project):
    project.factor(WRONG_IN_FP16)
    said = project.nox("-s", "test-gfx942", expect=1)
    assert [
        said.count(words) for words in ("scale on gfx942:", "testing the operation scale", "\ncases: ")
    ] == [1, 1, 1]
    assert said.endswith(f"4 passed, 4 failed; ran on the emulator\nFailed; report in {OUT}/report.html\n")
    assert f"{FP32}: success" in said
    assert f"{FP16}: success" not in said
    assert (
        said.index(f"Running session {FP16}")
        < said.index("FAILED scale_fp16")
        < said.index(f"Session {FP16} aborted")
    )
    assert "cases: 4 passed;" in project.nox("-s", "test-gfx942", "--", "--dtype", "fp32")
    assert "<title>kernelmatrix: Passed</title>" in project.read(f"{OUT}/report.html")
    project.factor("2")
    assert "cases: 8 passed;" in project.nox("-s", "test-gfx942")
    assert pages(project) == [f"{OUT}/report.html"]
    assert "8 passed" in project.run("merge", OUT, "--out", "merged")


def test_two_targets_share_the_verdict_and_a_known_fault(project):
    project.factor("2 + K", "#ifdef __gfx950__\n#define K 1\n#else\n#define K 0\n#endif")
    said = project.nox("-s", "test-gfx942", "test-gfx950", "--", *project.known_faults({}))
    assert said.count("\ncases: ") == 1
    assert "cases: 8 passed, 8 xfailed;" in said
    assert "STALE" in project.nox("-s", "test-gfx942", "--", *project.known_faults({}), expect=1)


def test_cells_that_had_not_begun_are_resumed_with_the_same_options(project):
    project.factor(WRONG_IN_FP16)
    project.write("mine.hip", project.read("scale.hip"))
    project.factor("2")
    project.nox("-s", "test-gfx942")
    assert "Passed (only the cell scale-fp32, of 2)" in project.nox("-s", FP32, "--", "--kernel", "mine.hip")
    before = project.results(f"{OUT}/gfx942-scale-fp32")
    said = project.nox("-s", "test-gfx942", "test-gfx950", "--", "--resume", expect=1)
    assert "cases: 8 passed, 8 failed" in said
    assert project.results(f"{OUT}/gfx942-scale-fp32") == before


def test_failed_works_across_cells(project):
    project.factor(WRONG_IN_FP16)
    project.nox("-s", "test-gfx942", "--", "--seed", "7", expect=1)
    project.factor("2")
    said = project.nox("-s", "test-gfx942", "test-gfx950", "--", "--failed")
    assert "4 planned cases did not run\ncases: 4 passed; ran on the emulator\nPartial" in said
    assert "no case failed" in project.nox("-s", "test-gfx942", "--", "--failed", expect=3)
    assert "cases: 8 passed; ran on the emulator\nPassed;" in project.nox(
        "-s", "test-gfx942", "--", "--resume"
    )
    assert '"seed": 7,' in project.read(f"{OUT}/gfx942-scale-fp32/run.json")


def test_another_call_into_the_same_folder_keeps_its_report(project, tmp_path):
    with claim(tmp_path / OUT, REPORTS):
        assert "another run is writing" in project.nox("-s", FP16)
    assert pages(project) == [f"{OUT}/gfx942-scale-fp16/report.html"]


def test_a_nox_that_has_changed_gives_a_plainer_listing_and_the_same_verdict(project):
    project.factor(WRONG_IN_FP16)
    project.nox("-l")
    changed = """import sys, nox._decorators as d
if "--json" in sys.argv: sys.exit("no such option")
d.Call.generate_calls = classmethod(lambda cls, func, specs: [cls(func, spec) for spec in specs[:]])
"""
    project.write("noxfile.py", changed + project.read("noxfile.py"))
    assert "A cell of the matrix for gfx942" in project.nox("-l")
    said = project.nox("-s", "test-gfx942", expect=1)
    assert said.count("\ncases: ") == 1
    assert "cases: 4 passed, 4 failed" in said
