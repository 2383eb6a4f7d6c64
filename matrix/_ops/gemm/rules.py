"""The gate of CK's GEMM tile engine, as its instance builder applies it."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from kernelmatrix._ops.ck import amd_only
from kernelmatrix.operation import Rule, Target, rule

ELEMENT_BYTES = {"fp16": 2, "bf16": 2, "fp8": 1, "bf8": 1}

#: The builder holds every pipeline to the limit of compv4, which keeps two copies in 64 KiB.
_MAX_TILE_BYTES = 1 << 15
#: Its rules assume so many lanes, even for a target that has 32.
_WAVE = 64


class _Shapes(NamedTuple):
    warps: tuple[str, ...]
    #: By bytes of an element.
    warp_tiles: dict[int, tuple[str, ...]]


_FOUR_WARPS = ("1x4x1", "2x2x1", "4x1x1")
_EIGHT_WARPS = ("1x8x1", "2x4x1", "4x2x1", "8x1x1")
_16_BIT = ("32x32x8", "16x16x16", "32x32x16", "16x16x32", "4x64x16", "64x4x16")
_8_BIT = ("32x32x16", "32x32x32", "16x16x32", "16x16x64", "16x16x128", "32x32x64")
#: The builder knows this for fp16 alone. For other types it lets MFMA's tiles through, which no Radeon runs.
_WMMA = ("16x16x16",)
#: The targets for which CK's CMake builds the tile engine.
_SHAPES = {
    "gfx90a": _Shapes(_FOUR_WARPS, {2: _16_BIT, 1: _8_BIT[:2]}),
    "gfx942": _Shapes(_FOUR_WARPS, {2: _16_BIT, 1: _8_BIT[:4]}),
    "gfx950": _Shapes(_FOUR_WARPS, {2: _16_BIT, 1: _8_BIT}),
    "gfx1201": _Shapes(_EIGHT_WARPS, {2: _WMMA, 1: _WMMA}),
}


def vector_size(dtype: str, along: int, elements: int, threads: int) -> int:
    """The elements of one global load, for a tile of `elements` that is contiguous for `along`."""
    widths = (nbytes // ELEMENT_BYTES[dtype] for nbytes in (16, 8))
    return next((width for width in widths if along % width == 0 and elements % (width * threads) == 0), 1)


@rule
def tile_engine_target(target: Target) -> str | None:
    if target.name in _SHAPES or target.vendor != "amd":  # `amd_only` gives that reason
        return None
    return f"CK builds its GEMM tile engine for {', '.join(_SHAPES)}, not for {target.name}"


@rule
def warp_layout(target: Target, warp_m: int, warp_n: int, warp_k: int) -> str | None:
    warps, shapes = f"{warp_m}x{warp_n}x{warp_k}", _SHAPES.get(target.name)
    if not shapes or warps in shapes.warps:
        return None
    return f"the warps are {warps}, not one of {', '.join(shapes.warps)}"


@rule
def warp_tile(target: Target, dtype: str, warp_tile_m: int, warp_tile_n: int, warp_tile_k: int) -> str | None:
    tile, shapes = f"{warp_tile_m}x{warp_tile_n}x{warp_tile_k}", _SHAPES.get(target.name)
    if not shapes or tile in (known := shapes.warp_tiles[ELEMENT_BYTES[dtype]]):
        return None
    return f"{dtype} on {target.name} has no warp tile {tile}, only {', '.join(known)}"


def _divides(axis: str) -> Rule:
    def check(tile: int, warps: int, each: int) -> str | None:
        if min(tile, warps, each) < 1:
            return f"tile_{axis} {tile}, warp_{axis} {warps} and warp_tile_{axis} {each} must be 1 or more"
        if tile % (warps * each):
            return f"tile_{axis} {tile} is not a multiple of warp_{axis} {warps} x warp_tile_{axis} {each}"
        return None

    return Rule("whole-warp-tiles", (f"tile_{axis}", f"warp_{axis}", f"warp_tile_{axis}"), check)


@rule
def lds_capacity(dtype: str, tile_m: int, tile_n: int, tile_k: int) -> str | None:
    nbytes = (tile_m + tile_n) * tile_k * ELEMENT_BYTES[dtype]
    if nbytes <= _MAX_TILE_BYTES:
        return None
    return (
        f"(tile_m {tile_m} + tile_n {tile_n}) x tile_k {tile_k} of {dtype} = {nbytes:,} bytes of LDS, "
        f"over {_MAX_TILE_BYTES:,}"
    )


def _covered(matrix: str, axis: str) -> Rule:
    """A wave's loads must be whole lines of the tile. One that is not contiguous along K is read both ways."""

    def check(dtype: str, layout: str, tile: int, tile_k: int, *warps: int) -> str | None:
        threads = _WAVE * warps[0] * warps[1] * warps[2]
        if min(tile, tile_k, *warps) < 1:
            return None
        along_k = layout[0] == "r" if matrix == "A" else layout[1] == "c"
        vector = vector_size(dtype, tile_k if along_k else tile, tile * tile_k, threads)
        lines = {"tile_k": tile_k} if along_k else {"tile_k": tile_k, f"tile_{axis}": tile}
        return next(_uncovered(matrix, lines, vector, Fraction(tile * tile_k, threads)), None)

    axes = ("dtype", "layout", f"tile_{axis}", "tile_k", "warp_m", "warp_n", "warp_k")
    return Rule("whole-wave-loads", axes, check)


def _uncovered(matrix: str, lines: dict[str, int], vector: int, per_thread: Fraction) -> Iterator[str]:
    for name, length in lines.items():
        lanes = length / min(Fraction(vector), per_thread)
        if length % vector:
            yield f"{name} {length} is not a multiple of the {vector} elements that one load of {matrix} takes"
        elif _WAVE % lanes:
            yield f"a line of {matrix} along {name} {length} takes {lanes} lanes, which do not divide {_WAVE}"


@rule
def interwave_scheduler(pipeline: str, scheduler: str) -> str | None:
    if scheduler == "interwave" and pipeline != "mem":
        return f"the pipeline {pipeline} has no interwave scheduler"
    return None


RULES = (
    amd_only,
    tile_engine_target,
    warp_layout,
    warp_tile,
    *map(_divides, "mnk"),
    lds_capacity,
    _covered("A", "m"),
    _covered("B", "n"),
    interwave_scheduler,
)
