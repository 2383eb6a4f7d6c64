"""Where the windows of a pooling lie, and how to reduce over them."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from kernelmatrix.reference._formats import Array

PerAxis = int | Sequence[int]
Pads = int | Sequence[Sequence[int]]

# Large tensors are reduced in pieces of about this many elements, which bounds the temporaries.
_PIECE = 1 << 18


@dataclass(frozen=True, kw_only=True)
class Axis:
    """The windows along one axis of the input. Batch and channels are axes with a window of 1."""

    inputs: range  # the positions that may be read
    outputs: range
    padded_end: int  # where the right pad ends
    window: int = 1
    stride: int = 1
    dilation: int = 1
    left: int = 0

    def position(self, output: Any, tap: Any) -> Any:
        return output * self.stride + tap * self.dilation - self.left

    def taps_within(self, start: int, stop: int) -> Array:
        """For each output, how many of its taps lie in [start, stop)."""
        origin = self.position(np.arange(self.outputs.start, self.outputs.stop), 0)
        first, last = (np.clip(-((origin - end) // self.dilation), 0, self.window) for end in (start, stop))
        return np.asarray(np.maximum(last - first, 0))

    def part(self, outputs: range) -> "Axis":
        start = max(self.position(outputs[0], 0), self.inputs.start)
        stop = min(self.position(outputs[-1], self.window - 1) + 1, self.inputs.stop)
        return replace(self, outputs=outputs, inputs=range(start, max(start, stop)))


Axes = tuple[Axis, ...]


def lay_out(
    shape: tuple[int, ...],
    *,
    window: PerAxis,
    stride: PerAxis | None,
    dilation: PerAxis,
    pads: Pads,
    ceil_mode: bool,
) -> Axes:
    """Check a pooling's arguments and give one Axis for each axis of the tensor."""
    dims = len(shape) - 2
    if dims < 1 or 0 in shape[1:-1]:
        raise ValueError(f"x has shape {shape}; it must be (N, spatial sizes of 1 or more..., C)")
    windows = _per_axis("window", window, dims)
    strides = windows if stride is None else _per_axis("stride", stride, dims)
    dilations = _per_axis("dilation", dilation, dims)
    spatial: list[Axis] = []
    for size, k, s, d, (left, right) in zip(
        shape[1:-1], windows, strides, dilations, _pad_pairs(pads, dims), strict=True
    ):
        span, padded = (k - 1) * d + 1, size + left + right
        out = (padded - span + (s - 1 if ceil_mode else 0)) // s + 1
        if ceil_mode and (out - 1) * s >= size + left:
            out -= 1
        if out < 1:
            raise ValueError(
                f"on axis {len(spatial) + 1} the window spans {span}, more than the padded input's {padded}; "
                "shrink the window or add padding (x is channels last)"
            )
        spatial.append(
            Axis(
                inputs=range(max(0, size + min(right, 0))),
                outputs=range(out),
                padded_end=size + right,
                window=k,
                stride=s,
                dilation=d,
                left=left,
            )
        )
    batch, channels = (Axis(inputs=range(n), outputs=range(n), padded_end=n) for n in (shape[0], shape[-1]))
    return (batch, *spatial, channels)


def _per_axis(name: str, value: Any, dims: int) -> list[int]:
    numbers = [operator.index(v) for v in (value if np.ndim(value) else [value] * dims)]
    if len(numbers) != dims or min(numbers) < 1:
        raise ValueError(f"{name} is {value}; give a number of 1 or more, or one for each of the {dims} axes")
    return numbers


def _pad_pairs(pads: Any, dims: int) -> list[tuple[int, int]]:
    if np.asarray(pads, dtype=object).shape not in ((), (dims, 2)):
        raise ValueError(f"pads is {pads}; give a number, or {dims} pairs of (left, right), one an axis")
    pairs = [(operator.index(a), operator.index(b)) for a, b in np.broadcast_to(pads, (dims, 2)).tolist()]
    if min(left for left, _ in pairs) < 0:
        raise ValueError(f"pads is {pads}; only a right pad may be negative")
    return pairs


def output_shape(axes: Axes) -> tuple[int, ...]:
    return tuple(len(axis.outputs) for axis in axes)


def input_slices(axes: Axes) -> tuple[slice, ...]:
    return tuple(slice(axis.inputs.start, axis.inputs.stop) for axis in axes)


def output_slices(axes: Axes) -> tuple[slice, ...]:
    return tuple(slice(axis.outputs.start, axis.outputs.stop) for axis in axes)


def pieces(axes: Axes) -> Iterator[Axes]:
    """Split the outputs into blocks that each read a small block of the input, where windows allow it."""
    if math.prod(max(len(axis.inputs), len(axis.outputs)) for axis in axes) > _PIECE:
        for i, axis in enumerate(axes):
            half = len(axis.outputs) // 2
            # Halves that share most of their input would only repeat work.
            if half * axis.stride > (axis.window - 1) * axis.dilation:
                for outputs in (axis.outputs[:half], axis.outputs[half:]):
                    yield from pieces((*axes[:i], axis.part(outputs), *axes[i + 1 :]))
                return
    yield axes


@lru_cache(maxsize=8)  # each input of a problem has the same
def count_taps(axes: Axes, *, padding: bool) -> Array:
    """The taps of each window that lie inside the input, or the padded input. Broadcasts to the output."""
    counts = [
        axis.taps_within(-axis.left, axis.padded_end)
        if padding
        else axis.taps_within(axis.inputs.start, axis.inputs.stop)
        for axis in axes[1:-1]
    ]
    return np.asarray(reduce(np.multiply.outer, counts, np.ones(1)))[..., np.newaxis]


def reduce_windows(block: Array, axes: Axes, combine: np.ufunc, identity: Any) -> Array:
    """Combine the real elements of each window of `block`, which is x[input_slices(axes)].

    A window is a box, so it can be reduced an axis at a time, and nothing needs padding.
    Axes that shrink most go first, which keeps every step within the size of the input or the output.
    """
    for i in sorted(range(1, len(axes) - 1), key=lambda i: len(axes[i].outputs) / (len(axes[i].inputs) or 1)):
        axis = axes[i]
        result = np.full((*block.shape[:i], len(axis.outputs), *block.shape[i + 1 :]), identity, block.dtype)
        source, target = block.swapaxes(0, i), result.swapaxes(0, i)
        origin = axis.position(axis.outputs.start, 0) - axis.inputs.start
        # Python loops over the taps or over the outputs, whichever are fewer.
        if axis.window <= len(target):
            for tap in range(axis.window):
                skipped, inside = _inside(origin + tap * axis.dilation, axis.stride, len(target), source)
                into = target[skipped : skipped + len(inside)]
                combine(into, inside, out=into)
        else:
            for output in range(len(target)):
                _, inside = _inside(origin + output * axis.stride, axis.dilation, axis.window, source)
                combine.reduce(inside, axis=0, initial=identity, out=target[output])
        block = result
    return block


def _inside(start: int, step: int, count: int, source: Array) -> tuple[int, Array]:
    """Of `count` positions from `start`: how many lie before `source`, and the rows of those inside it."""
    skipped = max(0, -(start // step))
    return skipped, source[start + skipped * step :: step][: max(0, count - skipped)]
