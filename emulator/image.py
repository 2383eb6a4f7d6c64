"""A code object as it lies at one address of a device: its memory, its kernels and its source lines."""

from functools import cached_property
from typing import TYPE_CHECKING

from kernelmatrix._emulator import native
from kernelmatrix._emulator.elf import Elf
from kernelmatrix._emulator.errors import BadCodeObject
from kernelmatrix._emulator.kernel import Kernel

if TYPE_CHECKING:
    from kernelmatrix._emulator.source import SourceLines


class Image:
    def __init__(self, elf: Elf, address: int) -> None:
        self.elf = elf
        self.metadata = elf.kernels()
        self.symbols = {symbol.name: symbol for symbol in elf.symbols() if symbol.address is not None}
        self.memory = bytes(elf.load(address))
        texts = [segment for segment in elf.segments if segment.executable]
        if len(texts) != 1:
            raise BadCodeObject(f"the code object has {len(texts)} executable segments, not one")
        self._text = texts[0]
        self.segments = b"".join(native.SEGMENT.pack(s.address, s.size, s.writable) for s in elf.segments)

    @property
    def text(self) -> bytes:
        return self.memory[self._text.address : self._text.address + self._text.size]

    def wave_of(self, kernel: str) -> int:
        return 32 if self.metadata[kernel].get(".wavefront_size") == 32 else 64

    def wave_at(self, offset: int) -> int:
        """The wave size of the kernel there. A function that is no kernel is taken to have the first kernel's."""
        usual, others = self._waves
        return next((wave for code, wave in others if offset in code), usual)

    @cached_property
    def _waves(self) -> tuple[int, list[tuple[range, int]]]:
        """The first kernel's wave size, and the code of the kernels that have the other."""
        waves = {name: self.wave_of(name) for name in self.metadata}
        usual = next(iter(waves.values()), 64)
        others = [
            (self.symbols[name], wave)
            for name, wave in waves.items()
            if wave != usual and name in self.symbols
        ]
        return usual, [
            (range(each.address or 0, (each.address or 0) + each.size), wave) for each, wave in others
        ]

    def packed(self) -> bytes:
        """As km_load takes it. It points into this object."""
        return native.IMAGE.pack(
            native.address_of(self.memory),
            len(self.memory),
            self._text.address,
            self._text.address + min(self._text.size, self._text.file_size),
            native.address_of(self.segments),
            len(self.elf.segments),
            self.elf.sram_ecc,
        )

    def kernel(self, name: str, module: int) -> Kernel:
        if name not in self.metadata:
            raise BadCodeObject(f"the code object has no kernel {name}")
        descriptor = self.symbols.get(f"{name}.kd")
        if descriptor is None or descriptor.address is None:
            raise BadCodeObject(f"the code object has no descriptor for {name}")
        return Kernel(name, self.metadata[name], descriptor.address, self.memory, module)

    @cached_property
    def source(self) -> "SourceLines":
        # pyelftools takes longer to import than most launches take to run.
        from kernelmatrix._emulator.source import SourceLines

        return SourceLines(self.elf.image)
