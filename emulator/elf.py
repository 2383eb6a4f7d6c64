"""Reads a linked AMDGPU code object, trusting none of its sizes or offsets.

The few tables are unpacked with struct, since a run loads thousands of kernels and pyelftools builds an
object for every field.
"""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgpack

from kernelmatrix._emulator.errors import BadCodeObject

MAX_IMAGE = 256 << 20
DESCRIPTOR_SIZE = 64

_MACHINES = {0x3F: "gfx90a", 0x4C: "gfx942", 0x4F: "gfx950", 0x41: "gfx1100", 0x4E: "gfx1201"}
#: Code for such a family runs on each of its members.
GENERIC_TARGETS = {
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx11-generic": ("gfx1100",),
    "gfx12-generic": ("gfx1201",),
}
_ET_DYN, _EM_AMDGPU, _NT_AMDGPU_METADATA = 3, 224, 32
_PT_LOAD, _PT_NOTE = 1, 4
_SHT_RELA, _SHT_DYNSYM = 4, 11
_R_AMDGPU_ABS64, _R_AMDGPU_RELATIVE64 = 3, 13
_SRAMECC_OFF = 2
_MAX_NAME = 1 << 16


@dataclass(frozen=True, kw_only=True)
class KernelInfo:
    """What a kernel occupies, from the compiler's metadata. `lds` and `scratch` are in bytes."""

    vgprs: int
    agprs: int
    sgprs: int
    lds: int
    scratch: int
    vgpr_spills: int
    sgpr_spills: int

    @property
    def resources(self) -> dict[str, int]:
        """By the names that results have for them."""
        return {
            "registers": self.vgprs,
            "scalar_registers": self.sgprs,
            "lds": self.lds,
            "scratch": self.scratch,
            "spills": self.vgpr_spills + self.sgpr_spills,
        }


_INFO_KEYS = {
    "vgprs": ".vgpr_count",
    "agprs": ".agpr_count",
    "sgprs": ".sgpr_count",
    "lds": ".group_segment_fixed_size",
    "scratch": ".private_segment_fixed_size",
    "vgpr_spills": ".vgpr_spill_count",
    "sgpr_spills": ".sgpr_spill_count",
}


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    size: int
    alignment: int

    @property
    def executable(self) -> bool:
        return bool(self.flags & 1)

    @property
    def writable(self) -> bool:
        return bool(self.flags & 2)


class Symbol(NamedTuple):
    name: str
    #: None if it is undefined.
    address: int | None
    size: int


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


