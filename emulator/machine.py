"""The emulator, and the code objects loaded into it."""

import ctypes
import math
import mmap
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._emulator import native
from kernelmatrix._emulator.build import find_library
from kernelmatrix._emulator.elf import Elf
from kernelmatrix._emulator.errors import BadCodeObject, Fault
from kernelmatrix._emulator.kernel import Dim3, Kernel

if TYPE_CHECKING:
    from kernelmatrix._emulator.source import SourceLines

_FIRST_ADDRESS, _LAST_ADDRESS = 0x4000_0000_0000, 1 << 48


@dataclass(frozen=True)
class Region:
    """A buffer in device memory. Every byte of a "write" region must be written, by one workgroup only."""

    name: str
    address: int
    data: NDArray[np.uint8]
    access: Literal["read", "write", "readwrite"]


class Counts(NamedTuple):
    """Instructions of whole waves. A transaction is a 64-byte line that a vector load or store touches."""

    instructions: int
    loads: int
    stores: int
    load_transactions: int
    store_transactions: int
    lds_accesses: int


class Emulator:
    def __init__(self, cache: Path) -> None:
        self._library = native.open_library(find_library(cache))
        # Pages are zeroed when first touched, so small kernels pay for few of them.
        state = mmap.mmap(-1, self._library.machine_size(), access=mmap.ACCESS_COPY)
        self._state = ctypes.byref(ctypes.c_char.from_buffer(state))
        self._lock = threading.Lock()

    def load(self, image: bytes) -> "CodeObject":
        return CodeObject(self, bytes(image))

    def disassemble(self, code: bytes, target: str) -> list[tuple[int, int, str]]:
        """Each instruction's offset, size and text. What the emulator cannot run shows as `.long`."""
        text = ctypes.create_string_buffer(256)
        lines, offset = [], 0
        while window := bytes(code[offset : offset + 8]):
            size = self._library.disassemble(native.TARGETS[target], window, len(window), text, len(text))
            lines.append((offset, size, text.value.decode()))
            offset += size
        return lines

    def opcodes(self, target: str) -> list[tuple[str, int, str]]:
        """The encoding, number and mnemonic of each opcode that runs on the target."""
        return [
            (encoding, code, name.decode())
            for index, encoding in enumerate(native.ENCODINGS)
            for code in range(native.OPCODES_PER_ENCODING)
            if (name := self._library.opcode_name(native.TARGETS[target], index, code))
        ]


