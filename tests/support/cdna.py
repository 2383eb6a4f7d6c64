"""Builds small code objects from HIP or assembly, and runs them on the emulator."""

import math
import struct
import subprocess
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from kernelmatrix._device.emulator.machine import emulator
from kernelmatrix._device.emulator.module import Module, Packet, Region
from kernelmatrix._model.results import Counts

TARGETS = ("gfx90a", "gfx942", "gfx950")
RDNA = ("gfx1100", "gfx1201")
#: The other instruction sets, each with the one whose encodings it has.
HEIRS = {"gfx1151": "gfx1100", "gfx1250": "gfx1201"}
FIRST_ADDRESS = 0x7000_0000_0000
SPACING = 1 << 36

_ZIG = Path(find_spec("ziglang").origin).with_name("zig")
_PRELUDE = """
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define TID int(__builtin_amdgcn_workitem_id_x())
#define GROUP int(__builtin_amdgcn_workgroup_id_x())
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
DEVICE inline void sync() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#line 1
"""
_KERNEL = """
.text
.globl k
.p2align 8
k:
  s_load_dwordx4 s[4:7], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  {wait}
{body}
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_group_segment_fixed_size 1024
  .amdhsa_next_free_vgpr {registers}
  .amdhsa_next_free_sgpr 32
  {generation}
  .amdhsa_float_denorm_mode_32 3
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{.name: k, .symbol: k.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8, .wavefront_size: {wave},
     .group_segment_fixed_size: 1024, .private_segment_fixed_size: 0, .sgpr_count: 32, .vgpr_count: 64,
     .max_flat_workgroup_size: 1024, .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}},
     {{.offset: 8, .size: 8, .value_kind: global_buffer}}]}}
.end_amdgpu_metadata
"""


class Fault(Exception):
    """The first fault of a launch or a call, with the attributes of its Finding."""

    def __init__(self, finding, later=(), finished=False):
        super().__init__(finding.reason)
        self.finding, self.later, self.finished = finding, later, finished

    def __getattr__(self, name):
        return getattr(self.finding, name)


class Code:
    """A code object on the bare emulator, beneath any Context."""

    def __init__(self, image):
        self.module = Module(image)
        self.device, self.lib = self.module.emulator, self.module.emulator.lib

    def launch(
        self, *shape, sanitize=True, reordered=False, time_limit=math.inf, warn=None, profile=None, **more
    ):
        """`shape` and `more` make a Packet. It returns how many instructions of whole waves ran, or raises Fault."""
        device, lib = self.device, self.lib
        flags = lib.KM_SANITIZE * sanitize | (lib.KM_REVERSED | lib.KM_FEW_RESIDENT) * reordered
        if profile:
            device.count_for(object(), lambda *sums: profile(Counts(self.module.image.data, shape[0], *sums)))
        started = lib.km_clock(device.handle)
        findings, finished, _ = self.module.launch(
            Packet(*shape, **more), flags | lib.KM_PROFILE * bool(profile), time_limit
        )
        device.hand_over_counts()
        for warning in (finding for finding in findings if warn and finding.warns):
            warn(warning)
        if faults := [finding for finding in findings if not finding.warns]:
            raise Fault(faults[0], faults[1:], finished)
        return lib.km_clock(device.handle) - started

    def executed(self):
        """The text of each instruction that any launch so far has reached."""
        offset = -4
        while (offset := self.lib.km_next_executed(self.module.handle, offset + 4)) >= 0:
            code = self.module.image.loaded_at(offset, 16)
            yield next(self.device.disassemble(code, self.module.image.wave_at(offset)))[2]


def disassemble(code, target, wave=32):
    return list(emulator(target).disassemble(code, wave))


def opcodes(target):
    """The encoding, number and mnemonic of each opcode that runs on the target."""
    device, found = emulator(target), []
    opcode, text = device.ffi.new("km_opcode*"), device.ffi.string
    while device.lib.km_opcode_at(device.handle, len(found), opcode):
        found.append((text(opcode.encoding).decode(), opcode.number, text(opcode.name).decode()))
    return found


def _zig(*arguments, folder):
    done = subprocess.run([_ZIG, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def _link(folder, target, *flags):
    _zig("clang", "-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", *flags, "-c", "k.s", folder=folder)
    _zig("ld.lld", "-shared", "k.o", "-o", "k.co", folder=folder)
    return Path(folder, "k.co").read_bytes()


@cache
def compile_hip(source, target="gfx942", *flags):
    """The source's first line is line 1 of k.hip."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.hip").write_text(_PRELUDE + source)
        hip = ("-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "--no-gpu-bundle-output")
        options = (
            "-O3",
            "-std=c++20",
            "-gline-tables-only",
            f"--offload-arch={target}",
            *flags,
        )
        _zig("clang", *hip, *options, "-S", "k.hip", "-o", "k.s", folder=folder)
        return _link(folder, target, *(flag for flag in flags if flag == "-mwavefrontsize64"))


@cache
def assemble(body, target="gfx942", registers=64):
    """Kernel `k`. The body finds two pointers in s[4:5] and s[6:7], and 4 times the thread number in v1."""
    with tempfile.TemporaryDirectory() as folder:
        wave, generation = (
            (64, ".amdhsa_accum_offset 32")
            if target.startswith("gfx9")
            else (32, ".amdhsa_wavefront_size32 1")
        )
        wait = "s_wait_kmcnt 0" if target.startswith("gfx12") else "s_waitcnt lgkmcnt(0)"
        Path(folder, "k.s").write_text(
            _KERNEL.format(body=body, wave=wave, generation=generation, registers=registers, wait=wait)
        )
        return _link(folder, target)


def launch(image, *arguments, kernel="k", groups=1, threads=64, **options):
    """Each argument is an int, or an (array, access) pair that becomes a pointer; the ints come last."""
    regions, kernarg = [], b""
    for number, argument in enumerate(arguments):
        if isinstance(argument, int):
            kernarg += struct.pack("<i", argument)
            continue
        array, access = argument
        address = FIRST_ADDRESS + number * SPACING
        regions.append(Region(f"buffer {number}", address, array.reshape(-1).view(np.uint8), access))
        kernarg += struct.pack("<Q", address)
    grid, block = ((n, 1, 1) if isinstance(n, int) else n for n in (groups, threads))
    return Code(image).launch(kernel, grid, block, kernarg, regions, **options)


def reports(image, *arguments, **options):
    """The warnings of a launch, and its fault if it has one."""
    found = []
    try:
        launch(image, *arguments, warn=found.append, **options)
    except Fault as fault:
        found.append(fault)
    return found


def transform(image, x, out=None, *scalars, **options):
    """Runs a kernel that reads its first argument and fills its second, which is returned."""
    out = np.zeros_like(x) if out is None else out
    launch(image, (x, "read"), (out, "write"), *scalars, **options)
    return out
