"""A Triton kernel's arguments, flattened and packed as its machine code takes them."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kernelmatrix._suites.pytest.torch_cuda.storages import (
    device_address,
    is_device_address,
    storage_of,
    torch,
)

#: The code of `struct` for each of Triton's types. Integers are cut to their bits first, as C would.
_INTEGERS = {
    f"{sign}{bits}": code for sign in "iu" for bits, code in zip((1, 8, 16, 32, 64), "BBHIQ", strict=True)
}
_FLOATS = {"fp16": "e", "fp32": "f", "f32": "f", "fp64": "d"}


class Argument(NamedTuple):
    #: Such as `x`, `pointers[1]` or `descriptor.base`.
    name: str
    #: Such as `i32` or `*fp16`.
    type: str
    value: Any


def flattened(name: str, kind: Any, value: Any) -> Iterator[Argument]:
    if isinstance(kind, tuple):
        for number, (inner, member) in enumerate(zip(kind, value, strict=True)):
            yield from flattened(f"{name}[{number}]", inner, member)
    elif kind.startswith("tensordesc"):
        flags = [
            value.padding == "nan",
            *([value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else []),
        ]
        members = (
            ("i64", [*value.shape, *value.strides]),
            ("i1", flags),
            ("i32", value.shape),
            ("i64", value.strides),
        )
        yield Argument(f"{name}.base", "*", value.base)
        yield from (Argument(name, member, number) for member, numbers in members for number in numbers)
    elif kind != "constexpr":
        yield Argument(name, kind, value)


def tensor_behind(value: Any) -> Any:
    """None if there is none. `triton.reinterpret` wraps one."""
    tensor = value if isinstance(value, torch.Tensor) else getattr(value, "base", None)
    return tensor if isinstance(tensor, torch.Tensor) else None


def may_carry_pointers(arguments: Sequence[Argument]) -> bool:
    """Beside the tensors' own: as a number, in a table, or among bytes."""
    for _, kind, value in arguments:
        if (tensor := tensor_behind(value)) is None:
            if value is not None and (kind[0] == "*" or (kind[1:] == "64" and is_device_address(int(value)))):
                return True
        elif tensor.dtype in (torch.int8, torch.uint8, torch.uint64) or (
            tensor.dtype == torch.int64 and is_device_address(tensor).any()
        ):
            return True
    return False


def pack(arguments: Sequence[Argument]) -> tuple[bytes, dict[str, Any]]:
    """Their bytes, and the tensors among them by name."""
    codes, numbers, tensors = [], [], {}
    for name, kind, value in arguments:
        if kind[0] == "*":
            code = "Q"
            if (tensor := tensor_behind(value)) is None:
                value = 0 if value is None else value if isinstance(value, int) else value.data_ptr()
            elif storage_of(tensor) is None:
                raise ValueError(f"Pointer argument {name} cannot be accessed from Triton: it has no memory")
            else:
                tensors[name], value = tensor, device_address(tensor)
        elif code := _INTEGERS.get(kind, ""):
            value = int(value) % 256 ** struct.calcsize(code)
        elif kind == "bf16":  # Triton's own launcher truncates
            code, value = "H", int.from_bytes(struct.pack("f", _within("f", value))[2:], "little")
        else:
            code = _FLOATS[kind]
            value = _within(code, value)
        codes.append(code)
        numbers.append(value)
    return struct.pack("".join(codes), *numbers), tensors


def _within(code: str, number: float) -> float:
    """`struct` refuses a number that C turns into infinity."""
    try:
        struct.pack(f"={code}", number)
    except OverflowError:
        return number * float("inf")
    return number
