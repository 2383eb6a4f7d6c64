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
_FLAGS = (
    *("-std=c++20", "-O2", "-g0", "-march=native", "-shared", "-fPIC", "-fvisibility=hidden", "-w"),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector", "-fno-sanitize=all"),
    # The emulated arithmetic wraps, and rounds each operation by itself.
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"),
)


def find_library(cache: Path) -> Path:
    """The library for these sources and this CPU, built now unless the cache holds a sound copy."""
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
    host = (sys.platform, platform.machine(), platform.libc_ver(), sorted(__cpu_features__.items()))
    sources = [(path.name, path.read_bytes()) for path in sorted(_SOURCES.iterdir())]
    return _digest(repr((compiler, _FLAGS, host, sources)).encode())


def _runtime_flags() -> tuple[str, ...]:
    """zig's compiler runtime takes as long to build as the emulator, which needs it only for f16 in software."""
    return ("-nostdlib", "-lc") if __cpu_features__.get("F16C") else ()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _sound_library(folder: Path) -> Path | None:
    """A library is named after its content, so one that is damaged or half written is passed over."""
    return next((path for path in folder.glob("*.so") if path.stem == _digest(path.read_bytes())), None)


def _build(folder: Path) -> Path:
    with tempfile.TemporaryDirectory(dir=folder) as work:
        # One translation unit keeps the build to one core, and lets the interpreter's hot paths inline.
        unit, output = Path(work, "emulator.cpp"), Path(work, "emulator.so")
        unit.write_text("".join(f'#include "{path.name}"\n' for path in sorted(_SOURCES.glob("*.cpp"))))
        compiler = (sys.executable, "-m", "ziglang", "cc", "-x", "c++")
        done = subprocess.run(
            [*compiler, *_FLAGS, *_runtime_flags(), "-I", _SOURCES, unit, "-o", output],
            env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": work, "ZIG_LOCAL_CACHE_DIR": work},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise BuildError(f"the emulator did not compile:\n{done.stderr}")
        return output.replace(folder / f"{_digest(output.read_bytes())}.so")
