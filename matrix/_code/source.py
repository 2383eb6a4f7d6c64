"""Finds an instruction's source line in a code object's DWARF tables."""

import io
import os
import posixpath
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from itertools import count
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from kernelmatrix._code.dwarf_tree import Tree
from kernelmatrix._code.line_program import stretches

# Far more than sound tables need. Damaged ones can ask pyelftools for 2**64 entries of no bytes each.
_CALLS_PER_BYTE = 100
_EVERYWHERE = 0, 1 << 64


class Place(NamedTuple):
    """Those of one function sort as they stand in it."""

    line: int
    column: int
    file: str
    #: Where the compiler ran.
    folder: str


#: The calls that an instruction was inlined into, outermost first, and then its own place. That is left out
#: where the compiler has moved the instruction, or merged it from several lines.
Stack = tuple[Place, ...]


class Located(NamedTuple):
    """By address / 4."""

    calls: dict[int, Stack]
    places: dict[int, Place]


class SourceLines:
    """Each answer is kept, since every problem of a faulty kernel tends to fail at one instruction."""

    def __init__(self, image: bytes) -> None:
        self._image = image
        self._found: dict[int, list[str]] = {}

    def places(self, address: int) -> list[str]:
        """The instruction's "file:line", then each call that it was inlined into. Empty without line tables."""
        if address not in self._found:
            self._found[address] = []
            # pyelftools raises anything on damaged tables, and the fault matters more than its line.
            with suppress(Exception), _limited(_CALLS_PER_BYTE * len(self._image)):
                self._found[address] = next(filter(None, (unit.places(address) for unit in self._units)), [])
        return self._found[address]

    def locate_all(self, end: int) -> Located:
        """Of the addresses before `end`. It stops at damaged tables."""
        found = Located({}, {})
        with suppress(Exception):
            for unit in self._units:
                unit.locate_all(found, end)
        return found

    def within(self, start: int, size: int) -> list[str]:
        """Each "file:line" that has an instruction there. Calls that were inlined have none."""
        with suppress(Exception):
            return sorted({line for unit in self._units for line in unit.within(start, start + size)})
        return []

    def files(self) -> list[str]:
        """Those that its line tables name."""
        with suppress(Exception), _limited(_CALLS_PER_BYTE * len(self._image)):
            return list(dict.fromkeys(name for unit in self._units for name in unit.files()))
        return []

    @cached_property
    def _units(self) -> list["_Unit"]:
        elf: Any = ELFFile(io.BytesIO(self._image))
        sections = (section for section in elf.iter_sections() if "debug" in section.name)
        if any(section.data_size > len(self._image) or section.name[1] == "z" for section in sections):
            return []
        dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        return [_Unit(dwarf, unit) for unit in dwarf.iter_CUs()]


@contextmanager
def _limited(calls: int) -> Iterator[None]:
    def watch(*_: object) -> None:
        if next(made) > calls:
            raise TimeoutError

    made, earlier = count(), sys.gettrace()
    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(earlier)


class _Unit:
    def __init__(self, dwarf: Any, unit: Any) -> None:
        self._dwarf, self._unit, self._tree = dwarf, unit, Tree(unit)
        self._program = dwarf.line_program_for_CU(unit)
        #: By an entry's offset. An unrolled kernel may have a report at hundreds of addresses.
        self._scopes: dict[int, list[tuple[int, int, Any]]] = {}

    @cached_property
    def _stretches(self) -> list[tuple[int, int, int, int, int]]:
        return list(stretches(self._program))

    def places(self, address: int) -> list[str]:
        last = None
        for start, end, file, line, _ in self._stretches:
            # Line 0 marks code merged from several lines. Its call sites, or the line before, are the best guess.
            last = (file, line) if line else last
            if start <= address < end:
                calls = list(self._calls(self._unit.get_top_DIE(), address))
                if last and (line or not calls):
                    calls.append(self._place(*last))
                return calls[::-1]
        return []

    def within(self, low: int, high: int) -> Iterator[str]:
        rows = {(file, line) for start, _, file, line, _ in self._stretches if line and low <= start < high}
        return (self._place(*row) for row in rows)

    def locate_all(self, found: Located, most: int) -> None:
        top = self._unit.get_top_DIE()
        home = (
            os.fsdecode(top.attributes["DW_AT_comp_dir"].value) if "DW_AT_comp_dir" in top.attributes else ""
        )
        name = cache(self._file_name)
        place_of = cache(lambda file, line, column: Place(line, column, name(file), home))
        for start, end, file, line, column in stretches(self._program):
            if line:
                words = range(start // 4, min(end, most) // 4)
                found.places.update(dict.fromkeys(words, place_of(file, line, column)))
        waiting: list[tuple[Any, Stack]] = [(top, ())]
        while waiting:
            entry, calls = waiting.pop()
            if "DW_AT_call_line" in entry.attributes:
                line, column, file = (
                    getattr(entry.attributes.get(f"DW_AT_call_{key}"), "value", 0)
                    for key in Place._fields[:3]
                )
                calls = (*calls, Place(line, column, name(file), home))
                for start, end in self._ranges(entry):
                    found.calls.update(dict.fromkeys(range(start // 4, min(end, most) // 4), calls))
            waiting += [(child, calls) for child in entry.iter_children()]

    def files(self) -> Iterator[str]:
        first = 0 if self._program["version"] >= 5 else 1
        return (self._file_name(first + at) for at in range(len(self._program["file_entry"])))

    def _place(self, file: int, line: int) -> str:
        return f"{self._file_name(file)}:{line}"

    def _file_name(self, file: int) -> str:
        first = 0 if self._program["version"] >= 5 else 1
        entry = self._program["file_entry"][file - first]
        # Directory 0 is where the compiler ran, which for a cached object no longer exists.
        folder = self._program["include_directory"][entry.dir_index - first] if entry.dir_index else b""
        return str(posixpath.normpath(posixpath.join(folder, entry.name)).decode(errors="replace"))

    def _calls(self, parent: Any, address: int) -> Iterator[str]:
        """The inlined calls around the address, outermost first."""
        for start, end, entry in self._scopes_in(parent):
            if start <= address < end:
                attributes = entry.attributes
                if "DW_AT_call_line" in attributes and attributes["DW_AT_call_line"].value:
                    yield self._place(
                        attributes["DW_AT_call_file"].value, attributes["DW_AT_call_line"].value
                    )
                yield from self._calls(entry, address)

    def _scopes_in(self, parent: Any) -> list[tuple[int, int, Any]]:
        """Each range of addresses of each of its children."""
        if parent.offset not in self._scopes:
            self._scopes[parent.offset] = [
                (start, end, entry)
                for entry in self._tree.children(parent)
                for start, end in ([_EVERYWHERE] if entry.tag == "DW_TAG_namespace" else self._ranges(entry))
            ]
        return self._scopes[parent.offset]

    def _ranges(self, entry: Any) -> Iterator[tuple[int, int]]:
        attributes = entry.attributes
        if "DW_AT_high_pc" in attributes:
            low = attributes["DW_AT_low_pc"].value
            yield low, low + attributes["DW_AT_high_pc"].value
        elif "DW_AT_ranges" in attributes:
            base = self._unit.get_top_DIE().attributes["DW_AT_low_pc"].value
            lists = self._dwarf.range_lists()
            for item in lists.get_range_list_at_offset(attributes["DW_AT_ranges"].value, cu=self._unit):
                if hasattr(item, "base_address"):
                    base = item.base_address
                else:
                    start = 0 if item.is_absolute else base
                    yield start + item.begin_offset, start + item.end_offset
