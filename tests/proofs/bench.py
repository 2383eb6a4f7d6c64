"""Runs a few lines of real assembly on given register values, and compares the registers afterwards."""

import re
import struct
import subprocess
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np
from proofs.dialects import CDNA5, EVERY_TARGET, spelled
from proofs.tools import assembler, claimed, link, opcodes_in, region, wave_flags

from support.cdna import HEIRS, TARGETS, Code, Fault

LANES = np.arange(64)
WORKSPACE = 4096
"""Each round has this much LDS, and as much global memory at s[84:85]."""
# It has other descriptors, ECC, one dword of a packed scalar, and literals of 64 bits.
_NOT_ON_CDNA5 = re.compile(
    r"idxen|s_buffer_prefetch|(load|read)_\w*d16|v_pk_\w+_f32 .*[ ,](s\[|0x)|v_fma_mix.*0x|_i64\w* .*0x[89a-f]"
)
# Its descriptor in s[76:79], from RDNA's in s[8:11].
_LONG_DESCRIPTOR = """s_mov_b32 s76, s8\n s_lshl_b32 s77, s10, 25\n s_or_b32 s77, s77, s9
    s_lshr_b32 s78, s10, 7\n s_mov_b32 s79, 0"""


class Loose(NamedTuple):
    """Expected bits, of which only those in `care` count. They may be off by `slack`, as an integer."""

    bits: np.ndarray
    care: np.ndarray
    slack: np.ndarray | int = 0


@dataclass
class Case:
    """Registers are named by the first of a run: v0, a0, s0, vcc, exec, scc, m0. Those past 82 are taken.

    A vector register's array is rounds x lanes, a scalar's has one value a round, and a further axis or a
    64-bit type runs on into the next registers. A round is one workgroup: one wave, or two where 64 lanes
    run in waves of 32. The code's `>` lines are under test, and dialects.py spells it for the target.
    """

    code: str
    given: dict
    expected: dict
    targets: tuple = EVERY_TARGET
    mode: dict = field(default_factory=dict)
    #: Not every opcode has every form: such a case is left out where LLVM does not assemble it.
    tentative: bool = False
    wave: int = 64
    #: The scalar pairs that, like VCC and EXEC, hold a bit for each lane. A wave of 32 has its own lanes' bits
    #: in the first register, and must leave the second alone.
    masks: tuple = ()

    def __post_init__(self):
        self.subjects = re.findall(r"^ *> *(.*)", self.code, re.MULTILINE) or [self.code]
        self.narrow_masks = ("vcc", "exec", *self.masks) if self.wave == 32 else ()

    @property
    def lanes(self):
        registers = (self.given | self.expected).items()
        return next((_bits(values).shape[1] for name, values in registers if _is_vector(name)), self.wave)

    def is_for(self, target):
        """An heir runs its elder's cases, as far as they hold for it."""
        if target in CDNA5:
            if self.wave == 64 or "src_private" in self.code:
                return False
            if target not in self.targets and _NOT_ON_CDNA5.search(self.code):
                return False
        return target in self.targets or HEIRS.get(target) in self.targets

    def under_test(self, target):
        return [spelled(line, target, self.narrow_masks) for line in self.subjects]


def on_rdna(targets):
    return tuple(target for target in targets if target not in TARGETS)


def in_both_waves(cases):
    """For cases in which no lane depends on the other half of the 64."""
    for case in cases:
        yield case
        yield replace(case, wave=32, targets=on_rdna(case.targets))


def lane_bits(masks):
    """Rounds x lanes of truth values, from a 64-bit mask a round."""
    return masks[:, None] >> LANES.astype(np.uint64) & np.uint64(1) == 1


def lane_mask(truth):
    return np.packbits(truth, axis=1, bitorder="little").view(np.uint64)[:, 0]


def run_cases(cases, target):
    """The disagreements, and the opcodes that were under test."""
    cases = [
        case
        for case in cases
        if case.is_for(target) and opcodes_in(case.under_test(target)) <= claimed(target)
    ]
    problems, tested = [], set()
    for wave in (32, 64):
        batch = _assembled([case for case in cases if case.wave == wave], target, wave)
        if not batch:
            continue
        code = Code(_code_object(batch, target, wave))
        problems += [
            f"{'; '.join(case.under_test(target))} {case.mode or ''}\n    wave of {wave}: {problem}"
            for n, case in enumerate(batch)
            if (problem := _run(code, f"k{n}", case))
        ]
        executed = opcodes_in(code.executed())
        tested |= executed & opcodes_in(line for case in batch for line in case.under_test(target))
    return problems, tested


