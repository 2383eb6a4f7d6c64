"""The one place where arrays become the emulator's memory, and where that memory is put back as it was."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from kernelmatrix._device.emulator.module import Module, Region
from kernelmatrix._model.launch import Tensor
from kernelmatrix._model.strides import Bytes, bytes_of, gaps_of, memory_of

_FIRST_ADDRESS = 0x7000_0000_0000
#: So far apart that no 32-bit offset from one tensor lands in the next.
_SPACING = 1 << 36


def bitmap(size: int, flags: NDArray[np.bool_] | None = None) -> Bytes:
    """A bit for each of `size` bytes, as km_region has them."""
    bits = np.zeros(8 * (size // 64 + 2), np.uint8)
    if flags is not None:
        bits[: -(-size // 8)] = np.packbits(flags, bitorder="little")
    return bits


def held_to(region: Region, views: Sequence[NDArray[Any]]) -> Region:
    """The region, of which a kernel is given only these arrays. It takes time by their size, and not by its own."""
    if any(view.flags.forc and view.nbytes == region.data.size for view in views):
        return region
    start = region.data.ctypes.data
    bounds = [(low - start, high - start) for low, high in map(byte_bounds, views)]
    begin, end = min(low for low, _ in bounds), max(high for _, high in bounds)
    if any(bound == (begin, end) and _is_dense(view) for view, bound in zip(views, bounds, strict=True)):
        return (
            region if end - begin == region.data.size else region._replace(views_begin=begin, views_end=end)
        )
    bits = bitmap(end - begin)
    for view, (low, _) in zip(views, bounds, strict=True):
        first, skipped = divmod(low - begin, 8)
        own = np.packbits(bytes_of(_once_each(view), True, skipped), bitorder="little")
        bits[first : first + own.size] |= own
    return region._replace(views_begin=begin, views_end=end, in_views=bits)


def _once_each(view: NDArray[Any]) -> NDArray[Any]:
    """Without the repeats of a broadcast."""
    return view[tuple(slice(None if stride else 1) for stride in view.strides)] if view.ndim else view


def _is_dense(view: NDArray[Any]) -> bool:
    view = _once_each(view)
    return bool(view.transpose(np.argsort(view.strides)).flags.f_contiguous)


def place_tensors(
    tensors: Mapping[str, Tensor], misaligned: Mapping[str, int], *, lasting: bool
) -> tuple[dict[str, int], list[Region]]:
    """The address and the region of each that a launch points to.

    A `lasting` region remembers from launch to launch what has been written.
    """
    addresses: dict[str, int] = {}
    regions: list[Region] = []
    for name, tensor in tensors.items():
        if name in misaligned or tensor.access == "workspace":
            start = _FIRST_ADDRESS + len(regions) * _SPACING
            addresses[name] = start + misaligned.get(name, 0) * tensor.array.itemsize
            regions.append(_region(name, addresses[name], tensor, lasting))
    return addresses, regions


def _region(name: str, address: int, tensor: Tensor, lasting: bool) -> Region:
    """`address` is the first element's."""
    array, access, optional, views = tensor
    memory, first = memory_of(array)
    if access == "workspace":
        return Region(name, address, memory, "readwrite", is_workspace=True, known=bitmap(memory.size))
    region = Region(name, address - first, memory, access)
    if lasting and access == "write":
        region = region._replace(known=bitmap(memory.size))
    if (gaps := gaps_of(array)) is not None:
        views = [array]
        region = region._replace(optional=bitmap(memory.size, gaps))
        if access != "write":  # a GPU gets the elements alone
            region = region._replace(known=bitmap(memory.size, ~gaps))
    if optional is not None:
        region = region._replace(optional=bitmap(memory.size, ~bytes_of(array, ~optional)))
    return held_to(region, views) if views else region


class Snapshot:
    """All that a launch can change, as it was before it. With `whole`, that goes beyond the views."""

    def __init__(self, module: Module, regions: Sequence[Region], *, whole: bool) -> None:
        self._module, self._variables = module, module.variables
        self._arrays: list[Bytes] = []
        self._before: list[Bytes] = []
        for region in regions:
            data = region.data if whole else region.data[region.views_begin : region.views_end or None]
            for array in (None if region.access == "read" else data, region.known):
                if array is not None:
                    self._arrays.append(array)
                    self._before.append(array.copy())

    def rewind(self) -> list[Any]:
        """Returns what it undid."""
        undone = [self._module.variables, *(array.copy() for array in self._arrays)]
        self.restore([self._variables, *self._before])
        return undone

    def restore(self, state: Sequence[Any]) -> None:
        self._module.variables = state[0]
        for array, content in zip(self._arrays, state[1:], strict=False):
            array[:] = content

    @staticmethod
    def differ(one: Sequence[Any], other: Sequence[Any]) -> bool:
        return one[0] != other[0] or not all(map(np.array_equal, one[1:], other[1:]))
