"""Other libraries' tensors: where they lie, their stream, and how to make another of their kind."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.errors import Missing
from kernelmatrix._device.gpus.gpu import Gpu, gpus_of

#: DLPack's DLDeviceType for CUDA, ROCm and CUDA's managed memory.
_VENDORS: dict[object, str] = {2: "nvidia", 10: "amd", 13: "nvidia"}
#: DLPack's DLDataTypeCode, as the dtype's name.
_TYPE_NAMES = {
    **{
        code: f"{kind}{{}}"
        for code, kind in {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}.items()
    },
    **dict(enumerate(("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"), 10)),
    6: "bool",
}

#: What stays the same from one call to the next: the shape, the library's own dtype, the vendor and its GPU.
Kind = tuple[tuple[int, ...], object, str, int]
#: A contiguous tensor on a GPU: its address, its stream, its kind, and what keeps its memory alive. Every call
#: of `kernelmatrix.pool` makes one, and a plain tuple is the quickest to make.
Found = tuple[int, int, Kind, object]
#: Makes a tensor beside the given one on its GPU, and returns it with its address.
Allocator = Callable[[Any], tuple[Any, int]]


class View(NamedTuple):
    """A contiguous tensor on a GPU. `owner` keeps its memory alive."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    gpu: Gpu
    stream: int
    owner: object
    #: It is its transpose that is contiguous, as with a matrix that is stored by columns.
    transposed: bool = False

    @classmethod
    def of(cls, found: Found) -> "View":
        address, stream, (shape, dtype, vendor, ordinal), owner = found
        return cls(address, tuple(shape), _dtype(dtype), _gpu(vendor, ordinal), stream, owner)

    def to_numpy(self) -> NDArray[Any]:
        data = np.empty(prod(self.shape) * self.dtype.itemsize, np.uint8)
        for start, window in self.gpu.read(self.address, data.size, self.stream):
            data[start : start + window.size] = window
        return data.view(self.dtype).reshape(self.shape, order="F" if self.transposed else "C")

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes, as NumPy's."""
        inner = (
            self.shape[:axis] if self.transposed else self.shape[axis + 1 :]
            for axis in range(len(self.shape))
        )
        return tuple(prod(sizes) * self.dtype.itemsize for sizes in inner)


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Library:
    """Any library with DLPack and the array API. It names no stream, so its callers wait for the kernel."""

    has_stream = False

    def find(self, x: Any, may_copy: bool = False) -> Found | None:
        """None for a tensor on the host. One that is not contiguous is refused, or copied where that is possible."""
        device, ordinal = x.__dlpack_device__() if hasattr(x, "__dlpack_device__") else (None, 0)
        if not (vendor := _VENDORS.get(device)):
            return None
        # DLPack calls CUDA's default stream 1. The producer makes that stream wait for its own work.
        capsule = x.__dlpack__(stream=int(vendor == "nvidia"))
        tensor = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        shape = tuple(tensor.shape[: tensor.ndim])
        strides = tensor.strides[: tensor.ndim] if tensor.strides and prod(shape) else ()
        if any(shape[i] > 1 and stride != prod(shape[i + 1 :]) for i, stride in enumerate(strides)):
            raise _not_contiguous(shape, strides)
        dtype = _TYPE_NAMES.get(tensor.code, f"DLPack type {tensor.code}").format(tensor.bits)
        return tensor.data + tensor.byte_offset, 0, (shape, dtype, vendor, ordinal), (x, capsule)

    def allocator(self, x: Any, shape: tuple[int, ...], *, int32: bool = False) -> Allocator:
        """For tensors of the type and kind of `x`. It keeps no hold on `x`."""
        if not hasattr(x, "__array_namespace__"):
            raise TypeError(
                f"cannot make a result like this {type(x).__name__}: it lacks __array_namespace__"
            )

        def allocate(like: Any) -> tuple[Any, int]:
            space = like.__array_namespace__()
            tensor = space.empty(shape, dtype=space.int32 if int32 else like.dtype, device=like.device)
            found = self.find(tensor)
            assert found
            return tensor, found[0]

        return allocate

    def to_numpy(self, x: Any) -> NDArray[Any]:
        """Of a tensor on the host."""
        return np.asarray(x)

    def from_numpy(self, array: NDArray[Any]) -> Any:
        return array