def _flags(target, wave):
    # With this feature 16-bit operands are written v0.l and v0.h. LLVM has it on for gfx1100 only.
    halves = ("-Xclangas", "-target-feature", "-Xclangas", "+real-true16") if target not in TARGETS else ()
    return *wave_flags(target, wave), *halves


def _assembled(cases, target, wave):
    if not any(case.tentative for case in cases):
        return cases
    lines = "".join(f"{case.under_test(target)[0] if case.tentative else ''}\n" for case in cases)
    command = [*assembler(target, *_flags(target, wave)), "-", "-o", "-"]
    done = subprocess.run(command, input=lines.encode(), capture_output=True)
    refused = {int(line) for line in re.findall(rb"<stdin>:(\d+):\d+: error", done.stderr)}
    return [case for line, case in enumerate(cases, 1) if line not in refused]


def _code_object(cases, target, wave):
    kernels = (_kernel(f"k{n}", case, target) for n, case in enumerate(cases))
    metadata = (_METADATA.format(name=f"k{n}", wave=wave) for n in range(len(cases)))
    source = "".join([*kernels, _METADATA_HEAD, *metadata, ".end_amdgpu_metadata\n"])
    return link(source, target, *_flags(target, wave))


# Where the special registers wait: the first SGPR, the move in, and the move out.
_SPECIAL = {
    "scc": ("s93", "s_cmp_lg_u32 s93, 0", "s_cselect_b32 s93, 1, 0"),
    "vcc": ("s94", "s_mov_b64 vcc, s[94:95]", "s_mov_b64 s[94:95], vcc"),
    "m0": ("s96", "s_mov_b32 m0, s96", "s_mov_b32 s96, m0"),
    "exec": ("s86", "s_mov_b64 exec, s[86:87]", "s_mov_b64 s[86:87], exec"),
}
_MODE = {"float_denorm_mode_32": 3, "float_denorm_mode_16_64": 3, "ieee_mode": 1, "dx10_clamp": 1}
_SETTINGS_LACKED = {
    "gfx1201": ("ieee_mode", "dx10_clamp"),
    "gfx1250": ("ieee_mode", "dx10_clamp", "workgroup_processor_mode"),
}
_UNUSED_HALF = np.uint64(0xA5C3_0F69 << 32)
_START = """s_load_dwordx4 s[88:91], s[0:1], 0
s_load_dwordx2 s[84:85], s[0:1], 16
v_mad_u32_u24 v127, GROUP, {lanes}, v0
v_mul_u32_u24 v126, {given}, v127
v_mul_u32_u24 v127, {expected}, v127
v_readfirstlane_b32 s92, v126
s_mul_i32 s83, GROUP, {workspace}
s_waitcnt 0
s_add_u32 s84, s84, s83"""
_KERNEL = """.text
.globl {name}
.p2align 8
{name}:
{body}
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel {name}
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_group_segment_fixed_size {workspace}
.amdhsa_next_free_vgpr 192
.amdhsa_next_free_sgpr 98
{settings}
.end_amdhsa_kernel
"""
_METADATA_HEAD = ".amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n"
_METADATA = (
    "- {{.name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 24, .kernarg_segment_align: 8,"
    f" .group_segment_fixed_size: {WORKSPACE}, .private_segment_fixed_size: 32,"
    " .wavefront_size: {wave}, .sgpr_count: 98, .vgpr_count: 192, .max_flat_workgroup_size: 64,"
    " .args: [{{.offset: 0, .size: 24, .value_kind: by_value}}]}}\n"
)


def _is_vector(name):
    return name[0] in "va" and name != "vcc"


def _bits(values):
    return values.bits if isinstance(values, Loose) else values


