"""Whether two configs of a kernel gave the same result. They may sum in another order, and round at other places."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._torch_cuda.storages import torch

_MOST = 2.0**-3


def tolerance_of(dtypes: Collection[Any]) -> float:
    """As a share of an output's largest magnitude, by the coarsest float among a kernel's tensors.

    Values in between may be rounded to a narrow type a few times. A long sum in a wide one keeps half its digits.
    """
    places = [
        float(torch.finfo(dtype).eps) for dtype in dtypes if dtype.is_floating_point and dtype.itemsize > 1
    ]
    narrow = (dtype for dtype in dtypes if dtype.is_floating_point and dtype.itemsize == 1)
    if any(narrow):
        return _MOST
    return max((4 * place if place > 2.0**-20 else place**0.5 for place in places), default=0.0)


def difference(name: str, view: Any, storages: Sequence[NDArray[np.uint8]], tolerance: float) -> str | None:
    """In words. `storages` has the bytes of the view's storage after one config, after the other, and before."""
    with torch._C.DisableTorchFunction():
        got, expected, before = (_elements(view, data) for data in storages)
    wrong, margin = ~_same(got, expected), 0.0
    if got.dtype.kind in "fc":
        margin = tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        with np.errstate(invalid="ignore"):
            wrong &= ~(np.abs(got - expected) <= margin)
    if not wrong.any() or _are_partial_sums(got, expected, before, wrong, margin):
        return None
    first = tuple(int(index) for index in np.unravel_index(np.argmax(wrong), wrong.shape))
    return (
        f"{np.count_nonzero(wrong):,} of {wrong.size:,} elements of {name} differ; the first, at {list(first)}, "
        f"is {got[first]} here and {expected[first]}"
    )


def _same(one: NDArray[Any], other: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((one == other) | ((one != one) & (other != other)))


def _are_partial_sums(one: Any, other: Any, before: Any, wrong: NDArray[np.bool_], margin: float) -> bool:
    """A kernel may leave a sum from each program for the host to add. Another block size leaves more, or fewer."""
    ours, theirs = (~_same(each, before) & (each != 0) for each in (one, other))  # 0 for reset_to_zero
    if ours.sum() == theirs.sum() or 2 * (wrong & ours & theirs).sum() <= (ours & theirs).sum():
        return False
    wide = np.result_type(one.dtype, np.float64)
    return bool(abs(one[ours].sum(dtype=wide) - other[theirs].sum(dtype=wide)) <= margin * ours.sum() ** 0.5)


def _elements(view: Any, data: NDArray[np.uint8]) -> NDArray[Any]:
    whole = torch.from_numpy(data[: data.size - data.size % view.element_size()]).view(view.dtype)
    tensor = whole.as_strided(view.shape, view.stride(), view.storage_offset())
    return np.atleast_1d(
        (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()
    )
