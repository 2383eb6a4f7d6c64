"""One emulated GPU, through the C interface in emulator/src/api/kernelmatrix.h."""

import os
import runpy
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from kernelmatrix._base.cards import CARDS, TARGET_ROWS
from kernelmatrix._base.errors import Missing
from kernelmatrix._base.paths import cache_root
from kernelmatrix._code.amdgpu import Image
from kernelmatrix._code.names import short_name, signature_of
from kernelmatrix._device.emulator.build import find_interface, find_library
from kernelmatrix._model.findings import Finding, Site

_LONGEST_INSTRUCTION = 16
#: By the tag that the device gives to memory of its own.
_OWN_MEMORY = {
    "KM_ARGUMENTS": "the kernel's arguments",
    "KM_LDS": "LDS",
    "KM_SCRATCH": "scratch",
    "KM_RUNTIME": "the runtime's memory",
    "KM_HEAP": "memory from malloc()",
    "KM_CODE": "the code object",
}

#: It is told the km_steps and the km_wave_limits of some launches.
Counter = Callable[[bytes, tuple[int, ...]], object]


@cache
def emulator(target: str) -> "Emulator":
    return Emulator(*_open_library(cache_root() / "emulator"), target)


@cache
def _open_library(folder: Path) -> tuple[Any, Any]:
    ffi = runpy.run_path(str(find_interface(folder)))["ffi"]
    try:
        return ffi, ffi.dlopen(str(find_library(folder)))
    except OSError as error:
        raise Missing(f"the emulator cannot be loaded: {error}") from None


def _card_fields(target: str) -> dict[str, object]:
    card = CARDS[target]
    same = "dies engines_per_die compute_units simds waves_per_simd registers_per_simd register_granule"
    return {
        **{field: getattr(card, field) for field in (*same.split(), "lds_granule", "banks_for_reads")},
        "name": target.encode(),
        "instruction_set": card.instruction_set.encode(),
        # As in gfx90a, the name ends in one hexadecimal digit for each of the last two.
        "major": int(target[len("gfx") : -2]),
        "minor": int(target[-2], 16),
        "stepping": int(target[-1], 16),
        "wave_lanes": TARGET_ROWS[target]["wave"],
        "lds_bytes": card.lds_kib << 10,
        "lds_per_unit": card.lds_kib_per_unit << 10,
        "l2_bytes": card.l2_mib << 20,
        "memory_bytes": card.memory_gib << 30,
    }


