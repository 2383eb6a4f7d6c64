"""The folder of `kernelmatrix rocm`, as its users' commands and builds meet it."""

import ctypes
import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from kernelmatrix._base.errors import Missing
from kernelmatrix._base.native import cmake_program
from kernelmatrix._build.tree import ninja_program
from kernelmatrix._rocm import download
from kernelmatrix._rocm.compiler import hipcc_arguments
from support.cli import kernelmatrix
from support.programs import built, hipcc, llvm_tool, rocm, run, system_clang

SOURCES = Path(__file__).with_name("sources")


def call(*command, cwd, **more):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **more)
    assert not done.returncode, done.stdout + done.stderr
    return done


def test_from_a_source_to_a_verdict_with_no_other_compiler(tmp_path):
    folder = kernelmatrix("rocm", cwd=tmp_path).stdout.removesuffix("\n")
    assert not call(
        "hipcc", SOURCES / "fill.hip", cwd=tmp_path, env=os.environ | {"PATH": f"{folder}/bin"}
    ).stderr
    assert run(tmp_path / "a.out").stdout == "waves of 64\n"
    assert "source: fill.hip:4" in run(tmp_path / "a.out", "more", expect=1).stderr.replace(f"{SOURCES}/", "")
    alone = subprocess.run(tmp_path / "a.out", capture_output=True, text=True)
    assert alone.returncode == 1 and "kernelmatrix run --" in alone.stderr


def test_a_run_gives_its_programs_a_rocm_for_its_target(tmp_path):
    rocm()
    script = """cp "$0" fill.cpp && hipcc -c fill.cpp && $ROCM_PATH/bin/hipcc fill.o && ./a.out
        hipconfig --version; rocm_agent_enumerator; rocminfo"""
    said = run("sh", "-c", script, SOURCES / "fill.hip", options=["--target=gfx1201"], cwd=tmp_path).stdout
    assert said.startswith("waves of 32\n6.2.41134-0gfx1201\n")
    assert "Device Type: GPU Compute Unit: 64" in " ".join(said.split())


def test_an_installed_rocm_is_used_and_a_folder_of_ours_is_none(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/hipcc").touch()
    installed = {"ROCM_PATH": str(tmp_path)}
    assert kernelmatrix("rocm", cwd=tmp_path, env=installed).stdout == f"{tmp_path}\n"
    said = run("sh", "-c", "echo $ROCM_PATH $PATH", env=installed, expect=3).stdout
    assert said == f"{tmp_path} {os.environ['PATH']}\n"
    (tmp_path / "bin/hipcc").chmod(0o755)
    (tmp_path / "include").symlink_to(rocm() / "include")
    assert kernelmatrix("rocm", cwd=tmp_path, env={"PATH": f"{tmp_path}/bin"}).stdout == f"{tmp_path}\n"
    said = kernelmatrix(
        "doctor", cwd=tmp_path, env={"ROCM_PATH": str(rocm()), "LD_LIBRARY_PATH": f"{rocm()}/lib"}
    ).stdout
    assert "ROCm: none is installed" in said and "AMD GPU: none" in said and "missing" not in said


def test_offline_it_says_what_to_fetch_and_runs_need_nothing(tmp_path):
    offline = {"KERNELMATRIX_CACHE": str(tmp_path / "a cache"), "PIP_NO_INDEX": "1"}
    (tmp_path / "a cache").mkdir()
    (tmp_path / "a cache/emulator").symlink_to(rocm().parents[1] / "emulator")
    done = kernelmatrix("rocm", cwd=tmp_path, env=offline, expect=4)
    assert not done.stdout and "offline" in done.stderr and f"x86_64 {download.WHEEL}`" in done.stderr
    assert "missing: HIP's headers" in kernelmatrix("doctor", cwd=tmp_path, env=offline).stdout
    assert run("rocm_agent_enumerator", env=offline, expect=3).stdout == "gfx942\n"
    (tmp_path / "a cache/emulator").unlink()
    (tmp_path / "a cache/rocm" / download.DOWNLOAD).symlink_to(rocm().parent / download.DOWNLOAD)
    folder = Path(kernelmatrix("rocm", cwd=tmp_path, env=offline).stdout.strip())
    call(folder / "bin/hipcc", "--genco", "-include", "hip/hip_version.h", "-xhip", os.devnull, cwd=tmp_path)
    kernelmatrix("cache", "--clear", cwd=tmp_path, env=offline)
    assert not folder.exists()


def test_a_wheel_with_another_hash_is_refused(tmp_path, monkeypatch):
    def pip(*_, **__):
        (tmp_path / "other.whl").write_bytes(b"other")
        return subprocess.CompletedProcess([], 0)

    monkeypatch.setattr(subprocess, "run", pip)
    with pytest.raises(Missing, match=r"other\.whl from pip's index has the SHA-256 d9298a10"):
        download.unpack_wheel("other", "0" * 64, {}, tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("a.cpp b.c c.o -o d.cpp", "-xhip a.cpp -xc b.c -xnone c.o -o d.cpp"),
        ("-x c++ a.cpp", "-x c++ a.cpp"),
        (
            "--genco --amdgpu-target=gfx90a -MT x.cpp k.cu",
            "--cuda-device-only --offload-arch=gfx90a -MT x.cpp -xhip k.cu",
        ),
    ],
)
def test_hipcc_takes_files_and_options_as_rocms_does(given, expected):
    defaults, _, rest = " ".join(hipcc_arguments(given.split())).partition(" --end-no-unused-arguments ")
    assert rest == expected and ("gfx942" in defaults) == ("gfx90a" not in given)


