"""For large windows: how many threads share one."""

import math

from kernelmatrix._ops.pool.heuristic.workload import BUSY_THREADS, CACHE_LINE, Choice, Workload
from kernelmatrix._ops.pool.tile import MAX_THREADS
from kernelmatrix._ops.pool.variants import is_global, whole_pixel_vectors
from kernelmatrix.operation import Target

#: Lanes along M, waves, and workgroups.
_Rung = tuple[int, int, int]
#: A thread keeps this many channels in registers.
_MOST_CHANNELS = 16
#: More workgroups than this share a window through a workspace.
_LARGEST_CLUSTER = 8


def split_choices(work: Workload, target: Target) -> list[Choice]:
    return [*filter(work.can_use, [*_across_pixels(work, target), *_within_pixels(work, target)])]


def _within_pixels(work: Workload, target: Target) -> list[Choice]:
    problem, vector_bytes = work.problem, work.width * work.element
    pixel = min(1 << (problem.c // work.width - 1).bit_length(), target.wave)
    line = min(CACHE_LINE // vector_bytes, pixel)
    # Where pixels are not whole cache lines, narrow slices of them would fetch lines twice.
    wide = min(pixel, 256 // work.width) if problem.c * work.element % CACHE_LINE else line
    first = max(pixel, _lanes_m(problem.taps // 6, target))
    vectors = math.prod(problem.output_shape) // work.width
    # Narrow loads need twice the threads to keep as many bytes in flight.
    rungs = _climb(
        _ladder(first, wide, line, target), vectors / (1 + (vector_bytes < 8)), problem.taps, target
    )
    kind = "global" if is_global(problem) else "split"
    return [
        _choice(kind, work.width, rung, loads)
        for rung in rungs
        for loads in ((4, 8) if work.output_index else (8, 4))
    ]


def _across_pixels(work: Workload, target: Target) -> list[Choice]:
    """For global pooling of a C that would leave narrow vectors."""
    problem = work.problem
    width = math.gcd(work.widest, problem.c * problem.taps)
    vectors = whole_pixel_vectors(width, problem.c)
    if not is_global(problem) or width == work.width or problem.c > _MOST_CHANNELS or vectors > 8:
        return []
    steps = problem.taps * problem.c // (vectors * width)
    first = _lanes_m(steps // 2, target)
    in_flight = _power_of_two(min(8 // vectors, steps * first // target.wave))
    rungs = _climb(_ladder(first, 1, 1, target), problem.n, steps, target)
    return [_choice(f"global_c{problem.c}", width, rung, in_flight) for rung in rungs]


def _choice(kind: str, width: int, rung: _Rung, in_flight: int) -> Choice:
    lanes, waves, workgroups = rung
    variant = (
        f"{kind}_{'w' if workgroups > _LARGEST_CLUSTER else 'x'}{workgroups}" if workgroups > 1 else kind
    )
    return Choice(variant=variant, width=width, lanes_m=lanes, warp_n=waves, in_flight=in_flight)


def _ladder(first: int, wide: int, line: int, target: Target) -> list[_Rung]:
    """Ways to share a window among ever more threads, given three numbers of lanes along M."""
    most = MAX_THREADS // target.wave
    clusters = (4, _LARGEST_CLUSTER) if target.vendor == "nvidia" else (1,)
    ladder = [(first, 1, 1), *((wide, waves, 1) for waves in (1, 2, 4, 8, 16))]
    ladder += [(max(wide // 2, line), 16, 1), (line, 16, 1), (line, most, 1)]
    ladder += [(line, 16, cluster) for cluster in clusters]
    ladder += [(line, most, clusters[-1]), *((line, 16, parts) for parts in (32, 64, 128, 256, 512))]
    return [*dict.fromkeys(ladder)]


def _climb(ladder: list[_Rung], windows: float, steps: int, target: Target) -> list[_Rung]:
    """The fewest threads to a window that keep the memory busy, then its neighbours."""
    sharers = [target.wave // lanes * waves * cluster for lanes, waves, cluster in ladder]
    at = 0
    while at + 1 < len(ladder) and sharers[at + 1] * 8 <= steps:
        # A cluster takes time to merge, so it needs more to gain.
        if windows * sharers[at] >= BUSY_THREADS / (1.5 if ladder[at + 1][2] > 1 else 1):
            break
        at += 1
    return [ladder[at], *ladder[max(at - 1, 0) : at + 2]]


def _lanes_m(most_sharers: int, target: Target) -> int:
    return max(target.wave // _power_of_two(most_sharers), 1)


def _power_of_two(most: int) -> int:
    return 1 << max(most.bit_length() - 1, 0)
