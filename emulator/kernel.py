"""One kernel's limits, and the argument block and dispatch packet that the HIP runtime would give it."""

import math
import struct
from typing import Any

from kernelmatrix._emulator import native
from kernelmatrix._emulator.elf import DESCRIPTOR_SIZE, reading
from kernelmatrix._emulator.errors import BadCodeObject, Fault

Dim3 = tuple[int, int, int]

_MAX_LDS = {"gfx90a": 64 << 10, "gfx942": 64 << 10, "gfx950": 160 << 10}
_MAX_THREADS = 1024
_MAX_SCRATCH = 128 << 10
_MAX_KERNARG = 1 << 20
# The stack that each lane gets for recursion and indirect calls, whose depth the compiler cannot know.
_DYNAMIC_STACK = 16 << 10

# In the order that `Kernel.arguments` lists their values. Other hidden arguments are zero.
_HIDDEN = (
    *(f"hidden_{what}_{axis}" for what in ("block_count", "group_size") for axis in "xyz"),
    *("hidden_grid_dims", "hidden_dynamic_lds_size", "hidden_shared_base", "hidden_private_base"),
)
_PACKET = struct.Struct("<HH3H2x3III4Q")
_KERNEL_DISPATCH = 2


class Kernel:
    def __init__(self, name: str, metadata: Any, descriptor: int, memory: bytearray, target: str) -> None:
        self.name, self.descriptor = name, descriptor
        self._max_lds = _MAX_LDS[target]
        with reading(f"description of {name}"):
            fields = memory[descriptor : descriptor + DESCRIPTOR_SIZE]
            self.lds, self.scratch, properties = struct.unpack("<II48xH6x", fields)
            self._max_threads = min(int(metadata.get(".max_flat_workgroup_size", _MAX_THREADS)), _MAX_THREADS)
            self._size = int(metadata[".kernarg_segment_size"])
            places = [
                (str(argument[".value_kind"]), int(argument[".offset"]), int(argument[".size"]))
                for argument in metadata.get(".args", ())
            ]
        if self.scratch > _MAX_SCRATCH or not 0 <= self._size <= _MAX_KERNARG:
            raise BadCodeObject(
                f"{name} asks for {self.scratch} bytes of scratch and {self._size} of arguments"
            )
        if not all(0 <= offset <= offset + size <= self._size for _, offset, size in places):
            raise BadCodeObject(f"an argument of {name} lies outside its {self._size} bytes of arguments")
        if properties >> 11 & 1:
            self.scratch += _DYNAMIC_STACK
        explicit = [(at + size, size) for kind, at, size in places if not kind.startswith("hidden_")]
        self._explicit, last_size = max(explicit, default=(0, 0))
        # A caller may leave out a struct's tail padding, or add some. Assembly need not list its arguments.
        least = self._explicit - (7 if last_size > 8 else 0)
        most = self._explicit if places else self._size
        self._accepted = range(least, most + -most % 8 + 1)
        self._hidden = {_HIDDEN.index(kind): (at, size) for kind, at, size in places if kind in _HIDDEN}

    def check(self, grid: Dim3, block: Dim3, kernarg: bytes, dynamic_lds: int) -> None:
        """Refuses a launch that HIP would refuse."""
        threads = math.prod(block)
        if min(block) < 1 or threads > self._max_threads:
            problem = f"a workgroup of {block} threads; the kernel takes 1 to {self._max_threads}"
        elif min(grid) < 0 or max(grid[0] * block[0], grid[1] * block[1], grid[2] * block[2]) >= 2**32:
            problem = f"a grid of {grid} workgroups; each axis takes 0 to 2**32 - 1 threads"
        elif dynamic_lds < 0 or self.lds + dynamic_lds > self._max_lds:
            problem = f"{self.lds} + {dynamic_lds} bytes of LDS; the target has {self._max_lds}"
        elif len(kernarg) not in self._accepted:
            problem = f"{len(kernarg)} bytes of arguments; the kernel takes {self._explicit or self._size}"
        else:
            return
        raise Fault("bad-launch", problem, self.name)

    def arguments(self, grid: Dim3, block: Dim3, kernarg: bytes, dynamic_lds: int) -> tuple[bytes, bytes]:
        """The argument block and the dispatch packet."""
        x, y, z = grid[0] * block[0], grid[1] * block[1], grid[2] * block[2]
        axes = 3 if z > 1 else 2 if y > 1 else 1
        # Scalar loads are widened, so the runtime pads the block.
        padded = bytearray(kernarg).ljust(self._size + 64, b"\0")
        if self._hidden:
            values = (
                *grid,
                *block,
                axes,
                dynamic_lds,
                native.LDS_APERTURE >> 32,
                native.SCRATCH_APERTURE >> 32,
            )
            for index, (at, size) in self._hidden.items():
                padded[at : at + size] = values[index].to_bytes(size + 8, "little")[:size]
        addresses = (native.IMAGE_ADDRESS + self.descriptor, native.KERNARG_ADDRESS, 0, 0)
        packet = _PACKET.pack(
            _KERNEL_DISPATCH, axes, *block, x, y, z, self.scratch, self.lds + dynamic_lds, *addresses
        )
        return bytes(padded), packet
