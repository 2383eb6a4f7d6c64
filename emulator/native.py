"""The native library's functions and structs, as src/api/kernelmatrix.h declares them."""

import ctypes
import struct
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path

from kernelmatrix._emulator.errors import BuildError

ACCESS = {"read": 0, "write": 1, "readwrite": 2}
NO_ADDRESS = 2**64 - 1
NO_TAG = -1
OWN_TAGS = {
    -2: "the kernel's arguments",
    -3: "LDS",
    -4: "scratch",
    -5: "the runtime's memory",
    -6: "memory from malloc()",
    -7: "the code object",
}
OK, REPORTED = 0, 1
SANITIZE, GO_ON, PROFILE, COOPERATIVE, REVERSED, FEW_RESIDENT, MORE_FOLLOW = 1, 2, 4, 8, 16, 32, 64
SPARE_READS = 128
HIDDEN = (
    *(f"hidden_{what}_{axis}" for what in ("block_count", "group_size", "remainder") for axis in "xyz"),
    *("hidden_grid_dims", "hidden_dynamic_lds_size", "hidden_shared_base", "hidden_private_base"),
    *("hidden_hostcall_buffer", "hidden_heap_v1", "hidden_multigrid_sync_arg"),
)

# What goes in is packed by struct, which is several times faster than ctypes.
REGION = struct.Struct("=QQQqI??2x3Q")
SEGMENT = struct.Struct("=QQ?7x")
IMAGE = struct.Struct("=5QI?3x")
KERNEL = struct.Struct(f"=QQ3I{2 * len(HIDDEN)}I4x")
LAUNCH = struct.Struct("=7Qd2Q3I4x")

#: The words of a km_step, and of km_wave_limits.
STEP = (
    *("offset", "runs", "busy_runs", "lanes", "went_on", "left"),
    *("load_transactions", "store_transactions", "ideal_transactions", "bank_conflicts", "scratch_accesses"),
)
LIMITS = ("wave slots", "registers", "scalar registers", "LDS", "workgroup size")
OUTLINE_ENTRY = struct.Struct("=IIii")


class Profile(ctypes.Structure):
    _fields_ = (("steps", c_void_p), ("step_count", c_uint64), ("limits", c_uint32 * len(LIMITS)))


class Span(ctypes.Structure):
    _fields_ = (("address", c_uint64), ("size", c_uint64), ("tag", c_int64), ("freed_by", c_int64))


class Report(ctypes.Structure):
    _fields_ = (
        ("kind", c_char * 24),
        ("address", c_uint64),
        ("near", Span),
        ("offset", c_int64),
        ("related", c_int64),
        ("workgroup", c_int32 * 3),
        ("wave", c_int32),
        ("lane", c_int32),
        ("is_warning", c_bool),
        ("message", c_char * 1024),
    )


class Card(ctypes.Structure):
    """The card that stands for a target."""

    _fields_ = (
        ("memory_bytes", c_uint64),
        *((name, c_uint32) for name in ("major", "minor", "stepping", "wave_lanes", "dies", "compute_units")),
        *((name, c_uint32) for name in ("threads_per_unit", "registers_per_thread", "lds_bytes", "l2_bytes")),
    )

    @property
    def registers(self) -> int:
        """Of a compute unit's four SIMDs, counting each lane's."""
        return int(4 * self.wave_lanes * self.registers_per_thread)


class Opcode(ctypes.Structure):
    _fields_ = (("encoding", c_char_p), ("name", c_char_p), ("number", c_uint32))


_FUNCTIONS = {
    "km_report_at": (POINTER(Report), (c_void_p, c_uint32)),
    "km_open": (c_void_p, (c_char_p,)),
    "km_close": (None, (c_void_p,)),
    "km_describe": (None, (c_void_p, POINTER(Card))),
    "km_allocate": (c_uint64, (c_void_p, c_uint64, c_int64)),
    "km_free": (c_int, (c_void_p, c_uint64, c_int64)),
    "km_write": (c_int, (c_void_p, c_uint64, c_char_p, c_uint64)),
    "km_read": (c_int, (c_void_p, c_void_p, c_uint64, c_uint64)),
    "km_copy": (c_int, (c_void_p, c_uint64, c_uint64, c_uint64)),
    "km_fill": (c_int, (c_void_p, c_uint64, c_char_p, c_uint32, c_uint64)),
    "km_count_uninitialised": (c_uint64, (c_void_p, c_uint64, c_uint64)),
    "km_module_address": (c_uint64, (c_void_p,)),
    "km_load": (c_void_p, (c_void_p, c_char_p)),
    "km_unload": (None, (c_void_p, c_void_p)),
    "km_next_executed": (c_int64, (c_void_p, c_uint64)),
    "km_occupancy": (c_uint32, (c_void_p, c_char_p, c_uint32, c_uint64)),
    "km_run": (c_int, (c_void_p, c_char_p, c_char_p)),
    "km_clock": (c_uint64, (c_void_p,)),
    "km_take_profile": (POINTER(Profile), (c_void_p,)),
    "km_outline": (c_uint64, (c_void_p, c_char_p, c_uint64, c_uint64, c_uint32, c_char_p)),
    "km_disassemble": (c_int, (c_void_p, c_char_p, c_uint64, c_uint32, c_char_p, c_int)),
    "km_opcode_at": (c_bool, (c_void_p, c_uint32, POINTER(Opcode))),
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


def address_of(data: bytes) -> int:
    """It is valid while the caller holds `data`."""
    return c_void_p.from_buffer(c_char_p(data)).value or 0
