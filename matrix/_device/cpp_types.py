"""The C++ types of kernel parameters that have a NumPy type."""

import re
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

#: As a demangler spells them.
_NAMES = {
    np.bool_: ["bool"],
    np.int8: ["char", "signed char"],
    np.uint8: ["unsigned char"],
    np.int16: ["short"],
    np.uint16: ["unsigned short"],
    np.int32: ["int"],
    np.uint32: ["unsigned int"],
    np.int64: ["long", "long long"],
    np.uint64: ["unsigned long", "unsigned long long"],
    np.float16: ["_Float16", "half", "__half", "km::fp16", "km::hip::Half<_Float16>", "c10::Half"],
    ml_dtypes.bfloat16: [
        *("__bf16", "std::bfloat16_t", "__hip_bfloat16", "hip_bfloat16", "__nv_bfloat16"),
        *("km::bf16", "km::hip::Half<std::bfloat16_t>", "km::hip::Half<__bf16>", "c10::BFloat16"),
    ],
    np.float32: ["float"],
    np.float64: ["double"],
}
_DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(dtype) for dtype, names in _NAMES.items() for name in names
}


@cache
def dtype_of(cpp_type: str) -> np.dtype[Any] | None:
    return _DTYPES.get(re.sub(r"\b(const|volatile|restrict)\b", "", cpp_type).strip())


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu"


def can_stand_for(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """An integer's sign is the caller's business, and a 16-bit float is often carried as its bits."""
    if given.itemsize != wanted.itemsize:
        return False
    return given == wanted or (is_integer(given) and (is_integer(wanted) or wanted.itemsize == 2))
