"""Pooling tiles: their geometry, and the gate rules on it.

M is the flattened output and N the window. All rules but `one-wave` are Composable Kernel's.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from kernelmatrix.operation import Axis, Rule, Target, Value, rule

ELEMENT_BYTES = {"fp16": 2, "bf16": 2, "fp32": 4, "fp64": 8, "fp8": 1, "bf8": 1}
MAX_THREADS = 1024
MAX_VECTOR_BYTES = 16

TILE_AXES = (
    Axis("block_m", (64, 128, 256), tile=True),
    Axis("block_n", (1, 2), tile=True),
    Axis("warp_m", (1,), tile=True),
    Axis("warp_n", (1,), tile=True),
    Axis("warp_tile_m", (128,), tile=True),
    Axis("warp_tile_n", (1,), tile=True),
    Axis("thread_tile_m", (1, 2, 4), tile=True),
    Axis("thread_tile_n", (1,), tile=True),
)
TILE_FORMAT = (
    "{block_m}x{block_n}_{warp_m}x{warp_n}_{warp_tile_m}x{warp_tile_n}_{thread_tile_m}x{thread_tile_n}"
)
_WARP_TILE = ("target", "warp_tile_m", "warp_tile_n", "thread_tile_m", "thread_tile_n")


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """How a valid tile maps onto a workgroup: a wave has `lanes_m` x `lanes_n` lanes."""

    threads: int
    lanes_m: int
    lanes_n: int


def geometry(values: Mapping[str, Value], target: Target) -> Geometry:
    tile = {axis.name: int(values[axis.name]) for axis in TILE_AXES}
    scales = _scales(target, *(tile[name] for name in _WARP_TILE[1:]))
    assert scales, "the gate rejects this tile"
    lanes = {a: tile[f"warp_tile_{a}"] // tile[f"thread_tile_{a}"] // scales[a] for a in "mn"}
    return Geometry(
        threads=target.wave * tile["warp_m"] * tile["warp_n"],
        lanes_m=lanes["m"],
        lanes_n=lanes["n"],
    )


def _scales(target: Target, warp_m: int, warp_n: int, thread_m: int, thread_n: int) -> dict[str, int] | None:
    """The scale on each axis for a warp tile and a thread tile; None where an earlier rule says why not."""
    if min(warp_m, warp_n, thread_m, thread_n) < 1:
        return None
    scale, rest = divmod(warp_m * warp_n, thread_m * thread_n * target.wave)
    if rest:
        return None
    return {"m": scale, "n": 1} if warp_m * thread_n > warp_n * thread_m else {"m": 1, "n": scale}


def _power_of_two(name: str, value: int) -> str | None:
    if value > 0 and value.bit_count() == 1:
        return None
    return f"{name} {value} is not a positive power of two"


def _thread_tile_divides(axis: str, warp_tile: int, thread_tile: int) -> str | None:
    if thread_tile < 1 or warp_tile % thread_tile == 0:
        return None
    return f"thread_tile_{axis} {thread_tile} does not divide warp_tile_{axis} {warp_tile}"


@rule
def whole_waves(
    target: Target, warp_tile_m: int, warp_tile_n: int, thread_tile_m: int, thread_tile_n: int
) -> str | None:
    tile = warp_tile_m, warp_tile_n, thread_tile_m, thread_tile_n
    if min(tile) < 1 or _scales(target, *tile):
        return None
    threads = warp_tile_m * warp_tile_n / (thread_tile_m * thread_tile_n)
    return (
        f"warp tile {warp_tile_m}x{warp_tile_n} / thread tile {thread_tile_m}x{thread_tile_n} "
        f"= {threads:g} threads, not a whole number of {target.wave}-lane waves"
    )


def _warps_divide_block(axis: str, block: int, warps: int, target: Target, *tile: int) -> str | None:
    scales = _scales(target, *tile)
    warp_tile = tile["mn".index(axis)]
    if not scales or warps < 1 or block * scales[axis] % (warps * warp_tile) == 0:
        return None
    return (
        f"warp_{axis} {warps} x warp_tile_{axis} {warp_tile} = {warps * warp_tile} does not divide "
        f"block_{axis} {block} x scale {scales[axis]} = {block * scales[axis]}"
    )


@rule
def workgroup_size(target: Target, warp_m: int, warp_n: int) -> str | None:
    threads = target.wave * warp_m * warp_n
    if threads <= MAX_THREADS:
        return None
    return f"{target.wave} lanes x {warp_m}x{warp_n} warps = {threads} threads, over the {MAX_THREADS} of a workgroup"


@rule
def vector_width(dtype: str, thread_tile_m: int) -> str | None:
    size = ELEMENT_BYTES[dtype]
    if thread_tile_m * size <= MAX_VECTOR_BYTES:
        return None
    return (
        f"thread_tile_m {thread_tile_m} x {size} bytes ({dtype}) = {thread_tile_m * size} bytes, "
        f"over the {MAX_VECTOR_BYTES}-byte vector load"
    )


@rule
def index_needs_max(reduce_op: str, output_index: bool) -> str | None:
    return (
        f"output_index needs reduce_op max, not {reduce_op}" if output_index and reduce_op != "max" else None
    )


@rule
def one_wave(
    target: Target, warp_tile_m: int, warp_tile_n: int, thread_tile_m: int, thread_tile_n: int
) -> str | None:
    if min(thread_tile_m, thread_tile_n) < 1:
        return None
    # The scale goes to the longer axis, and to N on a tie.
    m_scaled = warp_tile_m * thread_tile_n > warp_tile_n * thread_tile_m
    axis, warp, thread = ("n", warp_tile_n, thread_tile_n) if m_scaled else ("m", warp_tile_m, thread_tile_m)
    if warp <= target.wave * thread:
        return None
    return (
        f"warp_tile_{axis} {warp} / thread_tile_{axis} {thread} = {warp / thread:g} lanes on the axis "
        f"that is not scaled, over one wave of {target.wave}"
    )


RULES = (
    *(Rule("power-of-two", (axis.name,), partial(_power_of_two, axis.name)) for axis in TILE_AXES),
    *(
        Rule("thread-tile-divides", (f"warp_tile_{a}", f"thread_tile_{a}"), partial(_thread_tile_divides, a))
        for a in "mn"
    ),
    whole_waves,
    *(
        Rule("warps-divide-block", (f"block_{a}", f"warp_{a}", *_WARP_TILE), partial(_warps_divide_block, a))
        for a in "mn"
    ),
    workgroup_size,
    vector_width,
    index_needs_max,
    one_wave,
)
