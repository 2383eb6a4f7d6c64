"""A launch's arguments, checked against the kernel's parameters and laid out for it."""

import reprlib
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kernelmatrix._base.words import count
from kernelmatrix._code.tables import parameters_of
from kernelmatrix._device.cpp_types import can_stand_for, dtype_of, is_integer
from kernelmatrix._model.findings import KernelFault
from kernelmatrix._model.launch import Argument, Inside, Kernel, Pointer, Workspace

_ADDRESS = np.dtype(np.uint64)
_Address = Pointer | Workspace
_Sized = _Address | np.generic | np.ndarray


class ArgumentMismatch(KernelFault, TypeError):
    def __init__(self, reason: str) -> None:
        super().__init__("bad-launch", f"bad-launch: {reason}")


class Packed(NamedTuple):
    #: With zeros for the addresses.
    data: bytes
    #: For each address: where it goes, whose it is, and the bytes to add to it.
    slots: Sequence[tuple[int, str, int]]

    def at(self, addresses: Mapping[str, int]) -> bytes:
        data = bytearray(self.data)
        for place, name, offset in self.slots:
            struct.pack_into("<Q", data, place, addresses[name] + offset)
        return bytes(data)


class _Parameter(NamedTuple):
    number: int
    name: str
    cpp_type: str
    offset: int
    size: int
    is_pointer: bool
    #: None for a pointer, a struct, and a type that is not known.
    dtype: np.dtype[Any] | None

    def __str__(self) -> str:
        declared = f"{self.cpp_type} {self.name}".strip()
        return f"parameter {self.number} ({declared})" if declared else f"parameter {self.number}"

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def is_simple(self) -> bool:
        return self.is_pointer or self.dtype is not None


def pack(kernel: Kernel, args: Sequence[Argument]) -> Packed:
    """Raises ArgumentMismatch."""
    parameters = _parameters(kernel)
    if parameters is not None and _one_each(parameters, args):
        placed = [(p.offset, _fit(p, arg)) for p, arg in zip(parameters, args, strict=True)]
    else:
        placed = _member_by_member(parameters or [], args)
        if parameters is not None:
            _check_count(parameters, placed)
    data, slots = bytearray(), []
    for offset, arg in placed:
        data += bytes(max(offset - len(data), 0))
        if isinstance(arg, _Address):
            slots.append((offset, arg.name, arg.offset if isinstance(arg, Inside) else 0))
            data += bytes(8)
        else:
            data += arg.tobytes()
    return Packed(bytes(data), slots)


def describe_parameter(kernel: Kernel, position: int) -> str:
    return str((_parameters(kernel) or [])[position])


def _parameters(kernel: Kernel) -> list[_Parameter] | None:
    if (listed := parameters_of(kernel.image, kernel.symbol)) is None:
        return None
    types = kernel.types if kernel.types and len(kernel.types) == len(listed) else [""] * len(listed)
    return [
        _Parameter(n, p.name, cpp, p.offset, p.size, p.is_pointer or cpp.endswith("*"), dtype_of(cpp))
        for n, (p, cpp) in enumerate(zip(listed, types, strict=True), 1)
    ]


def _one_each(parameters: Sequence[_Parameter], args: Sequence[Argument]) -> bool:
    """An array may stand for several parameters."""
    return len(parameters) == len(args) and not any(
        isinstance(arg, np.ndarray) and arg.nbytes > p.size and not p.is_pointer
        for p, arg in zip(parameters, args, strict=True)
    )


def _size(arg: _Sized) -> int:
    return 8 if isinstance(arg, _Address) else arg.nbytes


