"""Runs random programs on the host and on the emulator."""

import re
import struct
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from proofs.dialects import CDNA5
from proofs.generator import PHASES, TYPES, program
from proofs.tools import ZIG, installed, link, opcodes_in, output_of, region, wave_flags
from proofs.values import mixed

from support.cdna import TARGETS, Code, Fault

QUICK, FULL = range(50), range(1000)
_BATCH = 50
_THREADS, _GROUPS, _COLUMN = 128, 2, 256  # as in prelude.h
_FLAGS = ("-w", "-ffp-contract=off", f"-I{Path(__file__).parent}")
# LLVM 22 turns `(f16)(a * b)` into v_fma_mixlo_f16 with an addend of +0, which makes a product of -0 positive.
# CDNA is compiled without that instruction. RDNA cannot be, so there the addend is made -0 in the assembly.
_NO_MIXED_FMA = ("-Xclang", "-target-feature", "-Xclang", "-fma-mix-insts")
_ZERO_ADDEND = re.compile(r"(v_fma_mix(?:lo|hi)_f16 [^,]+, [^,]+, [^,]+, )0\b(?![.x])")
# In this program LLVM 22 takes the magnitude of an f16 copysign from the thread's number, unless it is kept
# from using the halves of registers.
_MISCOMPILED = dict.fromkeys(
    [(942, "gfx1100"), (942, "gfx1151")], ("-Xclang", "-target-feature", "-Xclang", "-real-true16")
)


def run_programs(seeds, target, *flags):
    """The disagreements with the host, and the opcodes that ran."""
    problems, opcodes = [], set()
    for batch in (seeds[n : n + _BATCH] for n in range(0, len(seeds), _BATCH)):
        results = dict(zip(batch, _on_host(batch), strict=True))
        for build in sorted({_build_of(seed, target) for seed in batch}):
            expected = {seed: hashes for seed, hashes in results.items() if _build_of(seed, target) == build}
            lines, ran = _on_emulator(expected, target, *build, *flags)
            problems += lines
            opcodes |= ran
    return problems, opcodes


def _build_of(seed, target):
    """The size of its waves, and its own flags."""
    return 32 if target in CDNA5 or (target not in TARGETS and seed % 4) else 64, *_MISCOMPILED.get(
        (seed, target), ()
    )


def _source(seeds):
    return '#include "prelude.h"\n' + "".join(map(program, seeds))


def _input(seed):
    rng = np.random.default_rng(seed)
    # A signalling NaN would make fmin and fmax differ between correct compilers.
    return b"".join(mixed(kind, _COLUMN, rng, signalling=False).tobytes() for kind in TYPES)


@cache
def _on_host(seeds):
    """The host's build traps on undefined behaviour, so a program that has any cannot pass."""
    main = "".join(f"run(program_{seed});" for seed in seeds)
    checks = ("-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error")
    with tempfile.TemporaryDirectory() as folder:
        host, source = Path(folder, "host"), f"{_source(seeds)}int main() {{ {main} }}"
        output_of(
            installed("gcc", "gcc"), *_FLAGS, *checks, "-xc", "-", "-lm", "-o", host, stdin=source.encode()
        )
        results = output_of(host, stdin=b"".join(map(_input, seeds)))
    return np.frombuffer(results, np.uint32).reshape(len(seeds), _GROUPS, _THREADS, PHASES)


def _compile(target, source, *flags):
    device = ("-xhip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "--no-gpu-bundle-output", "-O3", "-S")
    command = (
        ZIG,
        "clang",
        *device,
        f"--offload-arch={target}",
        *_FLAGS,
        *(_NO_MIXED_FMA if target in TARGETS else ()),
        *flags,
        "-",
        "-o",
        "-",
    )
    return _ZERO_ADDEND.sub(r"\1neg(0)", output_of(*command, stdin=source.encode()).decode())


def _on_emulator(hashes_by_seed, target, wave, *flags):
    size = wave_flags(target, wave)
    code = Code(link(_compile(target, _source(hashes_by_seed), *size, *flags), target, *size))
    problems = []
    for seed, expected in hashes_by_seed.items():
        results = np.zeros_like(expected)
        regions = (
            region(0, "in", np.frombuffer(_input(seed), "u1"), "read"),
            region(1, "out", results, "write"),
        )
        arguments = struct.pack("<2Q", *(each.address for each in regions))
        try:
            code.launch(
                f"program_{seed}", (_GROUPS, 1, 1), (_THREADS, 1, 1), arguments, regions, sanitize=True
            )
        except Fault as fault:
            problems.append(f"program {seed}: {fault}")
            continue
        if len(wrong := np.argwhere((results != expected).transpose(2, 0, 1))):
            phase, group, thread = wrong[0].tolist()
            problems.append(
                f"program {seed}: {len(wrong)} hashes differ, first in {phase=} {group=} {thread=}"
            )
    return problems, opcodes_in(code.executed())
