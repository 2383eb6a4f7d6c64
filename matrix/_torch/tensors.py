"""Tensors as the emulator needs them: which bytes of an allocation they cover, and an address as an element of one."""

import ctypes
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._device.emulator.module import Region
from kernelmatrix._device.regions import held_to
from kernelmatrix._model.findings import Finding
from kernelmatrix._torch.library import torch

#: An address further than this from every argument of a launch, or from every variable, is not put down to one.
_NEAR_AN_ARGUMENT, _NEAR_A_VARIABLE = 1 << 32, 1 << 12
#: A larger tensor is not taken for a table of pointers.
_MOST_TABLE_BYTES = 1 << 20


def tensors_in(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Those on the device, each with a name such as `x`, `pointers[1]` or `descriptor.base`."""
    for name, value in values.items():
        if isinstance(value, torch.Tensor):
            if value.is_cuda and type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
                yield name, value
        elif isinstance(value, tuple | list):
            yield from tensors_in({f"{name}[{number}]": member for number, member in enumerate(value)})
        elif type(value).__name__ in ("TensorWrapper", "TensorDescriptor"):  # Triton's
            yield from tensors_in({f"{name}.base": value.base})


def storages_of(tensors: Mapping[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
    """Each with the tensors that lie in it."""
    found: dict[int, tuple[Any, dict[str, Any]]] = {}
    for name, tensor in tensors.items():
        if tensor.numel():
            storage = tensor.untyped_storage()
            found.setdefault(id(storage), (storage, {}))[1][name] = tensor
    return list(found.values())


def bytes_of(storage: Any) -> NDArray[np.uint8]:
    """The device's memory lies at the same address on the host. No check sees an access through this."""
    return np.frombuffer((ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr()), np.uint8)


def views_of(arguments: Mapping[str, Any]) -> list[int]:
    """The words of km_launch's `views`, for the storages that a kernel's arguments cover only in part."""
    tensors, words = dict(tensors_in(arguments)), []
    if all(
        each.is_contiguous() and each.nbytes == each.untyped_storage().nbytes() for each in tensors.values()
    ):
        return []
    for storage, own in storages_of(tensors):
        data = bytes_of(storage)
        region = held_to(
            Region("", storage.data_ptr(), data, "readwrite"), [_array(each, data) for each in own.values()]
        )
        if region.views_end and not _points_into(region, arguments, tensors):
            bits = [] if region.in_views is None else region.in_views.view(np.uint64).tolist()
            words += [region.address, region.views_begin, region.views_end, len(bits), *bits]
    return words


def _array(tensor: Any, data: NDArray[np.uint8]) -> NDArray[Any]:
    size = tensor.element_size()
    return np.ndarray(
        tensor.shape,
        f"V{size}",
        data,
        tensor.storage_offset() * size,
        [stride * size for stride in tensor.stride()],
    )


def _points_into(region: Region, arguments: Mapping[str, Any], tensors: Mapping[str, Any]) -> bool:
    """The kernel is given another way into the storage: a number, or an entry of a table."""
    low, high = region.address, region.address + region.data.size
    if any(isinstance(value, int) and low <= value < high for value in arguments.values()):
        return True
    kinds = torch.int64, torch.uint64, torch.int8, torch.uint8
    storages = (each.untyped_storage() for each in tensors.values() if each.dtype in kinds)
    tables = (bytes_of(each) for each in storages if 0 < each.nbytes() <= _MOST_TABLE_BYTES)
    entries = (table[: table.size // 8 * 8].view(np.uint64) for table in tables)
    return any(((low <= each) & (each < high)).any() for each in entries)


def element_of_a_variable(finding: Finding, frame: FrameType) -> str | None:
    """For a launch that says nothing of its tensors, such as an extension's."""
    return element_in_words(finding, dict(tensors_in(frame.f_locals)), _NEAR_A_VARIABLE)


def element_in_words(fault: Finding, tensors: Mapping[str, Any], near: int = _NEAR_AN_ARGUMENT) -> str | None:
    """Such as "element 100 of x, past the end of its float32[100]"."""
    if fault.address is None or not tensors:
        return None
    # A buffer instruction's offset has no sign, so a negative one points 4 GiB ahead.
    addresses = [fault.address, fault.address - 2**32] if fault.check == "buffer-range" else [fault.address]
    places = [
        (address - tensor.data_ptr(), name) for address in addresses for name, tensor in tensors.items()
    ]

    def distance(place: tuple[int, str]) -> tuple[int, bool]:
        offset, tensor = place[0], tensors[place[1]]
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        outside = max(-offset, offset + 1 - (last + 1) * tensor.element_size(), 0)
        return outside, _index(tensor, offset // tensor.element_size()) is None

    offset, name = nearest = min(places, key=distance)
    if distance(nearest)[0] >= near:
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
