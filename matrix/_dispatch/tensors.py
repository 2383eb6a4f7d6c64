"""Other libraries' tensors: where they lie, their stream, and how to make another of their kind."""

import ctypes
import sys
from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from kernelmatrix._devices.gpu import Gpu, gpus_of
from kernelmatrix._errors import Missing

#: DLPack's DLDeviceType for CUDA, ROCm and CUDA's managed memory.
_VENDORS = {2: "nvidia", 10: "amd", 13: "nvidia"}
#: DLPack's DLDataTypeCode, as the dtype's name.
_TYPE_NAMES = {
    **{
        code: f"{kind}{{}}"
        for code, kind in {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}.items()
    },
    **dict(enumerate(("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"), 10)),
    6: "bool",
}


class View(NamedTuple):
    """A contiguous tensor on a GPU. `owner` keeps its memory alive."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    gpu: Gpu
    stream: int
    owner: object

    def to_numpy(self) -> NDArray[Any]:
        data = np.empty(prod(self.shape) * self.dtype.itemsize, np.uint8)
        for start, window in self.gpu.read(self.address, data.size, self.stream):
            data[start : start + window.size] = window
        return data.view(self.dtype).reshape(self.shape)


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

    def view(self, x: Any) -> View | None:
        """None for a tensor on the host."""
        kind, ordinal = x.__dlpack_device__() if hasattr(x, "__dlpack_device__") else (None, 0)
        if kind not in _VENDORS:
            return None
        stream = self._stream(ordinal)
        # DLPack calls CUDA's default stream 1. The producer makes that stream wait for its own work.
        capsule = x.__dlpack__(stream=stream or int(_VENDORS[kind] == "nvidia"))
        tensor = _DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        shape = tuple(tensor.shape[: tensor.ndim])
        strides = tensor.strides[: tensor.ndim] if tensor.strides and prod(shape) else ()
        if any(shape[i] > 1 and stride != prod(shape[i + 1 :]) for i, stride in enumerate(strides)):
            raise ValueError(f"a tensor of shape {shape} and strides {tuple(strides)} is not contiguous")
        dtype = _dtype(_TYPE_NAMES.get(tensor.code, f"DLPack type {tensor.code}").format(tensor.bits))
        gpu = _gpu(_VENDORS[kind], ordinal)
        return View(tensor.data + tensor.byte_offset, shape, dtype, gpu, stream, (x, capsule))

    def contiguous(self, x: Any) -> Any:
        return x

    def empty(self, like: Any, shape: Sequence[int], *, int32: bool = False) -> tuple[Any, int]:
        """A new tensor beside `like` on its GPU, and its address."""
        tensor = self._empty(like, shape, int32)
        view = self.view(tensor)
        assert view
        return tensor, view.address

    def to_numpy(self, x: Any) -> NDArray[Any]:
        """Of a tensor on the host."""
        return np.asarray(x)

    def from_numpy(self, array: NDArray[Any]) -> Any:
        return array

    def _stream(self, ordinal: int) -> int:
        return 0

    def _empty(self, like: Any, shape: Sequence[int], int32: bool) -> Any:
        if not hasattr(like, "__array_namespace__"):
            raise TypeError(
                f"cannot make a result like this {type(like).__name__}: it lacks __array_namespace__"
            )
        space = like.__array_namespace__()
        return space.empty(shape, dtype=space.int32 if int32 else like.dtype, device=like.device)


class _CuPy(Library):
    has_stream = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def contiguous(self, x: Any) -> Any:
        with x.device:
            return x if x.flags.c_contiguous else x.copy()

    def _stream(self, ordinal: int) -> int:
        return int(self._cupy.cuda.get_current_stream(ordinal).ptr)

    def _empty(self, like: Any, shape: Sequence[int], int32: bool) -> Any:
        with like.device:
            return self._cupy.empty(shape, np.int32 if int32 else like.dtype)


class _Torch(Library):
    """Asks the tensor itself for what DLPack would carry: its `__dlpack__` costs more than the launch."""

    has_stream = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._vendor = "amd" if torch.version.hip else "nvidia"

    def view(self, x: Any) -> View | None:
        if x.requires_grad and self._torch.is_grad_enabled():
            raise ValueError("the tensor requires a gradient, and these kernels give none; pass x.detach()")
        if not x.is_cuda:
            return None
        if not x.is_contiguous():
            raise ValueError(f"a tensor of shape {tuple(x.shape)} and strides {x.stride()} is not contiguous")
        ordinal = x.get_device()
        # The code that torch.compile generates gets its stream the same way.
        stream = self._torch._C._cuda_getCurrentRawStream(ordinal)
        return View(x.data_ptr(), x.shape, _dtype(x.dtype), _gpu(self._vendor, ordinal), stream, x)

    def contiguous(self, x: Any) -> Any:
        return x.contiguous()

    def empty(self, like: Any, shape: Sequence[int], *, int32: bool = False) -> tuple[Any, int]:
        tensor = like.new_empty(*shape, dtype=self._torch.int32) if int32 else like.new_empty(*shape)
        return tensor, tensor.data_ptr()

    def to_numpy(self, x: Any) -> NDArray[Any]:
        # By way of integers, as PyTorch gives NumPy no bf16 or fp8.
        return np.asarray(x.detach().view(self._integer(x.element_size()))).view(_dtype(x.dtype))

    def from_numpy(self, array: NDArray[Any]) -> Any:
        integers = self._torch.from_numpy(array.view(f"i{array.itemsize}"))
        return integers.view(getattr(self._torch, array.dtype.name))

    def _integer(self, nbytes: int) -> Any:
        return getattr(self._torch, f"int{8 * nbytes}")


def library_of(tensor: object) -> Library:
    kind: type = type(tensor)
    return _library(kind)


@cache
def _library(kind: type) -> Library:
    for name, base, library in (("torch", "Tensor", _Torch), ("cupy", "ndarray", _CuPy)):
        if name in sys.modules and issubclass(kind, getattr(sys.modules[name], base)):
            return library(sys.modules[name])
    return Library()


@cache
def _dtype(kind: object) -> np.dtype[Any]:
    name = str(kind).removeprefix("torch.")
    try:
        return np.dtype(getattr(ml_dtypes, name, name))
    except TypeError:
        raise ValueError(f"dtype {name} is not supported") from None


def _gpu(vendor: str, ordinal: int) -> Gpu:
    gpus = gpus_of(vendor)
    if ordinal >= len(gpus):
        raise Missing(f"the tensor is on {vendor} GPU {ordinal}, which its driver does not list.")
    return gpus[ordinal]
