"""What `plan` prints, and that its commands together do what one run does."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kernelmatrix._cli import _parser, main
from kernelmatrix._cli.options import request_of, slice_of
from kernelmatrix._space.shard import pick
from kernelmatrix._suites.base import cells_of, open_suite
from support.cli import SMOKE, kernelmatrix, verdicts
from support.results import STORED, read_run, tiny_config
from support.shared import ROOT

TWO = ["--target", "gfx942", "--target", "gfx950"]
HOSTILE = "a b'\"$(touch pwned)`id`;${{ secrets.X }}: #&*\u2028\U0001f600\n- x"


@pytest.fixture
def plan(capsys):
    def run(*arguments):
        assert main(["plan", *map(str, arguments)]) == 0
        return capsys.readouterr()

    return run


def shell(command, cwd):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, shell=True, cwd=cwd, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_1_7_and_64_shards_merge_to_the_unsharded_run(tmp_path, plan, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    selection = ["--config", tiny_config(tmp_path), *TWO, "--seed", 7]
    kernelmatrix("test", *selection, "--device", "emulator", "-j", 1, "--out", "whole", cwd=tmp_path)
    whole = verdicts(tmp_path / "whole")
    assert len(whole) == 24
    cli("merge", "whole", "--out", "1")
    assert verdicts(tmp_path / "1") == whole

    planned = json.loads(plan("--jobs", 7, *selection, "--durations", "1").out)
    for job in planned["jobs"]:
        shell(f"{job['command']} -j 1", tmp_path)
        assert {name.partition("@")[2] for name in read_run(tmp_path / job["out"])["instances"]} == {
            job["target"]
        }
        assert len(read_run(tmp_path / job["out"])["instances"]) == job["instances"]
    assert "Passed" in shell(planned["merge"], tmp_path)
    assert verdicts(tmp_path / "kernelmatrix-report") == whole

    said = cli(
        "merge",
        *(job["out"] for job in planned["jobs"] if job["target"] == "gfx942"),
        "--out",
        "half",
        expect=1,
    )
    for job in planned["jobs"]:
        assert (f"shard {job['shard']} of gfx942, gfx950 is missing" in said) == (job["target"] == "gfx950")

    # Most of these are empty, which keeps them cheap. benchmarks/sharding.py fills all 64.
    for index in range(1, 65):
        cli("test", *selection, "--dtype", "fp16", "--only", "*_idx_*", "--device", "emulator", "-j", 1,
            "--shard", f"{index}/64", "--out", f"many/{index}")  # fmt: skip
    cli("merge", "many", "--out", "64")
    assert verdicts(tmp_path / "64") == {key: row for key, row in whole.items() if "_idx_" in key}


@pytest.mark.parametrize(
    "options",
    [["--sample", "pairwise"], ["--only", "*_max_*@gfx950", "--only", "*bf16_3d*"], ["--dtype", "fp8"]],
)
def test_the_jobs_select_exactly_what_the_plan_counted(plan, options):
    jobs = json.loads(plan("--jobs", 3, *TWO, *options).out)["jobs"]
    shards = [_selected_by(job["command"]) for job in jobs]
    assert [job["instances"] for job in jobs] == list(map(len, shards))
    whole = _selected_by(shlex.join(["kernelmatrix", "test", *TWO, *options]))
    assert sorted(i for shard in shards for i in shard) == sorted(whole)


def _selected_by(command):
    given = _parser("test").parse_args(shlex.split(command)[1:])
    part = slice_of(given)
    return pick(cells_of(open_suite(request_of(given)), part), part.cell)


@pytest.mark.parametrize(
    ("options", "jobs", "why"),
    [
        (["--jobs", 100, "--config", SMOKE], 6, "no job may be empty"),
        (["--jobs", 1, "--config", SMOKE, *TWO], 2, "each target needs its own"),
        (["--jobs", 300], 256, "GitHub allows no more"),
    ],
)
def test_the_number_of_jobs_bends_and_says_why(plan, options, jobs, why):
    printed = plan("--format", "github", *options)
    assert printed.out.count("\n") == 1
    matrix = json.loads(printed.out)["include"]
    assert len({job["name"] for job in matrix}) == len(matrix) == jobs
    assert all(job["instances"] for job in matrix)
    assert why in printed.err


@pytest.mark.parametrize(("given", "devices"), [("auto", ["emulator", "gpu"]), ("gpu", ["gpu", "gpu"])])
def test_every_command_names_its_device(plan, given, devices):
    jobs = json.loads(plan("--jobs", 2, "--config", SMOKE, "--target", "gfx942,sm90", "--device", given).out)[
        "jobs"
    ]
    assert [job["device"] for job in jobs] == devices
    assert all(f" --device {job['device']} " in job["command"] for job in jobs)


def test_a_sample_is_labelled_in_every_job(plan):
    printed = plan("--jobs", 2, "--sample", "pairwise")
    assert "a pairwise sample, not the whole matrix" in printed.err
    assert json.loads(printed.out)["sample"] == "pairwise"
    assert all(job["name"].endswith("-pairwise-sample") for job in json.loads(printed.out)["jobs"])


@pytest.mark.parametrize("form", ["json", "github", "gitlab"])
def test_users_text_reaches_the_job_as_text(plan, tmp_path, form):
    config = tiny_config(tmp_path, f"{HOSTILE}.json")
    printed = plan("--jobs", 1, "--format", form, "--config", config, f"--cflag=-D{HOSTILE}").out
    if form == "gitlab":
        (command,) = yaml.safe_load(printed)["gfx942-1-of-1"]["script"]
    else:
        command = json.loads(printed)["include" if form == "github" else "jobs"][0]["command"]
    words = shell(f"""kernelmatrix() {{ printf '%s\\0' "$@"; }}; {command}""", tmp_path).split("\0")
    assert words[:4] == ["test", "--config", str(config), f"--cflag=-D{HOSTILE}"]
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--target", "sm90", "--device", "emulator"], 2, "sm90 runs on its GPU only"),
        (["--format", "gitlab", "--out", "$HOME/*"], 2, "not a path that gitlab keeps"),
        (["--format", "github", "--out", "../up"], 2, "not a path that github keeps"),
        (["--durations", STORED, "--out", STORED], 2, "each could read other durations"),
        (["--durations", ROOT / "configs"], 2, "holds no results"),
        (["--known-faults", "absent.json"], 2, "absent.json"),
        (["--only", "nothing"], 3, "nothing is selected"),
    ],
)
def test_a_plan_that_could_not_work_is_refused(cli, options, status, said):
    assert said in cli("plan", "--jobs", 2, "--config", SMOKE, *options, expect=status)
