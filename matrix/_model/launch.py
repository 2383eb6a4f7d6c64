"""How kernels are launched, apart from the memory that they are launched on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._code.files import read_file_with_kernel

#: Among the names of kernels, that of a launch that gives none.
DEFAULT_KERNEL = ""


@dataclass(frozen=True)
class Pointer:
    """The device address of a named input or output, `misalign` elements past a 256-byte boundary.

    The tensor is packed in C order, unless it is `strided`: then it keeps the strides of its array.
    """

    name: str
    misalign: int = 0
    strided: bool = False


@dataclass(frozen=True)
class Inside(Pointer):
    """An address `offset` bytes into a tensor, for arguments that share memory."""

    offset: int = 0


@dataclass(frozen=True)
class Workspace:
    """The address of `nbytes` that start uninitialised, and that the launches of one case share by `name`."""

    name: str
    nbytes: int


Argument = Pointer | Workspace | int | float | np.generic | NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Launch:
    """`grid` counts workgroups and `block` threads, on up to three axes; `lds` is dynamic LDS in bytes.

    `kernel` is a name as C++ spells it, such as "lib::bump<float, 3>". Without one, the operation's own runs.

    `args` are the kernel's parameters in order. A Python number takes its parameter's type. A struct is given
    member by member: Pointers, NumPy scalars such as `np.int32(7)`, and NumPy arrays for member arrays.
    """

    grid: int | Sequence[int]
    block: int | Sequence[int]
    args: Sequence[Argument]
    lds: int = 0
    kernel: str | None = None


#: One launch, or several that run one after the other.
Launches = Launch | Sequence[Launch]


@dataclass(frozen=True)
class CodeObject:
    """Machine code that was built elsewhere, and the name or symbol of one kernel in it."""

    image: bytes
    symbol: str

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], name: str) -> "CodeObject":
        """From a code object or cubin, an offload bundle, an object file or a shared library."""
        return cls(read_file_with_kernel(Path(path), name), name)


class Kernel(NamedTuple):
    """A kernel that a device can load."""

    #: As launches name it.
    name: str
    image: bytes
    symbol: str
    #: Of its parameters, as C++ spells them, if they are known.
    types: tuple[str, ...] | None = None
    #: With --strict: the image built again, to trap where an index leaves its array.
    bounded: bytes | None = None


class Tensor(NamedTuple):
    """A host array behind a Pointer, with the strides that it has. A kernel's writes come back into it."""

    array: NDArray[Any]
    access: Literal["read", "write", "readwrite", "workspace"]
    #: Of an output: the elements that may stay unwritten.
    optional: NDArray[np.bool_] | None = None
    #: Where several arguments share its memory, those arrays.
    views: Sequence[NDArray[Any]] = ()


def three_axes(extent: int | Sequence[int]) -> tuple[int, int, int]:
    x, y, z, *_ = (*extent, 1, 1) if isinstance(extent, Sequence) else (extent, 1, 1)
    return int(x), int(y), int(z)


def each_launch(launches: Launches) -> Sequence[Launch]:
    return [launches] if isinstance(launches, Launch) else launches


def is_empty(launches: Launches) -> bool:
    return not any(all(three_axes(launch.grid)) for launch in each_launch(launches))


def kernel_names(launches: Launches) -> tuple[str, ...]:
    return tuple(dict.fromkeys(launch.kernel or DEFAULT_KERNEL for launch in each_launch(launches)))


def pointers(launches: Launches) -> dict[str, Pointer]:
    """A tensor that any of them asks for as strided is so for all."""
    found: dict[str, Pointer] = {}
    for launch in each_launch(launches):
        for arg in launch.args:
            if isinstance(arg, Pointer) and not (arg.name in found and found[arg.name].strided):
                found[arg.name] = arg
    return found


def workspaces(launches: Launches) -> dict[str, int]:
    """The bytes of each."""
    args = (arg for launch in each_launch(launches) for arg in launch.args)
    return {arg.name: int(arg.nbytes) for arg in args if isinstance(arg, Workspace)}
