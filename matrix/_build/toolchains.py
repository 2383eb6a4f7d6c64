"""Finding the compiler for a target."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from kernelmatrix._base.errors import Missing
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

_OLDEST_CLANG = 17  # the first that knows gfx942
_DEVICE_LIBRARIES = (
    "amdgcn/bitcode",
    "lib*/*/amdgcn/bitcode",
    "lib*/amdgcn/bitcode",
    "lib*/*/lib/clang/*/amdgcn/bitcode",
)
#: Its parts, with the settings that clang picks by default.
_DEVICE_LIBRARY = (
    *("hip", "ocml", "ockl", "oclc_daz_opt_off", "oclc_unsafe_math_off", "oclc_finite_only_off"),
    *("oclc_correctly_rounded_sqrt_on", "oclc_abi_version_500"),
)
#: By major version: the nearest relatives, which stand in where a device library is older than the target.
_OLDER_ISAS = {"9": ("940", "90a"), "11": ("1030",), "12": ("1100", "1030")}
#: What a distribution's HIP headers may still expect of clang, which has since dropped it.
_OLD_HIP = (
    "-D__AMDGCN_WAVEFRONT_SIZE={wave}",
    "-D__AMDGCN_WAVEFRONT_SIZE__={wave}",
    "-D__llvm_amdgcn_rcp_f16=__builtin_amdgcn_rcph",
    "-D__llvm_amdgcn_rcp_2f16(x)=(1/(x))",
)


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
    spec = find_spec("ziglang")
    if not spec or not spec.origin:
        cure = f"{_lacking(rocm, target)}. Upgrade ROCm" if rocm else "install ROCm"
        raise Missing(f"no compiler for {target.name}: {cure}, or `pip install ziglang`.")
    zig = Path(spec.origin).with_name("zig")
    return replace(
        _clang("ziglang's clang", [zig, "clang"], [zig, "ld.lld"], target, _FREESTANDING), note=note
    )


@cache
def find_hip_toolchain(target: Target) -> Toolchain:
    """For source that needs HIP's real headers: a ROCm install, else the distribution's packages."""
    rocm = _rocm_clang(target, [f"--rocm-path={_rocm_root()}"])
    passed_over = f"{_rocm_root()} holds none"
    if rocm and (_rocm_root() / "include/hip/hip_runtime.h").exists():
        if _knows(rocm, target):
            return rocm
        passed_over = _lacking(rocm, target)
    clang, lld = _newest_llvm()
    prefix = Path(os.environ.get("HIP_PATH") or "/usr").absolute()
    library = next((path for where in _DEVICE_LIBRARIES for path in prefix.glob(f"{where}/ockl.bc")), None)
    pieces = {
        (f"clang {_OLDEST_CLANG} or later", "clang-22"): clang,
        ("its lld", "lld-22"): lld,
        (f"HIP's headers in {prefix}", "libamdhip64-dev"): (prefix / "include/hip/hip_runtime.h").exists(),
        (f"the device libraries in {prefix}", "rocm-device-libs"): library,
    }
    if absent := [piece for piece, found in pieces.items() if not found]:
        names, packages = zip(*absent, strict=True)
        raise Missing(
            f"this kernel needs a HIP compiler, and {passed_over}. Install ROCm, or what is "
            f"missing without it: {', '.join(names)}. On Debian: apt install {' '.join(packages)}"
        )
    assert library
    # Clang searches the folder of --rocm-path only after the system's, which may hold another HIP.
    headers = [f"--rocm-path={prefix}", *([] if prefix == Path("/usr") else [f"-isystem{prefix}/include"])]
    flags = (
        *headers,
        *_linking(library.parent, target),
        *(flag.format(wave=target.wave) for flag in _OLD_HIP),
    )
    system = _clang("the system's clang", [clang], [lld], target, flags)
    if not _knows(system, target):
        raise Missing(f"this kernel needs a HIP compiler: {passed_over}, and {_lacking(system, target)}.")
    note = f"this kernel needs a HIP compiler, and {passed_over}. So {clang} compiles it."
    return replace(system, note=note) if rocm else system


def _linking(folder: Path, target: Target) -> list[str]:
    """Clang refuses a device library that is older than the target. Its parts link all the same."""
    isa = target.arch.removeprefix("gfx")
    versions = (f"oclc_isa_version_{name}" for name in (isa, *_OLDER_ISAS[isa[:-2]]))
    version = next((name for name in versions if (folder / f"{name}.bc").exists()), None)
    wave = f"oclc_wavefrontsize64_{'on' if target.wave == 64 else 'off'}"
    files = (folder / f"{name}.bc" for name in (*_DEVICE_LIBRARY, wave, version))
    links = (("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(file)) for file in files if file.exists())
    return ["-nogpulib", *(word for link in links for word in link)]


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


def _newest_llvm() -> tuple[str | None, str | None]:
    """The newest clang on the PATH that is new enough, and the lld of the same name."""
    for suffix in (*(f"-{major}" for major in range(40, _OLDEST_CLANG - 1, -1)), ""):
        if clang := shutil.which(f"clang{suffix}"):
            major = re.search(r"version (\d+)", version_of([clang]))
            if major and int(major[1]) >= _OLDEST_CLANG:
                return clang, shutil.which(f"ld.lld{suffix}")
    return None, None


def _rocm_root() -> Path:
    return Path(os.environ.get("ROCM_PATH") or "/opt/rocm").absolute()


def rocm_llvm_folders() -> Iterator[Path]:
    for folder in (_rocm_root() / "lib/llvm/bin", _rocm_root() / "llvm/bin"):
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
