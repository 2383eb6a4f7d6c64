"""Finding the compiler for a target."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from kernelmatrix._errors import Missing
from kernelmatrix.operation import Target

_CLANG_FLAGS = ("-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-O3", "-std=c++20")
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


@cache
def find_toolchain(target: Target) -> Toolchain:
    if target.vendor == "nvidia":
        return _nvcc(target)
    # Line tables let a sanitizer name the source line. They do not change the instructions.
    flags = (*_CLANG_FLAGS, *_FREESTANDING, "-gline-tables-only", f"--offload-arch={target.arch}")
    if folder := next(rocm_llvm_folders(), None):
        clang = [str(folder / "clang")]
        linker = [str(folder / "ld.lld")]
        return Toolchain(name="ROCm clang", version=version_of(clang), compiler=clang, linker=linker, flags=flags)
    spec = find_spec("ziglang")
    if not spec or not spec.origin:
        raise Missing(f"no compiler for {target.name}: install ROCm, or `pip install ziglang`.")
    zig = str(Path(spec.origin).with_name("zig"))
    clang = [zig, "clang"]
    return Toolchain(
        name="ziglang's clang", version=version_of(clang), compiler=clang, linker=[zig, "ld.lld"], flags=flags
    )


def rocm_llvm_folders() -> Iterator[Path]:
    root = Path(os.environ.get("ROCM_PATH") or "/opt/rocm").absolute()
    for folder in (root / "lib/llvm/bin", root / "llvm/bin"):
        if (folder / "clang").exists() and (folder / "ld.lld").exists():
            yield folder


def _nvcc(target: Target) -> Toolchain:
    toolkit = Path(os.environ.get("CUDA_PATH") or "/usr/local/cuda") / "bin"
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=toolkit)
    if not nvcc:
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
