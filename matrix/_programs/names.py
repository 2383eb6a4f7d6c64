"""Kernels and the host's calls, as a person would name them."""

import os
import re
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kernelmatrix._binaries.names import short_name
from kernelmatrix._emulator.errors import INLINED

_MAX_FUNCTION_NAME = 120
_SHOWN_FRAMES = 4
#: Reading more debug information than this takes pyelftools minutes.
_MAX_DEBUG_BYTES = 16 << 20
#: What HIP's headers and the compiler put between the program's own code and the runtime.
_WRAPPER = re.compile(r"__device_stub__|^(hipError_t |void )?hip[A-Z]\w+[<(]")
_IN_HIP_HEADER = re.compile(r"(^|/)hip/[\w/]+\.h:\d+$")


def instance_name(name: str) -> str:
    """A program's or test's name, with what would break a case's id written as in a URL."""
    return re.sub(
        r"[@\x00-\x1f\x7f\x85\u2028\u2029\udc80-\udcff]", lambda found: quote(os.fsencode(found[0])), name
    )


class CallSites:
    def __init__(self) -> None:
        self._files: dict[str, _HostFile] = {}

    def describe(self, call: str) -> str:
        """`call` has the HIP function, and then a line "address file" for each frame, the innermost first."""
        function, *frames = call.split("\n")
        lines = []
        for frame in frames:
            address, _, path = frame.partition(" ")
            if not address.isdigit():  # the rest of a path with a line break
                continue
            if path not in self._files:
                self._files[path] = _HostFile(Path(path))
            name, place = self._files[path].locate(int(address))
            if not _WRAPPER.search(name):
                lines.append(f"{name} at {place}" if name else place)
            if name == "main" or len(lines) == _SHOWN_FRAMES:
                break
        return f"{function}, in " + "\n      from ".join(lines) if lines else function


class _HostFile:
    """A program or library of the host. One that cannot be read still has its addresses."""

    def __init__(self, path: Path) -> None:
        from elftools.elf.elffile import ELFFile

        from kernelmatrix._emulator.source import SourceLines, function_symbols

        self._name = path.name
        self._functions: list[tuple[int, int, int]] = []
        self._lines: SourceLines | None = None
        # pyelftools raises anything on a damaged file, and the fault matters more than its place.
        with suppress(Exception), path.open("rb") as file:
            elf: Any = ELFFile(file)
            table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
            self._strings: bytes = table.stringtable.data()
            self._functions = sorted(function_symbols(table))
            if elf.get_section_by_name(".debug_info").data_size <= _MAX_DEBUG_BYTES:
                self._lines = SourceLines(path.read_bytes())

    def locate(self, address: int) -> tuple[str, str]:
        """The function, if known, and the line. Without debug information, what addr2line takes."""
        name = ""
        if index := bisect_right(self._functions, address, key=lambda function: function[0]):
            start, size, at = self._functions[index - 1]
            if address < start + size:
                symbol = self._strings[at : self._strings.index(0, at)].decode(errors="replace")
                name = short_name(symbol, _MAX_FUNCTION_NAME)
        places = (
            [place for place in self._lines.places(address) if not _IN_HIP_HEADER.search(place)]
            if self._lines
            else []
        )
        return name, INLINED.join(places) or f"{self._name}+{address:#x}"
