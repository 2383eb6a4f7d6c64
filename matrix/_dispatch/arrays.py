"""A caller's NumPy arrays as a launch's tensors. Arrays that share memory on the host do so on the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from kernelmatrix._device.arguments import ArgumentMismatch, describe_parameter
from kernelmatrix._device.cpp_types import can_stand_for, dtype_of
from kernelmatrix._model.launch import Inside, Kernel, Tensor
from kernelmatrix._model.strides import memory_of

#: No access is wider, so a view such as x[1:] is as misaligned for the kernel as it would be on a GPU.
_ALIGNMENT = 16


def place_arrays(given: Sequence[Any]) -> tuple[list[Any], dict[str, Tensor]]:
    """The arguments with a pointer for each array, and the tensors behind those."""
    args, tensors = [0 if arg is None else arg for arg in given], {}
    for position, arg in enumerate(args):
        if (
            not isinstance(arg, int | float | np.generic | np.ndarray)
            or getattr(arg, "dtype", None) == np.object_
        ):
            raise TypeError(
                f"argument {position + 1} is a {type(arg).__name__}. Pass a NumPy array, a number or None."
            )
    for positions in _sharing_memory(given):
        name = " and ".join(f"argument {position + 1}" for position in sorted(positions))
        arrays = [given[position] for position in positions]
        whole = arrays[0] if len(arrays) == 1 else _covering(arrays)
        writable = any(array.flags.writeable for array in arrays)
        tensors[name] = Tensor(whole, "readwrite" if writable else "read", views=arrays if arrays[1:] else ())
        start = whole.ctypes.data
        for position, array in zip(positions, arrays, strict=True):
            args[position] = Inside(
                name, start % _ALIGNMENT // whole.itemsize, offset=array.ctypes.data - start
            )
    return args, tensors


def _sharing_memory(given: Sequence[Any]) -> list[list[int]]:
    """The positions of the arrays, in groups. The first of each lies lowest."""
    bounds = sorted((*byte_bounds(arg), at) for at, arg in enumerate(given) if isinstance(arg, np.ndarray))
    groups: list[list[int]] = []
    end = 0
    for low, high, position in bounds:
        if low >= end:
            groups.append([])
        groups[-1].append(position)
        end = max(end, high)
    return groups


def _covering(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Their bytes, from a writable one if there is one."""
    low, high = byte_bounds(arrays[0])[0], max(byte_bounds(array)[1] for array in arrays)
    memory, _ = memory_of(max(arrays, key=lambda array: array.flags.writeable))
    lowest = as_strided(memory, (2,), (low - memory.ctypes.data,))[1:]
    return as_strided(lowest, (high - low,), (1,))


def check_element_types(kernel: Kernel, given: Sequence[Any]) -> None:
    """NumPy makes float64 and int64 unless it is told otherwise, and a kernel would read either as noise."""
    for position, (cpp_type, arg) in enumerate(zip(kernel.types or (), given, strict=False)):
        wanted = (
            dtype_of(cpp_type.removesuffix("*")) if isinstance(arg, np.ndarray) and "*" in cpp_type else None
        )
        if wanted is None or (wanted.itemsize == 1 and wanted.kind != "b"):  # bytes may be anything
            continue
        if not can_stand_for(arg.dtype, wanted):
            raise ArgumentMismatch(
                f"{describe_parameter(kernel, position)} takes an array of {wanted}, and got one of {arg.dtype}"
            )