class CodeObject:
    """A loaded code object. Its `__device__` variables keep their values from one launch to the next."""

    def __init__(self, emulator: Emulator, image: bytes) -> None:
        elf = Elf(image)
        self.target = elf.target
        self._emulator, self._image = emulator, image
        self._metadata, self._symbols = elf.kernels(), dict(elf.symbols())
        self.kernels = tuple(self._metadata)
        self._prepared: dict[str, Kernel] = {}
        self._memory = elf.load(native.IMAGE_ADDRESS)
        memory = np.frombuffer(self._memory, np.uint8)
        self._segments = [
            Region(
                "the code object",
                native.IMAGE_ADDRESS + segment.address,
                memory[segment.address : segment.address + segment.size],
                "readwrite" if segment.writable else "read",
            )
            for segment in elf.segments
        ]
        self._packed_segments = b"".join(map(_pack, self._segments))
        texts = [segment for segment in elf.segments if segment.executable]
        if len(texts) != 1:
            raise BadCodeObject(f"the code object has {len(texts)} executable segments, not one")
        text, library = texts[0], emulator._library
        self._code = library.load_code(
            memory.ctypes.data,
            text.address,
            text.address + min(text.size, text.file_size),
            native.TARGETS[self.target],
            elf.sram_ecc,
        )
        if not self._code:
            raise MemoryError("no memory for the code object")
        weakref.finalize(self, library.unload_code, self._code).atexit = False

    def launch(
        self,
        kernel: str,
        grid: Dim3,
        block: Dim3,
        kernarg: bytes,
        regions: Sequence[Region],
        *,
        dynamic_lds: int = 0,
        sanitize: bool = True,
        time_limit: float = math.inf,
    ) -> Counts:
        """Runs `grid` workgroups of `block` threads, changing the regions in place, or raises Fault.

        `kernarg` holds the explicit arguments. After `time_limit` seconds the Fault is `timeout`.
        """
        prepared = self._prepared.get(kernel) or self._prepare(kernel)
        prepared.check(grid, block, kernarg, dynamic_lds)
        _check_regions(regions)
        arguments, packet = prepared.arguments(grid, block, kernarg, dynamic_lds)
        lds, count = prepared.lds + dynamic_lds, 2 + len(regions) + len(self._segments)
        addresses = (prepared.descriptor, native.KERNARG_ADDRESS, native.PACKET_ADDRESS)
        launch = (
            native.LAUNCH.pack(*addresses, time_limit, *grid, *block, lds, prepared.scratch, sanitize, count),
            _pack_constant(native.KERNARG_ADDRESS, arguments),
            *map(_pack, regions),
            _pack_constant(native.PACKET_ADDRESS, packet),
            self._packed_segments,
        )
        emulator, report = self._emulator, native.Report()
        with emulator._lock:
            emulator._library.launch_kernel(
                emulator._state, self._code, b"".join(launch), ctypes.byref(report)
            )
        if report.kind:
            spans = [
                (region.name, region.address, region.data.size) for region in (*regions, *self._segments)
            ]
            spans += [
                ("the kernel's arguments", native.KERNARG_ADDRESS, len(arguments)),
                ("LDS", native.LDS_APERTURE, lds),
                ("scratch", native.SCRATCH_APERTURE, prepared.scratch),
            ]
            raise self._fault(kernel, report, spans)
        return Counts(*report.counts)

    def executed(self) -> list[tuple[int, str]]:
        """The address and text of each instruction that any launch so far has reached."""
        lines, offset = [], -4
        while (offset := self._emulator._library.next_executed(self._code, offset + 4)) >= 0:
            lines.append((offset, self._instruction(offset)))
        return lines

    def _instruction(self, offset: int) -> str:
        return self._emulator.disassemble(bytes(self._memory[offset : offset + 8]), self.target)[0][2]

    def _prepare(self, name: str) -> Kernel:
        if name not in self._metadata:
            raise BadCodeObject(f"the code object has no kernel {name}")
        descriptor = self._symbols.get(f"{name}.kd")
        if descriptor is None:
            raise BadCodeObject(f"the code object has no descriptor for {name}")
        self._prepared[name] = Kernel(name, self._metadata[name], descriptor, self._memory, self.target)
        return self._prepared[name]

    def _fault(self, kernel: str, report: native.Report, spans: list[tuple[str, int, int]]) -> Fault:
        fault = Fault(report.kind.decode(), report.message.decode(), kernel)
        if report.wave >= 0:
            fault.workgroup, fault.wave = tuple(report.workgroup), report.wave
        if report.lane >= 0:
            fault.lane = report.lane
        if report.address != native.NO_ADDRESS:
            fault.address, fault.place = report.address, _place(report.address, spans)
        if report.offset >= 0:
            fault.offset = report.offset
            fault.instruction, fault.source = self._instruction(report.offset), self._source.at(report.offset)
        if report.related >= 0:
            instruction, source = self._instruction(report.related), self._source.at(report.related)
            fault.related = f"{instruction}  (at {report.related:#x})" + (f", {source}" if source else "")
        return fault

    @cached_property
    def _source(self) -> "SourceLines":
        # pyelftools takes longer to import than most launches take to run.
        from kernelmatrix._emulator.source import SourceLines

        return SourceLines(self._image)


def _check_regions(regions: Sequence[Region]) -> None:
    end = _FIRST_ADDRESS
    for region in sorted(regions, key=lambda region: (region.address, region.data.size)):
        data = region.data
        if data.dtype != np.uint8 or data.ndim != 1 or not data.flags.c_contiguous:
            raise ValueError(f"the data of {region.name} is not a contiguous 1-D uint8 array")
        if region.access != "read" and not data.flags.writeable:
            raise ValueError(f"{region.name} is to be written, but its array is read-only")
        if not end <= region.address <= _LAST_ADDRESS - data.size:
            raise ValueError(
                f"{region.name} overlaps another region, or lies outside the addresses for buffers"
            )
        end = region.address + data.size


def _pack(region: Region) -> bytes:
    return native.REGION.pack(
        region.address, region.data.size, region.data.ctypes.data, native.ACCESS[region.access]
    )


def _pack_constant(address: int, data: bytes) -> bytes:
    pointer = ctypes.c_void_p.from_buffer(ctypes.c_char_p(data)).value
    return native.REGION.pack(address, len(data), pointer, native.ACCESS["read"])


def _place(address: int, spans: list[tuple[str, int, int]]) -> str:
    """Names the address by the nearest buffer, if one is near."""
    name, start, size = min(spans, key=lambda span: max(span[1] - address, address - span[1] - span[2] + 1))
    if not -(2**32) < address - start < size + 2**32:
        return f"{address:#x}, far from every buffer"
    return f"{address:#x}, byte {address - start} of {name} ({size} bytes)"