class Emulator:
    """Whoever passes `handle` to the library holds `lock` meanwhile."""

    def __init__(self, ffi: Any, lib: Any, target: str) -> None:
        if target not in CARDS:
            raise ValueError(f"the emulator has no target {target}")
        self.card = ffi.new("km_card*", _card_fields(target))
        self.ffi, self.lib, self.handle = ffi, lib, lib.km_open(self.card)
        if not self.handle:
            raise ValueError(f"the emulator has no instruction set {CARDS[target].instruction_set}")
        weakref.finalize(self, lib.km_close, self.handle).atexit = False
        self.lock = lock = threading.RLock()
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
        #: Modules that nothing refers to any more. A finalizer may run at any time, so it only lists them.
        self.unused_modules: list[Any] = []
        #: Meanwhile, a launch in any thread ends as `unfinished`.
        self.halted = False
        self._tags: dict[str, int] = {}
        self._names = {getattr(lib, tag): words for tag, words in _OWN_MEMORY.items()}
        #: Of the profile that has not been taken yet.
        self._counting: tuple[object, Counter] | None = None

    def tag(self, name: str) -> int:
        """The number by which the library knows a buffer's name."""
        if name not in self._tags:
            with self.lock:
                self._names[self._tags.setdefault(name, len(self._tags))] = name
        return self._tags[name]

    def instructions(self) -> int:
        """Of whole waves, in all its launches."""
        return int(self.lib.km_clock(self.handle) - self.lib.km_slept(self.handle))

    def disassemble(self, code: bytes, wave: int) -> Iterator[tuple[int, int, str]]:
        """Each instruction's offset, size and text. What the emulator cannot run shows as `.long`."""
        text, offset = self.ffi.new("char[512]"), 0
        while window := code[offset : offset + _LONGEST_INSTRUCTION]:
            size = self.lib.km_disassemble(self.handle, window, len(window), wave, text, len(text))
            yield offset, size, self.ffi.string(text).decode()
            offset += size

    def outline(self, image: Image, start: int, size: int) -> list[tuple[int, int, int, int]]:
        """A km_outline_entry for each instruction of a function."""
        code = image.loaded_at(start, size)
        entries = self.ffi.new("km_outline_entry[]", len(code) // 4)
        found = self.lib.km_outline(self.handle, code, len(code), start, image.wave_at(start), entries)
        return [(each.offset, each.purpose, each.target, each.comparison) for each in entries[0:found]]

    def count_for(self, kind: object, counter: Counter) -> None:
        """Launches of an equal `kind` are summed by the library, as taking each would cost more than counting."""
        if not self._counting or self._counting[0] != kind:
            self.hand_over_counts()
            self._counting = kind, counter

    def hand_over_counts(self) -> None:
        with self.lock:
            counting, self._counting = self._counting, None
            if counting and (taken := self.lib.km_take_profile(self.handle)).step_count:
                steps = self.ffi.buffer(taken.steps, self.ffi.sizeof("km_step") * taken.step_count)
                counting[1](bytes(steps), self.limits_of(taken.limits))

    def limits_of(self, limits: Any) -> tuple[int, ...]:
        return tuple(getattr(limits, name) for name, _ in self.ffi.typeof("km_wave_limits").fields)

    def reports(self) -> Iterator[Any]:
        """Those of the last call."""
        index = 0
        while report := self.lib.km_report_at(self.handle, index):
            yield report
            index += 1

    def finding(
        self,
        report: Any,
        symbol: str = "",
        image: Image | None = None,
        names: Mapping[int, str] | None = None,
    ) -> Finding:
        """Of a km_report. `names` has the tags of one from another process's device."""
        at, other = (self.site(image, offset) for offset in (report.offset, report.related))
        has_address, kernel = report.address != self.lib.KM_NO_ADDRESS, short_name(symbol)
        return Finding(
            check=self.ffi.string(report.kind).decode(),
            message=self.ffi.string(report.message).decode(errors="replace"),
            warns=report.is_warning,
            kernel=kernel,
            workgroup=tuple(report.workgroup) if report.wave >= 0 else None,
            wave=report.wave if report.wave >= 0 else None,
            lane=report.lane if report.lane >= 0 else None,
            address=report.address if has_address else None,
            memory=self._memory_in_words(report, {**self._names, **(names or {})}) if has_address else "",
            at=at,
            other=other,
            # Without lines, the instances of a template may repeat one warning a hundred times.
            place=(at and at.line)
            or (signature_of(kernel).name.partition("<")[0] if report.is_warning else kernel),
        )

    def site(self, image: Image | None, offset: int) -> Site | None:
        if not image or offset < 0:
            return None
        instructions = self.disassemble(image.loaded_at(offset, _LONGEST_INSTRUCTION), image.wave_at(offset))
        text = next((text for *_, text in instructions), "none")
        return Site(source=tuple(image.lines.places(offset)), instruction=text, offset=offset)

    def _memory_in_words(self, report: Any, names: Mapping[int, str]) -> str:
        address, near = report.address, report.near
        if near.tag == self.lib.KM_NO_TAG:
            return f"{address:#x}, far from every buffer"
        words = f"{address:#x}, byte {address - near.address} of {names[near.tag]} ({near.size} bytes)"
        if near.freed_by == self.lib.KM_NO_TAG:
            return words
        return f"{words}, freed by {names[near.freed_by] if near.freed_by >= 0 else 'a kernel'}"
