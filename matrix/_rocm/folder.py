"""Finds an installed ROCm, or lays out our own in the cache.

Ours is made without a download, so that `run` can give it to every program. HIP's headers and the device libraries
are links into the download, which the first program that needs them fetches.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from kernelmatrix._base.native import Library, build, digest_of_sources, including, run_zig, zig
from kernelmatrix._base.paths import EMULATOR_SOURCES, cache_root, made_once
from kernelmatrix._rocm.download import DOWNLOAD, HIP_VERSION, download

#: In a program's environment: the target of its run, and our folder even where a ROCm is installed.
TARGET_VARIABLE, FOLDER_VARIABLE = "_KERNELMATRIX_TARGET", "_KERNELMATRIX_ROCM"
AUDITOR, CLANG_CONFIG = "lib/libkernelmatrix_auditor.so", "llvm/bin/kernelmatrix.cfg"
READS = "lib/libkernelmatrix_reads.so"

_HERE, _NATIVE, _RUNTIME = Path(__file__).parent, EMULATOR_SOURCES / "rocm", EMULATOR_SOURCES / "hip"
#: By folder, the programs that tools.py stands in for.
_TOOLS = {
    "bin": "hipcc amdclang amdclang++ hipconfig rocminfo rocm_agent_enumerator offload-arch",
    "llvm/bin": "clang++ clang-offload-bundler clang-scan-deps amdgpu-arch offload-arch",
    "libexec": "hiprtc",
}
_VERBS_OF_ZIG = {"ld.lld": "ld.lld", "llvm-ar": "ar", "llvm-ranlib": "ranlib"}


def rocm_root(environment: Mapping[str, str] = os.environ) -> Path:
    """Where a ROCm is, if one is installed. A folder of ours, of whatever release, does not count."""
    given = Path(environment.get("ROCM_PATH") or "/opt/rocm").absolute()
    return Path("/opt/rocm") if (given / CLANG_CONFIG).exists() else given


def installed_rocm(environment: Mapping[str, str] = os.environ) -> Path | None:
    """With a hipcc. That of a distribution or of conda counts too, unless it is older than HIP 6 and our targets."""
    if ((root := rocm_root(environment)) / "bin/hipcc").exists():
        return root
    if hipcc := shutil.which("hipcc", path=environment.get("PATH")):
        root = Path(hipcc).resolve().parents[1]
        if (root / "include/hip/hip_deprecated.h").exists() and not (root / CLANG_CONFIG).exists():
            return root
    return None


def own_rocm(parent: Path | None = None) -> Path:
    folder = (parent or cache_root() / "rocm") / _digest()
    return made_once(folder, partial(_lay_out, folder))


def complete_rocm() -> Path:
    """Ours, with the download."""
    folder = own_rocm()
    download(folder.parent)
    return folder


def rocm_variables(target: str, given: Mapping[str, str]) -> dict[str, str]:
    """What a program of a run gets beside those that it is given."""
    folder = own_rocm()
    variables = {TARGET_VARIABLE: target, FOLDER_VARIABLE: str(folder)}
    if not installed_rocm(given):
        others = [entry for entry in os.get_exec_path(given) if entry != f"{folder}/bin"]
        path = os.pathsep.join([f"{folder}/bin", *others])
        variables |= {"ROCM_PATH": str(folder), "ROCM_HOME": str(folder), "PATH": path}
    return variables


@cache
def _digest() -> str:
    """Its programs name this Python and this compiler."""
    functions = (_RUNTIME / "functions.inc").read_bytes()
    return digest_of_sources([_HERE, _NATIVE], functions, sys.executable, os.fsencode(zig()).hex())


def _lay_out(home: Path, folder: Path, scratch: Path) -> None:
    """Fills `folder`, which will be `home`."""
    shutil.copytree(_HERE / "include", folder / "llvm/include")
    shutil.copytree(_HERE / "cmake", folder / "lib/cmake")
    for name, text in _texts(home).items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(text))
        path.chmod(0o755 if text.startswith("#!") else 0o644)
    links = {
        **{f"include/{name}": f"../../{DOWNLOAD}/{name}" for name in ("hip", "hsa")},
        "amdgcn": f"../{DOWNLOAD}",
        "lib/llvm": "../llvm",
        "lib/libamdhip64.so.6": "libamdhip64.so",
        **{f"lib/libhiprtc.so.{major}": "libhiprtc.so" for major in (6, 7)},
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)

    def link(name: str, source: str, *flags: str, versions: str = "") -> None:
        unit = including([source]), ("-O1", "-fno-exceptions", "-fno-rtti")
        library = Library([unit], [_NATIVE, _RUNTIME], ("-nostdlib", "-lc", *flags), versions)
        (folder / name).write_bytes(build(library, scratch))

    with ThreadPoolExecutor() as pool:
        builds = [
            pool.submit(link, AUDITOR, "auditor.cpp"),
            pool.submit(link, READS, "reads.cpp"),
            pool.submit(link, "lib/libhiprtc.so", "hiprtc.cpp", "-Wl,-soname,libhiprtc.so.6"),
            # Up to HIP 6 this library has hiprtc too. The version tells such calls from those of libhiprtc.
            pool.submit(
                partial(link, versions="hip_4.2 { global: hiprtc*; };"),
                *("lib/libamdhip64.so", "link_library.cpp", "-Wl,-soname,libamdhip64.so.6"),
            ),
        ]
        run_zig("clang", "-c", "-O2", "-fPIC", "-std=c++20", _NATIVE / "halves.cpp", folder=scratch)
        run_zig("ar", "rcs", folder / "lib/libkernelmatrix_halves.a", "halves.o", folder=scratch)
    for each in builds:
        each.result()


def _texts(home: Path) -> dict[str, str]:
    def call(*words: object) -> str:
        return f'exec {shlex.join(map(str, words))} "$@"'

    def script(*words: object, first: str = "") -> str:
        return f"#!/bin/sh\n{first}{call(*words)}\n"

    tools = sys.executable, "-P", "-m", f"{__package__}.tools", home
    major, minor, patch = HIP_VERSION
    numbers = {"MAJOR": major, "MINOR": minor, "PATCH": patch}
    clang_options = [
        *(f"--target={os.uname().machine}-linux-gnu", f"-resource-dir={zig().with_name('lib')}"),
        # Clang would search the headers of --rocm-path only after the system's, which may hold another HIP.
        *(f"--rocm-path={home}", f"--hip-path={home}", f"-isystem{home}/include"),
        f"-idirafter{home}/llvm/include",  # apart from the others, where they would hide another clang's own
        *(f"-B{home}/llvm/bin", "-fuse-ld=lld", f"-L{home}/lib", "-frtlib-add-rpath", "-gline-tables-only"),
        "$-lkernelmatrix_halves",  # the `$` puts it last, and only where clang links
    ]
    return {
        **{f"{place}/{name}": script(*tools, name) for place in _TOOLS for name in _TOOLS[place].split()},
        **{f"llvm/bin/{name}": script(zig(), verb) for name, verb in _VERBS_OF_ZIG.items()},
        "llvm/bin/clang": script(*tools, "clang", first=f"case $1 in -cc1*) {call(zig())};; esac\n"),
        "llvm/bin/lld": script(zig(), "ld.lld", first='[ "$1" = -flavor ] && shift 2\n'),
        CLANG_CONFIG: "".join(f"{shlex.quote(option)}\n" for option in clang_options),
        "share/hip/version": "".join(f"HIP_VERSION_{name}={value}\n" for name, value in numbers.items()),
        ".info/version": f"{major}.{minor}.0\n",
        "include/rocm-core/rocm_version.h": "".join(
            f"#define ROCM_VERSION_{name} {value}\n" for name, value in (numbers | {"PATCH": 0}).items()
        ),
        "lib/cmake/hip/hip-config-version.cmake": (
            f"set(PACKAGE_VERSION {major}.{minor}.{patch})\n"
            "if(NOT PACKAGE_FIND_VERSION VERSION_GREATER PACKAGE_VERSION)\n"
            "  set(PACKAGE_VERSION_COMPATIBLE TRUE)\n"
            "endif()\n"
        ),
    }
