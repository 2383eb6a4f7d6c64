"""Real HIP programs for the tests of `kernelmatrix run`, each built once."""

import subprocess

from kernelmatrix._base.digests import digest_of, digest_of_files
from support.cli import kernelmatrix
from support.downloads import cached
from support.rocm import hip_compiler, hip_linking
from support.shared import ROOT

SOURCES = ROOT / "tests/programs/sources"


def built(name, command, sources):
    def make(folder, _):
        done = subprocess.run([*command, "-o", folder / name], capture_output=True, text=True)
        assert not done.returncode, done.stderr

    digest = digest_of(*map(str, command), digest_of_files([*sources, SOURCES / "expect.h"]))
    return cached(f"program-{digest[:16]}", make) / name


def hip_program(*names, flags=(), targets=("gfx942",)):
    sources = [SOURCES / f"{name}.hip" for name in names]
    command = [*hip_compiler(*targets), "-std=c++17", "-O2", "-w", *sources, *flags, *hip_linking()]
    return built(names[0], command, sources)


def faults():
    """It takes the name of a fault, or of a way to behave."""
    return hip_program("faults", flags=["-g"])


def run(*command, options=(), expect=0, cwd=ROOT, **more):
    return kernelmatrix("run", *options, "--", *command, cwd=cwd, expect=expect, **more)
