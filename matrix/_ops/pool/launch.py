"""What the pooling kernel is compiled with and launched with. The layout is <kernelmatrix/pool.hpp>'s."""

import math
import struct
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES
from kernelmatrix._ops.pool.variants import patch_of, split_of
from kernelmatrix.operation import Instance, Launch, Pointer, Value, Workspace

_T = TypeVar("_T")
_MAX_INT32 = 2**31 - 1
_MAX_SHARE = 2**20  # bytes that one workgroup prefetches


def constants(instance: Instance) -> dict[str, Value]:
    """The axes, with `variant` cut down to its kind and its numbers as `window_h`, `cluster` and so on."""
    variant = instance["variant"]
    numbers: dict[str, Value] = {"cluster": _cluster(instance), "parts": _parts(instance)}
    if split := split_of(variant):
        numbers["channels"] = split.channels
    if patch := patch_of(variant):
        variant = "patch"
        numbers |= {"channels": patch.channels, "left": patch.left, "prefetch": patch.prefetch}
        for name in ("patch", "window", "stride", "dilation"):
            numbers |= {f"{name}_{a}": n for a, n in zip("dhw", _three(getattr(patch, name), 1), strict=True)}
    return {**instance.values, "variant": variant.partition("_")[0], **numbers}


def unsupported(instance: Instance, problem: PoolProblem) -> str | None:
    """Which limit of the kernel's arguments the problem is past, if any. Only offsets are 64-bit."""
    sizes = {"N": problem.n, "C": problem.c}
    for axis, size, stride, dilation, (left, right) in zip(
        "DHW"[-len(problem.size) :], problem.size, problem.stride, problem.dilation, problem.pads, strict=True
    ):
        sizes[f"{axis} with its pads and one stride"] = size + left + max(right, 0) + stride - 1
        sizes[f"the dilation on {axis}"] = dilation
    for name, size in sizes.items():
        if size > _MAX_INT32:
            return f"{name} is {size}, over the {_MAX_INT32} of the kernel's 32-bit sizes"
    if (outputs := math.prod(problem.output_shape)) > _MAX_INT32 * instance["block_m"]:
        return f"{outputs} outputs need more than {_MAX_INT32} workgroups of block_m {instance['block_m']}"
    return None


def launch(instance: Instance, problem: PoolProblem) -> Launch | list[Launch]:
    threads = instance.target.wave * instance["warp_m"] * instance["warp_n"]
    outputs = math.prod(problem.output_shape)
    if patch := patch_of(instance["variant"]):
        bases = patch.radices(problem, instance["thread_tile_m"])
        grid = -(-problem.n * math.prod(bases) // threads)
    else:
        bases = (*_three(problem.window, 1), 1, 1)
        split, block_m = split_of(instance["variant"]), instance["block_m"]
        each = split.outputs(block_m, instance["thread_tile_m"]) if split else block_m
        grid = -(-outputs // each) * _cluster(instance) * _parts(instance)
    input_bytes = math.prod(problem.input_shape) * ELEMENT_BYTES[instance["dtype"]]
    share = min(-(-input_bytes // (128 * max(grid, 1))) * 128, _MAX_SHARE)
    numbers = _sizes(problem), struct.pack("<qI", input_bytes, share), *map(_radix, bases)
    before, after = problem.misalign
    args: list[Pointer | np.generic | NDArray[Any]] = [
        Pointer("x", before),
        Pointer("y", after),
        Pointer("index", after) if instance["output_index"] else np.uint64(0),
        np.frombuffer(b"".join(numbers), np.uint8),
    ]
    if (parts := _parts(instance)) == 1:
        return Launch(grid=grid, block=threads, args=args)
    # A partial result is a value of at least four bytes, and an index that is padded to that size.
    partials = Workspace("partials", outputs * parts * 2 * max(ELEMENT_BYTES[instance["dtype"]], 4))
    return [
        Launch(kernel="pool_parts<Config>", grid=grid, block=threads, args=[partials, *args]),
        Launch(kernel="pool_merge<Config>", grid=outputs, block=instance.target.wave, args=[partials, *args]),
    ]


@lru_cache(maxsize=256)
def _sizes(problem: PoolProblem) -> bytes:
    """From `outputs` to the last of `axis`."""
    outputs = math.prod(problem.output_shape)
    packed = struct.pack("<q3i4xd", outputs, problem.n, problem.c, problem.count_include_pad, _per(problem.c))
    fields = (problem.size, problem.out, problem.window, problem.stride, problem.dilation)
    for size, out, window, stride, dilation, pads in zip(
        *(_three(field, 1) for field in fields), _three(problem.pads, (0, 0)), strict=True
    ):
        reciprocals = _per(out), _per(window), _per(dilation)
        packed += struct.pack("<7i4x3d", size, out, window, stride, dilation, *pads, *reciprocals)
    return packed


def _three(values: tuple[_T, ...], depth: _T) -> tuple[_T, ...]:
    return (depth, *values)[-3:]


def _per(divisor: int) -> float:
    return math.nextafter(1 / divisor, math.inf)


@lru_cache(maxsize=256)
def _radix(base: int) -> bytes:
    shift = 31 + (base - 1).bit_length()
    return struct.pack("<3I", base, -(-(1 << shift) // base), shift)


def _parts(instance: Instance) -> int:
    split = split_of(instance["variant"])
    return split.parts if split else 1


def _cluster(instance: Instance) -> int:
    split = split_of(instance["variant"])
    return split.cluster if split and instance.target.vendor == "nvidia" else 1