def _by_lane(case, name, values):
    """Rounds x lanes x registers, in the values' own width."""
    if name in case.narrow_masks:
        halves = values.astype(np.uint64)[:, None].view(np.uint32)
        values = halves[:, LANES[: case.lanes] // 32] | _UNUSED_HALF
    values = np.ascontiguousarray(values)
    lanes = values.shape[1] if _is_vector(name) or name in case.narrow_masks else 1
    values = values.reshape(len(values), lanes, -1)
    return values.view(np.uint64 if values.itemsize == 8 else np.uint32)


def _registers(case, values_by_name):
    for name, values in values_by_name.items():
        first = _SPECIAL.get(name, [name])[0]
        width = _by_lane(case, name, _bits(values))[0, 0].nbytes // 4
        yield from (f"{first[0]}{int(first[1:]) + n}" for n in range(width))


def _settings(case, target):
    # On one compute unit, the waves of a workgroup share a cache.
    rdna = {"wavefront_size32": int(case.wave == 32), "workgroup_processor_mode": 0}
    settings = _MODE | ({"accum_offset": 128} if target in TARGETS else rdna) | case.mode
    lacked = _SETTINGS_LACKED.get(target, ())
    return "\n".join(f".amdhsa_{key} {value}" for key, value in settings.items() if key not in lacked)


def _kernel(name, case, target):
    given, expected = list(_registers(case, case.given)), list(_registers(case, case.expected))
    sizes = {"given": 4 * len(given), "expected": 4 * len(expected), "workspace": WORKSPACE}
    lines = [_START.format(lanes=case.lanes, **sizes)]
    for offset, register in zip(count(0, 4), given):
        load = (
            "s_load_dword {}, s[88:89], s92" if register[0] == "s" else "global_load_dword {}, v126, s[88:89]"
        )
        lines.append(f"{load.format(register)} offset:{offset}")
    lines += ["s_waitcnt 0", *(_SPECIAL[name][1] for name in case.given if name in _SPECIAL)]
    with_long = rf"{_LONG_DESCRIPTOR}\n\1s[76:79]"
    code = re.sub(r"(?m)^(.*buffer_.*)s\[8:11\]", with_long, case.code) if target in CDNA5 else case.code
    lines += [code, "s_waitcnt 0"]
    lines += [*(_SPECIAL[name][2] for name in case.expected if name in _SPECIAL), "s_mov_b64 exec, -1"]
    for offset, register in zip(count(0, 4), expected):
        if register[0] == "s":
            lines.append(f"v_mov_b32 v125, {register}")
            register = "v125"
        lines.append(f"global_store_dword v127, {register}, s[90:91] offset:{offset}")
    body = spelled("\n".join(lines), target, case.narrow_masks)
    return _KERNEL.format(name=name, body=body, settings=_settings(case, target), workspace=WORKSPACE)


def _run(code, kernel, case):
    given = {name: _by_lane(case, name, values) for name, values in case.given.items()}
    columns = [values.view(np.uint32) for values in given.values()]
    shape = len(columns[0]), case.lanes
    inputs = np.concatenate([np.broadcast_to(part, (*shape, part.shape[2])) for part in columns], axis=2)
    outputs = np.zeros((*shape, len(list(_registers(case, case.expected)))), np.uint32)
    workspace = np.zeros(len(inputs) * WORKSPACE, np.uint8)
    regions = [region(0, "in", inputs, "read"), region(1, "out", outputs, "write")]
    regions.append(region(2, "workspace", workspace, "readwrite"))
    arguments = struct.pack("<3Q", *(each.address for each in regions))
    try:
        code.launch(kernel, (len(inputs), 1, 1), (case.lanes, 1, 1), arguments, regions)
    except Fault as fault:
        return f"{fault}"
    for name, values in case.expected.items():
        loose = values if isinstance(values, Loose) else None
        bits = _by_lane(case, name, _bits(values))
        actual, outputs = np.split(outputs, [bits[0, 0].nbytes // 4], axis=2)
        actual = np.ascontiguousarray(actual).view(bits.dtype)
        care = _by_lane(case, name, loose.care) if loose else ~bits.dtype.type(0)
        slack = _by_lane(case, name, loose.slack) if loose and np.ndim(loose.slack) else 0
        ours, theirs = actual & care, bits & care
        if (wrong := np.maximum(ours, theirs) - np.minimum(ours, theirs) > slack).any():
            round_, lane, n = np.argwhere(wrong)[0]
            had = (f"{key}={_hex(part[round_, lane % part.shape[1], :4])}" for key, part in given.items())
            return (
                f"{name}[{n}] in lane {lane} is {actual[round_, lane, n]:#x}, not "
                f"{bits[round_, lane % bits.shape[1], n]:#x}, from {' '.join(had)} ({wrong.sum()} of {wrong.size})"
            )
    return None


def _hex(values):
    return ",".join(f"{value:#x}" for value in values)
