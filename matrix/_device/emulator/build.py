"""Builds the native libraries on first use, with the compiler in the ziglang wheel, and their Python interface."""

import hashlib
import io
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

from kernelmatrix._base.errors import Missing
from kernelmatrix._base.paths import EMULATOR_SOURCES, write_atomically

_SOURCES = EMULATOR_SOURCES / "src"
_RUNTIME_SOURCES = EMULATOR_SOURCES / "hip"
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
    "x86_64_v4": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    "x86_64_v3": {"avx2", "fma", "f16c"},
    "x86_64_v2": {"sse4_2", "popcnt"},
}
#: The loader refuses a program whose HIP library lacks a symbol version that it names.
_HIP_VERSIONS = [f"hip_{major}.{minor}" for major in (4, 5, 6, 7) for minor in range(40)]


def find_library(cache: Path) -> Path:
    """The emulator for these sources and this CPU, built now unless the cache holds a sound copy."""
    if given := os.environ.get(_GIVEN_LIBRARY):
        return Path(given)
    return _find(cache, {"unit.cpp": whole_source()}, [_SOURCES], _host_flags())


def find_hip_runtime(cache: Path) -> list[Path]:
    """The libraries to preload, in order.

    The last three are empty. Each has the name of one HIP release's library, so that a program which was
    linked against that needs no ROCm.
    """
    versions = {"versions": "".join(f"{version} {{}};\n" for version in _HIP_VERSIONS)}
    # Bound to itself, it keeps its own functions in a process that has loaded the real runtime too.
    linking = ("-Wl,--version-script=versions", "-Wl,-Bsymbolic")
    unit = f'#include "base/containers.cpp"\n{whole_source(_RUNTIME_SOURCES)}'
    flags = (*_host_flags(), *linking, "-funwind-tables", "-Wl,-soname,libamdhip64.so")
    runtime = _find(cache, {"unit.cpp": unit, **versions}, [_RUNTIME_SOURCES, _SOURCES], flags)
    # Through the one symbol, each depends on the runtime, where dlsym() then finds the rest.
    empty = {"unit.cpp": 'extern "C" void hipInit();\n[[gnu::used]] auto needed = hipInit;\n', **versions}
    names = [
        _find(cache, empty, [], ("-nostdlib", *linking, f"-Wl,-soname,libamdhip64.so.{major}"), [runtime])
        for major in (5, 6, 7)
    ]
    return [find_library(cache), runtime, *names]


def find_interface(cache: Path) -> Path:
    """A module with cffi's tables for the C headers. Parsing those would slow the start of every process."""
    headers = (_SOURCES / "api/kernelmatrix.h", _RUNTIME_SOURCES / "messages.h")
    text = "".join(header.read_text(encoding="utf-8") for header in headers)

    def generate() -> bytes:
        import cffi

        ffi = cffi.FFI()
        ffi.cdef(re.sub(r"(?ms)^#ifdef __cplusplus.*?#endif|^#(pragma|include)[^\n]*", "", text))
        ffi.set_source("interface", None)
        with redirect_stdout(io.StringIO()):  # cffi says that it does so
            ffi.emit_python_code(module := io.StringIO())  # type: ignore[arg-type]
        return module.getvalue().encode()

    return _cached(cache / _digest(text.encode()), ".py", generate)


def whole_source(folder: Path | None = None) -> str:
    """One translation unit keeps the build to one core, and lets the interpreter's hot paths inline."""
    folder = folder or _SOURCES
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.cpp"))
    return "".join(f'#include "{name}"\n' for name in files)


def _find(
    cache: Path,
    files: Mapping[str, str],
    folders: Sequence[Path],
    flags: Sequence[str],
    libraries: Sequence[Path] = (),
) -> Path:
    """The library of unit.cpp, which is one of `files` and includes from `folders`."""
    flags = (*_FLAGS, *flags)
    sources = [
        (os.path.relpath(parent, folder), name, Path(parent, name).read_bytes())
        for folder in folders
        for parent, _, names in sorted(os.walk(folder))
        for name in sorted(names)
    ]
    host = os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION"), _compiler().stat().st_size
    described = repr((host, flags, files, [path.name for path in libraries], [each[:2] for each in sources]))
    home = cache / _digest(described.encode(), *(content for *_, content in sources))
    arguments = [*flags, *(f"-I{folder}" for folder in folders), *map(str, libraries)]
    return _cached(home, ".so", lambda: _build(home, files, arguments))


def _cached(home: Path, suffix: str, make: Callable[[], bytes]) -> Path:
    """A file is named after its content, so one that is damaged or half written is passed over."""

    def sound() -> Path | None:
        return next(
            (path for path in home.glob(f"*{suffix}") if path.stem == _digest(path.read_bytes())), None
        )

    try:
        if path := sound():
            return path
        from filelock import FileLock  # slow to import, and `kernelmatrix run` starts often

        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"):
            if not (path := sound()):
                content = make()
                write_atomically(path := home / f"{_digest(content)}{suffix}", content)
            return path
    except OSError as error:
        raise Missing(
            f"the emulator cannot be built in {home}: {error}. KERNELMATRIX_CACHE moves the cache."
        ) from None


def _compiler() -> Path:
    package = find_spec("ziglang")
    if not package or not package.origin:
        raise Missing("the emulator is built with the ziglang package: pip install ziglang")
    return Path(package.origin).with_name("zig")


def _cpu_features() -> set[str]:
    with Path("/proc/cpuinfo").open() as lines:
        return set(next((line for line in lines if line.startswith("flags")), "").split())


def _host_flags() -> tuple[str, ...]:
    features = _cpu_features()
    level = next((name for name, needs in _LEVELS.items() if needs <= features), None)
    if level is None:
        return ("-mcpu=baseline",)
    # zig's compiler runtime takes as long to build as the emulator, which needs it only for f16 in software.
    runtime = () if level == "x86_64_v2" else ("-nostdlib", "-lc")
    return (f"-march={level}", "-mprefer-vector-width=512", *runtime)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]


def _build(home: Path, files: Mapping[str, str], arguments: Sequence[str]) -> bytes:
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory(dir=home) as work:
        for name, text in files.items():
            Path(work, name).write_text(text)
        output = Path(work, "library.so")
        done = subprocess.run(
            [sys.executable, "-m", "ziglang", "cc", "unit.cpp", *arguments, "-o", output],
            cwd=work,
            env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": work, "ZIG_LOCAL_CACHE_DIR": work},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise Missing(f"the emulator did not compile:\n{done.stderr}")
        return output.read_bytes()
