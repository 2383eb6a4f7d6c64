"""What a code object or a cubin says of its kernels, whichever it is."""

import re
import struct
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from kernelmatrix._base.digests import digest_of
from kernelmatrix._code.amdgpu import Image, Parameter
from kernelmatrix._code.elf import NVIDIA, BadCodeObject, Elf, Symbol, machine_of, reading

_CUDA_ENTRY = 0x10  # in a symbol's st_other
_SIZED_ATTRIBUTE, _PARAMETER, _LARGE_PARAMETER = 4, 0x17, 0x45  # in a cubin's .nv.info sections
_SHF_ALLOC, _SHF_CODE, _SHT_PROGBITS, _SHT_NOTE = 2, 4, 1, 7
#: The variables by which a batch names its kernels, and clang's mark of a file.
_UNUSED_BY_KERNELS = re.compile(r"8km_namedILy|km_mark_\d|^__hip_cuid_")


def symbols_in(data: bytes) -> dict[str, bool]:
    """Each name, and whether it is a kernel's."""
    others = {symbol.name: symbol.other for symbol in Elf(data).symbols()}
    if machine_of(data) == NVIDIA:
        return {name: other == _CUDA_ENTRY for name, other in others.items()}
    return {name: f"{name}.kd" in others for name in others}


def kernel_digests(data: bytes, symbols: Collection[str]) -> dict[str, str]:
    """Of each kernel's own instructions, which are the same whichever instances share its batch."""
    elf, digests = Elf(data), {}
    for symbol in elf.symbols():
        if symbol.name in symbols:
            section = elf.sections[symbol.section]
            start = section.offset + symbol.address - section.address
            digests[symbol.name] = digest_of(data[start : start + symbol.size])
    return digests


@lru_cache(maxsize=1 << 12)  # a run holds its images anyway, and goes through them again and again
def complete_digests(data: bytes) -> Mapping[str, str]:
    """Of all that each kernel of an AMD batch runs with. Where that goes beyond its own, the whole image counts."""
    image, own = Image(data), list[Symbol]()
    for symbol in image.symbols():
        if symbol.name.removesuffix(".kd") in image.kernels or _UNUSED_BY_KERNELS.search(symbol.name):
            own.append(symbol)
    rest = [
        bytearray(image.content(each))
        if each.flags & _SHF_ALLOC and each.type == _SHT_PROGBITS
        else bytearray()
        for each in image.sections
    ]
    contents: dict[str, bytes] = {}
    for symbol in (each for each in own if each.section < len(rest)):
        start = symbol.address - image.sections[symbol.section].address
        contents.setdefault(symbol.name, bytes(rest[symbol.section][start : start + symbol.size]))
        rest[symbol.section][start : start + symbol.size] = bytes(symbol.size)
    has_more = any(each.size and each.name not in contents for each in image.symbols())
    if has_more or any(
        any(left) for left, each in zip(rest, image.sections, strict=True) if not each.flags & _SHF_CODE
    ):
        return dict.fromkeys(image.kernels, image_digest(data))
    # Bytes 16 to 24 of a descriptor say where the code lies.
    return {
        name: digest_of(contents[name], contents[f"{name}.kd"][:16], contents[f"{name}.kd"][24:], repr(info))
        for name, info in image.kernels.items()
    }


def image_digest(data: bytes) -> str:
    """Of all that a device loads. It leaves out debug tables and symbols, which hold the paths of a build."""
    loaded = []
    with suppress(BadCodeObject, ValueError):  # CUDA loads PTX too
        elf = Elf(data)
        kinds = _SHT_PROGBITS, _SHT_NOTE
        loaded = [
            elf.content(each) for each in elf.sections if each.flags & _SHF_ALLOC and each.type in kinds
        ]
    return digest_of(*loaded or [data])


def parameters_of(data: bytes, symbol: str) -> tuple[Parameter, ...] | None:
    """None if the image does not list them. Whoever loads a damaged image says what is wrong with it."""
    return _parameters(data).get(symbol)


@lru_cache(maxsize=64)
def _parameters(data: bytes) -> Mapping[str, tuple[Parameter, ...] | None]:
    with suppress(BadCodeObject), reading("metadata"):
        if machine_of(data) == NVIDIA:
            return dict(_nvidia_parameters(Elf(data)))
        return {name: k.parameters and tuple(sorted(k.parameters)) for name, k in Image(data).kernels.items()}
    return {}


def _nvidia_parameters(elf: Elf) -> Iterator[tuple[str, tuple[Parameter, ...]]]:
    """NVIDIA does not document these records. `cuobjdump -elf` prints them as EIATTR_KPARAM_INFO."""
    for name, section in elf.named_sections.items():
        if name.startswith(".nv.info."):
            data, at, found = elf.content(section), 0, []
            while at < len(data):
                form, attribute, length = struct.unpack_from("<BBH", data, at)
                if attribute in (_PARAMETER, _LARGE_PARAMETER):
                    offset, bits = struct.unpack_from("<6xHI", data, at + 4)
                    found.append(Parameter(offset, bits >> 18 if attribute == _PARAMETER else bits & 0xFFFF))
                at += 4 + (length if form == _SIZED_ATTRIBUTE else 0)
            yield name.removeprefix(".nv.info."), tuple(sorted(found))