def _member_by_member(parameters: Sequence[_Parameter], args: Sequence[Argument]) -> list[tuple[int, _Sized]]:
    """As a C struct lays them out, each at its natural alignment."""
    placed, end, left = [], 0, list(reversed(parameters))
    for arg in args:
        while left and left[-1].end <= end:
            left.pop()
        if not isinstance(arg, _Sized):
            if not left:
                raise _too_many(parameters, arg)
            at, arg = left[-1].offset, _fit(left[-1], arg)
        else:
            at = end + -end % (8 if isinstance(arg, _Address) else arg.itemsize)
            # What lies before the next parameter is padding, and an array is only bytes.
            if (
                left
                and left[-1].is_simple
                and not isinstance(arg, np.ndarray)
                and at + _size(arg) > left[-1].offset
            ):
                _fit(left[-1], arg)
        placed.append((at, arg))
        end = at + _size(arg)
    return placed


def _check_count(parameters: Sequence[_Parameter], placed: Sequence[tuple[int, _Sized]]) -> None:
    """A caller may leave out a struct's tail padding, or add padding at the end."""
    given = max((at + _size(arg) for at, arg in placed), default=0)
    taken = max((p.end for p in parameters), default=0)
    for p in parameters:
        if given <= p.offset < p.end:
            raise ArgumentMismatch(
                f"{p} has no argument; the kernel takes {count(len(parameters), 'parameter')}"
            )
        if p.offset < given < p.end - (7 if p.size > 8 else 0):
            raise ArgumentMismatch(f"{p} has {p.size} bytes, and its arguments fill {given - p.offset}")
    for at, arg in placed:
        is_padding = isinstance(arg, np.generic | np.ndarray) and (at < taken or not any(arg.tobytes()))
        if at + _size(arg) > (taken + -taken % 8 if is_padding else taken):
            raise _too_many(parameters, arg)


def _too_many(parameters: Sequence[_Parameter], arg: Argument) -> ArgumentMismatch:
    if not parameters:
        return ArgumentMismatch(f"the kernel lists no parameter for {_show(arg)}")
    return ArgumentMismatch(
        f"{_show(arg)} is one argument too many: the kernel's arguments end at byte {parameters[-1].end}, "
        f"with {parameters[-1]}"
    )


def _fit(parameter: _Parameter, arg: Argument) -> _Sized:
    if not isinstance(arg, _Sized):
        return _convert(parameter, arg)
    size = _size(arg)
    dtype = _ADDRESS if isinstance(arg, _Address) else arg.dtype
    if parameter.is_pointer:
        fits, wanted = size == 8 and is_integer(dtype), "a pointer"
    elif parameter.dtype is not None and not isinstance(arg, np.ndarray):
        fits, wanted = can_stand_for(dtype, parameter.dtype), f"a number of type {parameter.dtype}"
    else:
        fits = 0 <= parameter.size - size < (8 if parameter.size > 8 else 1)
        wanted = f"{parameter.size} bytes"
    if not fits:
        raise ArgumentMismatch(f"{parameter} takes {wanted}, and got {_show(arg)} ({count(size, 'byte')})")
    return arg


def _convert(parameter: _Parameter, number: int | float) -> np.generic:
    dtype = parameter.dtype
    if parameter.is_pointer:
        if number != 0 or not isinstance(number, int):
            raise ArgumentMismatch(
                f"{parameter} takes a pointer, and got {number!r}. Only 0, for null, is one"
            )
        return np.uint64(0)
    if dtype is None and isinstance(number, int) and parameter.cpp_type and parameter.size in (1, 4):
        # A symbol does not say that a type is an enum, but few others have these sizes.
        dtype = np.dtype(f"{'i' if number < 0 else 'u'}{parameter.size}")
    if dtype is None:
        raise ArgumentMismatch(
            f"{parameter} got {number!r}, and is no number of a type that we know. "
            "Pass a NumPy scalar such as np.int32(7), as for each member of a struct"
        )
    if is_integer(dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not isinstance(number, int) or not low <= number <= high:
            raise ArgumentMismatch(
                f"{parameter} takes a whole number from {low} to {high}, and got {number!r}"
            )
        return dtype.type(number)  # type: ignore[no-any-return]
    with np.errstate(over="ignore"):
        return dtype.type(float(number))  # type: ignore[no-any-return]


def _show(arg: Argument) -> str:
    return f'the address of "{arg.name}"' if isinstance(arg, _Address) else reprlib.repr(arg)
