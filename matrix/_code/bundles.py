"""Finds a target's code object in what HIP is handed: clang's offload bundle, compressed or not, or plain ELF.

Clang's ClangOffloadBundler page has the formats. None of them need be a whole file, so they are read through a
function that gives `size` bytes from `offset`.
"""

import re
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import partial

from kernelmatrix._code.amdgpu import BUNDLE_MAGICS, GENERIC_TARGETS, MAX_IMAGE, Image
from kernelmatrix._code.elf import BadCodeObject, reading

Reader = Callable[[int, int], bytes]

MAX_BUNDLE = 4 << 30
MAGIC = BUNDLE_MAGICS[0]
_MAX_ENTRIES, _MAX_ID = 1024, 1024
#: By version: the compressed size with this header, the size that it expands to, and a hash.
_COMPRESSED_SIZES = {2: struct.Struct("<II8x"), 3: struct.Struct("<QQ8x")}
_ZLIB, _ZSTD = 0, 1


class NoCodeForTarget(BadCodeObject):
    def __init__(self, target: str, others: list[str]) -> None:
        self.others = others
        super().__init__(f"there is no code for {target}, only for {', '.join(others) or 'the host'}")


def code_object_for(target: str, read: Reader, *, xnack: bool = False) -> Image:
    """As HIP picks it: code for one setting of XNACK does not run with the other."""
    unfit = "xnack-" if xnack else "xnack+"
    with reading("bundle"):
        entries = _entries(read)
        fitting = [name for name in entries if misfit(name, target) is not None and unfit not in name]
        if not fitting:
            raise NoCodeForTarget(target, list(entries))
        return Image(entries[min(fitting, key=lambda name: misfit(name, target) or 0)]())


def all_code_objects(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Each with the name of its GPU. A library has a bundle for each source file, with padding between them."""
    start = 0
    while found := re.compile(b"|".join(BUNDLE_MAGICS)).search(data, start):
        start = found.start()
        read = partial(_slice, data, start)
        with reading("bundle"):
            yield from ((name, get()) for name, get in _entries(read).items())
            start += _bundle_size(read)


def bundle_entries(data: bytes) -> dict[str, bytes]:
    """By identifier, whatever they hold. Empty if it is no bundle."""
    if not data.startswith(BUNDLE_MAGICS):
        return {}
    with reading("bundle"):
        read = partial(_slice, data if data.startswith(MAGIC) else _expand(partial(_slice, data, 0)), 0)
        return {name: read(offset, size) for name, offset, size in _directory(read)}


def _slice(data: bytes, start: int, offset: int, size: int) -> bytes:
    return data[start + offset : start + offset + size]


def _bundle_size(read: Reader) -> int:
    if read(0, 4) == b"CCOB":
        sizes = _COMPRESSED_SIZES[read(4, 1)[0]]
        return int(sizes.unpack(read(8, sizes.size))[0])
    return max([len(MAGIC), *(offset + size for _, offset, size in _directory(read))])


def misfit(name: str, target: str) -> int | None:
    """How far code for a name such as gfx942:xnack+ is from the emulated card. None if it cannot run there."""
    processor, *features = name.split(":")
    if processor != target and target not in GENERIC_TARGETS.get(processor, ()):
        return None
    return (processor != target) + 2 * sum(feature in ("xnack+", "sramecc-") for feature in features)


def _entries(read: Reader) -> dict[str, Callable[[], bytes]]:
    start = read(0, 4)
    if start == b"CCOB":
        bundle = _expand(read)
        return _bundled(partial(_slice, bundle, 0))
    if start == b"\x7fELF":
        image = _exactly(read, 0, _elf_size(read))
        read_image = Image(image)
        return {read_image.processor + read_image.xnack: lambda: image}
    return _bundled(read)


def _bundled(read: Reader) -> dict[str, Callable[[], bytes]]:
    entries: dict[str, Callable[[], bytes]] = {}
    for identifier, offset, size in _directory(read):
        # Such as hipv4-amdgcn-amd-amdhsa--gfx942:xnack-
        _, found, name = identifier.partition("-amd-amdhsa-")
        if found and size:
            entries[name.removeprefix("unknown").lstrip("-")] = partial(_exactly, read, offset, size)
    return entries


def _directory(read: Reader) -> Iterator[tuple[str, int, int]]:
    """Each entry's identifier, offset and size."""
    if read(0, len(MAGIC)) != MAGIC:
        raise BadCodeObject("this is neither a code object nor an offload bundle")
    [count] = struct.unpack("<Q", read(len(MAGIC), 8))
    if count > _MAX_ENTRIES:
        raise ValueError(f"it lists {count} entries")
    at = len(MAGIC) + 8
    for _ in range(count):
        offset, size, length = struct.unpack("<3Q", read(at, 24))
        yield read(at + 24, min(length, _MAX_ID)).decode(), offset, size
        at += 24 + length


def _expand(read: Reader) -> bytes:
    version, method = struct.unpack("<4xHH", read(0, 8))
    if version not in _COMPRESSED_SIZES or method not in (_ZLIB, _ZSTD):
        raise BadCodeObject(
            f"the bundle has version {version} and method {method}; 2 and 3 with zlib or zstd work"
        )
    sizes = _COMPRESSED_SIZES[version]
    total, expanded = sizes.unpack(read(8, sizes.size))
    if not 8 + sizes.size <= total <= MAX_BUNDLE or not 0 < expanded <= MAX_BUNDLE:
        raise ValueError(f"{total} bytes are to expand to {expanded}; the limit is {MAX_BUNDLE >> 30} GiB")
    data = read(8 + sizes.size, total - 8 - sizes.size)
    import zstandard  # only here, as most programs start without it

    try:
        if method == _ZLIB:
            return zlib.decompressobj().decompress(data, expanded)
        return zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(data).read(expanded)
    except (zlib.error, zstandard.ZstdError) as error:
        raise ValueError(error) from None


def _elf_size(read: Reader) -> int:
    """Linkers put the section headers last."""
    sections, size, count = struct.unpack("<40xQ10xHH2x", read(0, 64))
    return int(sections + size * count)


def _exactly(read: Reader, offset: int, size: int) -> bytes:
    if size > 2 * MAX_IMAGE:
        raise BadCodeObject(f"a code object of {size:,} bytes is over the limit of {MAX_IMAGE >> 19} MiB")
    if len(data := read(offset, size)) != size:
        raise ValueError(f"it ends before the {size} bytes at {offset}")
    return data
