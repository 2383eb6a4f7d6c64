"""For small and overlapping windows: the shape of a thread's patch."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from kernelmatrix._ops.pool.heuristic.workload import BUSY_THREADS, CACHE_LINE, Choice, Workload
from kernelmatrix._ops.pool.tile import MAX_VECTOR_BYTES
from kernelmatrix._ops.pool.variants import Patch, patch_of, whole_pixel_vectors

_PATCHES_TO_TUNE = 8


def patch_choices(work: Workload) -> list[Choice]:
    def best(choices: Iterator[Choice], most: int) -> list[Choice]:
        return [*itertools.islice(filter(work.can_use, choices), most)]

    patches = best(_across_pixels(work), _PATCHES_TO_TUNE // 2) + best(_within_pixels(work), _PATCHES_TO_TUNE)
    return patches + [
        other for patch in patches[:2] for other in _other_schedules(patch) if work.can_use(other)
    ]


def _patch(work: Workload, shape: tuple[int, ...]) -> Patch:
    problem = work.problem
    return Patch(patch=shape, window=problem.window, stride=problem.stride, dilation=problem.dilation)


def _within_pixels(work: Workload) -> Iterator[Choice]:
    """Patches of channel vectors, the cheapest first."""
    problem = work.problem
    *depth, down, across = work.overlaps
    sides: list[tuple[int, ...]] = [(1, 2, 4, 8) if overlaps else (1,) for overlaps in depth]
    sides.append((1, 2, 4) if depth else (1, 2, 4, 5, 7, 8, 10))
    # A tall patch keeps neighbouring threads on neighbouring pixels, so only windows of one row get a wide one.
    is_wide = not down and not any(depth)
    sides.append((1, 2, 4, 8, 16)[: 5 if is_wide else 3] if across and problem.stride[-1] == 1 else (1,))
    widths = [work.width]
    if work.width > 1 and work.width * work.element == MAX_VECTOR_BYTES and any(work.overlaps):
        # Dense 3D windows keep whole planes open, and gain more from a large patch than from a wide vector.
        is_dense = any(depth) and _is_compute_heavy(work) and not work.is_sum
        widths = [work.width // 2] if is_dense else [work.width, work.width // 2]
    options = [
        (_patch(work, shape), width)
        for shape in itertools.product(*sides)
        for width in widths
        # Where windows share nothing, a larger patch only serves to keep 64 bytes a thread in flight.
        if any(work.overlaps) or math.prod(shape) <= max(64 // (problem.taps * width * work.element), 1)
        if is_wide or shape[-1] <= shape[-2]
    ]
    for patch, width in sorted(options, key=lambda option: _cost(work, *option)):
        patch = replace(patch, group=_group(work, width), prefetch=_is_compute_heavy(work))
        yield Choice(variant=str(patch), width=width)


def _cost(work: Workload, patch: Patch, width: int) -> float:
    problem, loads = work.problem, math.prod(patch.extent(width))
    threads = max(problem.n, 1) * math.prod(patch.radices(problem, width))
    written = math.prod(problem.out) * (work.element + 4 * work.output_index)
    vectors = max(problem.n, 1) * problem.c * (math.prod(problem.size) * work.element + written) / 16
    instructions = threads * (loads + 12) / vectors  # a thread's set-up costs about 12 loads
    # Registers limit how many threads are resident: those of loads in flight, and of open windows.
    in_flight = math.sqrt(
        loads * width * work.element * (4 if work.output_index else 2 if work.is_sum else 1) / 256
    )
    shared = (max(k - s, 1) for k, s in zip(patch.window, patch.stride, strict=True))
    open_windows = sum(rows * math.prod(patch.patch[axis + 1 :]) for axis, rows in enumerate(shared))
    registers = open_windows * max(width * work.lane / 4, 1)
    spills = max(registers - 128, 0) / 8
    return instructions + in_flight + registers / 64 + spills + BUSY_THREADS / threads


def _group(work: Workload, width: int) -> int:
    """With much overlap, a workgroup takes a line or two of each pixel and so more of the image."""
    pixel = work.problem.c * work.element
    for size in (2 * CACHE_LINE, CACHE_LINE)[_is_compute_heavy(work) :]:
        if work.reuse >= 4 and pixel > size and pixel % size == 0:
            return min(size // (width * work.element), 64)
    return 0


def _is_compute_heavy(work: Workload) -> bool:
    """Prefetching costs a streaming kernel 5% or more, and pays where arithmetic delays the loads."""
    return work.reuse * work.lane / work.element >= 18 or work.width * work.element < 4


def _other_schedules(choice: Choice) -> Iterator[Choice]:
    patch = patch_of(choice.variant)
    assert patch
    for other in (replace(patch, prefetch=not patch.prefetch), replace(patch, group=0)):
        yield replace(choice, variant=str(other))


def _across_pixels(work: Workload) -> Iterator[Choice]:
    """Vectors across pixels, where those within a pixel would be narrow."""
    problem, is_dense = work.problem, work.problem.stride[-1] == 1
    fills_vectors, vector_bytes = work.widest % problem.c == 0, work.width * work.element
    if is_dense:  # unless C is tiny, each tap is a load of its own
        is_narrow = vector_bytes <= 4 and (problem.c < 8 or problem.window[-1] <= 5)
    else:  # a thread must own whole pixels
        is_narrow = vector_bytes < 4 and problem.c < 8
    if work.output_index or not (fills_vectors or is_narrow):
        return
    widths = [width for width in (16, 8, 4, 2) if work.width < width <= work.widest]
    if not is_dense and not fills_vectors:
        # Neighbouring threads' vectors lie several apart, which the cache serves best in small pieces.
        widths.sort(key=lambda width: abs(width * work.element - 4))
    for width, rows in itertools.product(widths, _rows_across_pixels(work)):
        whole = whole_pixel_vectors(width, problem.c)
        # One vector a thread makes the stores contiguous. A long window gains more from shared arithmetic.
        shares = problem.window[-1] >= 9 and work.lane >= 4 and whole <= 3
        shape = (*rows, 1 if is_dense and not shares else whole)
        patch = replace(
            _patch(work, shape), channels=problem.c, left=problem.pads[-1][0], prefetch=work.reuse >= 9
        )
        yield Choice(variant=str(patch), width=width)


def _rows_across_pixels(work: Workload) -> list[tuple[int, ...]]:
    """A patch's sides on all axes but W."""
    problem, (*depth, down, _) = work.problem, work.overlaps
    heights = (1, 2)
    if down:
        # nvcc gives up unrolling a tall patch of a very tall window.
        is_middling = 3 < problem.window[-2] < 24
        heights = (
            (2, 4) if problem.stride[-2] > 1 else (4, 2) if any(depth) else (16, 8) if is_middling else (8, 4)
        )
    planes = [
        min(4 if problem.stride[0] == 1 else 2, problem.out[0]) if overlaps else 1 for overlaps in depth
    ]
    return [(*planes, min(height, problem.out[-2])) for height in heights]
