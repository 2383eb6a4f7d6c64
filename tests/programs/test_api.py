"""HIP's functions, from real programs that are built against HIP's own headers."""

import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from kernelmatrix._base.paths import cache_root
from kernelmatrix._device.emulator.build import find_hip_runtime
from support.programs import SOURCES, built, hip_program, llvm_tool, rocm, run, system_clang
from support.shared import ROOT

RUNTIME = ROOT / "emulator/hip"


def module(*flags, targets=("gfx942",)):
    source = SOURCES / "other.hip"
    return built("other.co", [*system_clang(*targets), "--cuda-device-only", "-O2", *flags, source], [source])


def headers(major):
    if major == 7:
        return Path(find_spec("triton").origin).with_name("backends") / "amd/include"
    return rocm() / "include" if major == 6 else "/usr/include"


def library(major, scratch):
    """HIP 7's is not to be had here. Empty functions under its name and a symbol version stand in."""
    if major < 7:
        return rocm() / "lib/libamdhip64.so" if major == 6 else "-lamdhip64"
    (scratch / "empty.c").write_text(
        "".join(f"void {name}() {{}}\n" for name in functions(find_hip_runtime(cache_root() / "emulator")[1]))
    )
    (scratch / "versions").write_text("hip_7.1 { global: hip*; };")
    flags = "-shared", "-Wl,-soname,libamdhip64.so.7,--version-script=versions"
    subprocess.run(["cc", *flags, "empty.c", "-o", "hip.so"], cwd=scratch, check=True)
    return scratch / "hip.so"


def functions(library):
    listed = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r" [TW] (_*hip[A-Zr]\w+)", listed))


@pytest.mark.parametrize(
    "part",
    [
        "launches",
        "memory",
        "boxes",
        "symbols",
        "modules",
        "streams",
        "captures",
        "graphs",
        "occupancy",
        "threads",
    ],
)
def test_each_part_of_hip(part):
    done = run(hip_program("api", "other"), part, module())
    assert done.stdout == ("-3 text 1.50\n" if part == "launches" else "")
    assert ("they are not GPU time" in done.stderr) == (part == "streams")
    assert (
        ("warning: refused-launch" in done.stderr)
        == ("warning" in done.stderr)
        == (part in ("launches", "modules"))
    )


@pytest.mark.parametrize(
    ("flags", "targets"),
    [
        (["--no-gpu-bundle-output"], ["gfx942"]),
        (["--offload-compress"], ["gfx90a", "gfx942:xnack+", "gfx942:xnack-"]),
        (["-mcode-object-version=4"], ["gfx942"]),
        (["-mcode-object-version=6"], ["gfx9-4-generic"]),
    ],
)
def test_each_form_of_a_module(flags, targets):
    run(hip_program("api", "other"), "modules", module(*flags, targets=targets))


@pytest.mark.parametrize("major", [5, 6, 7])
def test_each_release_gets_its_own_structs_and_errors(major, tmp_path):
    flags = "-w", "-D__HIP_PLATFORM_AMD__", f"-I{headers(major)}", "-Wl,--allow-shlib-undefined"
    command = [llvm_tool("clang++"), *flags, SOURCES / "versions.cpp", library(major, tmp_path)]
    subprocess.run([*command, "-o", tmp_path / "versions"], check=True)
    run(tmp_path / "versions", module())


@pytest.mark.parametrize("major", [5, 6, 7])
def test_our_declarations_agree_with_the_headers(major):
    errors = re.findall(r"HIP_ERROR\((\w+), (\d+)", (RUNTIME / "errors.inc").read_text())
    claims = [f"hipError{name} == {number}" for name, number in errors]
    text = (RUNTIME / "abi.h").read_text() + (RUNTIME / "properties.h").read_text()
    pairs = {
        "Properties5" if major == 5 else "Properties6": "hipDeviceProp_t",
        "Copy": "hipMemcpy3DParms",
        "Fill": "hipMemsetParams",
        "HostCall": "hipHostNodeParams",
        "KernelParameters": "hipKernelNodeParams",
        "PitchedPointer": "hipPitchedPtr",
    }
    joined = {"textures", "textures_and_surfaces", "others", "cooperativeMultiDeviceUnmatched"}
    for ours, theirs in pairs.items():
        body = re.search(rf"struct {ours} {{(.*?)\n}};", text, re.DOTALL)[1]
        fields = set(re.findall(r"(\w+)(?:\[\d+])?[,;]", body)) - joined
        claims.append(f"sizeof({ours}) == sizeof({theirs})")
        claims += [f"offsetof({ours}, {field}) == offsetof({theirs}, {field})" for field in fields]
    assert len(claims) > 140
    lines = [
        "#include <cstddef>",
        "#include <hip/hip_runtime_api.h>",
        '#include "properties.h"',
        *(f"static_assert({c});" for c in claims),
    ]
    includes = (f"-I{folder}" for folder in (headers(major), RUNTIME, ROOT / "emulator/src"))
    command = [
        llvm_tool("clang++"),
        "-std=c++20",
        "-fsyntax-only",
        "-D__HIP_PLATFORM_AMD__",
        *includes,
        "-xc++",
        "-",
    ]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert not done.returncode, done.stderr


def test_every_function_of_each_release_is_there():
    tables = ((headers(major) / "hip/amd_detail/hip_api_trace.hpp").read_text() for major in (6, 7))
    real = {name for table in tables for name in re.findall(r"\bt_(_*hip\w+) \w+_fn;", table)}
    real |= functions(next(Path("/usr/lib").glob("*/libamdhip64.so.5")))
    ours = functions(find_hip_runtime(cache_root() / "emulator")[1])
    assert len(real) > 500 and not real - ours and ours == functions(rocm() / "lib/libamdhip64.so")
