"""Builds native/ against the installed PyTorch, and loads it."""

import ctypes
import os
import runpy
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import Missing
from kernelmatrix._base.native import digest_of_sources, including, run_zig, zig
from kernelmatrix._base.paths import EMULATOR_SOURCES, cache_root, made_once
from kernelmatrix._device.hip.embedded import embed
from kernelmatrix._torch.releases import check_release

_SOURCES, _INTERFACE = Path(__file__).with_name("native"), EMULATOR_SOURCES / "hip/embedding.h"
#: Each uses what those before it define.
_PARTS = ("streams", "memory", "generator", "host_call", "operations", "registration", "linked")
#: Extensions link to both, as in a ROCm build. The second is empty.
_NAMES = ("libc10_hip.so", "libtorch_hip.so")

#: Libraries pass over their kernels for gfx950 and gfx1201 with an older one.
_ROCM_RELEASE = "6.4.0"

#: The process's symbols, which are those of HIP and of the device.
native: Any = ctypes.CDLL(None)


class _Torch:
    """The module, for those of ours that are imported while it is."""

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = getattr(sys.modules["torch"], name)
        return vars(self)[name]


torch: Any = _Torch()


def check(error: int) -> None:
    """Of a call of HIP."""
    __tracebackhide__ = True
    if error:
        native.hipGetLastError()
        native.hipGetErrorString.restype = ctypes.c_char_p
        raise RuntimeError(f"HIP error: {native.hipGetErrorString(error).decode()}")


def is_loaded() -> bool:
    return hasattr(native, "km_torch_register")


def prepare() -> bool:
    """False for a ROCm build, whose own device runs on the emulator as it is."""
    package = Path(torch.__path__[0])
    version = runpy.run_path(str(package / "version.py"))
    embed()
    if version.get("hip"):
        return False
    check_release("torch", version["__version__"])
    folder_for(package)
    return True


def pass_for_rocm(version: Any) -> None:
    """Of `torch.version`."""
    version.hip = version.rocm = _ROCM_RELEASE
    version.cuda = None


@cache
def folder_for(package: Path) -> Path:
    """It has the libraries. They are built now, unless the cache holds them."""
    described = (package / "version.py").read_bytes(), _INTERFACE.read_bytes(), str(package)
    return made_once(
        cache_root() / "torch" / digest_of_sources([_SOURCES], *described), partial(_build, package)
    )


def load() -> None:
    """Just before `torch._C` is."""
    # PyTorch's own Triton kernels would count as a test's launches.
    os.environ["TORCH_DISABLE_NATIVE_JIT"] = "1"
    for name in _NAMES:
        ctypes.CDLL(str(folder_for(Path(torch.__path__[0])) / name), os.RTLD_GLOBAL)


def _build(package: Path, folder: Path, scratch: Path) -> None:
    # PyTorch's interface has libstdc++'s types in it, so `zig c++` with its libc++ will not do.
    clang = (
        "clang",
        "-std=c++20",
        f"--target={os.uname().machine}-linux-gnu",
        f"-resource-dir={zig().with_name('lib')}",
    )
    (scratch / "probe.cpp").write_text("#include <span>\n")
    try:
        run_zig(*clang, "-E", "probe.cpp", folder=scratch)
    except Missing:
        raise Missing("PyTorch's device needs the C++ headers of GCC 10 or later: install g++") from None
    (scratch / "unit.cpp").write_text(including([f"{part}.cpp" for part in _PARTS]))
    flags = (
        "-O1",
        "-fPIC",
        "-fvisibility=hidden",
        "-fno-c++-static-destructors",
        "-fno-access-control",
        "-w",
        "-DNDEBUG",
    )
    includes = (f"-I{each}" for each in (_SOURCES, _INTERFACE.parent, package / "include"))
    run_zig(*clang, *flags, *includes, "-c", "unit.cpp", folder=scratch)
    (scratch / "empty.cpp").touch()
    run_zig(*clang, "-c", "empty.cpp", folder=scratch)
    needed = f"-L{package}/lib", "-ltorch_cpu", "-lc10", f"-rpath={package}/lib"
    for name, inputs in zip(_NAMES, (["unit.o", *needed], ["empty.o"]), strict=True):
        run_zig(
            "ld.lld",
            "-shared",
            "--eh-frame-hdr",
            *inputs,
            f"-soname={name}",
            "-o",
            folder / name,
            folder=scratch,
        )