@contextmanager
def reading(part: str) -> Iterator[None]:
    """Turns whatever damaged data provokes into BadCodeObject."""
    try:
        yield
    except (struct.error, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise BadCodeObject(f"the code object's {part} is damaged: {error!r}") from error


def read_kernels(image: bytes) -> Mapping[str, KernelInfo]:
    """Each kernel's registers and memory, by symbol."""
    return {name: kernel_info(metadata) for name, metadata in Elf(image).kernels().items()}


def is_linked(image: bytes) -> bool:
    return image[16] == _ET_DYN


def processor_of(image: bytes) -> str:
    """Only a linked one names a GPU that the emulator lacks."""
    return Elf(image).processor if is_linked(image) else _MACHINES.get(image[48], f"GPU {image[48]:#x}")


def kernel_info(metadata: Any) -> KernelInfo:
    with reading("metadata"):
        return KernelInfo(**{field: int(metadata.get(key, 0)) for field, key in _INFO_KEYS.items()})


class Elf:
    def __init__(self, image: bytes) -> None:
        self.image = image
        if image.startswith((b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB")):
            raise BadCodeObject("this is an offload bundle: compile with --no-gpu-bundle-output")
        if not image.startswith(b"\x7fELF\x02\x01"):
            raise BadCodeObject("this is not a 64-bit little-endian ELF file")
        with reading("header"):
            kind, machine, segments, sections, flags, segment_count, section_count = struct.unpack_from(
                "<16xHH12xQQI4xH2xH", image
            )
            if machine != _EM_AMDGPU:
                raise BadCodeObject(f"this ELF file is for machine {machine}, not for an AMD GPU")
            if kind != _ET_DYN:
                raise BadCodeObject("the code object is not linked: link it with ld.lld -shared")
            self._machine: int = flags & 0xFF
            # GPUs that have it ship with it on, so only code built for "sramecc-" runs without.
            self.sram_ecc: bool = flags >> 10 & 3 != _SRAMECC_OFF
            self._segments = [Segment(*row) for row in self._table("<II6Q", segments, 56 * segment_count)]
            self._sections = [
                _Section(*row) for row in self._table("<II4QIIQQ", sections, 64 * section_count)
            ]

    @property
    def target(self) -> str:
        if self._machine not in _MACHINES:
            known = ", ".join(_MACHINES.values())
            raise BadCodeObject(f"the code object is for GPU {self._machine:#x}; the emulator runs {known}")
        return _MACHINES[self._machine]

    @property
    def processor(self) -> str:
        """As its metadata names it, be it one that the emulator has or not."""
        if self._machine in _MACHINES:
            return _MACHINES[self._machine]
        with reading("metadata"):
            return (
                str(self._notes()[0].get("amdhsa.target", "")).partition("--")[2] or f"GPU {self._machine:#x}"
            )

    @property
    def segments(self) -> list[Segment]:
        return [segment for segment in self._segments if segment.type == _PT_LOAD]

    def kernels(self) -> dict[str, Any]:
        """Each kernel's metadata, by symbol."""
        with reading("metadata"):
            kernels = (kernel for metadata in self._notes() for kernel in metadata["amdhsa.kernels"])
            return {kernel[".symbol"].removesuffix(".kd"): kernel for kernel in kernels}

    def symbols(self) -> list[Symbol]:
        """The dynamic symbols, in order."""
        with reading("symbol table"):
            table = self._first_section(_SHT_DYNSYM)
            if table is None:
                raise BadCodeObject("the code object has no dynamic symbol table")
            strings = self._sections[table.link]
            names = self._bytes(strings.offset, strings.size)
            symbols, budget = [], 16 * len(self.image)
            for name, section, address, size in self._table("<I2xHQQ", table.offset, table.size):
                end = names.index(0, name, name + _MAX_NAME)
                if (budget := budget - (end - name)) < 0:
                    raise ValueError("the names overlap")
                symbols.append(Symbol(names[name:end].decode(), address if section else None, size))
            return symbols

    def load(self, base: int) -> bytearray:
        """The segments as they lie in memory at `base`, with relocations applied."""
        size = max((segment.address + segment.size for segment in self.segments), default=0)
        if max(size, sum(segment.size for segment in self.segments)) > MAX_IMAGE:
            raise BadCodeObject(f"the code object needs more than the limit of {MAX_IMAGE >> 20} MiB")
        memory = bytearray(size)
        with reading("program"):
            for segment in self.segments:
                content = self._bytes(segment.offset, min(segment.file_size, segment.size))
                memory[segment.address : segment.address + len(content)] = content
            if table := self._first_section(_SHT_RELA):
                symbols = self.symbols()
                for place, kind, symbol, addend in self._table("<QIIq", table.offset, table.size):
                    name, address = ("", 0) if kind == _R_AMDGPU_RELATIVE64 else symbols[symbol][:2]
                    if address is None:
                        raise BadCodeObject(f"the code object uses {name}, which it does not define")
                    if kind not in (_R_AMDGPU_ABS64, _R_AMDGPU_RELATIVE64):
                        raise BadCodeObject(f"the code object has a relocation of unknown type {kind}")
                    struct.pack_into("<Q", memory, place, base + address + addend)
        return memory

    def _notes(self) -> list[Any]:
        """Linking several objects leaves one from each."""
        notes = [segment for segment in self._segments if segment.type == _PT_NOTE]
        if sum(segment.file_size for segment in notes) > len(self.image):
            raise ValueError("the notes overlap")
        if found := [msgpack.unpackb(note) for segment in notes for note in self._metadata(segment)]:
            return found
        raise BadCodeObject("the code object has no AMDGPU metadata note")

    def _first_section(self, kind: int) -> _Section | None:
        return next((section for section in self._sections if section.type == kind), None)

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > len(self.image):
            raise ValueError(f"{size} bytes at {offset} lie past the end of the file")
        return self.image[offset : offset + size]

    def _table(self, row: str, offset: int, size: int) -> Iterator[tuple[int, ...]]:
        return struct.iter_unpack(row, self._bytes(offset, size))

    def _metadata(self, segment: Segment) -> Iterator[bytes]:
        at = segment.offset
        while at < segment.offset + segment.file_size:
            name_size, size, kind = struct.unpack_from("<3I", self.image, at)
            at += 12 + name_size + -name_size % 4
            if kind == _NT_AMDGPU_METADATA:
                yield self._bytes(at, size)
            at += size + -size % 4
