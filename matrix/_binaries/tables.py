"""What one code object or cubin says of itself: its symbols, its kernels and their parameters."""

import io
import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from kernelmatrix._emulator.elf import Elf, reading

AMD, NVIDIA = 224, 190  # ELF's numbers for the machines
_CUDA_ENTRY = 0x10  # in a symbol's st_other
_SIZED_ATTRIBUTE, _PARAMETER, _LARGE_PARAMETER = 4, 0x17, 0x45  # in a cubin's .nv.info sections


class Parameter(NamedTuple):
    offset: int
    size: int
    #: Empty unless the compiler recorded it.
    name: str = ""
    is_pointer: bool = False


def machine_of(image: bytes) -> int | None:
    """None if it is no 64-bit ELF file."""
    return int.from_bytes(image[18:20], "little") if image.startswith(b"\x7fELF\x02\x01") else None


def open_elf(image: bytes) -> Any:
    from elftools.elf.elffile import ELFFile  # slow to import, and a warm run on the emulator never needs it

    return ELFFile(io.BytesIO(image))


def symbols_in(image: bytes) -> dict[str, bool]:
    """Each name, and whether it is a kernel's. A library has millions, for which pyelftools is too slow."""
    elf = open_elf(image)
    table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
    strings = table.stringtable.data()
    others = {
        strings[at : strings.index(0, at)].decode(errors="replace"): other
        for at, other in struct.iter_unpack("<IxB18x", table.data())
    }
    if machine_of(image) == NVIDIA:
        return {name: other == _CUDA_ENTRY for name, other in others.items()}
    return {name: f"{name}.kd" in others for name in others}


def parameters_of(image: bytes, symbol: str) -> tuple[Parameter, ...] | None:
    """None if the image does not list them. Whoever loads a damaged image says what is wrong with it."""
    return _parameters(image).get(symbol)


@lru_cache(maxsize=64)
def _parameters(image: bytes) -> Mapping[str, tuple[Parameter, ...]]:
    try:
        return dict(_nvidia_parameters(image) if machine_of(image) == NVIDIA else _amd_parameters(image))
    except Exception:  # pyelftools raises anything
        return {}


def _amd_parameters(image: bytes) -> Iterator[tuple[str, tuple[Parameter, ...]]]:
    with reading("metadata"):
        for symbol, kernel in Elf(image).kernels().items():
            if ".args" in kernel:
                found = [
                    Parameter(int(a[".offset"]), int(a[".size"]), a.get(".name", ""), kind == "global_buffer")
                    for a in kernel[".args"]
                    if not (kind := a[".value_kind"]).startswith("hidden_")
                ]
                yield symbol, tuple(sorted(found))


def _nvidia_parameters(image: bytes) -> Iterator[tuple[str, tuple[Parameter, ...]]]:
    """NVIDIA does not document these records. `cuobjdump -elf` prints them as EIATTR_KPARAM_INFO."""
    for section in open_elf(image).iter_sections():
        if section.name.startswith(".nv.info."):
            data, at, found = section.data(), 0, []
            while at < len(data):
                form, attribute, length = struct.unpack_from("<BBH", data, at)
                if attribute in (_PARAMETER, _LARGE_PARAMETER):
                    offset, bits = struct.unpack_from("<6xHI", data, at + 4)
                    found.append(Parameter(offset, bits >> 18 if attribute == _PARAMETER else bits & 0xFFFF))
                at += 4 + (length if form == _SIZED_ATTRIBUTE else 0)
            yield section.name.removeprefix(".nv.info."), tuple(sorted(found))
