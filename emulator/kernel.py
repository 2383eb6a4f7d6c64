"""What a kernel's metadata says about its arguments and limits, checked before the device trusts it."""

import struct
from typing import Any

from kernelmatrix._emulator import native
from kernelmatrix._emulator.elf import DESCRIPTOR_SIZE, reading
from kernelmatrix._emulator.errors import BadCodeObject, Fault

_MAX_THREADS = 1024
_MAX_SCRATCH = 128 << 10
_MAX_KERNARG = 1 << 20


class Kernel:
    def __init__(self, name: str, metadata: Any, descriptor: int, memory: bytes, module: int) -> None:
        self.name = name
        with reading(f"description of {name}"):
            [scratch] = struct.unpack("<4xI56x", memory[descriptor : descriptor + DESCRIPTOR_SIZE])
            max_threads = min(
                max(int(metadata.get(".max_flat_workgroup_size", _MAX_THREADS)), 0), _MAX_THREADS
            )
            scalars = int(metadata.get(".sgpr_count", 0)) % 2**32
            total = int(metadata[".kernarg_segment_size"])
            places = [
                (str(argument[".value_kind"]), int(argument[".offset"]), int(argument[".size"]))
                for argument in metadata.get(".args", ())
            ]
        if scratch > _MAX_SCRATCH or not 0 <= total <= _MAX_KERNARG:
            raise BadCodeObject(f"{name} asks for {scratch} bytes of scratch and {total} of arguments")
        if not all(0 <= offset <= offset + size <= total for _, offset, size in places):
            raise BadCodeObject(f"an argument of {name} lies outside its {total} bytes of arguments")
        #: The offset and size of each explicit argument.
        self.parameters = [(at, size) for kind, at, size in places if not kind.startswith("hidden_")]
        self._explicit, last_size = max(((at + size, size) for at, size in self.parameters), default=(0, 0))
        # A caller may leave out a struct's tail padding, or add some.
        least = self._explicit - (7 if last_size > 8 else 0)
        self._accepted = range(least, self._explicit + -self._explicit % 8 + 1)
        self._unlisted = 0 if places else total
        hidden = {kind: (at, size) for kind, at, size in places}
        fields = [number for kind in native.HIDDEN for number in hidden.get(kind, (0, 0))]
        #: As the library takes it.
        self.packed = native.KERNEL.pack(module, descriptor, total, max_threads, scalars, *fields)

    def check_arguments(self, kernarg: bytes) -> None:
        if len(kernarg) in self._accepted:
            return
        problem = f"{len(kernarg)} bytes of arguments; the kernel takes {self._explicit}"
        if self._unlisted:
            problem += ", since its metadata lists no .args"
        raise Fault("bad-launch", problem, self.name)
