"""The GitHub workflows and the GitLab child pipeline."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.cli import kernelmatrix
from support.results import STORED, stored_shards
from support.shared import ROOT

WORKFLOWS = sorted((ROOT / ".github" / "workflows").glob("*.yml"))
JOBS = yaml.safe_load((ROOT / ".github" / "workflows" / "matrix.yml").read_text())["jobs"]


def run_step(job, name, cwd, **env):
    """As GitHub runs a step under `shell: bash`."""
    (script,) = (step["run"] for step in JOBS[job]["steps"] if step.get("name") == name)
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflows_are_clean_under_actionlint():
    done = subprocess.run(["actionlint", *WORKFLOWS], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_expression_is_pasted_into_a_script():
    jobs = [job for path in WORKFLOWS for job in yaml.safe_load(path.read_text())["jobs"].values()]
    scripts = [step["run"] for job in jobs for step in job["steps"] if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


@pytest.mark.parametrize("event", ["push", "pull_request"])
def test_the_plan_step_gives_what_the_test_job_reads(tmp_path, event):
    if event == "push":
        shutil.copytree(STORED, tmp_path / "kernelmatrix-baseline")
    done = run_step("plan", "Plan", tmp_path, EVENT=event, GITHUB_OUTPUT="output")
    assert done.returncode == 0, done.stderr
    (line,) = (tmp_path / "output").read_text().splitlines()
    for job in json.loads(line.removeprefix("matrix="))["include"]:
        assert set(re.findall(r"\bmatrix\.(\w+)", json.dumps(JOBS["test"]))) <= job.keys()
        assert ("--sample" in job["command"]) == (event == "pull_request")
        assert ("--durations" in job["command"]) == (event == "push")


def test_the_merge_steps_pass_and_fail_with_the_shards(tmp_path):
    shutil.copytree(STORED, tmp_path / "kernelmatrix-baseline")
    shards = stored_shards(tmp_path / "kernelmatrix-shards", passing=True)
    assert run_step("merge", "Merge", tmp_path).returncode == 0
    assert run_step("merge", "Summarise", tmp_path, GITHUB_STEP_SUMMARY="summary").returncode == 0
    assert "Fixed: 4 cases" in (tmp_path / "summary").read_text()
    shutil.rmtree(shards[1])
    assert run_step("merge", "Merge", tmp_path).returncode == 1


def test_the_gitlab_pipelines_follow_gitlabs_schema_and_rules(tmp_path):
    pytest.importorskip("check_jsonschema", reason="check-jsonschema, which has GitLab's schema, is absent")
    options = ["--jobs", 60, "--format", "gitlab", "--target", "gfx942,sm90", "--sample", "pairwise"]
    (tmp_path / "child.yml").write_text(kernelmatrix("plan", *options, cwd=tmp_path).stdout)
    (parent,) = re.findall(
        r"```yaml\n(# \.gitlab-ci\.yml.*?)```", (ROOT / "docs" / "ci.md").read_text(), re.DOTALL
    )
    (tmp_path / "parent.yml").write_text(parent)
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci"]
    done = subprocess.run([*check, "child.yml", "parent.yml"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    child = yaml.safe_load((tmp_path / "child.yml").read_text())
    jobs = {name: job for name, job in child.items() if "script" in job}
    assert len(jobs) == 61
    assert all(job["stage"] in child["stages"] and "needs" not in job for job in jobs.values())
    merge = jobs.pop("merge")
    assert merge["when"] == "always"
    for name, job in jobs.items():
        assert job["artifacts"] == {"paths": [job["script"][0].rpartition("--out ")[2]], "when": "always"}
        assert job.get("tags") == (["sm90"] if name.startswith("sm90") else None)
