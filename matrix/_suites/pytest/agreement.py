"""Whether two configs of a kernel gave the same result. They may sum in another order, and round at other places."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._torch.library import torch

_MOST = 2.0**-3
#: A magnitude over this many times the median stands apart, as a mask of -1e9 does.
_APART, _GAP = 32, 1024
#: An output that all but cancels is rounded like the terms of its sum. This share of an input always passes.
_FLOOR = 2.0**-16
#: Of a tensor. They tell well enough which magnitudes are ordinary.
_SAMPLED = 1 << 16

_Bytes = NDArray[np.uint8]


class Agreement:
    """For each storage, `views` has the kernel's arguments that lie in it, and `before` its bytes."""

    def __init__(self, views: Sequence[Mapping[str, Any]], before: Sequence[_Bytes]) -> None:
        self._views, self._before = views, before
        self._tolerance = _tolerance_of({view.dtype for each in views for view in each.values()})

    def difference(self, one: Mapping[int, _Bytes], other: Mapping[int, _Bytes]) -> str | None:
        """In words. Each has the storages that a config changed, by their number."""
        for number in sorted(one.keys() | other.keys()):
            before = self._before[number]
            for name, view in self._views[number].items():
                contents = one.get(number, before), other.get(number, before), before
                if found := self._difference(name, *(_elements(view, data) for data in contents)):
                    return found
        return None

    def _difference(
        self, name: str, got: NDArray[Any], expected: NDArray[Any], before: NDArray[Any]
    ) -> str | None:
        wrong, margin = ~_same(got, expected), 0.0
        if got.dtype.kind in "fc" and wrong.any():
            sizes = np.nan_to_num(np.abs(expected), posinf=0)
            floor = min(_FLOOR * self._input_size, self._tolerance * float(sizes.max()))
            margin = max(self._tolerance * _ordinary(sizes, self._input_size), floor)
            with np.errstate(invalid="ignore", over="ignore"):
                wrong &= ~(np.abs(got - expected) <= np.maximum(self._tolerance * sizes, margin))
        if not wrong.any() or _are_partial_sums(got, expected, before, wrong, margin):
            return None
        first = tuple(int(index) for index in np.unravel_index(np.argmax(wrong), wrong.shape))
        return (
            f"{np.count_nonzero(wrong):,} of {wrong.size:,} elements of {name} differ; the first, at {list(first)}, "
            f"is {got[first]} here and {expected[first]}"
        )

    @cached_property
    def _input_size(self) -> float:
        arrays = (
            _elements(v, data)
            for each, data in zip(self._views, self._before, strict=True)
            for v in each.values()
        )
        return max(_ordinary(np.abs(array)) for array in arrays if array.dtype.kind in "fc")


def _ordinary(sizes: NDArray[Any], input_size: float = math.inf) -> float:
    """The largest that does not stand apart. Each value counts once, so that a mask may fill most of a tensor."""
    if sizes.size > _SAMPLED:
        sizes = np.random.default_rng(0).choice(sizes.ravel(), _SAMPLED)
    unique = np.unique(sizes[np.isfinite(sizes) & (sizes > 0)]).astype(np.float64)
    # So may a mask of many values, if the inputs do not explain its size and nothing lies in between.
    for last in np.flatnonzero((unique[2:] / _GAP > unique[1:-1]) & (unique[1:-1] >= input_size / _APART))[
        :1
    ]:
        unique = unique[: last + 2]
    return float(unique[unique / _APART <= unique[(unique.size - 1) // 2]][-1]) if unique.size else 0.0


def _tolerance_of(dtypes: Collection[Any]) -> float:
    """As a share of a magnitude, by the coarsest float among a kernel's tensors.

    Values in between may be rounded to a narrow type a few times. A long sum in a wide one keeps half its digits.
    """
    places = [
        float(torch.finfo(dtype).eps) for dtype in dtypes if dtype.is_floating_point and dtype.itemsize > 1
    ]
    narrow = (dtype for dtype in dtypes if dtype.is_floating_point and dtype.itemsize == 1)
    if any(narrow):
        return _MOST
    return max((4 * place if place > 2.0**-20 else place**0.5 for place in places), default=0.0)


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
    with torch._C.DisableTorchFunction():
        whole = torch.from_numpy(data[: data.size - data.size % view.element_size()]).view(view.dtype)
        tensor = whole.as_strided(view.shape, view.stride(), view.storage_offset())
        return np.atleast_1d(
            (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()
        )
