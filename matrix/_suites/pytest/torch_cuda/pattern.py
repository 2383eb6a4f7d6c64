"""What `torch.empty` holds. Whatever writes a word, be it PyTorch, NumPy or a kernel, thereby initialises it."""

import ctypes
import mmap
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._device.regions import bitmap
from kernelmatrix._model.strides import Bytes

#: A NaN in fp32, fp16 and bf16 that no arithmetic makes.
_UNWRITTEN = 0x7FA57FA5
#: A larger tensor may be meant to stay mostly untouched, so it shares its pages until they are written.
MAX_FILLED_BYTES = 1 << 28
_PIECE = 1 << 24
_MAP_FIXED = 0x10
#: The bits of an entry of /proc/self/pagemap: present, swapped, and still the file's.
_PRESENT, _SWAPPED, _OF_A_FILE = 1 << 63, 1 << 62, 1 << 61


def fill(data: Bytes) -> None:
    _words(data)[:] = _UNWRITTEN


def filled_on_demand(size: int) -> mmap.mmap:
    """Private mappings of one small file, side by side."""
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    start, map_at = np.frombuffer(memory, np.uint8).ctypes.data, ctypes.CDLL(None, use_errno=True).mmap
    map_at.restype = ctypes.c_void_p
    map_at.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
    how = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED, _one_piece(), 0
    for offset in range(0, size, _PIECE):
        if map_at(start + offset, min(size - offset, _PIECE), *how) != start + offset:
            raise MemoryError(f"torch.empty of {size:,} bytes: {os.strerror(ctypes.get_errno())}")
    return memory


@cache
def _one_piece() -> int:
    os.write(file := os.memfd_create("unwritten"), np.full(_PIECE // 4, _UNWRITTEN, np.uint32).data)
    return file


def written_bits(data: Bytes) -> Bytes | None:
    """A region's `known`, or None if all has been written."""
    bits, whole = bitmap(data.size), data.size // 4
    written = 0
    for start in _changed_pieces(data):
        words = _words(data[start : start + _PIECE]) != _UNWRITTEN
        written += int(np.count_nonzero(words))
        own = np.packbits((words * np.uint32(0x01010101)).view(np.uint8), bitorder="little")
        bits[start // 8 : start // 8 + own.size] = own
    bits[whole // 2] |= 0xF << whole % 2 * 4  # a last part of a word has no pattern
    return None if written == whole else bits


def _changed_pieces(data: Bytes) -> Iterator[int]:
    starts = range(0, data.size, _PIECE)
    if data.size <= MAX_FILLED_BYTES:
        yield from starts
        return
    with Path("/proc/self/pagemap").open("rb") as pages:
        pages.seek(data.ctypes.data // mmap.PAGESIZE * 8)
        for start in starts:
            flags = np.frombuffer(pages.read(_PIECE // mmap.PAGESIZE * 8), np.uint64)
            if ((flags & (_PRESENT | _SWAPPED) != 0) & (flags & _OF_A_FILE == 0)).any():
                yield start


def _words(data: Bytes) -> NDArray[np.uint32]:
    return data[: data.size // 4 * 4].view(np.uint32)
