"""Nothing in a folder is lost: not a pass, not the plan, not another run's results and not the user's files."""

import json
import shlex
import shutil

import pytest

from kernelmatrix._base.options import CHECK_OPTIONS, add_check_options
from kernelmatrix._results.claim import claim_for_run
from support.cli import patched_kernel
from support.results import STORED, stored_shards, tiny_config

FLAKY = """
Scale.problems = (Size(n=5), Size(n=6), Size(n=7))
right = Scale.reference
Scale.reference = lambda self, i, p, x: 1 / 0 if p.n == 6 and Path("trouble").exists() else right(self, i, p, x)
"""


def planned(project):
    return len(project.read("out/cases.txt").splitlines())


def test_failed_after_an_interruption_keeps_the_passes_and_the_plan(project, tmp_path):
    project.append(FLAKY)
    project.factor("n == 7 ? 3 : 2")
    project.write("trouble", "")
    project.test("-x", expect=1)
    (tmp_path / "trouble").unlink()
    assert "Partial (a partial run" in project.test("--failed")
    assert (project.statuses(), planned(project)) == ({"passed": 3}, 6)
    project.test("--resume", expect=1)
    assert project.statuses() == {"passed": 4, "failed": 2}


def test_after_a_change_the_old_passes_are_not_run(project):
    project.factor("n == 5 ? 3 : 2")
    project.test(expect=1)
    project.factor("2")
    assert "2 planned cases did not run" in project.test("--failed")
    assert "<title>kernelmatrix: Partial" in project.read("out/report.html")
    assert "holds a rerun of failures" in project.run("merge", "out", "--out", "merged", expect=1)
    assert "\nPassed; " in project.test("--resume")
    project.run("merge", "out", "--out", "merged")


def test_a_selection_chooses_among_the_failures_and_leaves_the_plan(project):
    project.factor("n == 5 ? 3 : 2")
    project.test(expect=1)
    project.factor("2")
    project.test("--failed", "--only", "*_64")
    assert ([row["id"] for row in project.results()], planned(project)) == (["scale_fp32_64@gfx942:n=5"], 4)
    project.test("--failed")
    assert project.statuses() == {"passed": 2}
    project.test("--failed", expect=3)


def test_a_merge_that_lacks_a_shard_can_be_resumed(project):
    project.test("--shard", "1/2", "--out", "shards/1")
    assert not (project.folder / "shards/1/report.html").exists()
    project.run("merge", "shards", "--out", "out", expect=1)
    project.run("test", "--resume", "--out", "out")
    assert project.statuses() == {"passed": 4}


def test_a_shard_that_other_durations_split_is_not_resumed(project):
    def durations(slow):
        rows = (row | {"seconds": 100 * (slow in row["id"])} for row in project.results("whole"))
        project.write("whole/results.jsonl", "".join(f"{json.dumps(row)}\n" for row in rows))

    project.test("--out", "whole")
    durations("_64")
    project.test("--shard", "1/2", "--durations", "whole")
    durations("_128")
    assert "another split into shards" in project.test("--resume", expect=2)


@pytest.mark.parametrize(
    "name", ["run.json", "cases.txt", "results.jsonl", "summary.md", "report.html", "junit.xml"]
)
def test_a_file_of_the_users_is_never_replaced(project, name):
    project.write(f"out/{name}", '{"id": "mine@home:1"}')
    for command in (["test", "--operation", "scale.py"], ["merge", STORED]):
        assert f"its {name} is not one that kernelmatrix wrote" in project.run(
            *command, "--out", "out", expect=2
        )
    assert list(project.snapshot("out").values()) == [b'{"id": "mine@home:1"}']


@pytest.mark.parametrize(
    ("command", "name"),
    [("test", "summary.md"), ("bench", "bench.csv"), ("build", "scale-gfx942/CMakeLists.txt")],
)
def test_nor_is_one_among_ours(project, command, name):
    run = command, "--operation", "scale.py", "--out", "out"
    project.write("out/.lock", "mine")
    project.run(*run)
    project.run(*run)
    project.write(f"out/{name}", "mine")
    project.run(*run, expect=2)
    assert project.read(f"out/{name}") == project.read("out/.lock") == "mine"


def test_a_busy_folder_is_refused(project, tmp_path):
    project.test()
    before = project.snapshot("out")
    with claim_for_run(tmp_path / "out"):
        assert "another run is writing there" in project.test(expect=2)
    assert project.snapshot("out") == before


def test_a_folder_of_the_first_release_is_rerun_but_not_resumed(project, tmp_path):
    project.run("merge", *stored_shards(tmp_path / "old"), "--out", "merged", expect=1)
    shutil.copytree(STORED / "1", "one")
    options = "--config", "tiny.json", "--kernel", patched_kernel(tmp_path), "-j", 1
    tiny_config(tmp_path)
    assert "kept no digest" in project.run("test", *options, "--resume", "--out", "one", expect=2)
    assert "Partial" in project.run("test", *options, "--failed", "--out", "merged")
    assert project.statuses("merged") == {"passed": 4}


def test_a_plan_and_known_faults_of_the_first_release_still_run(project):
    shutil.copytree(STORED.with_name("plan-v1"), ".", dirs_exist_ok=True)
    project.factor("n == 5 ? 3 : 2")
    plan = json.loads(project.read("plan.json"))
    for command in (*(job["command"] for job in plan["jobs"]), plan["merge"]):
        said = project.run(*shlex.split(command)[1:])
    assert "2 passed, 2 xfailed" in said


def test_every_option_of_the_checks_is_kept_for_resume_and_handed_on_by_plan(project):
    declared = []
    add_check_options(lambda flag, **_: declared.append(flag[2:].replace("-", "_")), timeout="")
    assert sorted(declared) == sorted(CHECK_OPTIONS)
    project.test("--budget", 1, expect=3)
    project.write("out/results.jsonl", "")
    project.test("--resume", expect=3)
    assert project.statuses() == {"unsupported": 4}
