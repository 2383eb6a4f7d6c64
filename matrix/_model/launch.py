"""How a kernel is launched, apart from the memory that it is launched on."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Pointer:
    """The device address of a named input or output, `misalign` elements past a 256-byte boundary."""

    name: str
    misalign: int = 0


@dataclass(frozen=True, kw_only=True)
class Launch:
    """`grid` counts workgroups and `block` threads, on up to three axes; `lds` is dynamic LDS in bytes.

    `args` are the kernel's parameters, or the members of its one struct, in order: a Pointer, a NumPy scalar
    such as `np.int32(7)`, or a NumPy array for a member array. A null pointer is `np.uint64(0)`.
    """

    grid: int | Sequence[int]
    block: int | Sequence[int]
    args: Sequence[Pointer | np.generic | NDArray[Any]]
    lds: int = 0


@dataclass(frozen=True)
class CodeObject:
    """A linked code object or cubin, and the symbol of one kernel in it."""

    image: bytes
    symbol: str


def three_axes(extent: int | Sequence[int]) -> tuple[int, int, int]:
    x, y, z, *_ = (*extent, 1, 1) if isinstance(extent, Sequence) else (extent, 1, 1)
    return int(x), int(y), int(z)


def pointers(launch: Launch) -> dict[str, Pointer]:
    return {arg.name: arg for arg in launch.args if isinstance(arg, Pointer)}


def pack_args(launch: Launch, addresses: Mapping[str, int]) -> bytes:
    """The arguments as a C struct lays them out, each at its natural alignment, without tail padding."""
    packed = bytearray()
    for arg in launch.args:
        if isinstance(arg, Pointer):
            size, data = 8, struct.pack("<Q", addresses[arg.name])
        elif isinstance(arg, np.generic | np.ndarray):
            size, data = arg.dtype.itemsize, arg.tobytes()
        else:
            raise TypeError(f"the argument {arg!r} has no fixed size: pass a NumPy scalar such as np.int32")
        packed += bytes(-len(packed) % size) + data
    return bytes(packed)
