"""A linked code object for an AMD GPU: its target, its kernels, and how it lies in memory."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from kernelmatrix._base.cards import CARDS
from kernelmatrix._base.digests import digest_of
from kernelmatrix._code.elf import AMD, BadCodeObject, Elf, Segment, Symbol, reading

if TYPE_CHECKING:
    from kernelmatrix._code.source import SourceLines

MAX_IMAGE = 256 << 20
BUNDLE_MAGICS = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
#: Code for such a family runs on each of its members.
GENERIC_TARGETS = {
    family: tuple(name for name in CARDS if CARDS[name].family == family)
    for card in CARDS.values()
    if (family := card.family)
}
_MACHINES = {card.elf_machine: name for name, card in CARDS.items()}
_NT_AMDGPU_METADATA, _PT_NOTE, _SHT_RELA = 32, 4, 4
_R_AMDGPU_ABS64, _R_AMDGPU_RELATIVE64 = 3, 13
_SRAMECC_OFF = 2
#: By the names that results have for them, the keys of the metadata that each figure sums.
_RESOURCES = {
    "registers": [".vgpr_count"],
    "scalar_registers": [".sgpr_count"],
    "lds": [".group_segment_fixed_size"],
    "scratch": [".private_segment_fixed_size"],
    "spills": [".vgpr_spill_count", ".sgpr_spill_count"],
}


class Parameter(NamedTuple):
    offset: int
    size: int
    #: Empty unless the compiler recorded it.
    name: str = ""
    is_pointer: bool = False


@dataclass(frozen=True, kw_only=True)
class KernelInfo:
    """What the compiler's metadata says of a kernel."""

    resources: dict[str, int]
    wave: int
    max_threads: int
    #: It was compiled for grids that its workgroup divides.
    whole_workgroups: bool
    #: Of workgroups, if it fixes the size of its clusters; else zeros.
    cluster: tuple[int, ...]
    argument_size: int
    #: None if the metadata does not list them.
    parameters: tuple[Parameter, ...] | None
    #: By kind, the arguments that the runtime adds.
    hidden: dict[str, Parameter]


def processor_of(data: bytes) -> str:
    """Only a linked one names a GPU that the emulator lacks."""
    elf = Elf(data)
    gpu = elf.flags & 0xFF
    return Image(data).processor if elf.is_linked else _MACHINES.get(gpu, f"GPU {gpu:#x}")


