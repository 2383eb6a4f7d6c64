"""Runs a few lines of real assembly on given register values, and compares the registers afterwards."""

import re
import struct
import subprocess
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
from proofs.tools import assembler, claimed, link, opcode_of, region

from kernelmatrix._emulator import Fault
from support.cdna import TARGETS, emulator

LANES = np.arange(64)
WORKSPACE = 4096
"""Each round has this much LDS, and as much global memory at s[84:85]."""


class Loose(NamedTuple):
    """Expected bits, of which only those in `care` count. They may be off by `slack`, as an integer."""

    bits: np.ndarray
    care: np.ndarray
    slack: np.ndarray | int = 0


@dataclass
class Case:
    """Registers are named by the first of a run: v0, a0, s0, vcc, exec, scc, m0. Those past 82 are taken.

    A vector register's array is rounds x lanes, a scalar's has one value a round, and a further axis or a
    64-bit type runs on into the next registers. A round is one wave. The code's `>` lines are under test,
    and RETURN stands for the target's flag that makes an atomic return a value.
    """

    code: str
    given: dict
    expected: dict
    targets: tuple = TARGETS
    mode: dict = field(default_factory=dict)
    #: Not every opcode has every form: such a case is left out where LLVM does not assemble it.
    tentative: bool = False

    def __post_init__(self):
        self.subjects = re.findall(r"^ *> *(.*)", self.code, re.MULTILINE) or [self.code]
        self.opcodes = {opcode_of(line) for line in self.subjects}


def lane_bits(masks):
    """Rounds x lanes of truth values, from a 64-bit mask a round."""
    return masks[:, None] >> LANES.astype(np.uint64) & np.uint64(1) == 1


def lane_mask(truth):
    return np.packbits(truth, axis=1, bitorder="little").view(np.uint64)[:, 0]


def run_cases(cases, target):
    """The disagreements, and the opcodes that were under test."""
    cases = [case for case in cases if target in case.targets and case.opcodes <= claimed(target)]
    cases = _assembled(cases, target)
    if not cases:
        return [], set()
    kernels = (_kernel(f"k{n}", case, target) for n, case in enumerate(cases))
    metadata = (_METADATA.format(name=f"k{n}") for n in range(len(cases)))
    source = "".join([*kernels, _METADATA_HEAD, *metadata, ".end_amdgpu_metadata\n"])
    code = emulator().load(link(source, target))
    problems = [
        f"{'; '.join(case.subjects)} {case.mode or ''}\n    {problem}"
        for n, case in enumerate(cases)
        if (problem := _run(code, f"k{n}", case))
    ]
    executed = {opcode_of(text) for _, text in code.executed()}
    return problems, executed.intersection(opcode for case in cases for opcode in case.opcodes)


def _assembled(cases, target):
    lines = "".join(f"{case.subjects[0] if case.tentative else ''}\n" for case in cases)
    done = subprocess.run([*assembler(target), "-", "-o", "-"], input=lines.encode(), capture_output=True)
    refused = {int(line) for line in re.findall(rb"<stdin>:(\d+):\d+: error", done.stderr)}
    return [case for line, case in enumerate(cases, 1) if line not in refused]


# Where the special registers wait: the first SGPR, the move in, and the move out.
_SPECIAL = {
    "scc": ("s93", "s_cmp_lg_u32 s93, 0", "s_cselect_b32 s93, 1, 0"),
    "vcc": ("s94", "s_mov_b64 vcc, s[94:95]", "s_mov_b64 s[94:95], vcc"),
    "m0": ("s96", "s_mov_b32 m0, s96", "s_mov_b32 s96, m0"),
    "exec": ("s86", "s_mov_b64 exec, s[86:87]", "s_mov_b64 s[86:87], exec"),
}
_MODE = {"float_denorm_mode_32": 3, "float_denorm_mode_16_64": 3, "ieee_mode": 1, "dx10_clamp": 1}
_KERNEL = """.text
.globl {name}
.p2align 8
{name}:
s_load_dwordx4 s[88:91], s[0:1], 0
s_load_dwordx2 s[84:85], s[0:1], 16
v_lshl_add_u32 v127, s2, 6, v0
v_mul_u32_u24 v126, {given}, v127
v_mul_u32_u24 v127, {expected}, v127
s_mul_i32 s92, s2, 64 * {given}
s_mul_i32 s83, s2, {workspace}
s_waitcnt 0
s_add_u32 s84, s84, s83
{body}
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel {name}
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_group_segment_fixed_size {workspace}
.amdhsa_next_free_vgpr 192
.amdhsa_next_free_sgpr 98
.amdhsa_accum_offset 128
{mode}
.end_amdhsa_kernel
"""
_METADATA_HEAD = ".amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n"
_METADATA = (
    "- {{.name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 24, .kernarg_segment_align: 8,"
    f" .group_segment_fixed_size: {WORKSPACE}, .private_segment_fixed_size: 32, .wavefront_size: 64,"
    " .sgpr_count: 98, .vgpr_count: 192, .max_flat_workgroup_size: 64,"
    " .args: [{{.offset: 0, .size: 24, .value_kind: by_value}}]}}\n"
)


