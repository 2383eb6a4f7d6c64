"""The memory that a launch may touch, and an address in it as an element of an argument."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._emulator import Fault, Region, bitmap
from kernelmatrix._model.strides import bytes_of
from kernelmatrix._torch_cuda.storages import bytes_at, device_address, exposed, state_of

#: An address further from every argument than this is not put down to one.
_NEAR = 1 << 32

#: One for each byte.
_Flags = NDArray[np.bool_]


def reachable_storages(tensors: Mapping[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
    """Each with the arguments that lie in it."""
    found: dict[int, tuple[Any, dict[str, Any]]] = {key: (storage, {}) for key, storage in exposed.items()}
    for name, tensor in tensors.items():
        storage = tensor.untyped_storage()
        found.setdefault(id(storage), (storage, {}))[1][name] = tensor
    return [entry for entry in found.values() if entry[0].nbytes() and entry[0].device.type == "cpu"]


def regions_of(tensors: Mapping[str, Any], swaps_words: Callable[[], bool], *, strict: bool) -> list[Region]:
    """Whole storages, as on a GPU. With `strict`, only what the arguments' views cover of them."""
    regions = []
    for storage, views in reachable_storages(tensors):
        state = state_of(storage)
        address, data, unwritten = state.address(storage), state.bytes(storage), state.unwritten(storage)
        name = " and ".join(views) or "a tensor whose data_ptr() was taken"
        for span, gaps in _spans(list(views.values())) if strict and views else [(slice(0, data.size), None)]:
            # A test may look at only a part of what a kernel stores, so a plain copy of unwritten bytes only warns.
            region = Region(name, address + span.start, data[span], "readwrite", is_workspace=True)
            unknown = None if unwritten is None else unwritten[span]
            if (gaps is not None or (region.address | region.data.size) % 4) and swaps_words():
                region, gaps, unknown = _in_whole_words(region, gaps, unknown)
            elif gaps is not None:
                unknown = gaps if unknown is None else unknown | gaps
            if unknown is not None:
                region = region._replace(known=bitmap(unknown.size, ~unknown))
            regions.append(region if gaps is None else region._replace(gaps=bitmap(gaps.size, gaps)))
    return _without_overlaps(regions)


def _in_whole_words(
    region: Region, gaps: _Flags | None, unknown: _Flags | None
) -> tuple[Region, _Flags, Any]:
    """The bytes that are added count as gaps, which an atomic may cover and a store may not."""
    data = region.data
    before, after = region.address % 4, -(region.address + data.size) % 4
    widened = bytes_at(data.ctypes.data - before, before + data.size + after)
    return (
        region._replace(address=region.address - before, data=widened),
        np.pad(
            np.zeros(data.size, np.bool_) if gaps is None else gaps, (before, after), constant_values=True
        ),
        None if unknown is None else np.pad(unknown, (before, after)),
    )


def _without_overlaps(regions: list[Region]) -> list[Region]:
    """Two storages may be views of one NumPy array."""
    kept: list[Region] = []
    for region in sorted(regions, key=lambda region: (region.address, -region.data.size)):
        covered = kept[-1].address + kept[-1].data.size - region.address if kept else 0
        if covered <= 0:
            kept.append(region)
        elif covered < region.data.size:
            whole = bytes_at(kept[-1].data.ctypes.data, kept[-1].data.size + region.data.size - covered)
            kept[-1] = kept[-1]._replace(data=whole, known=None, gaps=None)
    return kept


def _extent(tensor: Any) -> tuple[int, int]:
    """The bytes of its storage from its first element to past its last."""
    first, size = tensor.storage_offset(), tensor.element_size()
    last = first + sum(
        (length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )
    return first * size, (last + 1) * size


def _spans(views: Sequence[Any]) -> Iterator[tuple[slice, _Flags | None]]:
    """Each run of views that overlap, with the bytes in it that belong to none of them."""
    groups: list[list[Any]] = []
    end = 0
    for view in sorted((view for view in views if view.numel()), key=_extent):
        if not groups or _extent(view)[0] >= end:
            groups.append([])
        groups[-1].append(view)
        end = max(end, _extent(view)[1])
    for group in groups:
        start, end = _extent(group[0])[0], max(_extent(view)[1] for view in group)
        gaps = None
        if not all(view.is_contiguous() for view in group):
            gaps = np.ones(end - start, np.bool_)
            for view in group:
                low, high = _extent(view)
                size = view.element_size()
                like = np.ndarray(
                    view.shape, f"V{size}", bytes(high - low), 0, [n * size for n in view.stride()]
                )
                gaps[low - start : high - start] &= ~bytes_of(like, True)
        yield slice(start, end), gaps if gaps is not None and gaps.any() else None


def element_in_words(fault: Fault, tensors: Mapping[str, Any]) -> str | None:
    """Such as "element 100 of x, past the end of its float32[100]"."""
    if fault.address is None or not tensors:
        return None
    # A buffer instruction's offset has no sign, so a negative one points 4 GiB ahead.
    addresses = [fault.address, fault.address - 2**32] if fault.kind == "buffer-range" else [fault.address]
    places = [
        (address - device_address(tensor), name) for address in addresses for name, tensor in tensors.items()
    ]

    def distance(place: tuple[int, str]) -> tuple[int, bool]:
        offset, tensor = place[0], tensors[place[1]]
        low, high = _extent(tensor)
        outside = max(-offset, offset - (high - low) + 1, 0)
        return outside, _index(tensor, offset // tensor.element_size()) is None

    offset, name = nearest = min(places, key=distance)
    if distance(nearest)[0] >= _NEAR:
        return None
    tensor = tensors[name]
    element, kind = (
        offset // tensor.element_size(),
        f"{tensor.dtype}{list(tensor.shape)}".removeprefix("torch."),
    )
    if distance(nearest)[0]:
        return f"element {element} of {name}, {'before the start' if offset < 0 else 'past the end'} of its {kind}"
    if (index := _index(tensor, element)) is None:
        return f"element {element} of {name}, in a gap of its {kind} with the strides {list(tensor.stride())}"
    return f"element {element} of {name}, which is {name}{index} of its {kind}"


def _index(tensor: Any, element: int) -> list[int] | None:
    index = [0] * tensor.dim()
    for axis in sorted(range(tensor.dim()), key=tensor.stride, reverse=True):
        if tensor.stride(axis) and element > 0:
            index[axis] = min(element // tensor.stride(axis), tensor.shape[axis] - 1)
            element -= index[axis] * tensor.stride(axis)
    return None if element else index
