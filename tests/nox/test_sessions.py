import json
import os
import subprocess
import sys

import pytest

from support.cli import MAX, SMOKE, patched_kernel, results
from support.shared import ROOT


def nox(*arguments, env=None, expect=0):
    command = [sys.executable, "-m", "nox", *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | (env or {}), capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def listed(*arguments, env=None):
    return {row["session"]: row for row in json.loads(nox("-l", "--json", *arguments, env=env).stdout)}


def test_the_listing_has_every_cell_of_every_target():
    lines = nox("-l").stdout.splitlines()
    for target in ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "sm90"):
        assert sum(line.startswith(f"- test-{target}(") and "-smfmac" not in line for line in lines) >= 24
        assert any(line.startswith(f"- build-{target} ") for line in lines)
    assert [line.split()[1] for line in lines if line.startswith("* ")] == ["tests"]


def test_cells_follow_the_config_and_say_what_they_hold():
    cells = listed("-s", "test-gfx942", "--", "--config", SMOKE)
    assert {name: row["description"] for name, row in cells.items()} == {
        "test-gfx942(fp16-max-2d)": "2 tiles, 4 instances, 0 rejected",
        "test-gfx942(fp16-avg-2d)": "2 tiles, 2 instances, 2 rejected",
    }
    tiles = listed("-s", "test-sm90", env={"KERNELMATRIX_CONFIG": str(SMOKE), "KERNELMATRIX_CELLS": "tile"})
    assert len(tiles) == 4
    assert "test-sm90(fp16-max-2d-128x1_1x1_128x1_2x1)" in tiles


def test_only_cells_with_work_are_declared():
    assert list(listed("-s", "test-gfx942", "--", "--only", MAX)) == ["test-gfx942(fp16-max-2d)"]


def test_a_target_runs_each_cell_into_its_own_folder(tmp_path):
    nox("-s", "test-gfx942", "--", "--config", SMOKE, "--out", tmp_path, "--no-derived", "-j", 1)
    assert {path.name: len(results(path)) for path in tmp_path.glob("gfx942-*")} == {
        "gfx942-fp16-max-2d": 16,
        "gfx942-fp16-avg-2d": 8,
    }


def test_a_failing_cell_fails_the_session_and_the_others_still_run(tmp_path):
    kernel = patched_kernel(tmp_path, "reduce.hpp", "value = wins ? tap : value;", "value = tap;")
    options = "--", "--config", SMOKE, "--out", tmp_path / "out", "--no-derived", "--kernel", kernel, "-j", 1
    nox("-s", "test-gfx942", *options, expect=1)
    assert {row["status"] for row in results(tmp_path / "out/gfx942-fp16-avg-2d")} == {"passed"}
    assert list(listed("-s", "test-gfx942", *options, "--failed")) == ["test-gfx942(fp16-max-2d)"]


def test_an_empty_shard_is_recorded_and_passes(tmp_path):
    done = nox("-s", "test-gfx942", "--", "--only", MAX, "--shard", "2/2", "--out", tmp_path)
    assert "this shard is empty" in done.stdout
    assert json.loads((tmp_path / "gfx942-shard-2-of-2/run.json").read_bytes())["exit"] == 0


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["-s", "test-gfx942", "--", "--only", "nothing"], 3),
        (["-l", "--", "--config", "absent.json"], 2),
        (["-s", "test-gfx942", "--", "--no-such-option"], 2),
        (["-s", "test-gfx942", "--", "--device", "gpu"], 4),
        (["-s", "build-gfx950", "--", "--only", MAX], 0),
    ],
)
def test_exit_statuses_come_through(arguments, status):
    nox(*arguments, expect=status)


def test_a_rule_that_knows_only_some_targets_fails_only_the_sessions_of_the_others(project):
    project.append(
        'LDS = {"gfx90a": 64, "gfx942": 64, "gfx950": 160, "sm90": 227}\n'
        'Scale.rules = (Rule("lds", ("target",), lambda target: None if LDS[target.name] else "none"),)'
    )
    project.edit("scale.py", "operation = Scale()\n", "")
    project.append("operation = Scale()")
    project.nox("-s", "test-gfx942")
    assert "KeyError: 'gfx1100'" in project.nox("-s", "test-gfx1100", expect=2)


def test_a_sibling_gets_sessions_where_a_config_lists_it_and_not_where_a_comment_does(project):
    project.write("c.json", json.dumps({"_why": "not gfx1102", "targets": ["GFX1101"]}))
    said = project.nox("-l", env={"KERNELMATRIX_CONFIG": "c.json"})
    assert "test-gfx1101(" in said and "gfx1102" not in said


def test_the_options_of_a_noxfiles_own_session_are_not_ours():
    assert list(listed("-s", "tests", "--", "--durations=0", "--config", "absent")) == ["tests"]


def test_a_tag_beside_such_a_session_still_gets_our_options():
    options = "-t", "gfx942", "--", "--dtype", "fp16"
    assert list(listed("-s", "tests", *options)) == list(listed(*options))