def test_cmake_needs_only_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{rocm()}/bin", prepend=":")
    ninja = "-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja_program()}"
    call(
        cmake_program("cmake"),
        SOURCES.with_name("project"),
        *ninja,
        "-DCMAKE_CXX_COMPILER=hipcc",
        cwd=tmp_path,
    )
    call(ninja_program(), cwd=tmp_path)
    assert "4 launches" in run("sh", "-c", "./caller && ./fill && ./compiling link", cwd=tmp_path).stderr


def test_objects_with_device_code_pass_between_our_bundler_and_llvms(tmp_path):
    flags = "-w", "-fgpu-rdc", "-O1", "--target=x86_64-linux-gnu"
    call(*hipcc("gfx90a", "gfx942"), *flags, "-c", SOURCES / "callee.hip", cwd=tmp_path)
    call(*system_clang("gfx942"), *flags, "-c", SOURCES / "caller.hip", cwd=tmp_path)
    listed = call(
        llvm_tool("clang-offload-bundler"), "--list", "--type=o", "--input=callee.o", cwd=tmp_path
    ).stdout
    assert sorted(name.rpartition("-")[2] for name in listed.split()) == ["gfx90a", "gfx942", "gnu"]
    for compiler in hipcc("gfx942"), system_clang("gfx942"):
        call(*compiler, *flags, "--hip-link", "caller.o", "callee.o", cwd=tmp_path)
        run(tmp_path / "a.out")


def test_our_mathematics_has_the_bits_of_clangs():
    source = SOURCES / "maths.hip"
    ours, theirs = (
        run(
            built(
                "maths",
                [*compiler, "-std=c++20", "-w", "-O1", "-ffp-contract=off", source, "--hip-link"],
                [source],
            )
        ).stdout.splitlines()
        for compiler in (hipcc("gfx942"), system_clang("gfx942"))
    )
    assert len(set(ours)) > 50_000
    assert [(one, other) for one, other in zip(ours, theirs, strict=True) if one != other][:20] == []


def test_the_hosts_conversions_of_halves_round_as_numpys(tmp_path):
    loops = """extern "C" void convert(double* x, int n, _Float16* half, __bf16* brain, float* back) {
      for (int i = 0; i < n; ++i) half[i] = x[i], brain[i] = float(x[i]), back[i] = half[i]; }"""
    call(
        rocm() / "llvm/bin/clang++", "-shared", "-fPIC", "-xc++", "-", "-o", "c.so", cwd=tmp_path, input=loops
    )
    assert (
        b"_halves" not in (tmp_path / "c.so").read_bytes()
        and "t __truncdfhf2" in call("nm", "c.so", cwd=tmp_path).stdout
    )
    with np.errstate(all="ignore"):
        exact = np.concatenate(
            [np.arange(1 << 16, dtype="u2").view(kind).astype("f8") for kind in ("f2", ml_dtypes.bfloat16)]
        )
        ties = (exact[1:] + exact[:-1]) / 2
        x = np.concatenate([exact, ties, ties * (1 + 1e-7), ties * (1 - 1e-12)])
        half, brain, back = (np.empty(len(x), kind) for kind in ("f2", ml_dtypes.bfloat16, "f4"))
        x_at, *places = (ctypes.c_void_p(each.ctypes.data) for each in (x, half, brain, back))
        ctypes.CDLL(tmp_path / "c.so").convert(x_at, len(x), *places)
        np.testing.assert_array_equal(half, x.astype("f2"))
        np.testing.assert_array_equal(back, x.astype("f2").astype("f4"))
        np.testing.assert_array_equal(
            brain.astype("f4"), x.astype("f4").astype(ml_dtypes.bfloat16).astype("f4")
        )
