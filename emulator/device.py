"""One emulated GPU: its memory, which lasts from launch to launch, and its reports."""

import ctypes
import threading
import weakref
from collections.abc import Iterator, Mapping
from enum import IntEnum
from itertools import count

from kernelmatrix._emulator import native
from kernelmatrix._emulator.errors import Fault
from kernelmatrix._emulator.image import Image
from kernelmatrix._emulator.profiles import Profiles

LONGEST_INSTRUCTION = 16


class Purpose(IntEnum):
    """As km_purpose."""

    WORK, FILLER, BRANCH, MASK, SKIP, JUMP, END = range(7)


class Device:
    """A call that goes wrong raises Fault. Whoever passes `handle` to the library holds `lock` meanwhile."""

    def __init__(self, library: ctypes.CDLL, target: str) -> None:
        self.library, self.target = library, target
        self.handle: int = library.km_open(target.encode())
        if not self.handle:
            raise ValueError(f"the emulator has no target {target}")
        self.lock = threading.RLock()
        self.profiles = Profiles(library, self.handle, self.lock)
        #: Modules that nothing refers to any more. A finalizer may run at any time, so it only lists them.
        self.unused_modules: list[int] = []
        self._tags: dict[str, int] = {}
        self._names: dict[int, str] = dict(native.OWN_TAGS)
        weakref.finalize(self, library.km_close, self.handle).atexit = False

    def card(self) -> native.Card:
        card = native.Card()
        self.library.km_describe(self.handle, card)
        return card

    def allocate(self, size: int, name: str) -> int:
        """The address of `size` uninitialised bytes, which reports call `name`."""
        with self.lock:
            address: int = self.library.km_allocate(self.handle, size, self.tag(name))
        if not address:
            raise MemoryError(f"no memory for the {size} bytes of {name}")
        return address

    def free(self, address: int, by: str = "free()") -> None:
        self._call("km_free", address, self.tag(by))

    def write(self, address: int, data: bytes) -> None:
        self._call("km_write", address, data, len(data))

    def read(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self._call("km_read", data, address, size)
        return data.raw

    def copy(self, to: int, source: int, size: int) -> None:
        self._call("km_copy", to, source, size)

    def fill(self, address: int, pattern: bytes, size: int) -> None:
        self._call("km_fill", address, pattern, len(pattern), size)

    def count_uninitialised(self, address: int, size: int) -> int:
        with self.lock:
            return int(self.library.km_count_uninitialised(self.handle, address, size))

    def disassemble(self, code: bytes, wave: int) -> Iterator[tuple[int, int, str]]:
        text = ctypes.create_string_buffer(256)
        offset = 0
        while window := bytes(code[offset : offset + LONGEST_INSTRUCTION]):
            size = self.library.km_disassemble(self.handle, window, len(window), wave, text, len(text))
            yield offset, size, text.value.decode()
            offset += size

    def outline(self, image: Image, start: int, size: int) -> list[tuple[int, int, int, int]]:
        """A km_outline_entry for each instruction of a function."""
        code = image.memory[start : start + size]
        entries = ctypes.create_string_buffer(native.OUTLINE_ENTRY.size * (len(code) // 4))
        found = self.library.km_outline(self.handle, code, len(code), start, image.wave_at(start), entries)
        return list(native.OUTLINE_ENTRY.iter_unpack(entries.raw[: native.OUTLINE_ENTRY.size * found]))

    def opcodes(self) -> Iterator[tuple[str, int, str]]:
        opcode = native.Opcode()
        for index in count():
            if not self.library.km_opcode_at(self.handle, index, opcode):
                return
            yield opcode.encoding.decode(), opcode.number, opcode.name.decode()

    def tag(self, name: str) -> int:
        """The number by which the library knows a name."""
        if name not in self._tags:
            with self.lock:
                self._names[self._tags.setdefault(name, len(self._tags))] = name
        return self._tags[name]

    def reports(self) -> Iterator[native.Report]:
        """Those of the last call."""
        for index in count():
            if not (report := self.library.km_report_at(self.handle, index)):
                return
            yield report.contents

    def instruction(self, image: Image, offset: int) -> str:
        code = image.memory[offset : offset + LONGEST_INSTRUCTION]
        return next(self.disassemble(code, image.wave_at(offset)))[2]

    def fault(
        self,
        report: native.Report,
        kernel: str = "",
        image: Image | None = None,
        names: Mapping[int, str] | None = None,
    ) -> Fault:
        """A report in words. `names` has the tags of one from another process's device."""
        fault = Fault(report.kind.decode(), report.message.decode(errors="replace"), kernel)
        fault.is_warning = report.is_warning
        if report.wave >= 0:
            fault.workgroup, fault.wave = tuple(report.workgroup), report.wave
        if report.lane >= 0:
            fault.lane = report.lane
        if report.address != native.NO_ADDRESS:
            fault.address = report.address
            fault.place = _place(report.address, report.near, self._names if names is None else names)
        if image and report.offset >= 0:
            fault.offset = report.offset
            fault.instruction = self.instruction(image, report.offset)
            fault.source = image.source.at(report.offset)
        if image and report.related >= 0:
            instruction, source = self.instruction(image, report.related), image.source.at(report.related)
            fault.related = f"{instruction}  (at {report.related:#x})" + (f", {source}" if source else "")
        return fault

    def _call(self, function: str, *arguments: object) -> None:
        with self.lock:
            if getattr(self.library, function)(self.handle, *arguments) != native.OK:
                raise self.fault(next(self.reports()))


def _place(address: int, near: native.Span, names: Mapping[int, str]) -> str:
    if near.tag == native.NO_TAG:
        return f"{address:#x}, far from every buffer"
    place = f"{address:#x}, byte {address - near.address} of {names[near.tag]} ({near.size} bytes)"
    if near.freed_by == native.NO_TAG:
        return place
    return f"{place}, freed by {names[near.freed_by] if near.freed_by >= 0 else 'a kernel'}"
