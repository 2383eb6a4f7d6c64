"""Builds native libraries on first use, with the compiler in the ziglang wheel, and keeps them in the cache."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from kernelmatrix._base.errors import Missing
from kernelmatrix._base.paths import building, write_atomically

FLAGS = (
    *("-std=c++20", "-O2", "-g0", "-fPIC", "-fvisibility=hidden"),
    # No wide vector crosses the C interface, and an opcode that calls the C library need not be vectorised.
    *("-Wno-psabi", "-Wno-pass-failed"),
    # The headers that libc++ includes only for the sake of old programs would add a fifth to the time.
    "-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES",
    *("-fno-threadsafe-statics", "-fno-stack-protector", "-fomit-frame-pointer", "-fno-sanitize=all"),
    # A program's threads and destructors may still call in as it ends.
    "-fno-c++-static-destructors",
    # The emulated arithmetic wraps, and rounds each operation by itself.
    *("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno"),
)
#: Each library has its own `new`, so a program that replaces that neither sees our calls nor gets ours.
_OWN_NEW = "-fvisibility-global-new-delete=force-hidden"


class Library(NamedTuple):
    #: The text of each translation unit, and its own flags. They are compiled side by side.
    units: Sequence[tuple[str, Sequence[str]]]
    #: What they include from.
    folders: Sequence[Path]
    linking: Sequence[str]
    #: The linker's script of symbol versions.
    versions: str = ""


def zig() -> Path:
    return _in_wheel("ziglang", "zig")


def cmake_program(name: str) -> Path:
    """The wheel's own scripts for these would start a Python first."""
    return _in_wheel("cmake", f"data/bin/{name}")


def _in_wheel(package: str, path: str) -> Path:
    if not (spec := find_spec(package)) or not spec.origin:
        raise Missing(f"kernelmatrix compiles with the {package} package: pip install {package}")
    return Path(spec.origin).parent / path


def including(names: Sequence[str]) -> str:
    """One translation unit for many files pays for the headers once, and lets the hot paths inline."""
    return "".join(f'#include "{name}"\n' for name in names)


def digest_of_sources(folders: Sequence[Path], *more: object) -> str:
    """Where the package or the compiler is installed makes no difference."""
    sources = [
        (os.path.relpath(parent, folder), name, Path(parent, name).read_bytes())
        for folder in folders
        for parent, _, names in sorted(os.walk(folder))
        if not parent.endswith("__pycache__")
        for name in sorted(names)
    ]
    host = os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION"), zig().stat().st_size
    described = repr((host, FLAGS, more, [each[:2] for each in sources])).replace(str(zig().parent), "")
    return short_digest(described.encode(), *(content for *_, content in sources))


def short_digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:24]


def find_built(cache: Path, library: Library) -> Path:
    """It is built now, unless the cache holds a sound copy."""
    home = cache / digest_of_sources(library.folders, library.units, library.linking, library.versions)
    return cached_file(home, ".so", lambda: build(library, home))


def cached_file(home: Path, suffix: str, make: Callable[[], bytes]) -> Path:
    """A file is named after its content, so one that is damaged or half written is passed over."""

    def sound() -> Path | None:
        return next(
            (path for path in home.glob(f"*{suffix}") if path.stem == short_digest(path.read_bytes())), None
        )

    if path := sound():
        return path
    with building(home / "lock"):
        if not (path := sound()):
            content = make()
            write_atomically(path := home / f"{short_digest(content)}{suffix}", content)
        return path


def run_zig(*arguments: str | Path, folder: Path | str) -> None:
    import subprocess

    done = subprocess.run(
        [zig(), *arguments],
        cwd=folder,
        env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": str(folder), "ZIG_LOCAL_CACHE_DIR": str(folder)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise Missing(f"a part of kernelmatrix did not compile:\n{done.stderr}")


def build(library: Library, scratch: Path) -> bytes:
    import tempfile

    def compile_unit(number: int) -> Path:
        (text, flags), source = library.units[number], Path(work, f"unit{number}.cpp")
        source.write_text(text)
        folders, output = (f"-I{folder}" for folder in library.folders), source.with_suffix(".o")
        # `zig c++` finds libc++'s headers. It would build the library only if it were to link.
        run_zig("c++", "-c", source, *FLAGS, _OWN_NEW, *flags, *folders, "-o", output, folder=work)
        return output

    with tempfile.TemporaryDirectory(dir=scratch) as work:
        # With more of them than cores, the long ones start at once and end together.
        with ThreadPoolExecutor(2 * len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compile_unit, range(len(library.units))))
        Path(work, "versions").write_text(library.versions)
        linking = [*library.linking, *(["-Wl,--version-script=versions"] if library.versions else [])]
        output = Path(work, "library.so")
        run_zig("cc", "-shared", "-O2", "-g0", *objects, *linking, "-o", output, folder=work)
        return output.read_bytes()
