"""--reuse takes over a pass only while nothing that it rests on has changed."""

import json
import random
import shutil
from pathlib import Path

import pytest

from support.cli import kernelmatrix, results
from support.programs import built, hipcc
from support.project import KERNEL

READS_A_FILE = 'Expected(inputs["x"] * float(Path(__file__).with_name("fac" + "tor").read_text()))'


def reused(project, *options, expect=0):
    """The instances that did not run again. The run takes from the folder that it writes to."""
    said = project.test("--reuse", "out", *options, expect=expect)
    return sorted(
        {row["instance"].removeprefix("scale_fp32_") for row in project.results() if row.get("reused")}
    ), said


def test_only_what_changed_runs(project):
    assert "holds no results" in reused(project)[1]
    project.write("scale.hip", "// A comment.\n\n" + KERNEL.replace("{\n  for", "{ /* more */    for"))
    instances, said = reused(project)
    assert instances == ["128", "64"] and "build: 0 compiled, 0 cached" in said
    assert "4 passes reused from out" in said and "Passed (4 of 4 cases reused)" in said
    assert "4 passes reused from out" in project.read("out/report.html")
    project.factor("Config::threads == 64 ? 2 : 3")
    assert reused(project, expect=1)[0] == ["64"]
    assert reused(project, expect=1)[0] == ["64"] and project.statuses() == {"passed": 2, "failed": 2}


@pytest.mark.parametrize(
    "table",
    [
        "__constant__ float table[2] = {%d, 0};\n#define FACTOR table[0]",
        "__device__ __attribute__((noinline)) float f(int n) { return n ? %d : 0; }\n#define FACTOR f(n)",
        '#define FACTOR "\\%d\\1 and more text than a register holds"[n > 999 ? n : 0]',
    ],
    ids=["variable", "function", "text"],
)
def test_a_change_beside_the_kernels_own_instructions_counts(project, table):
    project.factor("FACTOR", table % 2)
    project.test()
    project.factor("FACTOR", table % 3)
    assert reused(project, expect=1)[0] == []


@pytest.mark.parametrize("options", [["--seed", "1"], ["--strict"], ["--coverage"]])
def test_other_inputs_or_checks_run_again(project, options):
    project.test()
    assert reused(project, *options)[0] == []


@pytest.mark.parametrize("again", [["--reuse", "out"], ["--resume"]])
def test_a_file_that_the_reference_reads_counts(project, again):
    project.edit("scale.py", 'Expected(inputs["x"] * 2)', READS_A_FILE)
    project.write("factor", "2")
    project.test_apart()
    assert reused(project)[0] == ["128", "64"]
    project.write("factor", "3")
    project.test(*again, expect=1)
    assert project.statuses() == {"failed": 4}


@pytest.mark.parametrize("asks", ["os.getenv('FACTOR')", "os.listdir('.')", "os.system('true')"])
def test_what_is_unknown_runs(project, asks):
    project.edit("scale.py", '        return {"y"', f'        import os; {asks}\n        return {{"y"')
    project.test()
    assert reused(project)[0] == []


def test_another_release_of_a_package_counts(project, tmp_path):
    (info := tmp_path / "site/helper-1.0.dist-info").mkdir(parents=True)
    env = {"PYTHONPATH": str(info.parent)}
    project.test_apart(env=env)
    assert "4 of 4 cases reused" in project.test_apart("--reuse", "out", env=env)
    info.rename(info.with_name("helper-1.1.dist-info"))
    assert "reused" not in project.test_apart("--reuse", "out", env=env)


def test_shards_reuse_a_merge_and_merge_again(project):
    for run in "first", "second":
        for shard in 1, 2:
            project.test("--shard", f"{shard}/2", "--out", f"{run}/{shard}", "--reuse", "all")
        said = project.run("merge", run, "--out", "all")
    assert "4 passes reused from all" in said and "ran on the emulator" in said


def test_after_any_edits_it_agrees_with_a_fresh_run(project):
    project.edit("scale.py", 'Expected(inputs["x"] * 2)', READS_A_FILE)
    moves, taken = random.Random(1), 0
    for _ in range(12):
        project.write("factor", moves.choice("223"))
        project.factor(
            moves.choice(["2", "2", "3", "Config::threads == 64 ? 2 : 3"]), moves.choice(["", "// x"])
        )
        common = "test", "--operation", "scale.py", "--device", "emulator", "-j", "1"
        project.command(*common, "--out", "out", "--reuse", "out")
        project.command(*common, "--out", "fresh")
        with_reuse, fresh = (
            {row["id"]: row["status"] for row in project.results(out)} for out in ("out", "fresh")
        )
        assert with_reuse == fresh
        taken += sum(row.get("reused", 0) for row in project.results())
    assert taken


@pytest.mark.parametrize("way", ["--ctest", "--suite"])
def test_a_program_runs_again_when_a_file_that_it_opens_changes(tmp_path, way):
    source = Path(__file__).with_name("golden.hip")
    shutil.copy(built("golden", [*hipcc("gfx942"), source], [source]), tmp_path / "golden")
    (tmp_path / "CTestTestfile.cmake").write_text(f'add_test(golden "{tmp_path}/golden")')
    (tmp_path / "s.json").write_text(json.dumps({"version": 1, "name": "s", "run": ["./golden"]}))

    def is_reused(expect):
        kernelmatrix(
            "test",
            way,
            "." if way == "--ctest" else "s.json",
            "--out",
            "out",
            "--reuse",
            "out",
            cwd=tmp_path,
            expect=expect,
        )
        return results(tmp_path / "out")[0].get("reused", False)

    (tmp_path / "golden.txt").write_text("7")
    assert [is_reused(0), is_reused(0)] == [False, True]
    (tmp_path / "golden.txt").write_text("8")
    assert not is_reused(1)


def test_a_pass_with_a_warning_holds_until_its_line_moves(project):
    project.edit("scale.py", "grid=1", "grid=2")
    assert "same-value at scale.hip:2" in reused(project)[1]
    instances, said = reused(project)
    assert instances == ["128", "64"] and "same-value at scale.hip:2" in said
    project.write("scale.hip", "\n" + KERNEL)
    instances, said = reused(project)
    assert instances == [] and "same-value at scale.hip:3" in said
