"""The compilers that judge the emulator."""

import os
import re
import shutil
import subprocess
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

import pytest

from kernelmatrix._device.emulator.module import Region
from support.cdna import FIRST_ADDRESS, SPACING, TARGETS, opcodes

ZIG = Path(str(files("ziglang"))) / "zig"


@cache
def claimed(target):
    return frozenset(name for _, _, name in opcodes(target))


def opcode_of(instruction):
    return re.sub(r"(_(e32|e64|sdwa|dpp))+$", "", instruction.split()[0])


def opcodes_in(instructions):
    """A dual-issue instruction has two."""
    return {opcode_of(half) for text in instructions for half in text.split("::")}


def installed(program, package):
    if not shutil.which(program):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{program} is absent: install {package}")
    return program


def output_of(*command, stdin=b""):
    done = subprocess.run(command, input=stdin, capture_output=True)
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stderr.decode()[:3000]}"
    return done.stdout


def wave_flags(target, wave):
    return ("-mwavefrontsize64",) if target not in TARGETS and wave == 64 else ()


def assembler(target, *flags):
    return ZIG, "clang", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", *flags, "-c", "-x", "assembler"


def link(assembly, target, *flags):
    with tempfile.TemporaryDirectory() as folder:
        source, unlinked, linked = (Path(folder, name) for name in ("a.s", "a.o", "a.co"))
        source.write_text(assembly)
        output_of(*assembler(target, *flags), source, "-o", unlinked)
        output_of(ZIG, "ld.lld", "-shared", unlinked, "-o", linked)
        return linked.read_bytes()


def region(number, name, array, access):
    return Region(name, FIRST_ADDRESS + number * SPACING, array.reshape(-1).view("u1"), access)


def report(problems, shown=25):
    __tracebackhide__ = True
    if problems:
        pytest.fail("\n".join([f"{len(problems)} disagreements:", *problems[:shown]]), pytrace=False)
