"""Builds the native library on first use, with the compiler in the ziglang wheel."""

import hashlib
import importlib.metadata
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock
from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

from kernelmatrix._emulator.errors import BuildError

_SOURCES = Path(__file__).parent / "src"
#: How `nox -s asan` puts its own build in place.
_GIVEN_LIBRARY = "_KERNELMATRIX_EMULATOR"
_FLAGS = (
    *("-std=c++20", "-O2", "-g0", "-shared", "-fPIC", "-fvisibility=hidden"),
    # No wide vector crosses the C interface, and an opcode that calls the C library need not be vectorised.
    *("-Wall", "-Wextra", "-Wno-psabi", "-Wno-pass-failed"),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector", "-fno-sanitize=all"),
    # The emulated arithmetic wraps, and rounds each operation by itself.
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"),
)
# The x86-64 levels, and what each needs. A named level is one that the tests have compiled for, which
# -march=native is not: clang has crashed on CPUs that we had never seen.
_LEVELS = {
    "x86_64_v4": ("AVX512F", "AVX512BW", "AVX512CD", "AVX512DQ", "AVX512VL"),
    "x86_64_v3": ("AVX2", "FMA3", "F16C"),
    "x86_64_v2": ("SSE42", "POPCNT"),
}


def find_library(cache: Path) -> Path:
    """The library for these sources and this CPU, built now unless the cache holds a sound copy."""
    if given := os.environ.get(_GIVEN_LIBRARY):
        return Path(given)
    folder = cache / _key()
    try:
        if library := _sound_library(folder):
            return library
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            return _sound_library(folder) or _build(folder)
    except OSError as error:
        raise BuildError(f"cannot build the emulator in {folder}: {error}") from error


def _key() -> str:
    try:
        compiler = importlib.metadata.version("ziglang")
    except importlib.metadata.PackageNotFoundError:
        raise BuildError("the emulator is built with the ziglang package: pip install ziglang") from None
    host = (sys.platform, platform.machine(), platform.libc_ver(), _host_flags())
    files = sorted(path for path in _SOURCES.rglob("*") if path.is_file())
    sources = [(path.relative_to(_SOURCES).as_posix(), path.read_bytes()) for path in files]
    return _digest(repr((compiler, _FLAGS, host, sources)).encode())


def _host_flags() -> tuple[str, ...]:
    level = next((name for name, needs in _LEVELS.items() if all(map(__cpu_features__.get, needs))), None)
    if level is None:
        return ("-mcpu=baseline",)
    # zig's compiler runtime takes as long to build as the emulator, which needs it only for f16 in software.
    runtime = () if level == "x86_64_v2" else ("-nostdlib", "-lc")
    return (f"-march={level}", "-mprefer-vector-width=512", *runtime)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _sound_library(folder: Path) -> Path | None:
    """A library is named after its content, so one that is damaged or half written is passed over."""
    return next((path for path in folder.glob("*.so") if path.stem == _digest(path.read_bytes())), None)


def whole_source() -> str:
    """One translation unit keeps the build to one core, and lets the interpreter's hot paths inline."""
    files = sorted(path.relative_to(_SOURCES).as_posix() for path in _SOURCES.rglob("*.cpp"))
    return "".join(f'#include "{name}"\n' for name in files)


def _build(folder: Path) -> Path:
    with tempfile.TemporaryDirectory(dir=folder) as work:
        unit, output = Path(work, "emulator.cpp"), Path(work, "emulator.so")
        unit.write_text(whole_source())
        compiler = (sys.executable, "-m", "ziglang", "cc", "-x", "c++")
        done = subprocess.run(
            [*compiler, *_FLAGS, *_host_flags(), "-I", _SOURCES, unit, "-o", output],
            env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": work, "ZIG_LOCAL_CACHE_DIR": work},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise BuildError(f"the emulator did not compile:\n{done.stderr}")
        return output.replace(folder / f"{_digest(output.read_bytes())}.so")
