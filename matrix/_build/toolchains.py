"""Finding the compiler for a target."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kernelmatrix._base.errors import Missing
from kernelmatrix._base.native import zig
from kernelmatrix._base.paths import cuda_tool
from kernelmatrix._model.targets import WAVE_FLAGS
from kernelmatrix._rocm.compiler import clang_flags, lacks_standard_library
from kernelmatrix._rocm.folder import complete_rocm, own_rocm, rocm_root
from kernelmatrix.operation import Target

#: The default differs from one clang to the next. Every one that we accept has 5, and so has every runtime.
CODE_OBJECT_VERSION = "-mcode-object-version=5"
# Line tables let a sanitizer name the source line. They do not change the instructions.
_CLANG_FLAGS = (
    "-x",
    "hip",
    "--cuda-device-only",
    "--no-gpu-bundle-output",
    "-O3",
    "-std=c++20",
    "-gline-tables-only",
    CODE_OBJECT_VERSION,
)
_FREESTANDING = ("-nogpuinc", "-nogpulib")
_NVCC_FLAGS = ("-x", "cu", "-O3", "-std=c++20")


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """A command is a program and at most one verb, such as `zig clang`."""

    name: str
    version: str
    compiler: Sequence[str]
    linker: Sequence[str] = ()
    flags: Sequence[str]
    #: Why this is not the compiler that the user would expect, if it is not.
    note: str = ""


@cache
def find_toolchain(target: Target) -> Toolchain:
    """For freestanding source, which includes no vendor's header."""
    if target.vendor == "nvidia":
        return _nvcc(target)
    rocm = _rocm_clang(target, _FREESTANDING)
    if rocm and _knows(rocm, target):
        return rocm
    note = f"{_lacking(rocm, target)}, so ziglang's clang compiles for it." if rocm else ""
    return _zig_clang(target, _FREESTANDING, note)


@cache
def find_hip_toolchain(target: Target) -> Toolchain:
    """For source that needs HIP's real headers: an installed ROCm, else the one that we make."""
    rocm, note = _rocm_clang(target, [f"--rocm-path={rocm_root()}"]), ""
    if rocm and (rocm_root() / "include/hip/hip_runtime.h").exists():
        if _knows(rocm, target):
            return rocm
        note = f"{_lacking(rocm, target)}, so ziglang's clang compiles for it."
    if lacking := lacks_standard_library(own_rocm()):
        raise Missing(f"{lacking}.")
    return _zig_clang(target, clang_flags(complete_rocm(), [WAVE_FLAGS[target.wave]]), note)


def _zig_clang(target: Target, flags: Sequence[str], note: str) -> Toolchain:
    return replace(_clang("ziglang's clang", [zig(), "clang"], [zig(), "ld.lld"], target, flags), note=note)


def _rocm_clang(target: Target, flags: Sequence[str]) -> Toolchain | None:
    folder = next(rocm_llvm_folders(), None)
    return _clang("ROCm clang", [folder / "clang"], [folder / "ld.lld"], target, flags) if folder else None


def _knows(clang: Toolchain, target: Target) -> bool:
    probe = [
        *clang.compiler,
        *_CLANG_FLAGS,
        *_FREESTANDING,
        f"--offload-arch={target.arch}",
        "-E",
        os.devnull,
    ]
    return not subprocess.run([*probe, "-o", "-"], capture_output=True).returncode


def _lacking(clang: Toolchain, target: Target) -> str:
    return f"{clang.name} ({clang.version}) cannot compile for {target.name}"


def _clang(
    name: str, compiler: Sequence[object], linker: Sequence[object], target: Target, flags: Sequence[str]
) -> Toolchain:
    command = list(map(str, compiler))
    return Toolchain(
        name=name,
        version=version_of(command),
        compiler=command,
        linker=list(map(str, linker)),
        flags=(*_CLANG_FLAGS, *flags, f"--offload-arch={target.arch}"),
    )


def rocm_llvm_folders() -> Iterator[Path]:
    for folder in (rocm_root() / "lib/llvm/bin", rocm_root() / "llvm/bin"):
        if (folder / "clang").exists() and (folder / "ld.lld").exists():
            yield folder


def _nvcc(target: Target) -> Toolchain:
    if not (nvcc := cuda_tool("nvcc")):
        raise Missing(f"no compiler for {target.name}: install the CUDA toolkit and put nvcc on the PATH.")
    compiler = [str(Path(nvcc).absolute())]
    flags = (*_NVCC_FLAGS, "-lineinfo", f"-arch={target.arch}")
    return Toolchain(name="nvcc", version=version_of(compiler), compiler=compiler, flags=flags)


def version_of(compiler: Sequence[str]) -> str:
    """The line of `--version` that tells builds apart. It holds no path, so caches can move."""
    try:
        text = subprocess.run([*compiler, "--version"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise Missing(f"the compiler {compiler[0]} does not run: {error}") from None
    lines = text.splitlines() or [""]
    return next((line for line in lines if "version" in line or "release" in line), lines[0])