class Image(Elf):
    def __init__(self, data: bytes) -> None:
        if data.startswith(BUNDLE_MAGICS):
            raise BadCodeObject("this is an offload bundle: compile with --no-gpu-bundle-output")
        super().__init__(data)
        if self.machine != AMD:
            raise BadCodeObject(f"this ELF file is for machine {self.machine}, not for an AMD GPU")
        if not self.is_linked:
            raise BadCodeObject("the code object is not linked: link it with ld.lld -shared")
        self._gpu = self.flags & 0xFF
        #: What a bundle would add to its name.
        self.xnack = {2: ":xnack-", 3: ":xnack+"}.get(self.flags >> 8 & 3, "")
        # GPUs that have it ship with it on, so only code built for "sramecc-" runs without.
        self.sram_ecc = self.flags >> 10 & 3 != _SRAMECC_OFF

    @property
    def target(self) -> str:
        if self._gpu not in _MACHINES:
            known = ", ".join(_MACHINES.values())
            raise BadCodeObject(f"the code object is for GPU {self._gpu:#x}; the emulator runs {known}")
        return _MACHINES[self._gpu]

    @property
    def processor(self) -> str:
        """As its metadata names it, be it one that the emulator has or not."""
        if self._gpu in _MACHINES:
            return _MACHINES[self._gpu]
        with reading("metadata"):
            return str(self._notes()[0].get("amdhsa.target", "")).partition("--")[2] or f"GPU {self._gpu:#x}"

    @cached_property
    def kernels(self) -> dict[str, KernelInfo]:
        """By symbol."""
        with reading("metadata"):
            kernels = (kernel for note in self._notes() for kernel in note["amdhsa.kernels"])
            return {kernel[".symbol"].removesuffix(".kd"): _kernel_info(kernel) for kernel in kernels}

    @cached_property
    def printf_formats(self) -> bytes:
        """Of -mprintf-kind=buffered, as km_image has them. The metadata writes each as `0:0:HASH,FORMAT`."""
        if b"amdhsa.printf" not in self.data:
            return b""
        with reading("metadata"):
            entries = (entry for note in self._notes() for entry in note.get("amdhsa.printf", ()))
            found = filter(None, (re.match(r"0:0:([0-9a-f]{1,16}),([^\0]*)", entry) for entry in entries))
            return b"".join(struct.pack("<Q", int(each[1], 16)) + each[2].encode() + b"\0" for each in found)

    @cached_property
    def exported(self) -> dict[str, Symbol]:
        return {symbol.name: symbol for symbol in self.symbols(dynamic=True) if symbol.section}

    @cached_property
    def text(self) -> Segment:
        texts = [segment for segment in self.segments if segment.executable]
        if not texts and not self.kernels:  # it has only variables
            return self.segments[0]._replace(size=0, file_size=0)
        if len(texts) != 1:
            raise BadCodeObject(f"the code object has {len(texts)} executable segments, not one")
        return texts[0]

    @cached_property
    def digest(self) -> str:
        """Of its instructions. Its other segments have symbols that differ from one build to the next."""
        return digest_of(self.loaded_at(self.text.address, self.text.file_size))

    @cached_property
    def lines(self) -> "SourceLines":
        # pyelftools takes longer to import than most launches take to run.
        from kernelmatrix._code.source import SourceLines

        return SourceLines(self.data)

    def wave_at(self, offset: int) -> int:
        """The wave size of the kernel there. A function that is no kernel is taken to have the first kernel's."""
        usual, others = self._waves
        return next((wave for code, wave in others if 0 <= offset - code.address < code.size), usual)

    @cached_property
    def _waves(self) -> tuple[int, list[tuple[Symbol, int]]]:
        usual = next((kernel.wave for kernel in self.kernels.values()), 64)
        others = (name for name, kernel in self.kernels.items() if kernel.wave != usual)
        return usual, [
            (self.exported[name], self.kernels[name].wave) for name in others if name in self.exported
        ]

    def in_memory(self, base: int) -> bytes:
        """The segments as they lie at `base`, with relocations applied."""
        size = max((segment.address + segment.size for segment in self.segments), default=0)
        if max(size, sum(segment.size for segment in self.segments)) > MAX_IMAGE:
            raise BadCodeObject(f"the code object needs more than the limit of {MAX_IMAGE >> 20} MiB")
        memory = bytearray(size)
        with reading("program"):
            for segment in self.segments:
                content = self.bytes_at(segment.offset, min(segment.file_size, segment.size))
                memory[segment.address : segment.address + len(content)] = content
            if table := self.first_section(_SHT_RELA):
                symbols = self.symbols(dynamic=True)
                for place, kind, number, addend in self.table("<QIIq", table.offset, table.size):
                    if kind == _R_AMDGPU_ABS64 and symbols[number].section:
                        addend += symbols[number].address
                    elif kind == _R_AMDGPU_ABS64:
                        raise BadCodeObject(
                            f"the code object uses {symbols[number].name}, which it does not define"
                        )
                    elif kind != _R_AMDGPU_RELATIVE64:
                        raise BadCodeObject(f"the code object has a relocation of unknown type {kind}")
                    struct.pack_into("<Q", memory, place, base + addend)
        return bytes(memory)

    def _notes(self) -> list[Any]:
        """Linking several objects leaves one from each."""
        notes = [segment for segment in self.all_segments if segment.type == _PT_NOTE]
        if sum(segment.file_size for segment in notes) > len(self.data):
            raise ValueError("the notes overlap")
        if found := [msgspec.msgpack.decode(note) for segment in notes for note in self._metadata(segment)]:
            return found
        raise BadCodeObject("the code object has no AMDGPU metadata note")

    def _metadata(self, segment: Segment) -> Iterator[bytes]:
        at = segment.offset
        while at < segment.offset + segment.file_size:
            name_size, size, kind = struct.unpack_from("<3I", self.data, at)
            at += 12 + name_size + -name_size % 4
            if kind == _NT_AMDGPU_METADATA:
                yield self.bytes_at(at, size)
            at += size + -size % 4


def _kernel_info(metadata: Any) -> KernelInfo:
    arguments = [
        (kind, Parameter(int(a[".offset"]), int(a[".size"]), a.get(".name", ""), kind == "global_buffer"))
        for a in metadata.get(".args", ())
        for kind in [str(a[".value_kind"])]
    ]
    own = tuple(argument for kind, argument in arguments if not kind.startswith("hidden_"))
    return KernelInfo(
        resources={name: sum(int(metadata.get(key, 0)) for key in keys) for name, keys in _RESOURCES.items()},
        wave=32 if metadata.get(".wavefront_size") == 32 else 64,
        max_threads=min(max(int(metadata.get(".max_flat_workgroup_size", 1024)), 0), 1024),
        whole_workgroups=bool(metadata.get(".uniform_work_group_size")),
        cluster=tuple(int(size) % 2**32 for size in metadata.get(".cluster_dims", (0, 0, 0))[:3]),
        argument_size=int(metadata[".kernarg_segment_size"]),
        parameters=own if ".args" in metadata else None,
        hidden={kind: argument for kind, argument in arguments if kind.startswith("hidden_")},
    )
