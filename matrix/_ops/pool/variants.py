"""The specialised pooling kernels: their names, their gate rules, and the problems that each supports."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from kernelmatrix._ops.pool.problem import PoolProblem, span_of
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES
from kernelmatrix.operation import Axis, Instance, Rule, Target, rule

#: A patch is unrolled, so its inputs set the size of the code.
MAX_PATCH_INPUTS = 2048
MAX_LOADS_IN_FLIGHT = 16
MAX_LDS_BYTES = 48 * 1024
#: The variants count threads, rows, pixels and taps in 31 bits, and the bytes of a row in 32.
_MAX_COUNT = 2**30
_MAX_ROW = 2**29 - 1

_NUMBER = "[1-9][0-9]?"
_CHANNELS = "[1-9][0-9]{0,2}"
_EACH = f"{_NUMBER}(?:x{_NUMBER}){{1,2}}"
_PATCH = f"patch({_EACH})_k({_EACH})_s({_EACH})(?:_d({_EACH}))?(?:_g({_NUMBER})|_c({_CHANNELS})_l(0|{_NUMBER}))?(_pf)?"
_SPLIT = f"(?:global(?:_c({_CHANNELS}))?|split)(?:_x([248])|_w([2-9]|[1-9][0-9]{{1,3}}))?"

VARIANT = Axis("variant", ("plain",), pattern=f"^(?:plain|{_SPLIT}|{_PATCH})$")


@dataclass(frozen=True, kw_only=True)
class Patch:
    """A patch variant: a thread computes `patch` vectors, and `group` threads (0: all) lie along C.

    With `channels`, C and the `left` pad on W are fixed too, and vectors run across pixels.
    """

    patch: tuple[int, ...]
    window: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    group: int = 0
    channels: int = 0
    left: int = 0
    prefetch: bool = False

    def __str__(self) -> str:
        patch, window, stride, dilation = (
            "x".join(map(str, each)) for each in (self.patch, self.window, self.stride, self.dilation)
        )
        name = f"patch{patch}_k{window}_s{stride}"
        name += f"_d{dilation}" if max(self.dilation) > 1 else ""
        name += f"_c{self.channels}_l{self.left}" if self.channels else ""
        name += f"_g{self.group}" if self.group else ""
        return name + ("_pf" if self.prefetch else "")

    def extent(self, width: int) -> tuple[int, ...]:
        """The vectors of the input that a thread covers on each axis."""
        points = [(p - 1) * s + k for p, s, k in zip(self.patch, self.stride, self.window, strict=True)]
        if self.channels:
            lead = -self.left * self.channels % width
            pixel, channel = divmod(self.patch[-1] * width - 1, self.channels)
            last = pixel * self.stride[-1] + (self.window[-1] - 1) * self.dilation[-1]
            points[-1] = (lead + last * self.channels + channel) // width + 1
        return tuple(points)

    def radices(self, problem: PoolProblem, width: int) -> tuple[int, ...]:
        """What an image's threads count through: a group's vectors, the patches on W, H and D, the groups."""
        vectors = 1 if self.channels else problem.c // width
        group = math.gcd(vectors, self.group)
        # A patch's outputs lie a dilation apart, unless vectors run across them.
        counts = [
            -(-out // (p * d)) * d for out, p, d in zip(problem.out, self.patch, self.dilation, strict=True)
        ]
        if self.channels:
            counts[-1] = -(-problem.out[-1] * problem.c // (self.patch[-1] * width))
        return (group, *[*reversed(counts), 1][:3], vectors // group)


@cache
def patch_of(variant: str) -> Patch | None:
    match = re.fullmatch(_PATCH, variant)
    if not match:
        return None
    patch, window, stride, dilation = (
        tuple(map(int, (text or "1").split("x"))) for text in match.groups()[:4]
    )
    dilation = dilation if match[4] else dilation * len(patch)
    group, channels, left = (int(text or 0) for text in match.groups()[4:7])
    return Patch(
        patch=patch,
        window=window,
        stride=stride,
        dilation=dilation,
        group=group,
        channels=channels,
        left=left,
        prefetch=bool(match[8]),
    )


@dataclass(frozen=True, kw_only=True)
class Split:
    """A split or global variant. With `channels`, C is fixed and a thread keeps all of an image's."""

    channels: int
    #: The workgroups that share a window, on a target that has clusters.
    cluster: int
    #: The workgroups that share a window through a workspace, which a second launch merges.
    parts: int

    def outputs(self, block_m: int, width: int) -> int:
        """Of a workgroup."""
        return block_m // width * self.channels if self.channels else block_m


def whole_pixel_vectors(width: int, channels: int) -> int:
    """The fewest vectors that are also whole pixels."""
    return math.lcm(width, channels) // width


