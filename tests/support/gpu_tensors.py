"""A small array library whose tensors lie on our own HIP runtime's GPU, and speak DLPack."""

import ctypes
from types import SimpleNamespace

import numpy as np

from kernelmatrix._device.gpus.gpu import gpus_of

_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_ROCM = 10


class GpuTensor:
    """NumPy writes the capsule, so that its layout is not ours to get wrong."""

    def __init__(self, array, device=0):
        self.array, self.device, self.dtype, self.streams = array, device, array.dtype, []

    @classmethod
    def of(cls, values, off=0, device=0):
        skipped = off * values.itemsize
        address = gpus_of("amd")[device].driver.allocate(max(skipped + values.nbytes, 1))
        data = np.ctypeslib.as_array((ctypes.c_uint8 * values.nbytes).from_address(address + skipped))
        array = data.view(values.dtype).reshape(values.shape)
        array[...] = values
        return cls(array, device)

    def __dlpack_device__(self):
        return _ROCM, self.device

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        (ctypes.c_int32 * 2).from_address(_pointer(capsule, b"dltensor") + 8)[:] = self.__dlpack_device__()
        return capsule

    def __array_namespace__(self):
        def empty(shape, dtype, device):
            return self.of(np.full(shape, 77, dtype), device=device)

        return SimpleNamespace(int32=np.int32, empty=empty)
