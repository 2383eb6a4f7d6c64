"""However the compiler comes by a file or a flag, a change to it is never served from the cache."""

import os
import shutil
import subprocess
import sys
from uuid import uuid4

import pytest

from kernelmatrix._base.paths import cache_root
from kernelmatrix._build.tree import ninja_program

DEFAULT = "#ifndef K\n#define K 2\n#endif"
ASSEMBLER = """__device__ float factor() { float f; asm(".inc" "lude \\"factor.s\\"\\n LOAD %0\\n .purgem LOAD" : "=v"(f)); return f; }"""  # noqa: E501


@pytest.mark.parametrize(
    ("before", "flags", "name", "right", "wrong"),
    [
        ('#if __has_include("k.h")\n#define K 3\n#endif\n' + DEFAULT, [], "k.h", None, ""),
        ('constexpr int K =\n#embed "k.bin"\n- 48;', [], "k.bin", "2", "3"),
        ('#define HEADER "k.h"\n#include HEADER', [], "k.h", "#define K 2", "#define K 3"),
        ("", ["-include", "k.h"], "k.h", "#define K 2", "#define K 3"),
        ("", ["-imacros", "k.h"], "k.h", "#define K 2", "#define K 3"),
        ("", ["@k.args"], "k.args", "-DK=2", "-DK=3"),
        ("", ["--config=./k.cfg"], "k.cfg", "-DK=2", "-DK=3"),
        (
            ASSEMBLER + "\n#define K factor()",
            ["-I."],
            "factor.s",
            *(f".macro LOAD r\nv_mov_b32 \\r, {k}.0\n.endm\n" for k in (2, 4)),
        ),
    ],
    ids=["probed", "embedded", "computed", "forced", "macros", "response file", "config file", "assembler"],
)
def test_a_changed_file(project, before, flags, name, right, wrong):
    project.factor("K", before)
    options = [f"--cflag={flag}" for flag in flags]
    if right is not None:
        project.write(name, right)
    project.test(*options)
    project.write(name, wrong)
    project.test(*options, expect=1)
    assert project.checks() == {"wrong-y"}


def test_what_the_assembler_reads_is_not_cached_and_that_is_said(project):
    project.factor("factor()", ASSEMBLER)
    project.write("factor.s", ".macro LOAD r\nv_mov_b32 \\r, 2.0\n.endm\n")
    for _ in range(2):
        said = project.test("--cflag=-I.")
        assert "2 compiled, 0 cached" in said
        assert "reads a file through .include" in said


def test_a_changed_environment(project, monkeypatch):
    project.factor("K", DEFAULT)
    project.test()
    monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", "#+-DK=3")
    project.test(expect=1)


def test_a_flag_that_a_wrapper_adds_and_no_macro_shows(project, tmp_path):
    project.factor("2", f"// {uuid4()}")  # so that no earlier run of this test has filled the cache
    zig = f"{sys.executable} -m ziglang"
    for name, more in (("clang", "$MORE"), ("ld.lld", "")):
        project.write(f"rocm/llvm/bin/{name}", f'#!/bin/sh\nexec {zig} {name} "$@" {more}\n')
        (tmp_path / "rocm/llvm/bin" / name).chmod(0o755)
    said = [
        project.test_apart(env={"ROCM_PATH": "rocm", "MORE": more}) for more in ("", "", "-fno-unroll-loops")
    ]
    assert ["2 cached" in text for text in said] == [False, True, False]


@pytest.mark.parametrize(
    "flags", [["-I", "inc"], ["-isysteminc"], ["-idirafter", "inc"], ["--include-directory=inc"], []]
)
def test_a_folder_of_headers_may_be_relative(project, monkeypatch, flags):
    project.write("inc/k.h", "#define K 2")
    project.factor("K", "#include <k.h>")
    if not flags:
        monkeypatch.setenv("CPATH", "inc")
    project.test(*(f"--cflag={flag}" for flag in flags))


@pytest.mark.parametrize("line", ['#line 1 "/elsewhere/scale.hip.in"', '# 1 "/elsewhere/k.h" 1'])
def test_a_generated_source_may_name_files_that_are_not_here(project, line):
    project.factor("2", line)
    project.test()


def test_short_macros_do_not_reach_the_stand_ins(project):
    project.write("more.h", "#define B 0\n")
    project.factor("T(N) + B + std::array<int, 1>{}[0]", "#define From 1\n#include <array>\n#include <bit>")
    project.test("--cflag=-DN=2", "--cflag=-D", "--cflag=T=float", "--cflag=-include", "--cflag=more.h")


def test_ndebug_still_does(project):
    project.factor("(assert(n < 0), 2)")
    project.test("--cflag=-DNDEBUG")
    project.test(expect=1)


def test_a_cache_that_cannot_be_written_only_costs_time(project, tmp_path, monkeypatch):
    project.test()
    shutil.copytree(cache_root() / "emulator", tmp_path / "cache/emulator")
    (tmp_path / "cache/kernels").touch()
    monkeypatch.setenv("KERNELMATRIX_CACHE", str(tmp_path / "cache"))
    assert "KERNELMATRIX_CACHE moves it" in project.test()


@pytest.mark.parametrize("action", ["--clear", "--prune"])
def test_the_cache_command_removes_only_its_own_files(project, tmp_path, monkeypatch, action):
    monkeypatch.setenv("KERNELMATRIX_CACHE", str(tmp_path))
    project.run("build", "--operation", "scale.py")
    (ours,) = (tmp_path / "kernels").iterdir()
    mine = ["kernels/gemm/gemm.hip", "kernels/old.co", "emulator/src/lock", f"kernels/{ours.name}/notes.txt"]
    for name in mine:
        project.write(name, "mine")
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    project.run("cache", action)
    assert [project.read(name) for name in mine] == ["mine"] * 4
    assert [path.name for path in ours.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("name", ["a;b", "a#b", 'a"b', "a b$c'(d)&é"])
def test_a_tree_builds_or_its_path_is_refused(project, name):
    status, said = project.command("build", "--operation", "scale.py", "--out", name)
    if name.startswith("a b"):
        subprocess.run([ninja_program(), "-C", f"{name}/scale-gfx942/build"], check=True)
    else:
        assert (status, "Give another --out" in said) == (2, True)
