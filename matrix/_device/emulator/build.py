"""What the emulator and the HIP runtime are built from, and their Python interface."""

import io
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

from kernelmatrix._base.native import Library, cached_file, find_built, including, short_digest, zig
from kernelmatrix._base.paths import EMULATOR_SOURCES

_SOURCES = EMULATOR_SOURCES / "src"
_RUNTIME_SOURCES = EMULATOR_SOURCES / "hip"
_LIBCXX = EMULATOR_SOURCES / "libcxx"
#: Its weak functions give way to those of another translation unit.
_LACKING = "lacking.cpp"
#: How `nox -s asan` puts its own build in place.
_GIVEN_LIBRARY = "_KERNELMATRIX_EMULATOR"
#: These run once for an instruction or a module. Optimising them would take more time than it saves.
_SELDOM = re.compile(r"isa/(?!.*hazards)|machine/(printf|hostcall|occupancy)")
#: About half of the rest, which the other half calls only through tables, or seldom.
_APART = re.compile(
    r"semantics/(valu|matrix|wmma|dot_products)|isa/|api/|observe/(stream_|host_|wait_|profile|costs)"
)
#: Of the runtime, only what launches and copies go through is optimised, and the host's own arithmetic.
_OFTEN = re.compile(
    r"blas_lt|channel|copies|events|guard|launches|memory|order|python|reports|runtime|streams|tasks|tensors"
    r"|waiting|work"
)
#: The hot paths ask for their inlining and their vectors themselves, so the optimiser need not search far.
_BRISKLY = ("-mllvm", "-inline-threshold=75", "-fno-slp-vectorize")
# The x86-64 levels, and what each needs. A named level is one that the tests have compiled for, which
# -march=native is not: clang has crashed on CPUs that we had never seen.
_LEVELS = {
    "x86_64_v4": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    "x86_64_v3": {"avx2", "fma", "f16c"},
    "x86_64_v2": {"sse4_2", "popcnt"},
}
#: The loader refuses a program whose library lacks a symbol version that it names. The runtime stands in for HIP's,
#: and for the others of ROCm that are absent.
_VERSIONS = [
    *(f"hip_{major}.{minor}" for major in range(4, 11) for minor in range(40)),
    *(f"amd_comgr_{major}.{minor}" for major in range(1, 4) for minor in range(10)),
    *("hip_profiler_ext", "ROCR_1", "ROCTRACER_4.0", "ROCTRACER_4.1", "ROCTX_4.1"),
]


def find_library(cache: Path) -> Path:
    """The emulator for these sources and this CPU, built now unless the cache holds a sound copy."""
    if given := os.environ.get(_GIVEN_LIBRARY):
        return Path(given)
    names, (compiling, linking) = sources_in(_SOURCES), _host_flags()
    seldom, names = _split(names, _SELDOM)
    apart, rest = _split(names, _APART)
    units = [
        (including(rest), (*compiling, *_BRISKLY)),
        (including(apart), (*compiling, *_BRISKLY)),
        (including(seldom), (*compiling, "-O0")),
        _libcxx("containers", "exceptions"),
    ]
    return find_built(cache, Library(units, [_SOURCES, _LIBCXX], (*linking, "-lunwind", "-Wl,-z,defs")))


def find_hip_runtime(cache: Path) -> list[Path]:
    """The emulator and the runtime, which are preloaded in this order."""
    compiling, linking = _host_flags()
    text, flags = _libcxx("containers")
    plain = ("-fno-exceptions", "-fno-rtti", "-funwind-tables")
    often, seldom = _split([name for name in sources_in(_RUNTIME_SOURCES) if name != _LACKING], _OFTEN)
    units = [
        (including(["base/text.cpp", *often]), (*compiling, *plain, "-O1")),
        (including(seldom), (*compiling, *plain, "-O0")),
        (text + including([_LACKING]), (*flags, *plain)),
    ]
    # Bound to itself, it keeps its own functions in a process that has loaded the real runtime too.
    linking += ("-Wl,-Bsymbolic", "-Wl,-soname,libamdhip64.so")
    versions = "".join(f"{version} {{}};\n" for version in _VERSIONS)
    runtime = Library(units, [_RUNTIME_SOURCES, _SOURCES, _LIBCXX], linking, versions)
    # Alone, the emulator's first build would leave a core idle for as long as this one takes.
    with ThreadPoolExecutor(1) as pool:
        emulator = pool.submit(find_library, cache)
        found = find_built(cache, runtime)
    return [emulator.result(), found]


def find_interface(cache: Path) -> Path:
    """A module with cffi's tables for the C headers. Parsing those would slow the start of every process."""
    headers = (
        _SOURCES / "api/kernelmatrix.h",
        _RUNTIME_SOURCES / "messages.h",
        _RUNTIME_SOURCES / "embedding.h",
    )
    text = "".join(header.read_text(encoding="utf-8") for header in headers)

    def generate() -> bytes:
        import cffi

        ffi = cffi.FFI()
        ffi.cdef(re.sub(r"(?ms)^#ifdef __cplusplus.*?#endif|^#(pragma|include)[^\n]*", "", text))
        ffi.set_source("interface", None)
        with redirect_stdout(io.StringIO()):  # cffi says that it does so
            ffi.emit_python_code(module := io.StringIO())  # type: ignore[arg-type]
        return module.getvalue().encode()

    return cached_file(cache / short_digest(text.encode()), ".py", generate)


def sources_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.cpp"))


def _split(names: Sequence[str], pattern: re.Pattern[str]) -> tuple[list[str], list[str]]:
    """Those that match, and the others."""
    matching = [name for name in names if pattern.match(name)]
    return matching, [name for name in names if name not in matching]


def _libcxx(*parts: str) -> tuple[str, Sequence[str]]:
    library = zig().with_name("lib")
    flags = ("-O0", "-w", f"-isystem{library}", f"-isystem{library}/libcxx/src")
    return including([f"{part}.cpp" for part in parts]), flags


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