class _CuPy(Library):
    """Asks the array itself for what DLPack would carry: the exchange costs more than the launch."""

    has_stream = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self._vendor = "amd" if cupy.cuda.runtime.is_hip else "nvidia"
        self._stream = cupy.cuda.get_current_stream

    def find(self, x: Any, may_copy: bool = False) -> Found | None:
        if not x.flags.c_contiguous:
            if not may_copy:
                raise _not_contiguous(x.shape, [stride // x.itemsize for stride in x.strides])
            with x.device:
                x = x.copy()
        memory = x.data
        ordinal = memory.device_id
        return memory.ptr, self._stream(ordinal).ptr, (x.shape, x.dtype, self._vendor, ordinal), x

    def allocator(self, x: Any, shape: tuple[int, ...], *, int32: bool = False) -> Allocator:
        empty = partial(self._cupy.ndarray, shape, np.dtype(np.int32) if int32 else x.dtype)
        ordinal, current_gpu = x.data.device_id, self._cupy.cuda.runtime.getDevice

        def allocate(like: Any) -> tuple[Any, int]:
            if current_gpu() == ordinal:
                array = empty()
            else:
                with like.device:
                    array = empty()
            return array, array.data.ptr

        return allocate


class _Torch(Library):
    """Asks the tensor itself too. It gets streams and memory as the code that torch.compile generates does."""

    has_stream = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._vendor = "amd" if torch.version.hip else "nvidia"

    def find(self, x: Any, may_copy: bool = False) -> Found | None:
        if x.requires_grad and self._torch.is_grad_enabled():
            raise ValueError("the tensor requires a gradient, and these kernels give none; pass x.detach()")
        if not x.is_cuda:
            return None
        if not x.is_contiguous():
            if not may_copy:
                raise _not_contiguous(x.shape, x.stride())
            x = x.contiguous()
        ordinal = x.get_device()
        stream = self._torch._C._cuda_getCurrentRawStream(ordinal)
        return x.data_ptr(), stream, (x.shape, x.dtype, self._vendor, ordinal), x

    def allocator(self, x: Any, shape: tuple[int, ...], *, int32: bool = False) -> Allocator:
        torch, dtype = self._torch, self._torch.int32 if int32 else x.dtype
        strides = tuple(prod(max(size, 1) for size in shape[i + 1 :]) for i in range(len(shape)))
        # This takes half the time of `new_empty`, but makes only plain tensors, and on the current GPU.
        empty = partial(torch._C._dynamo.guards._empty_strided_cuda, shape, strides, dtype)
        ordinal, current_gpu = x.get_device() if type(x) is torch.Tensor else None, torch._C._cuda_getDevice

        def allocate(like: Any) -> tuple[Any, int]:
            tensor = empty() if current_gpu() == ordinal else like.new_empty(shape, dtype=dtype)
            return tensor, tensor.data_ptr()

        return allocate

    def to_numpy(self, x: Any) -> NDArray[Any]:
        # By way of integers, as PyTorch gives NumPy no bf16 or fp8.
        return np.asarray(x.detach().view(self._integer(x.element_size()))).view(_dtype(x.dtype))

    def from_numpy(self, array: NDArray[Any]) -> Any:
        integers = self._torch.from_numpy(array.view(f"i{array.itemsize}"))
        return integers.view(getattr(self._torch, array.dtype.name))

    def _integer(self, nbytes: int) -> Any:
        return getattr(self._torch, f"int{8 * nbytes}")


@cache
def library_of(tensor_type: type) -> Library:
    for name, base, library in (("torch", "Tensor", _Torch), ("cupy", "ndarray", _CuPy)):
        if name in sys.modules and issubclass(tensor_type, getattr(sys.modules[name], base)):
            return library(sys.modules[name])
    return Library()


def _not_contiguous(shape: Sequence[int], strides: Sequence[int]) -> ValueError:
    return ValueError(f"a tensor of shape {tuple(shape)} and strides {tuple(strides)} is not contiguous")


def _dtype(given: object) -> np.dtype[Any]:
    name = str(given).removeprefix("torch.")
    try:
        return np.dtype(getattr(ml_dtypes, name, name))
    except TypeError:
        raise ValueError(f"dtype {name} is not supported") from None


def _gpu(vendor: str, ordinal: int) -> Gpu:
    gpus = gpus_of(vendor)
    if ordinal >= len(gpus):
        raise Missing(f"the tensor is on {vendor} GPU {ordinal}, which its driver does not list.")
    return gpus[ordinal]
