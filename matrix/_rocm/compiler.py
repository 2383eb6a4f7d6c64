"""The commands behind the folder's clang and hipcc."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from kernelmatrix._base.native import zig
from kernelmatrix._model.targets import DEFAULT_TARGET, WAVE_FLAGS
from kernelmatrix._rocm.folder import CLANG_CONFIG, TARGET_VARIABLE

#: By suffix, the language in which hipcc takes a file.
_LANGUAGES = {
    "hip": re.compile(r"[^-@].*\.(hip|cu|cpp|cxx|cc|C)", re.DOTALL),
    "c": re.compile(r"[^-@].*\.c", re.DOTALL),
    "none": re.compile(r"[^-@].*\.(o|obj|lo|a|so[.\d]*|s|S|ll|bc)", re.DOTALL),
}
#: The word after one of these is no input.
_TAKES_A_FILE = re.compile(r"-o|-M[FTQ]|-include|-imacros|-[DIL]|-X\w+")
_NAMES_TARGETS = ("--offload-arch", "--cuda-gpu-arch", "-mcpu=gfx")
#: hipcc's own spellings.
_SPELLINGS = {"--genco": "--cuda-device-only", "-use_fast_math": "-DHIP_FAST_MATH"}
#: With this option for AMD's own clang, ours takes over half an hour for a test of CK's that takes a minute without.
_TUNING = {"-amdgpu-early-inline-all=true": "-amdgpu-early-inline-all=false"}


def default_target() -> str:
    """That of the enclosing run, as ROCm's tools would take the machine's GPU."""
    return os.environ.get(TARGET_VARIABLE) or DEFAULT_TARGET


def clang_flags(folder: Path, arguments: Sequence[str]) -> list[str]:
    """What goes before the arguments. No macro of clang's tells the headers that RDNA's waves are to be wide."""
    waves = [word for word in arguments if word in WAVE_FLAGS.values()]
    wide = ["-D__AMDGCN_WAVEFRONT_SIZE=64"] if waves[-1:] == [WAVE_FLAGS[64]] else []
    return [f"--config={folder / CLANG_CONFIG}", *wide]


def clang_command(folder: Path, arguments: Sequence[str], *, for_cpp: bool = True) -> list[str]:
    mode = ["--driver-mode=g++"] if for_cpp else []
    words = (_TUNING.get(word, word) for word in arguments)
    return [str(zig()), "clang", *mode, *clang_flags(folder, arguments), *words]


def hipcc_arguments(given: Sequence[str]) -> list[str]:
    """For clang++. As in ROCm, C++ sources are HIP, the default is -O3, and a program gets the runtime."""
    words = [_SPELLINGS.get(word, re.sub("^--amdgpu-target=", "--offload-arch=", word)) for word in given]
    more = shlex.split(os.environ.get("HIPCC_COMPILE_FLAGS_APPEND", ""))
    if {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only", "--cuda-device-only"}.isdisjoint(words):
        more += shlex.split(os.environ.get("HIPCC_LINK_FLAGS_APPEND", ""))
    defaults = ["-O3", "--hip-link", "-D__HIP_PLATFORM_AMD__"]
    if not any(word.startswith(_NAMES_TARGETS) for word in (*words, *more)):
        defaults.append(f"--offload-arch={os.environ.get('HCC_AMDGPU_TARGET') or default_target()}")
    if not any(word.startswith("-x") for word in words):
        words = list(_with_languages(words))
    return ["--start-no-unused-arguments", *defaults, "--end-no-unused-arguments", *words, *more]


def _with_languages(words: Sequence[str]) -> Iterator[str]:
    for before, word in pairwise(["", *words]):
        for language, pattern in _LANGUAGES.items():
            if pattern.fullmatch(word) and not _TAKES_A_FILE.fullmatch(before):
                yield f"-x{language}"
        yield word


def lacks_standard_library(folder: Path) -> str | None:
    """Why no HIP source can be compiled here, if none can."""
    import subprocess

    probe = clang_command(folder, ["-xc++", "-E", "-"])
    if subprocess.run(probe, input=b"#include <cstddef>\n#include <stdio.h>", capture_output=True).returncode:
        return "HIP needs the headers of libstdc++, for the newest GCC here. On Debian: apt install g++"
    return None
