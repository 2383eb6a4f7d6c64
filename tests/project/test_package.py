import ast
import shutil
import subprocess
import sys
import uuid
import zipfile

import pytest

from support.cli import kernelmatrix
from support.shared import ROOT

FOLDERS = {
    "matrix": "",
    "reference": "reference/",
    "emulator": "_emulator/",
    "kernels": "_kernels/",
    "configs": "_configs/",
}


def source_files(folder):
    return [path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts]


def test_the_wheel_built_from_the_sdist_is_whole_and_runs_by_itself(tmp_path):
    shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "*.egg-info", "kernelmatrix-*")
    )
    subprocess.run(
        [sys.executable, "-m", "build", "-o", tmp_path, tmp_path / "source"], check=True, capture_output=True
    )
    site = tmp_path / "my sité"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        wheel.extractall(site)
    assert {name.partition("/")[0] for name in names if "dist-info" not in name} == {"kernelmatrix"}
    for folder, package in FOLDERS.items():
        assert {
            f"kernelmatrix/{package}{path.relative_to(ROOT / folder)}" for path in source_files(folder)
        } <= names
    assert "kernelmatrix/py.typed" in names

    bare = {"PYTHONPATH": str(site), "PATH": str(tmp_path / "no compiler"), "PYTHONDONTWRITEBYTECODE": "1"}
    before = set(site.rglob("*"))
    (empty := tmp_path / "empty földer").mkdir()
    # A change to the installed copy shows that it, and not the checkout, is what runs.
    with (site / "kernelmatrix/_kernels/pool/pool.hip").open("a") as kernel:
        kernel.write(f"// {uuid.uuid4()}\n")
    done = kernelmatrix("test", "--only", "pool_fp8_2d_avg_noidx_nan_16x8*", "-j", 1, cwd=empty, env=bare)
    assert "build: 1 compiled" in done.stdout
    assert set(site.rglob("*")) == before


@pytest.mark.parametrize("folder", ["reference", "emulator"])
def test_the_judges_import_nothing_from_the_rest(folder):
    own = f"kernelmatrix.{FOLDERS[folder].strip('/')}"
    for path in (ROOT / folder).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for module in (
                    [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                ):
                    assert module.startswith(own) or not module.startswith("kernelmatrix"), path


def test_every_command_has_help_with_examples(cli):
    from kernelmatrix._cli import COMMANDS

    assert cli("--version").startswith("kernelmatrix ")
    for name, (_, summary) in COMMANDS.items():
        if summary:
            assert f"  kernelmatrix {name}" in cli(name, "--help"), name
