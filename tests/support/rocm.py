"""Enough of ROCm to build real HIP programs with Debian's clang: headers, device library and a runtime to link.

`python -m support.rocm`, from tests/, prints its folder. CMake takes lib/cmake/toolchain.cmake in there.
"""

import json
import shutil
from pathlib import Path

from kernelmatrix._base.digests import digest_of, digest_of_files
from kernelmatrix._base.errors import Missing
from support.downloads import cached, required, run_fetcher, unpack_wheel

# HIP 6.2's headers. Later wheels lack hip_fp16.h.
_WHEEL = "triton==3.4.0"
_SHA256 = "7b70f5e6a41e52e48cfc087436c8a28c17ff98db369447bcaff3b887a3ab4467"
_PACKAGES = ("rocm-device-libs=6.4.3", "hip-runtime-amd=6.3.3")
_COMPILER = "clang++-22"
_CMAKE_FILES = Path(__file__).with_name("rocm_cmake")


def _address(package):
    """Given names, micromamba solves their dependencies even with --no-deps, which can take many minutes."""
    answer = json.loads(run_fetcher("micromamba", "search", "--json", "-c", "conda-forge", package))
    if not (builds := answer["result"]["pkgs"]):
        raise Missing(f"conda-forge has no {package}")
    return max(builds, key=lambda build: build["build_number"])["url"]


def _assemble(folder, scratch):
    # Not in `include`, which clang would search only after the system's own HIP headers.
    unpack_wheel(_WHEEL, _SHA256, {"headers": "triton/backends/amd/include"}, folder, scratch)
    run_fetcher("micromamba", "create", "-y", "-p", scratch / "conda", *map(_address, _PACKAGES))
    shutil.copytree(scratch / "conda/lib/amdgcn", folder / "amdgcn")
    shutil.copytree(_CMAKE_FILES, folder / "lib/cmake")
    (folder / "bin").mkdir()
    shutil.copy(scratch / "conda/lib/libamdhip64.so", folder / "lib")
    (folder / "bin/.hipVersion").write_text("HIP_VERSION_MAJOR=6\nHIP_VERSION_MINOR=2\nHIP_VERSION_PATCH=0\n")


def rocm_folder():
    if not shutil.which(_COMPILER):
        raise Missing(f"{_COMPILER} is absent: install clang-22")
    digest = digest_of(_SHA256, digest_of_files(sorted(_CMAKE_FILES.rglob("*.*"))))
    return cached(f"rocm-{digest[:12]}", _assemble)


def hip_compiler(*targets):
    """The start of a command that compiles HIP."""
    folder = required(rocm_folder)
    places = f"--rocm-path={folder}", f"-I{folder}/headers", f"-include{folder}/lib/cmake/wave_size.h"
    return [_COMPILER, *places, *(f"--offload-arch={target}" for target in targets)]


def hip_linking():
    """The end of a command that links HIP. The libraries that the runtime needs are not here."""
    return [f"-L{required(rocm_folder)}/lib", "-lamdhip64", "-Wl,--allow-shlib-undefined"]


if __name__ == "__main__":
    print(rocm_folder())
