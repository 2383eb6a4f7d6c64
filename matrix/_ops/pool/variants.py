"""The specialised pooling kernels: their names, their gate rules, and the problems that each supports."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES, geometry
from kernelmatrix.operation import Axis, Instance, Rule, Target, rule

#: A patch is unrolled, so its inputs set the size of the code.
MAX_PATCH_INPUTS = 1024
MAX_LOADS_IN_FLIGHT = 16
MAX_LDS_BYTES = 48 * 1024
#: The variants count threads, and the elements of one image, in 32 bits.
_MAX_COUNT = 2**30

_NUMBER = "[1-9][0-9]?"
_EACH = f"{_NUMBER}(?:x{_NUMBER}){{1,2}}"
_PATCH = f"patch({_EACH})_k({_EACH})_s({_EACH})(?:_d({_EACH}))?(?:_g({_NUMBER}))?"

VARIANT = Axis("variant", ("plain",), pattern=f"^(?:plain|global|{_PATCH})$")


@dataclass(frozen=True, kw_only=True)
class Patch:
    """A patch variant: a thread computes `patch` outputs, and `group` threads (0: all) lie along C."""

    patch: tuple[int, ...]
    window: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    group: int = 0

    def __str__(self) -> str:
        patch, window, stride, dilation = (
            "x".join(map(str, each)) for each in (self.patch, self.window, self.stride, self.dilation)
        )
        name = f"patch{patch}_k{window}_s{stride}"
        name += f"_d{dilation}" if max(self.dilation) > 1 else ""
        return name + (f"_g{self.group}" if self.group else "")

    @property
    def extent(self) -> tuple[int, ...]:
        """The inputs that a thread covers on each axis."""
        return tuple((p - 1) * s + k for p, s, k in zip(self.patch, self.stride, self.window, strict=True))

    def counts(self, problem: PoolProblem) -> tuple[int, ...]:
        """The patches on each axis. A patch's outputs lie a dilation apart, so patches interleave."""
        return tuple(
            -(-o // (p * d)) * d for o, p, d in zip(problem.out, self.patch, self.dilation, strict=True)
        )


@cache
def patch_of(variant: str) -> Patch | None:
    match = re.fullmatch(_PATCH, variant)
    if not match:
        return None
    patch, window, stride, dilation = (
        tuple(map(int, (text or "1").split("x"))) for text in match.groups()[:4]
    )
    dilation = dilation if match[4] else dilation * len(patch)
    return Patch(patch=patch, window=window, stride=stride, dilation=dilation, group=int(match[5] or 0))


def variant_of(instance: Instance) -> str:
    return str(instance.values.get("variant", "plain"))


@rule
def patch_shape(variant: str, pooling_dim: str, output_index: bool) -> str | None:
    patch = patch_of(variant)
    if not patch:
        return None
    dims = int(pooling_dim[0])
    if {len(patch.patch), len(patch.window), len(patch.stride), len(patch.dilation)} != {dims}:
        return f"{variant} does not give {dims} numbers for each part, as pooling_dim {pooling_dim} needs"
    if (inputs := math.prod(patch.extent)) > MAX_PATCH_INPUTS:
        return f"{variant} covers {inputs} inputs a thread, over the {MAX_PATCH_INPUTS} that are unrolled"
    if output_index and max(patch.extent) > (most := 2 ** (16 // dims)):
        return (
            f"{variant} covers {max(patch.extent)} inputs on an axis, over the {most} of a 16-bit index tag"
        )
    return None


@rule
def patch_tile(variant: str, block_n: int) -> str | None:
    if block_n == 1 or not patch_of(variant):
        return None
    return f"{variant} gives each window to one thread, so block_n must be 1, not {block_n}"


@rule
def variant_block(
    variant: str,
    target: Target,
    block_m: int,
    block_n: int,
    warp_m: int,
    warp_n: int,
    thread_tile_m: int,
    thread_tile_n: int,
) -> str | None:
    if variant == "plain":
        return None
    held = target.wave * warp_m * warp_n * thread_tile_m * thread_tile_n
    if block_m * block_n == held:
        return None
    return (
        f"{variant} does not repeat, so its block {block_m}x{block_n} = {block_m * block_n} must equal "
        f"{target.wave} lanes x {warp_m}x{warp_n} warps x thread tile {thread_tile_m}x{thread_tile_n} = {held}"
    )


@rule
def global_size(variant: str, dtype: str, block_m: int, warp_n: int, thread_tile_n: int) -> str | None:
    if variant != "global":
        return None
    if thread_tile_n > MAX_LOADS_IN_FLIGHT:
        return f"global keeps thread_tile_n {thread_tile_n} loads in flight, over {MAX_LOADS_IN_FLIGHT}"
    partial = 2 * max(ELEMENT_BYTES[dtype], 4)
    if warp_n == 1 or (lds := block_m * warp_n * partial) <= MAX_LDS_BYTES:
        return None
    return f"block_m {block_m} x warp_n {warp_n} x {partial} bytes = {lds} bytes of LDS, over {MAX_LDS_BYTES}"


RULES: tuple[Rule, ...] = (patch_shape, patch_tile, variant_block, global_size)


def supports(instance: Instance, problem: PoolProblem) -> bool:
    return len(problem.size) == int(instance["pooling_dim"][0]) and variant_supports(
        variant_of(instance), instance["thread_tile_m"], problem
    )


def variant_supports(variant: str, width: int, problem: PoolProblem) -> bool:
    """Whether a variant with vectors of `width` elements computes the problem."""
    if variant == "plain":
        return True
    image = problem.c * max(math.prod(problem.size), math.prod(problem.out))
    if math.gcd(problem.c, *problem.misalign) % width or image > _MAX_COUNT:
        return False
    patch = patch_of(variant)
    if not patch:
        # The loop may step this far past the image.
        reach = problem.c * 1024 * MAX_LOADS_IN_FLIGHT if math.prod(problem.size) > 1 else 0
        return is_global(problem) and reach <= _MAX_COUNT
    return (
        (patch.window, patch.stride, patch.dilation) == (problem.window, problem.stride, problem.dilation)
        and problem.n * math.prod(patch.counts(problem)) * problem.c // width <= _MAX_COUNT
        and all(_no_empty_window(problem, axis) for axis in range(len(problem.size)))
    )


def is_global(problem: PoolProblem) -> bool:
    return problem.window == problem.span == problem.size and not any(map(any, problem.pads))


def _no_empty_window(problem: PoolProblem, axis: int) -> bool:
    left, right = problem.pads[axis]
    end = problem.size[axis] + min(right, 0)
    last_start = (problem.out[axis] - 1) * problem.stride[axis] - left
    return left < problem.span[axis] and last_start < end and problem.dilation[axis] <= end


def variant_problems(instance: Instance) -> tuple[PoolProblem, ...]:
    """Small problems of the variant's kind, at the edges of its patch or tile."""
    patch = patch_of(variant_of(instance))
    found = _patch_problems(patch, instance["thread_tile_m"]) if patch else _global_problems(instance)
    return tuple(problem for problem in dict.fromkeys(found) if supports(instance, problem))


def _patch_problems(patch: Patch, width: int) -> Iterator[PoolProblem]:
    spans = [(k - 1) * d + 1 for k, d in zip(patch.window, patch.dilation, strict=True)]
    tiles = [p * d for p, d in zip(patch.patch, patch.dilation, strict=True)]
    none, halves, most = [(0, 0)] * len(spans), [(e // 2,) * 2 for e in spans], [(e - 1,) * 2 for e in spans]
    lopsided = [(e - 1, 0) if axis % 2 else (0, e - 1) for axis, e in enumerate(spans)]

    def giving(
        outs: list[int], pads: list[tuple[int, int]], spare: int = 0, **rest: Any
    ) -> Iterator[PoolProblem]:
        """The problem with about `outs` outputs, if there is one."""
        size = tuple(
            max((out - 1) * s + span - sum(pair) + spare, d)
            for out, s, span, pair, d in zip(outs, patch.stride, spans, pads, patch.dilation, strict=True)
        )
        with suppress(ValueError):
            yield PoolProblem(
                size=size,
                window=patch.window,
                stride=patch.stride,
                dilation=patch.dilation,
                pads=tuple(pads),
                **rest,
            )

    ones, over = [1] * len(spans), [tile + 1 for tile in tiles]
    yield from giving(ones, none, n=1, c=width)
    yield from giving(ones, halves, n=2, c=width, count_include_pad=False)
    yield from giving(tiles, none, n=0, c=width)
    yield from giving(tiles, none, n=2, c=2 * max(patch.group, 1) * width, misalign=(width, width))
    yield from giving(over, halves, n=3, c=3 * width)
    yield from giving(over, lopsided, n=1, c=2 * width, count_include_pad=False)
    yield from giving([2 * tile + 1 for tile in tiles], most, n=1, c=width)
    yield from giving(over, halves, 1, n=2, c=width, ceil_mode=True)
    yield from giving(over, [(0, -1)] * len(spans), 1, n=1, c=width, ceil_mode=True)


def _global_problems(instance: Instance) -> Iterator[PoolProblem]:
    width, block_m, block_n = instance["thread_tile_m"], instance["block_m"], instance["block_n"]
    sharers = geometry(instance.values, instance.target).lanes_n * instance["warp_n"]
    depth = (1,) * (int(instance["pooling_dim"][0]) - 2)
    one = PoolProblem(n=1, c=width, size=(*depth, 1, 1), window=(*depth, 1, 1))
    for n, c, size in (
        (1, width, one.size),
        (0, width, one.size),
        (2, block_m + width, (*(2 for _ in depth), 3, 2)),
        (3, 3 * width, (*depth, 1, sharers + 1)),
        (1, 2 * width, (*depth, block_n, 1)),
        (2, width, (*depth, 3, block_n - 1 or 1)),
    ):
        yield replace(one, n=n, c=c, size=size, window=size)
