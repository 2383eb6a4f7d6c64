"""What was asked for runs, or is named."""

import json
import sys

import pytest

from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._space.config import load_config
from kernelmatrix._space.gate import _without_repeats
from support.cli import SMOKE


@pytest.mark.parametrize(
    "option",
    [
        "--kernel",
        "--operation",
        "--config",
        "--problems",
        "--only",
        "--inputs",
        "--out",
        "--known-faults",
        "--cell",
        "--cflag",
    ],
)
@pytest.mark.parametrize("value", ["", " ", ","])
def test_an_empty_value_is_refused(project, option, value):
    assert f"{option}: the value is empty" in project.test(option, value, expect=2)


def test_problems_and_inputs_add_up(project):
    project.append('Scale.inputs = ("a", "b", "c")')
    project.write("7.txt", "n=7")
    project.write("8.txt", "n=8")
    project.test("--problems", "7.txt", "--problems", "8.txt", "--inputs", "a", "--inputs", "c")
    assert {(row["problem"], *row["inputs"]) for row in project.results()} == {
        ("n=7", "a", "c"),
        ("n=8", "a", "c"),
    }


def test_the_last_of_two_values_wins_and_that_is_said(project):
    assert "--seed is given twice. The last wins: 2, not 1." in project.test("--seed", 1, "--seed", 2)
    assert json.loads(project.read("out/run.json"))["seed"] == 2
    assert "twice" not in project.test("--seed", 1, "--seed", 1)


def test_the_run_says_what_it_tests(project):
    project.write("other.hip", project.read("scale.hip"))
    said = project.test("--kernel", "other.hip")
    assert "testing the operation scale (scale.py), with the kernel other.hip" in said
    assert "scale (scale.py), with the kernel other.hip" in project.read("out/report.html")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--only", "*_64", "--only", "*_218"], "--only *_218 selects no instance"),
        (["--target", "gfx942,gfx950"], "the target gfx950 has no instance"),
        (["--problem", "n=3", "--problem", "n=13"], "no selected instance applies: 1 problem, n=13"),
    ],
)
def test_a_selector_that_matches_nothing_is_named(project, options, words):
    project.append('Scale.rules = [rule(lambda target: "no" if target.name == "gfx950" else None)]')
    project.append("Scale.applies = lambda self, instance, problem: problem.n != 13")
    assert words in project.test(*options)
    assert words in project.read("out/report.html")
    for command in (["list"], ["plan", "--jobs", 1], ["build"]):
        assert words in project.run(*command, "--operation", "scale.py", *options)


def test_a_dtype_that_the_config_lacks_is_named(cli):
    assert "--dtype bf16 selects no instance" in cli("list", "--config", SMOKE, "--dtype", "fp16,bf16")


@pytest.mark.parametrize(
    ("expected", "status"),
    [
        ("Expected(y, np.inf)", "error"),
        ("Expected(y, 1e39)", "error"),
        ("Expected(y.astype('i4'), 2.0**32)", "error"),
        ("Expected(y, np.where(np.arange(y.size), np.inf, 0))", "passed"),
    ],
)
def test_a_case_that_cannot_fail_is_an_error(project, expected, status):
    project.edit(
        "scale.py",
        'return {"y": Expected(inputs["x"] * 2)}',
        f'y = inputs["x"] * 2; return {{"y": {expected}}}',
    )
    project.test(expect=int(status == "error"))
    assert project.statuses() == {status: 4}


def test_an_empty_problem_stays_legal(project):
    project.test("--problem", "n=0", "--problem", "n=1", "--out", "out")
    assert project.statuses() == {"passed": 4}


def test_overlapping_include_entries_cost_steps_in_proportion(tmp_path):
    def steps(entries):
        (tmp_path / "c.json").write_text(
            json.dumps({"include": [{"block_m": [128, 1000 + n]} for n in range(entries)]})
        )
        blocks, made = load_config(tmp_path / "c.json", Pool()).blocks, []
        sys.setprofile(lambda *_: made.append(None))
        try:
            masks = [mask for _, mask in _without_repeats(blocks)]
        finally:
            sys.setprofile(None)
        assert all(mask.sum() * 2 == mask.size for mask in masks[1:])
        return len(made)

    assert steps(400) < 4.2 * steps(100)
