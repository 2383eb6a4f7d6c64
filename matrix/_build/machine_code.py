"""Digests of machine code. They leave out debug tables and symbol names, which hold the paths of a build."""

from collections.abc import Collection

from kernelmatrix._binaries.tables import open_elf
from kernelmatrix._digests import digest_of

_ALLOCATED = 2  # SHF_ALLOC


def kernel_digests(image: bytes, symbols: Collection[str]) -> dict[str, str]:
    """Of each kernel's own instructions, which are the same whichever instances share its batch."""
    elf = open_elf(image)
    digests = {}
    for symbol in elf.get_section_by_name(".symtab").iter_symbols():
        if symbol.name in symbols:
            section = elf.get_section(symbol["st_shndx"])
            start = section["sh_offset"] + symbol["st_value"] - section["sh_addr"]
            digests[symbol.name] = digest_of(image[start : start + symbol["st_size"]])
    return digests


def image_digest(image: bytes) -> str:
    """Of all the code, data and metadata that a device loads."""
    try:
        loaded = [
            image[section["sh_offset"] : section["sh_offset"] + section["sh_size"]]
            for section in open_elf(image).iter_sections()
            if section["sh_flags"] & _ALLOCATED and section["sh_type"] in ("SHT_PROGBITS", "SHT_NOTE")
        ]
    except Exception:  # pyelftools raises anything on what is not a sound ELF file, and CUDA loads PTX too
        loaded = []
    return digest_of(*loaded or [image])
