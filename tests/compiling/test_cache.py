import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from kernelmatrix._base.native import cmake_program
from support.cli import COMMAND, MAX, SMOKE, kernelmatrix, patched_kernel


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cäche $x; (y)"
    monkeypatch.setenv("KERNELMATRIX_CACHE", str(folder))
    return folder


def compiled(printed):
    return int(re.search(r"build: (\d+) compiled", printed)[1])


def test_source_headers_and_flags_invalidate_the_cache(cli, cache, tmp_path):
    kernel = patched_kernel(tmp_path / "my $dir; #1 é")
    build = "build", "--config", SMOKE, "--only", MAX, "--kernel", kernel
    assert [compiled(cli(*build)) for _ in range(2)] == [1, 0]
    for path in (kernel, kernel.with_name("window.hpp")):
        path.touch()
        assert compiled(cli(*build)) == 0
        path.write_text(path.read_text() + "// changed\n")
        assert [compiled(cli(*build)) for _ in range(2)] == [1, 0]
    assert compiled(cli(*build, '--cflag=-DNOTE="$(touch pwned); `x` ${y} $<z>"')) == 1
    assert not list(tmp_path.rglob("pwned"))
    assert compiled(cli(*build, "--target", "gfx90a")) == 1


def test_the_cache_serves_another_checkout(cli, cache, tmp_path):
    counts = [
        compiled(cli("build", "--only", MAX, "--kernel", patched_kernel(tmp_path / name))) for name in "ab"
    ]
    assert counts == [1, 0]


def test_rocms_clang_is_preferred_and_invalidates_the_cache(cache, tmp_path):
    if not shutil.which("clang-22"):
        assert os.environ.get("CI") != "true", "CI installs clang-22"
        pytest.skip("clang-22 stands in for ROCm's clang, and is absent")
    (tmp_path / "rocm").mkdir()
    (tmp_path / "rocm/llvm").symlink_to(Path(shutil.which("clang-22")).resolve().parents[1])
    builds = [
        kernelmatrix("build", "--only", MAX, cwd=tmp_path, env={"ROCM_PATH": path})
        for path in ("none", "rocm")
    ]
    assert [compiled(done.stdout) for done in builds] == [1, 1]
    assert len({path.read_bytes() for path in cache.rglob("*.co")}) == 2


@pytest.mark.parametrize("pattern", ["*.co", "*.entry"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-3] + b"1" + data[-2:]]
)
def test_a_damaged_file_is_rebuilt(cli, cache, pattern, damage):
    cli("build", "--only", MAX)
    (path,) = cache.rglob(pattern)
    whole = path.read_bytes()
    path.write_bytes(damage(whole) + b"x")
    assert [compiled(cli("build", "--only", MAX)) for _ in range(2)] == [1, 0]


def test_parallel_and_killed_builds_leave_a_usable_cache(cli, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*COMMAND, "build", "--config", SMOKE, "-j", "1"]
    builds = [subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) for _ in range(3)]
    while not list(tmp_path.glob("*/build/build.ninja")) and builds[0].poll() is None:
        time.sleep(0.01)
    os.killpg(builds[0].pid, signal.SIGKILL)
    assert [build.wait() for build in builds[1:]] == [0, 0]
    builds[0].wait()
    assert compiled(cli("build", "--config", SMOKE)) == 0


def test_the_exported_tree_has_a_target_for_each_instance(cli, cache, tmp_path):
    cli("build", "--config", SMOKE, "--out", tmp_path / "tree")
    tree = tmp_path / "tree" / "pool-gfx942"
    subprocess.run([cmake_program("cmake"), "--build", tree / "build", "--target", MAX], check=True)
    (built,) = tree.glob("*.co")
    assert MAX.encode() in built.read_bytes()


def test_sm90_compiles_to_a_cubin(cli, cache):
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is absent")
    printed = cli("explain", f"{MAX}@sm90")
    assert re.search(r"resources: [1-9]\d* registers", printed)
    assert "ld.global" in printed
    assert next(cache.rglob("*.co")).read_bytes()[18] == 190  # e_machine: EM_CUDA


def test_a_missing_compiler_exits_4(tmp_path):
    bare = {"PATH": str(tmp_path), "CUDA_PATH": str(tmp_path)}
    assert "nvcc" in kernelmatrix("build", "--target", "sm90", cwd=tmp_path, env=bare, expect=4).stderr


def test_pruning_takes_the_old_and_leaves_what_is_not_ours(cli, cache):
    cli("build", "--only", MAX)
    (old,) = (cache / "kernels").iterdir()
    cli("build", "--only", MAX, "--target", "gfx950")
    os.utime(old, (0, 0))
    (cache / "notes.txt").write_text("mine")
    assert "code objects" in cli("cache")
    assert old.exists()
    cli("cache", "--prune")
    assert not old.exists()
    assert compiled(cli("build", "--only", MAX, "--target", "gfx950")) == 0
    cli("cache", "--clear")
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["notes.txt"]
