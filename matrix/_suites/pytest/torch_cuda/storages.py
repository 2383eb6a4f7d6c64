"""What we know of each storage: whether it counts as the GPU's, its address there, and whether it was filled."""

import weakref
from collections import deque
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._suites.pytest.torch_cuda import pattern

torch: Any = import_module("torch")

#: Above every host address, and so far apart that no 32-bit offset from one storage lands in the next.
_FIRST_ADDRESS, _SPACING = 1 << 47, 1 << 33
#: The one that has been free the longest is used first, so that a stale pointer reaches nothing.
_free_addresses = deque(range(_FIRST_ADDRESS + _SPACING, 1 << 48, _SPACING))

#: The storages whose address a test has asked for, as a kernel may get it in a table of pointers. Those that have
#: an address on the device are kept by it, and the others by their id.
_exposed: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()


class State:
    __slots__ = ("_address", "_bytes", "_host_address", "may_be_unwritten", "on_gpu", "taken")

    def __init__(self, *, on_gpu: bool) -> None:
        self.on_gpu, self.may_be_unwritten = on_gpu, False
        #: The bytes that span the views whose address a test has asked for.
        self.taken: tuple[int, int] | None = None
        self._address = self._host_address = 0
        self._bytes: NDArray[np.uint8] = np.zeros(0, np.uint8)

    def address(self, storage: Any) -> int:
        """Where a kernel finds it. A storage that is not the GPU's keeps the address that the test sees."""
        if not self._address and self.on_gpu and _free_addresses and 0 < storage.nbytes() <= _SPACING // 2:
            self._address = _free_addresses.popleft()
            weakref.finalize(storage, _free_addresses.append, self._address).atexit = False
        return self._address or host_address(storage)

    def bytes(self, storage: Any) -> NDArray[np.uint8]:
        """It is valid while the storage lives, and is not resized."""
        address, size = host_address(storage), storage.nbytes()
        if (address, size) != (self._host_address, self._bytes.size):
            self._host_address = address
            self._bytes = bytes_at(address, size)
        return self._bytes

    def written_bits(self, storage: Any) -> NDArray[np.uint8] | None:
        bits = pattern.written_bits(self.bytes(storage)) if self.may_be_unwritten else None
        self.may_be_unwritten = bits is not None
        return bits


def mark_unwritten(tensor: Any, *, on_gpu: bool) -> None:
    """For a tensor that has just been made. A large one gets another storage."""
    storage = tensor.untyped_storage()
    if is_large := storage.nbytes() > pattern.MAX_FILLED_BYTES:
        memory = pattern.filled_on_demand(storage.nbytes())
        storage = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
        with torch.no_grad():
            tensor.set_(storage, 0, tensor.shape, tensor.stride())
    state = state_of(storage, on_gpu=on_gpu)
    state.may_be_unwritten = storage.nbytes() >= 4
    if state.may_be_unwritten and not is_large:
        pattern.fill(state.bytes(storage))


def bytes_at(address: int, size: int) -> NDArray[np.uint8]:
    """Of the host's memory."""
    interface = {"data": (address, False), "shape": (size,), "typestr": "|u1", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


host_address = torch._C.StorageBase.data_ptr


def storage_of(tensor: Any) -> Any:
    """None for a tensor that has no memory of its own on the host, such as a sparse or a meta one."""
    try:
        return (
            tensor.untyped_storage() if tensor.is_cpu and type(tensor).__torch_dispatch__ is _PLAIN else None
        )
    except RuntimeError:
        return None


_PLAIN = torch.Tensor.__torch_dispatch__


def state_of(storage: Any, *, on_gpu: bool = False) -> State:
    """`on_gpu` counts only for a storage that has not been seen before."""
    state: State | None = storage.__dict__.get("_kernelmatrix")
    if state is None:
        state = storage._kernelmatrix = State(on_gpu=on_gpu)
    return state


def expose(storage: Any, extent: tuple[int, int]) -> None:
    state = state_of(storage)
    low, high = state.taken or extent
    state.taken = min(low, extent[0]), max(high, extent[1])
    address = state.address(storage)
    _exposed[address if is_device_address(address) else id(storage)] = storage


def is_device_address(number: Any) -> Any:
    """Of an int, or of each element of a tensor."""
    return number // _FIRST_ADDRESS == 1


def exposed_storages() -> list[Any]:
    return [storage for storage in _exposed.values() if storage.device.type == "cpu"]


def exposed_at(address: int) -> Any:
    """The exposed storage that holds it, or None."""
    near = [_exposed.get(address - address % _SPACING)] if is_device_address(address) else exposed_storages()
    return next(
        (s for s in near if s is not None and 0 <= address - state_of(s).address(s) < s.nbytes()), None
    )


def extent_of(tensor: Any) -> tuple[int, int]:
    """The bytes of its storage from its first element to past its last."""
    first, size = tensor.storage_offset(), tensor.element_size()
    last = first + sum(
        (length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )
    return first * size, (last + 1) * size


def device_address(tensor: Any) -> int:
    storage = tensor.untyped_storage()
    if not tensor.numel():
        return 0
    return int(state_of(storage).address(storage) + tensor.storage_offset() * tensor.element_size())
