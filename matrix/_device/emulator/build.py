"""Builds the native libraries on first use, with the compiler in the ziglang wheel, and their Python interface."""

import hashlib
import io
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from kernelmatrix._base.errors import Missing
from kernelmatrix._base.paths import EMULATOR_SOURCES, write_atomically

_SOURCES = EMULATOR_SOURCES / "src"
_RUNTIME_SOURCES = EMULATOR_SOURCES / "hip"
_LIBCXX = EMULATOR_SOURCES / "libcxx"
#: How `nox -s asan` puts its own build in place.
_GIVEN_LIBRARY = "_KERNELMATRIX_EMULATOR"
_FLAGS = (
    *("-std=c++20", "-O2", "-g0", "-fPIC", "-fvisibility=hidden"),
    # No wide vector crosses the C interface, and an opcode that calls the C library need not be vectorised.
    *("-Wno-psabi", "-Wno-pass-failed"),
    *("-fno-threadsafe-statics", "-fno-stack-protector", "-fomit-frame-pointer", "-fno-sanitize=all"),
    # A program's threads and destructors may still call in as it ends.
    "-fno-c++-static-destructors",
    # The emulated arithmetic wraps, and rounds each operation by itself.
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"),
)
#: Each library has its own `new`, so a program that replaces that neither sees our calls nor gets ours.
_OWN_NEW = "-fvisibility-global-new-delete=force-hidden"
#: About half of the emulator's build, which the rest calls only through tables, or seldom.
_APART = re.compile(
    r"semantics/(valu|matrix|wmma|dot_products)|isa/|api/|observe/(stream_|host_writes|wait_states|profile|costs)"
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


class _Recipe(NamedTuple):
    #: The text of each translation unit, and its own flags. They are compiled side by side.
    units: Sequence[tuple[str, Sequence[str]]]
    #: What they include from.
    folders: Sequence[Path]
    linking: Sequence[str]
    libraries: Sequence[Path] = ()


def find_library(cache: Path) -> Path:
    """The emulator for these sources and this CPU, built now unless the cache holds a sound copy."""
    if given := os.environ.get(_GIVEN_LIBRARY):
        return Path(given)
    names, (compiling, linking) = sources_in(_SOURCES), _host_flags()
    apart = [name for name in names if _APART.match(name)]
    rest = [name for name in names if name not in apart]
    units = [
        (including(rest), compiling),
        (including(apart), compiling),
        _libcxx("containers", "exceptions"),
    ]
    return _find(cache, _Recipe(units, [_SOURCES, _LIBCXX], (*linking, "-lunwind", "-Wl,-z,defs")))


def find_hip_runtime(cache: Path) -> list[Path]:
    """The libraries to preload, in order.

    The last three are empty. Each has the name of one HIP release's library, so that a program which was
    linked against that needs no ROCm.
    """
    compiling, linking = _host_flags()
    # Bound to itself, it keeps its own functions in a process that has loaded the real runtime too.
    named = ("-Wl,--version-script=versions", "-Wl,-Bsymbolic")
    text, flags = _libcxx("containers")
    plain = ("-fno-exceptions", "-fno-rtti", "-funwind-tables")
    own = including(["base/text.cpp", *sources_in(_RUNTIME_SOURCES)])
    units = [(own, (*compiling, *plain, "-O1")), (text, (*flags, *plain))]
    folders = [_RUNTIME_SOURCES, _SOURCES, _LIBCXX]
    recipe = _Recipe(units, folders, (*linking, *named, "-Wl,-soname,libamdhip64.so"))
    # Alone, the emulator's first build would leave a core idle for as long as this one takes.
    # Through the one symbol, each depends on the runtime, where dlsym() then finds the rest.
    empty = [('extern "C" void hipInit();\n[[gnu::used]] auto needed = hipInit;\n', ())]
    with ThreadPoolExecutor(1) as pool:
        emulator = pool.submit(find_library, cache)
        runtime = _find(cache, recipe)
        links = [("-nostdlib", *named, f"-Wl,-soname,libamdhip64.so.{major}") for major in (5, 6, 7)]
        names = [_find(cache, _Recipe(empty, [], link, [runtime])) for link in links]
    return [emulator.result(), runtime, *names]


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


def sources_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.cpp"))


def including(names: Sequence[str]) -> str:
    """One translation unit for many files pays for the headers once, and lets the hot paths inline."""
    return "".join(f'#include "{name}"\n' for name in names)


def _libcxx(*parts: str) -> tuple[str, Sequence[str]]:
    library = _compiler().with_name("lib")
    flags = ("-O0", "-w", f"-isystem{library}", f"-isystem{library}/libcxx/src")
    return including([f"{part}.cpp" for part in parts]), flags


def _find(cache: Path, recipe: _Recipe) -> Path:
    sources = [
        (os.path.relpath(parent, folder), name, Path(parent, name).read_bytes())
        for folder in recipe.folders
        for parent, _, names in sorted(os.walk(folder))
        for name in sorted(names)
    ]
    host = os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION"), _compiler().stat().st_size
    # Where the package or the compiler is installed makes no difference.
    steps = repr((_FLAGS, recipe.units, recipe.linking)).replace(str(_compiler().parent), "")
    described = repr((host, steps, [path.name for path in recipe.libraries], [each[:2] for each in sources]))
    home = cache / _digest(described.encode(), *(content for *_, content in sources))
    return _cached(home, ".so", lambda: _build(home, recipe))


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


def _host_flags() -> tuple[tuple[str, ...], tuple[str, ...]]:
    """For compiling, and for linking."""
    features = _cpu_features()
    level = next((name for name, needs in _LEVELS.items() if needs <= features), None)
    if level is None:
        return ("-mcpu=baseline",), ()
    # zig's compiler runtime takes as long to build as the emulator, which needs it only for f16 in software.
    runtime = () if level == "x86_64_v2" else ("-nostdlib", "-lc")
    return (f"-march={level}", "-mprefer-vector-width=512"), runtime


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]


def _build(home: Path, recipe: _Recipe) -> bytes:
    import subprocess
    import tempfile

    def zig(*arguments: str | Path) -> None:
        done = subprocess.run(
            [_compiler(), *arguments],
            cwd=work,
            env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": work, "ZIG_LOCAL_CACHE_DIR": work},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise Missing(f"the emulator did not compile:\n{done.stderr}")

    def compile_unit(number: int) -> Path:
        (text, flags), source = recipe.units[number], Path(work, f"unit{number}.cpp")
        source.write_text(text)
        folders = (f"-I{folder}" for folder in recipe.folders)
        # `zig c++` finds libc++'s headers. It would build the library only if it were to link.
        zig("c++", "-c", source, *_FLAGS, _OWN_NEW, *flags, *folders, "-o", source.with_suffix(".o"))
        return source.with_suffix(".o")

    with tempfile.TemporaryDirectory(dir=home) as work:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compile_unit, range(len(recipe.units))))
        Path(work, "versions").write_text("".join(f"{version} {{}};\n" for version in _HIP_VERSIONS))
        output = Path(work, "library.so")
        zig("cc", "-shared", "-O2", "-g0", *objects, *recipe.libraries, *recipe.linking, "-o", output)
        return output.read_bytes()
