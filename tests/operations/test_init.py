import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from kernelmatrix._cli import init
from support.cli import kernelmatrix, results

SCRIPTS = sysconfig.get_path("scripts")
WORKFLOW = ".github/workflows/kernelmatrix.yml"


def run(*command, cwd, expect=0, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_matrix_passes_at_once(cli, tmp_path):
    cli("init", tmp_path)
    run(sys.executable, "-m", "nox", "-s", "test-gfx942", "--", "-j", "1", cwd=tmp_path)
    cells = {path.name: results(path) for path in (tmp_path / "kernelmatrix-results").glob("gfx942-*")}
    assert cells.keys() == {"gfx942-softmax-fp16", "gfx942-softmax-fp32"}
    assert [row["status"] for rows in cells.values() for row in rows] == ["passed"] * 24


def test_a_nox_from_another_environment_finds_kernelmatrix_on_the_path(cli, tmp_path):
    # This environment's packages without its .pth files or kernelmatrix: a nox that cannot import it.
    venv.create(tmp_path / "bare", symlinks=True)
    packages = next((tmp_path / "bare").glob("lib/*/site-packages"))
    for entry in Path(find_spec("nox").origin).parents[1].iterdir():
        if entry.suffix != ".pth" and "kernelmatrix" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/kernelmatrix").symlink_to(Path(SCRIPTS, "kernelmatrix"))  # as pipx exposes it
    cli("init", tmp_path / "repo")
    nox = tmp_path / "bare/bin/python", "-m", "nox", "-s", "test-gfx942", "--", "--dtype", "fp16", "-j", "1"
    assert "kernelmatrix was not found" in run(*nox, cwd=tmp_path / "repo", expect=1, PATH=os.defpath)
    run(*nox, cwd=tmp_path / "repo", PATH=f"{tmp_path / 'bin'}{os.pathsep}{os.defpath}")
    assert len(results(tmp_path / "repo/kernelmatrix-results/gfx942-softmax-fp16")) == 12


def test_the_workflows_commands_shard_run_and_report(cli, tmp_path):
    cli("init", tmp_path)
    jobs = yaml.safe_load((tmp_path / WORKFLOW).read_text())["jobs"]
    steps = {step["name"]: step["run"] for job in jobs.values() for step in job["steps"] if "name" in step}

    def step(name, **env):
        path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
        run("bash", "-eo", "pipefail", "-c", steps[name], cwd=tmp_path, PATH=path, **env)

    step("Plan", GITHUB_OUTPUT="output")
    for job in json.loads((tmp_path / "output").read_text().removeprefix("matrix="))["include"]:
        step("Test", COMMAND=f"{job['command']} -j 1")
    step("Merge")
    step("Summarise", GITHUB_STEP_SUMMARY="summary")
    rows = results(tmp_path / "kernelmatrix-report")
    # Only a Radeon takes the workgroups of 32 threads.
    expected = {"gfx942": 24, "gfx950": 24, "gfx1100": 36, "gfx1201": 36}
    assert Counter(row["target"] for row in rows if row["status"] == "passed") == expected
    assert len(rows) == 120
    assert "emulator" in (tmp_path / "summary").read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflow_is_clean_under_actionlint(cli, tmp_path):
    cli("init", tmp_path)
    assert run("actionlint", WORKFLOW, cwd=tmp_path) == ""


def test_nothing_is_overwritten(cli, tmp_path):
    cli("init", tmp_path)
    for name in contents(tmp_path):
        with (tmp_path / name).open("a") as file:
            file.write("mine")
    (tmp_path / "kernel_tests/softmax.json").unlink()
    before = contents(tmp_path)
    assert cli("init", tmp_path).count("kept") == len(before) == 5
    assert contents(tmp_path).items() > before.items()


def test_a_repositorys_own_noxfile_gets_a_neighbour(cli, tmp_path):
    (tmp_path / "noxfile.py").write_text("import nox\n")
    assert "nox -f noxfile_kernelmatrix.py -s test-gfx942" in cli("init", tmp_path)
    assert (tmp_path / "noxfile.py").read_text() == "import nox\n"
    listed = run(sys.executable, "-m", "nox", "-f", tmp_path / "noxfile_kernelmatrix.py", "-l", cwd="/")
    assert "- test-gfx942(softmax-fp16) " in listed


def test_a_file_in_the_way_of_a_folder_stops_it_before_it_writes(cli, tmp_path):
    (tmp_path / ".github").touch()
    assert ".github is not a folder" in cli("init", tmp_path, expect=2)
    assert list(contents(tmp_path)) == [".github"]


@pytest.mark.parametrize(
    ("record", "source"),
    [
        (
            {
                "url": "https://example.com/km.git",
                "vcs_info": {"vcs": "git", "commit_id": "c0"},
                "subdirectory": "a",
            },
            "git+https://example.com/km.git@c0#subdirectory=a",
        ),
        (
            {"url": "https://example.com/km.whl", "archive_info": {"hashes": {"sha256": "ab"}}},
            "https://example.com/km.whl#sha256=ab",
        ),
        ({"url": "file:///a%20b/'\"${{x}}", "dir_info": {}}, "file:///a%20b/%27%22%24%7B%7Bx%7D%7D"),
        (None, ""),
    ],
)
def test_the_workflow_installs_from_where_this_copy_came_from(record, source):
    text = init._contents("noxfile.py", "nox", init._installed_from(record and json.dumps(record)))[WORKFLOW]
    assert yaml.safe_load(text)["env"]["SOURCE"] == f"${{{{ vars.KERNELMATRIX_SOURCE || '{source}' }}}}"
    assert text.count("pip install ") == text.count('pip install "kernelmatrix @ ${SOURCE:?') == 3


@pytest.mark.parametrize(
    "head",
    [
        "__global__ void saxpy(const float* __restrict__ x, float y[], float a, unsigned n)",
        "namespace lib { template <typename T, int BLOCK = 8, bool>\n"
        "__global__ void saxpy(T const* x, T* y, float a, int n)",
    ],
)
def test_a_kernel_gets_a_draft_that_fails_until_it_has_a_reference(tmp_path, head):
    body = "{ unsigned i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = a * x[i]; }"
    (tmp_path / "k.hip").write_text(f"#include <hip/hip_runtime.h>\n{head} {body}{'}' * head.count('{')}")
    assert "TODO" in kernelmatrix("init", "--kernel", "k.hip", cwd=tmp_path).stdout
    name = "kernel_tests/check_saxpy.py"
    assert name in (tmp_path / "noxfile.py").read_text()
    options = "test", "--operation", name, "-j", 1
    assert "write the reference" in kernelmatrix(*options, cwd=tmp_path, expect=1).stdout
    draft = (tmp_path / name).read_text()
    (tmp_path / name).write_text(draft.replace("raise NotImpl", 'return {"y": Expected(inputs["x"])}  #'))
    assert "1 passed" in kernelmatrix(*options, cwd=tmp_path).stdout