def _is_vector(name):
    return name[0] in "va" and name != "vcc"


def _by_lane(name, values):
    """Rounds x lanes x registers, in the values' own width."""
    values = np.ascontiguousarray(values)
    values = values.reshape(len(values), 64 if _is_vector(name) else 1, -1)
    return values.view(np.uint64 if values.itemsize == 8 else np.uint32)


def _registers(values_by_name):
    for name, values in values_by_name.items():
        first = _SPECIAL.get(name, [name])[0]
        width = _by_lane(name, values.bits if isinstance(values, Loose) else values)[0, 0].nbytes // 4
        yield from (f"{first[0]}{int(first[1:]) + n}" for n in range(width))


def _kernel(name, case, target):
    given, expected = list(_registers(case.given)), list(_registers(case.expected))
    lines = []
    for offset, register in zip(count(0, 4), given):
        load = (
            "s_load_dword {}, s[88:89], s92" if register[0] == "s" else "global_load_dword {}, v126, s[88:89]"
        )
        lines.append(f"{load.format(register)} offset:{offset}")
    lines += ["s_waitcnt 0", *(_SPECIAL[name][1] for name in case.given if name in _SPECIAL)]
    code = re.sub(r"(?m)^ *>", "", case.code).replace("RETURN", "glc" if target == "gfx90a" else "sc0")
    lines += [code, "s_waitcnt 0"]
    lines += [*(_SPECIAL[name][2] for name in case.expected if name in _SPECIAL), "s_mov_b64 exec, -1"]
    for offset, register in zip(count(0, 4), expected):
        if register[0] == "s":
            lines.append(f"v_mov_b32 v125, {register}")
            register = "v125"
        lines.append(f"global_store_dword v127, {register}, s[90:91] offset:{offset}")
    mode = "\n".join(f".amdhsa_{key} {value}" for key, value in (_MODE | case.mode).items())
    sizes = {"given": 4 * len(given), "expected": 4 * len(expected), "workspace": WORKSPACE}
    return _KERNEL.format(name=name, body="\n".join(lines), mode=mode, **sizes)


def _run(code, kernel, case):
    given = {name: _by_lane(name, values) for name, values in case.given.items()}
    columns = [values.view(np.uint32) for values in given.values()]
    rounds = len(columns[0])
    inputs = np.concatenate([np.broadcast_to(part, (rounds, 64, part.shape[2])) for part in columns], axis=2)
    outputs = np.zeros((rounds, 64, len(list(_registers(case.expected)))), np.uint32)
    workspace = np.zeros(rounds * WORKSPACE, np.uint8)
    regions = [region(0, "in", inputs, "read"), region(1, "out", outputs, "write")]
    regions.append(region(2, "workspace", workspace, "readwrite"))
    try:
        code.launch(
            kernel, (rounds, 1, 1), (64, 1, 1), struct.pack("<3Q", *(r.address for r in regions)), regions
        )
    except Fault as fault:
        return f"{fault.kind}: {fault.message} ({fault.instruction})"
    for name, values in case.expected.items():
        loose = values if isinstance(values, Loose) else None
        bits = _by_lane(name, loose.bits if loose else values)
        actual, outputs = np.split(outputs, [bits[0, 0].nbytes // 4], axis=2)
        actual = np.ascontiguousarray(actual).view(bits.dtype)
        care = _by_lane(name, loose.care) if loose else ~bits.dtype.type(0)
        slack = _by_lane(name, loose.slack) if loose and np.ndim(loose.slack) else 0
        ours, theirs = actual & care, bits & care
        if (wrong := np.maximum(ours, theirs) - np.minimum(ours, theirs) > slack).any():
            wave, lane, n = np.argwhere(wrong)[0]
            had = (f"{key}={_hex(part[wave, lane % part.shape[1], :4])}" for key, part in given.items())
            return (
                f"{name}[{n}] in lane {lane} is {actual[wave, lane, n]:#x}, not "
                f"{bits[wave, lane % bits.shape[1], n]:#x}, from {' '.join(had)} ({wrong.sum()} of {wrong.size})"
            )
    return None


def _hex(values):
    return ",".join(f"{value:#x}" for value in values)
