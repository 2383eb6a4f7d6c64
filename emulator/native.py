"""The native library's functions and structs, as src/api.cpp and src/machine.h declare them."""

import ctypes
import struct
from ctypes import c_bool, c_char, c_char_p, c_int, c_int32, c_int64, c_uint8, c_uint32, c_uint64, c_void_p
from pathlib import Path

from kernelmatrix._emulator.errors import BuildError

TARGETS = {"gfx90a": 1, "gfx942": 2, "gfx950": 4}
ENCODINGS = (
    *("SOP2", "SOPK", "SOP1", "SOPC", "SOPP", "SMEM", "VOP2", "VOP1", "VOPC", "VOP3", "VOP3P"),
    *("DS", "FLAT", "GLOBAL", "SCRATCH", "MUBUF"),
)
OPCODES_PER_ENCODING = 1024
ACCESS = {"read": 0, "write": 1, "readwrite": 2}

IMAGE_ADDRESS = 0x1000_0000_0000
KERNARG_ADDRESS = 0x2000_0000_0000
PACKET_ADDRESS = 0x2100_0000_0000
LDS_APERTURE = 1 << 48
SCRATCH_APERTURE = 2 << 48
NO_ADDRESS = 2**64 - 1

LAUNCH = struct.Struct("=3Qd10I")
REGION = struct.Struct("=4Q")


class Report(ctypes.Structure):
    _fields_ = (
        ("counts", c_uint64 * 6),
        ("kind", c_char_p),
        ("address", c_uint64),
        ("offset", c_int64),
        ("related", c_int64),
        ("workgroup", c_int32 * 3),
        ("wave", c_int32),
        ("lane", c_int32),
        ("message", c_char * 256),
    )


_FUNCTIONS = {
    "machine_size": (c_uint64, ()),
    "load_code": (c_void_p, (c_void_p, c_uint64, c_uint64, c_uint8, c_bool)),
    "unload_code": (None, (c_void_p,)),
    "launch_kernel": (None, (c_void_p, c_void_p, c_char_p, c_void_p)),
    "disassemble": (c_int, (c_uint8, c_char_p, c_uint64, c_char_p, c_int)),
    "next_executed": (c_int64, (c_void_p, c_uint64)),
    "opcode_name": (c_char_p, (c_uint8, c_uint8, c_uint32)),
}


def open_library(path: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise BuildError(f"cannot load the emulator: {error}") from error
    for name, (result, arguments) in _FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
