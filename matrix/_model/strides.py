"""The memory under a strided array: every byte from its lowest element to its highest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
_BYTE = np.dtype(np.uint8)


def _extent(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, int]:
    """Where in that memory the first element lies, and its size."""
    if 0 in shape:
        return 0, 0
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return -sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + itemsize


def memory_of(array: NDArray[Any]) -> tuple[Bytes, int]:
    """A view of it, and where in it the first element lies."""
    if array.flags.c_contiguous:
        return array.ravel().view(_BYTE), 0
    first, size = _extent(array.shape, array.strides, array.itemsize)
    lowest = array[tuple(slice(-1, None) if stride < 0 else slice(1) for stride in array.strides)]
    return as_strided(lowest.reshape(1).view(np.uint8), (size,), (1,)), first


def bytes_of(array: NDArray[Any], elements: NDArray[np.bool_] | bool, before: int = 0) -> NDArray[np.bool_]:
    """For each byte of its memory, whether it belongs to one of these elements. `before` adds bytes in front."""
    first, size = _extent(array.shape, array.strides, array.itemsize)
    flags = np.zeros(before + size, bool)
    if size:
        shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
        np.ndarray(shape, bool, flags, before + first, strides)[...] = np.asarray(elements)[..., np.newaxis]
    return flags


def gaps_of(array: NDArray[Any]) -> NDArray[np.bool_] | None:
    """The bytes of its memory that belong to no element. None if there are none."""
    if array.flags.c_contiguous:
        return None
    gaps = ~bytes_of(array, True)
    return gaps if gaps.any() else None


def blank_like(array: NDArray[Any]) -> NDArray[Any]:
    """Read-only zeros with its strides, which take no memory."""
    first, size = _extent(array.shape, array.strides, array.itemsize)
    return np.ndarray(array.shape, array.dtype, bytes(size), first, array.strides)


def copy_with_strides(values: NDArray[Any], like: NDArray[Any]) -> NDArray[Any]:
    """A copy of `values` whose strides, counted in elements, are those of `like`."""
    if like.flags.c_contiguous:
        return values.copy()
    strides = [stride * values.itemsize // like.itemsize for stride in like.strides]
    first, size = _extent(values.shape, strides, values.itemsize)
    copy: NDArray[Any] = np.ndarray(values.shape, values.dtype, np.zeros(size, np.uint8), first, strides)
    copy[...] = values
    return copy
