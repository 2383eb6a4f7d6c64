"""Reads a 64-bit ELF file of any machine, trusting none of its sizes or offsets.

The few tables are unpacked with struct: a run loads thousands of kernels, a library has millions of symbols, and
pyelftools builds an object for every field.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

AMD, NVIDIA = 224, 190  # ELF's numbers for the machines
_ET_DYN, _PT_LOAD, _SHT_SYMTAB, _SHT_DYNSYM, _STT_FUNC = 3, 1, 2, 11, 2
#: The number of a section that does not fit the header, and is in section 0.
_ELSEWHERE = 0xFFFF


class BadCodeObject(Exception):
    """The bytes are not a code object that can be loaded."""


@contextmanager
def reading(part: str) -> Iterator[None]:
    """Turns whatever damaged data provokes into BadCodeObject."""
    try:
        yield
    except (struct.error, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise BadCodeObject(f"the code object's {part} is damaged: {error!r}") from error


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int

    @property
    def executable(self) -> bool:
        return bool(self.flags & 1)

    @property
    def writable(self) -> bool:
        return bool(self.flags & 2)


class Section(NamedTuple):
    name_at: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Symbol(NamedTuple):
    name: str
    info: int
    other: int
    #: 0 if it is undefined.
    section: int
    address: int
    size: int

    @property
    def is_function(self) -> bool:
        return self.info & 15 == _STT_FUNC


def machine_of(data: bytes) -> int | None:
    """None if it is no 64-bit little-endian ELF file."""
    return int.from_bytes(data[18:20], "little") if data[:6] == b"\x7fELF\x02\x01" else None


class Elf:
    def __init__(self, data: bytes) -> None:
        self.data, self.machine = data, machine_of(data)
        if self.machine is None:
            raise BadCodeObject("this is not a 64-bit little-endian ELF file")
        with reading("header"):
            kind, segments, sections, flags, segment_count, section_count, names = struct.unpack_from(
                "<16xH14xQQI4xH2xHH", data
            )
            self.is_linked: bool = kind == _ET_DYN
            self.flags: int = flags
            self.all_segments = [
                Segment(*row) for row in self.table("<IIQQ8xQQ8x", segments, 56 * segment_count)
            ]
            if sections and not section_count:
                [section_count] = struct.unpack_from("<32xQ", data, sections)
            self.sections = [Section(*row) for row in self.table("<II4QI20x", sections, 64 * section_count)]
            self.section_of_names: int = self.sections[0].link if names == _ELSEWHERE else names

    @cached_property
    def segments(self) -> list[Segment]:
        """Those that are loaded."""
        return [segment for segment in self.all_segments if segment.type == _PT_LOAD]

    @cached_property
    def named_sections(self) -> dict[str, Section]:
        with reading("section table"):
            names = self._strings(
                self.sections[self.section_of_names], [section.name_at for section in self.sections]
            )
            return dict(zip(names, self.sections, strict=True))

    def first_section(self, kind: int) -> Section | None:
        return next((section for section in self.sections if section.type == kind), None)

    def symbols(self, *, dynamic: bool = False) -> list[Symbol]:
        """In order. A file that was stripped has only the dynamic ones."""
        table = (None if dynamic else self.first_section(_SHT_SYMTAB)) or self.first_section(_SHT_DYNSYM)
        if table is None:
            raise BadCodeObject("the code object has no dynamic symbol table")
        with reading("symbol table"):
            rows = list(self.table("<IBBHQQ", table.offset, table.size))
            names = self._strings(self.sections[table.link], [row[0] for row in rows])
            return [Symbol(name, *row[1:]) for name, row in zip(names, rows, strict=True)]

    def loaded_at(self, address: int, size: int) -> bytes:
        """As much of it as the file has for one segment."""
        for segment in self.segments:
            if 0 <= (first := address - segment.address) < (held := min(segment.file_size, segment.size)):
                return self.data[segment.offset + first : segment.offset + min(first + size, held)]
        return b""

    def content(self, section: Section) -> bytes:
        return self.bytes_at(section.offset, section.size)

    def bytes_at(self, offset: int, size: int) -> bytes:
        if offset + size > len(self.data):
            raise ValueError(f"{size} bytes at {offset} lie past the end of the file")
        return self.data[offset : offset + size]

    def table(self, row: str, offset: int, size: int) -> Iterator[tuple[int, ...]]:
        return struct.iter_unpack(row, self.bytes_at(offset, size))

    def _strings(self, table: Section, starts: list[int]) -> Iterator[str]:
        text, budget = self.content(table), 16 * len(self.data)
        for start in starts:
            end = text.index(0, start)
            if (budget := budget - (end - start)) < 0:
                raise ValueError("the names overlap")
            yield text[start:end].decode(errors="replace")
