"""Finds an instruction's source line in a code object's DWARF tables."""

import io
import posixpath
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count, pairwise
from typing import Any

from elftools.elf.elffile import ELFFile

# Far more than sound tables need. Damaged ones can ask pyelftools for 2**64 entries of no bytes each.
_CALLS_PER_BYTE = 100


class SourceLines:
    """Each answer is kept, since every problem of a faulty kernel tends to fail at one instruction."""

    def __init__(self, image: bytes) -> None:
        self._image = image
        self._found: dict[int, list[str]] = {}

    def at(self, address: int) -> str | None:
        """None without line tables."""
        return ", inlined at ".join(self.places(address)) or None

    def places(self, address: int) -> list[str]:
        """The instruction's "file:line", then each call that it was inlined into."""
        if address not in self._found:
            self._found[address] = []
            # pyelftools raises anything on damaged tables, and the fault matters more than its line.
            with suppress(Exception), _limited(_CALLS_PER_BYTE * len(self._image)):
                self._found[address] = next(filter(None, (unit.places(address) for unit in self._units)), [])
        return self._found[address]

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
        self._dwarf, self._unit = dwarf, unit
        self._program = dwarf.line_program_for_CU(unit)

    def places(self, address: int) -> list[str]:
        states = (entry.state for entry in self._program.get_entries() if entry.state)
        last = None
        for state, following in pairwise(states):
            # Line 0 marks code merged from several lines. Its call sites, or the line before, are the best guess.
            last = state if state.line else last
            if not state.end_sequence and state.address <= address < following.address:
                calls = list(self._calls(self._unit.get_top_DIE(), address))
                if last and (state.line or not calls):
                    calls.append(self._place(last.file, last.line))
                return calls[::-1]
        return []

    def _place(self, file: int, line: int) -> str:
        first = 0 if self._program["version"] >= 5 else 1
        entry = self._program["file_entry"][file - first]
        # Directory 0 is where the compiler ran, which for a cached object no longer exists.
        folder = self._program["include_directory"][entry.dir_index - first] if entry.dir_index else b""
        return f"{posixpath.normpath(posixpath.join(folder, entry.name)).decode(errors='replace')}:{line}"

    def _calls(self, parent: Any, address: int) -> Iterator[str]:
        """The inlined calls around the address, outermost first."""
        for entry in parent.iter_children():
            if entry.tag == "DW_TAG_namespace" or any(a <= address < b for a, b in self._ranges(entry)):
                attributes = entry.attributes
                if "DW_AT_call_line" in attributes and attributes["DW_AT_call_line"].value:
                    yield self._place(
                        attributes["DW_AT_call_file"].value, attributes["DW_AT_call_line"].value
                    )
                yield from self._calls(entry, address)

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