@cache
def split_of(variant: str) -> Split | None:
    match = re.fullmatch(_SPLIT, variant)
    return (
        Split(channels=int(match[1] or 0), cluster=int(match[2] or 1), parts=int(match[3] or 1))
        if match
        else None
    )


@rule
def patch_shape(variant: str, pooling_dim: str, thread_tile_m: int, output_index: bool) -> str | None:
    patch = patch_of(variant)
    if not patch:
        return None
    dims = int(pooling_dim[0])
    if {len(patch.patch), len(patch.window), len(patch.stride), len(patch.dilation)} != {dims}:
        return f"{variant} does not give {dims} numbers for each part, as pooling_dim {pooling_dim} needs"
    extent = patch.extent(max(thread_tile_m, 1))
    if (inputs := math.prod(extent)) > MAX_PATCH_INPUTS:
        return f"{variant} covers {inputs} inputs a thread, over the {MAX_PATCH_INPUTS} that are unrolled"
    if output_index and max(extent) > (most := 2 ** (16 // dims)):
        return f"{variant} covers {max(extent)} inputs on an axis, over the {most} of a 16-bit index tag"
    return None


@rule
def patch_tile(variant: str, block_n: int) -> str | None:
    if block_n == 1 or not patch_of(variant):
        return None
    return f"{variant} gives each window to one thread, so block_n must be 1, not {block_n}"


@rule
def patch_vectors(variant: str, thread_tile_m: int, output_index: bool) -> str | None:
    patch = patch_of(variant)
    if not patch or not patch.channels:
        return None
    if output_index:
        return f"{variant} runs its vectors across pixels, which gives no output_index"
    if patch.stride[-1] == 1 or (elements := patch.patch[-1] * thread_tile_m) % patch.channels == 0:
        return None
    return (
        f"{variant} stores {patch.patch[-1]} vectors x thread_tile_m {thread_tile_m} = {elements} elements a row, "
        f"and a stride over 1 needs whole pixels of {patch.channels} channels"
    )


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
        f"{target.wave} lanes x {warp_m}x{warp_n} warps x thread tile {thread_tile_m}x{thread_tile_n} "
        f"= {held}"
    )


@rule
def split_size(
    variant: str, dtype: str, block_m: int, warp_n: int, thread_tile_m: int, thread_tile_n: int
) -> str | None:
    if not (split := split_of(variant)) or thread_tile_m < 1:
        return None
    if (
        loads := thread_tile_n * whole_pixel_vectors(thread_tile_m, split.channels or 1)
    ) > MAX_LOADS_IN_FLIGHT:
        return f"{variant} with thread_tile_n {thread_tile_n} keeps {loads} loads in flight, over {MAX_LOADS_IN_FLIGHT}"
    outputs, partial = split.outputs(block_m, thread_tile_m), 2 * max(ELEMENT_BYTES[dtype], 4)
    if (lds := outputs * warp_n * partial) <= MAX_LDS_BYTES:
        return None
    return f"{outputs} outputs x warp_n {warp_n} x {partial} bytes = {lds} bytes of LDS, over {MAX_LDS_BYTES}"


RULES: tuple[Rule, ...] = (patch_shape, patch_tile, patch_vectors, variant_block, split_size)


def supports(instance: Instance, problem: PoolProblem) -> bool:
    return len(problem.size) == int(instance["pooling_dim"][0]) and variant_supports(
        instance["variant"], instance["thread_tile_m"], problem
    )


def variant_supports(variant: str, width: int, problem: PoolProblem) -> bool:
    """Whether a variant with vectors of `width` elements computes the problem."""
    if variant == "plain":
        return True
    if math.gcd(*problem.misalign) % width:
        return False
    if patch := patch_of(variant):
        return _patch_supports(patch, width, problem)
    if (split := split_of(variant)) and split.channels:
        fits = problem.c == split.channels and problem.c * problem.taps % width == 0
    else:
        fits = problem.c % width == 0
    return (
        fits
        and problem.c <= _MAX_ROW
        and max(math.prod(problem.size), problem.taps) <= _MAX_COUNT
        and (variant.startswith("split") or is_global(problem))
    )


def _patch_supports(patch: Patch, width: int, problem: PoolProblem) -> bool:
    if (patch.window, patch.stride, patch.dilation) != (problem.window, problem.stride, problem.dilation):
        return False
    if patch.channels:
        left, right = problem.pads[-1]
        rows = problem.c * math.gcd(problem.size[-1], problem.out[-1])
        fits = (problem.c, left) == (patch.channels, patch.left) and right >= 0 and rows % width == 0
    else:
        fits = problem.c % width == 0
    return (
        fits
        and all(problem.c * size[-1] <= _MAX_ROW for size in (problem.size, problem.out))
        and all(problem.n * math.prod(size[:-1]) <= _MAX_COUNT for size in (problem.size, problem.out))
        and problem.n * math.prod(patch.radices(problem, width)) <= _MAX_COUNT
        and all(_no_empty_window(problem, axis) for axis in range(len(problem.size)))
    )


def is_global(problem: PoolProblem) -> bool:
    return problem.window == span_of(problem) == problem.size and not any(map(any, problem.pads))


def _no_empty_window(problem: PoolProblem, axis: int) -> bool:
    left, right = problem.pads[axis]
    end = problem.size[axis] + min(right, 0)
    last_start = (problem.out[axis] - 1) * problem.stride[axis] - left
    return left < span_of(problem)[axis] and last_start < end and problem.dilation[axis] <= end


def variant_problems(instance: Instance) -> tuple[PoolProblem, ...]:
    """Small problems of the variant's kind, at the edges of its patch or tile."""
    patch, width = patch_of(instance["variant"]), instance["thread_tile_m"]
    found = _patch_problems(patch, width) if patch else _split_problems(instance)
    return tuple(problem for problem in dict.fromkeys(found) if supports(instance, problem))


def _patch_problems(patch: Patch, width: int) -> Iterator[PoolProblem]:
    spans = [(k - 1) * d + 1 for k, d in zip(patch.window, patch.dilation, strict=True)]
    tiles = [p * d for p, d in zip(patch.patch, patch.dilation, strict=True)]
    if patch.channels:
        tiles[-1] = -(-patch.patch[-1] * width // patch.channels)
    none, halves, most = [(0, 0)] * len(spans), [(e // 2,) * 2 for e in spans], [(e - 1,) * 2 for e in spans]
    lopsided = [(e - 1, 0) if axis % 2 else (0, e - 1) for axis, e in enumerate(spans)]

    def giving(
        outs: list[int], pads: list[Any], *, vectors: int = 1, spare: int = 0, **rest: Any
    ) -> Iterator[PoolProblem]:
        """The problem with about `outs` outputs, if there is one."""
        size = [
            max((out - 1) * s + span - sum(pair) + spare, d)
            for out, s, span, pair, d in zip(outs, patch.stride, spans, pads, patch.dilation, strict=True)
        ]
        if patch.channels:  # rows of whole vectors, in the input and in the output
            step = patch.stride[-1]
            size[-1] += -size[-1] % (step * width // math.gcd(width, patch.channels))
            pads = [*pads[:-1], (patch.left, max(spans[-1] - step - patch.left, 0))]
        with suppress(ValueError):
            yield PoolProblem(
                c=patch.channels or vectors * width,
                size=tuple(size),
                window=patch.window,
                stride=patch.stride,
                dilation=patch.dilation,
                pads=tuple(pads),
                **rest,
            )

    ones, over = [1] * len(spans), [tile + 1 for tile in tiles]
    yield from giving(ones, none, n=1)
    yield from giving(ones, halves, n=2, count_include_pad=False)
    yield from giving(tiles, none, n=0)
    yield from giving(tiles, none, n=2, vectors=2 * max(patch.group, 1), misalign=(width, width))
    yield from giving(over, halves, n=3, vectors=3)
    yield from giving(over, lopsided, n=1, vectors=2, count_include_pad=False)
    yield from giving([2 * tile + 1 for tile in tiles], most, n=1)
    yield from giving(over, halves, n=2, spare=1, ceil_mode=True)
    yield from giving(over, [(0, -1)] * len(spans), n=1, spare=1, ceil_mode=True)


def _split_problems(instance: Instance) -> Iterator[PoolProblem]:
    width, block_m, block_n = instance["thread_tile_m"], instance["block_m"], instance["block_n"]
    sharers = block_n // instance["thread_tile_n"]
    is_3d, split = instance["pooling_dim"] == "3d", split_of(instance["variant"])
    assert split
    for n, c, (d, h, w) in (
        (1, width, (1, 1, 1)),
        (0, width, (1, 1, 1)),
        (2, block_m + width, (2, 3, 2)),
        (3, 3 * width, (1, 1, sharers + 1)),
        (1, 2 * width, (1, block_n, 1)),
        (1, width, (1, 3, split.cluster * min(split.parts, 8) * block_n + 1)),
    ):
        if split.channels:  # an image for each vector of channels, and a run of pixels for each pixel
            n, c, w = n * c // width, split.channels, w * width // math.gcd(width, split.channels)
        size = (d, h, w)[1 - is_3d :]
        yield PoolProblem(n=n, c=c, size=size, window=size)
    for text in ("k3_s2_p1_ceil", "k4_s3_d2_p3:0_nopad", "k2_s2_p3", "k3_s2_p0:-2_ceil"):
        yield PoolProblem.parse(f"n2_c{2 * width}_i{'6x' * is_3d}7x9_{text}")
