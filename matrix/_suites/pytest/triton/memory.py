"""The memory that a launch may touch, and an address in it as an element of an argument."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kernelmatrix._device.emulator.module import Region
from kernelmatrix._device.regions import held_to
from kernelmatrix._model.findings import Finding
from kernelmatrix._suites.pytest.torch_cuda.storages import (
    bytes_at,
    device_address,
    exposed_at,
    extent_of,
    state_of,
)

#: An address further from every argument than this is not put down to one.
_NEAR = 1 << 32

#: About a launch. It takes time to answer, so it is asked only where that matters.
_Question = Callable[[], bool]


def storages_of(tensors: Mapping[str, Any]) -> dict[int, tuple[Any, dict[str, Any]]]:
    """By its id, each with the arguments that lie in it."""
    found: dict[int, tuple[Any, dict[str, Any]]] = {}
    for name, tensor in tensors.items():
        if tensor.numel():
            storage = tensor.untyped_storage()
            found.setdefault(id(storage), (storage, {}))[1][name] = tensor
    return found


def regions_of(tensors: Mapping[str, Any], swaps_words: _Question, has_pointers: _Question) -> list[Region]:
    return _without_overlaps(
        [_region(*each, swaps_words, has_pointers) for each in storages_of(tensors).values()]
    )


def region_at(address: int, swaps_words: _Question) -> Region | None:
    """For a pointer that is no argument. Only a kernel that follows one pays for it."""
    return (
        None if (storage := exposed_at(address)) is None else _region(storage, {}, swaps_words, lambda: True)
    )


def _region(
    storage: Any, tensors: Mapping[str, Any], swaps_words: _Question, has_pointers: _Question
) -> Region:
    """The whole storage, held to these views and to those whose address the test may have handed to the kernel."""
    state = state_of(storage)
    address, data = state.address(storage), state.bytes(storage)
    views = [] if tensors else [data]
    for tensor in tensors.values():
        size = tensor.element_size()
        strides = [stride * size for stride in tensor.stride()]
        views.append(np.ndarray(tensor.shape, f"V{size}", data, tensor.storage_offset() * size, strides))
    if (
        state.taken
        and state.taken not in map(extent_of, tensors.values())
        and (not state.on_gpu or has_pointers())
    ):
        views.append(data[slice(*state.taken)])
    name = " and ".join(tensors) or "a tensor whose data_ptr() was taken"
    # A test may look at only a part of what a kernel stores, so a plain copy of unwritten bytes only warns.
    region = held_to(Region(name, address, data, "readwrite", is_workspace=True), views)
    if (region.views_end or (address | data.size) % 4) and swaps_words():
        before, after = address % 4, -(address + data.size) % 4
        widened = bytes_at(data.ctypes.data - before, before + data.size + after)
        region = held_to(region._replace(address=address - before, data=widened, whole_words=True), views)
    # What torch.empty made starts at a whole word, so its bits fit a widened region too.
    return region._replace(known=state.written_bits(storage))


def _without_overlaps(regions: list[Region]) -> list[Region]:
    """Two storages may be views of one NumPy array."""
    kept: list[Region] = []
    for region in sorted(regions, key=lambda region: (region.address, -region.data.size)):
        if kept and (covered := kept[-1].address + kept[-1].data.size - region.address) > 0:
            first = kept.pop()
            whole = bytes_at(first.data.ctypes.data, first.data.size + max(region.data.size - covered, 0))
            region = Region(first.name, first.address, whole, "readwrite", is_workspace=True)
        kept.append(region)
    return kept


def element_in_words(fault: Finding, tensors: Mapping[str, Any]) -> str | None:
    """Such as "element 100 of x, past the end of its float32[100]"."""
    if fault.address is None or not tensors:
        return None
    # A buffer instruction's offset has no sign, so a negative one points 4 GiB ahead.
    addresses = [fault.address, fault.address - 2**32] if fault.check == "buffer-range" else [fault.address]
    places = [
        (address - device_address(tensor), name) for address in addresses for name, tensor in tensors.items()
    ]

    def distance(place: tuple[int, str]) -> tuple[int, bool]:
        offset, tensor = place[0], tensors[place[1]]
        low, high = extent_of(tensor)
        outside = max(-offset, offset - (high - low) + 1, 0)
        return outside, _index(tensor, offset // tensor.element_size()) is None

    offset, name = nearest = min(places, key=distance)
    if distance(nearest)[0] >= _NEAR:
        return None
    tensor = tensors[name]
    element = offset // tensor.element_size()
    kind = f"{tensor.dtype}{list(tensor.shape)}".removeprefix("torch.")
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
