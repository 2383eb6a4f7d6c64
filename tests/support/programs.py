"""Real HIP programs for the tests of `kernelmatrix run`, each built once."""

import shutil
import subprocess

from kernelmatrix._base.digests import digest_of, digest_of_files
from kernelmatrix._base.errors import Missing
from kernelmatrix._rocm.folder import complete_rocm
from support.cli import kernelmatrix
from support.downloads import cached, required
from support.shared import ROOT

SOURCES = ROOT / "tests/programs/sources"


def rocm():
    return required(complete_rocm)


def hipcc(*targets):
    """The start of a command that compiles HIP."""
    return [rocm() / "bin/hipcc", *(f"--offload-arch={target}" for target in targets)]


def llvm_tool(name):
    def find():
        if not (path := shutil.which(f"{name}-22")):
            raise Missing(f"{name}-22 is absent: install clang-22 and clang-tools-22")
        return path

    return required(find)


def system_clang(*targets):
    """The same with LLVM's own bundler and headers, where ours have stand-ins."""
    wave = 64 if all(target.startswith("gfx9") for target in targets) else 32
    places = f"--rocm-path={rocm()}", f"-isystem{rocm()}/include", f"-L{rocm()}/lib"
    old = f"-D__AMDGCN_WAVEFRONT_SIZE={wave}", f"-D__AMDGCN_WAVEFRONT_SIZE__={wave}"
    return [llvm_tool("clang++"), *places, *old, *(f"--offload-arch={target}" for target in targets)]


def built(name, command, sources=(), text=""):
    """`text` goes to its standard input."""

    def make(folder, _):
        done = subprocess.run([*command, "-o", folder / name], input=text, capture_output=True, text=True)
        assert not done.returncode, done.stderr

    digest = digest_of(*map(str, command), text, digest_of_files([*sources, SOURCES / "expect.h"]))
    return cached(f"program-{digest[:16]}", make) / name


def hip_program(*names, flags=(), targets=("gfx942",)):
    sources = [SOURCES / f"{name}.hip" for name in names]
    command = [*hipcc(*targets), "-std=c++17", "-O2", "-w", *sources, *flags]
    return built(names[0], command, sources)


def faults():
    """It takes the name of a fault, or of a way to behave."""
    return hip_program("faults", flags=["-g"])


def run(*command, options=(), expect=0, cwd=ROOT, **more):
    return kernelmatrix("run", *options, "--", *command, cwd=cwd, expect=expect, **more)
