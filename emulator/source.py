"""Finds an instruction's source line in a code object's DWARF tables."""

import io
import posixpath
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from elftools.elf.elffile import ELFFile


def source_line(image: bytes, address: int) -> str | None:
    """The instruction's "file:line", then each call that it was inlined into; None without line tables."""
    try:
        elf: Any = ELFFile(io.BytesIO(image))
        if any(section.compressed for section in elf.iter_sections()):
            return None  # its size, once unpacked, has no bound
        dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        for unit in dwarf.iter_CUs():
            if places := _Unit(dwarf, unit).places(address):
                return ", inlined at ".join(places)
    except (
        Exception
    ):  # pyelftools raises anything on damaged tables, and the fault matters more than its line
        return None
    return None


class _Unit:
    def __init__(self, dwarf: Any, unit: Any) -> None:
        self._dwarf, self._unit = dwarf, unit
        self._program = dwarf.line_program_for_CU(unit)

    def places(self, address: int) -> list[str]:
        states = (entry.state for entry in self._program.get_entries() if entry.state)
        last = None
        for state, following in pairwise(states):
            # Line 0 marks code merged from several lines; the nearest line before it is the best guess.
            last = state if state.line else last
            if not state.end_sequence and state.address <= address < following.address:
                calls = list(self._calls(self._unit.get_top_DIE(), address))
                if state.line or not (calls or last is None):
                    calls.append(self._place(last.file, last.line))
                return calls[::-1]
        return []

    def _place(self, file: int, line: int) -> str:
        first = 0 if self._program["version"] >= 5 else 1
        entry = self._program["file_entry"][file - first]
        folder = (
            self._program["include_directory"][entry.dir_index - first] if entry.dir_index >= first else b""
        )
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
