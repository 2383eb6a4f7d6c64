"""Which pooling instances suit a problem, best first, without timing any.

The constants were fitted to timings of about 70 problems on an H200. docs/kernels.md gives the reasons.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernelmatrix._axes import Value
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES, MAX_THREADS, MAX_VECTOR_BYTES
from kernelmatrix._ops.pool.variants import Patch, is_global, patch_of, patch_shape, variant_supports
from kernelmatrix.operation import Target

_THREADS = 128  # of a workgroup, unless more share a window
_CACHE_LINE = 128
#: About how many threads, each with a few loads in flight, keep the memory busy.
_BUSY_THREADS = 70_000
_PATCHES_TO_TUNE = 8


@dataclass(frozen=True, kw_only=True)
class _Choice:
    variant: str
    width: int
    lanes_m: int = 0  # 0: the whole wave
    warp_n: int = 1
    in_flight: int = 1

    def axes(self, wave: int) -> dict[str, Value]:
        lanes_m = self.lanes_m or wave
        lanes_n = wave // lanes_m
        warp_m = max(_THREADS // (wave * self.warp_n), 1)
        return {
            "variant": self.variant,
            "block_m": warp_m * lanes_m * self.width,
            "block_n": self.warp_n * lanes_n * self.in_flight,
            "warp_m": warp_m,
            "warp_n": self.warp_n,
            "warp_tile_m": lanes_m * self.width,
            "warp_tile_n": lanes_n * self.in_flight,
            "thread_tile_m": self.width,
            "thread_tile_n": self.in_flight,
        }


@dataclass(frozen=True, kw_only=True)
class _Job:
    problem: PoolProblem
    element: int  # bytes
    is_sum: bool
    output_index: bool

    @property
    def widest(self) -> int:
        """The widest vector that the pointers allow. Indices take registers and stores of their own."""
        most = (min(4, 8 // self.element) if self.reuse > 4 else 8) if self.output_index else MAX_VECTOR_BYTES
        return math.gcd(most, MAX_VECTOR_BYTES // self.element, *self.problem.misalign)

    @property
    def width(self) -> int:
        return math.gcd(self.widest, self.problem.c)

    @property
    def lane(self) -> int:
        """The bytes of registers that hold one channel of a running result."""
        return max(self.element, 4) if self.is_sum else max(self.element, 2) * (1 + self.output_index)

    @property
    def reuse(self) -> float:
        """The windows that an input element is in."""
        return self.problem.taps / math.prod(self.problem.stride)

    @property
    def overlaps(self) -> list[bool]:
        return [k > s for k, s in zip(self.problem.window, self.problem.stride, strict=True)]


def candidates(
    problem: PoolProblem,
    *,
    dtype: str,
    target: Target,
    reduce_op: str,
    output_index: bool,
    propagate_nan: bool,
) -> list[dict[str, Value]]:
    """The axis values of instances that support the problem. The last is a plain one."""
    job = _Job(
        problem=problem,
        element=ELEMENT_BYTES[dtype],
        is_sum=reduce_op in ("avg", "sum"),
        output_index=output_index,
    )
    pooling_dim = f"{len(problem.size)}d"

    def is_usable(choice: _Choice) -> bool:
        is_named = not choice.variant.startswith("patch") or patch_of(choice.variant) is not None
        return (
            is_named
            and not patch_shape.check(choice.variant, pooling_dim, output_index)
            and variant_supports(choice.variant, choice.width, problem)
        )

    splits = [*filter(is_usable, _splits(job, target))]
    if is_global(problem) or (problem.taps > 32 and job.reuse < 2):
        choices = splits
    else:
        patches = [*itertools.islice(filter(is_usable, _patches(job)), _PATCHES_TO_TUNE)]
        others = itertools.chain(_pixel_patches(job), patches, *map(_other_schedules, patches[:2]))
        choices = [*filter(is_usable, others)] or splits
    traits: dict[str, Value] = {
        "dtype": dtype,
        "reduce_op": reduce_op,
        "output_index": output_index,
        "propagate_nan": propagate_nan,
        "pooling_dim": pooling_dim,
    }
    plain = _Choice(variant="plain", width=job.width)
    return [traits | choice.axes(target.wave) for choice in dict.fromkeys([*choices, plain])]


def _patch(job: _Job, shape: tuple[int, ...]) -> Patch:
    problem = job.problem
    return Patch(patch=shape, window=problem.window, stride=problem.stride, dilation=problem.dilation)


def _patches(job: _Job) -> Iterator[_Choice]:
    """Patches of channel vectors, the cheapest first."""
    *depth, _, across = job.overlaps
    sides: list[tuple[int, ...]] = [(1, 2, 4) if overlaps else (1,) for overlaps in depth]
    sides.append((1, 2, 4) if depth else (1, 2, 4, 5, 7, 8, 10))
    sides.append((1, 2, 4) if across and job.problem.stride[-1] == 1 else (1,))
    widths = [job.width]
    if job.width > 1 and job.width * job.element == MAX_VECTOR_BYTES and any(job.overlaps):
        # Dense 3D windows keep whole planes open, and gain more from a large patch than from a wide vector.
        is_dense = any(depth) and _is_compute_heavy(job) and not job.is_sum
        widths = [job.width // 2] if is_dense else [job.width, job.width // 2]
    options = [
        (_patch(job, shape), width)
        for shape in itertools.product(*sides)
        for width in widths
        # Where windows share nothing, a larger patch only serves to keep 64 bytes a thread in flight.
        if any(job.overlaps) or math.prod(shape) <= max(64 // (job.problem.taps * width * job.element), 1)
        if shape[-1] <= shape[-2]
    ]
    for patch, width in sorted(options, key=lambda option: _cost(job, *option)):
        patch = replace(patch, group=_group(job, width), prefetch=_is_compute_heavy(job))
        yield _Choice(variant=str(patch), width=width)


def _cost(job: _Job, patch: Patch, width: int) -> float:
    problem, loads = job.problem, math.prod(patch.extent)
    threads = max(problem.n, 1) * math.prod(patch.radices(problem, width))
    written = math.prod(problem.out) * (job.element + 4 * job.output_index)
    vectors = max(problem.n, 1) * problem.c * (math.prod(problem.size) * job.element + written) / 16
    instructions = threads * (loads + 12) / vectors  # a thread's set-up costs about 12 loads
    # Registers limit how many threads are resident: those of loads in flight, and of open windows.
    in_flight = math.sqrt(
        loads * width * job.element * (4 if job.output_index else 2 if job.is_sum else 1) / 256
    )
    shared = (max(k - s, 1) for k, s in zip(patch.window, patch.stride, strict=True))
    open_windows = sum(rows * math.prod(patch.patch[axis + 1 :]) for axis, rows in enumerate(shared))
    registers = open_windows * max(width * job.lane / 4, 1)
    spills = max(registers - 128, 0) / 8
    return instructions + in_flight + registers / 64 + spills + 3 * _BUSY_THREADS / threads


def _group(job: _Job, width: int) -> int:
    """With much overlap, a workgroup takes a line or two of each pixel and so more of the image."""
    pixel = job.problem.c * job.element
    for size in (2 * _CACHE_LINE, _CACHE_LINE)[_is_compute_heavy(job) :]:
        if job.reuse >= 4 and pixel > size and pixel % size == 0:
            return min(size // (width * job.element), 64)
    return 0


def _is_compute_heavy(job: _Job) -> bool:
    """Prefetching costs a streaming kernel 5% or more, and pays where arithmetic delays the loads."""
    return job.reuse * job.lane / job.element >= 18 or job.width * job.element < 4


def _other_schedules(choice: _Choice) -> Iterator[_Choice]:
    patch = patch_of(choice.variant)
    assert patch
    for other in (replace(patch, prefetch=not patch.prefetch), replace(patch, group=0)):
        yield replace(choice, variant=str(other))


def _pixel_patches(job: _Job) -> Iterator[_Choice]:
    """Vectors across pixels, where those within a pixel would be narrow."""
    problem = job.problem
    fills_vectors = job.widest % problem.c == 0
    is_narrow = problem.c < 8 and job.width * job.element < 4
    if job.output_index or problem.taps > 49 or not (fills_vectors or is_narrow):
        return
    widths = [width for width in (16, 8, 4, 2) if job.width < width <= job.widest]
    if problem.stride[-1] > 1 and not fills_vectors:
        # Neighbouring threads' vectors lie several apart, which the cache serves best in small pieces.
        widths.sort(key=lambda width: abs(width * job.element - 4))
    for width, rows in itertools.product(widths, (2, 4) if job.overlaps[-2] else (1, 2)):
        shape = (1, rows, math.lcm(width, problem.c) // problem.c)[-len(problem.size) :]
        patch = replace(_patch(job, shape), channels=problem.c, left=problem.pads[-1][0])
        yield _Choice(variant=str(patch), width=width)


def _ladder(job: _Job, target: Target) -> list[tuple[int, int, int]]:
    """Ways to share a window among ever more threads: lanes along M, waves, and workgroups."""
    wave, most = target.wave, MAX_THREADS // target.wave
    pixel = min(1 << (job.problem.c // job.width - 1).bit_length(), wave)
    line = min(_CACHE_LINE // (job.width * job.element), pixel)
    # Where pixels are not whole cache lines, narrow slices of them would fetch lines twice.
    wide = min(pixel, 256 // job.width) if job.problem.c * job.element % _CACHE_LINE else line
    clusters = (4, 8) if target.vendor == "nvidia" else (1,)
    ladder = [(pixel, 1, 1), *((wide, waves, 1) for waves in (1, 2, 4, 8, 16))]
    ladder += [(max(wide // 2, line), 16, 1), (line, 16, 1), (line, most, 1)]
    ladder += [(line, 16, cluster) for cluster in clusters]
    ladder += [(max(line // part, 1), most, clusters[-1]) for part in (1, 2, 4)]
    return [*dict.fromkeys(ladder)]


def _splits(job: _Job, target: Target) -> list[_Choice]:
    """The fewest threads to a window that keep the memory busy, then its neighbours."""
    problem, ladder = job.problem, _ladder(job, target)
    vectors = math.prod(problem.output_shape) // job.width
    sharers = [target.wave // lanes * waves * cluster for lanes, waves, cluster in ladder]
    step = 0
    while step + 1 < len(ladder) and sharers[step + 1] * 8 <= problem.taps:
        # A cluster takes time to merge, so it needs more to gain.
        if vectors * sharers[step] >= _BUSY_THREADS / (1.5 if ladder[step + 1][2] > 1 else 1):
            break
        step += 1
    kind = "global" if is_global(problem) else "split"
    return [
        _Choice(
            variant=kind + (f"_x{cluster}" if cluster > 1 else ""),
            width=job.width,
            lanes_m=lanes,
            warp_n=waves,
            in_flight=in_flight,
        )
        for lanes, waves, cluster in (ladder[step], *ladder[max(step - 1, 0) : step + 2])
        for in_flight in ((4, 8) if job.output_index else (8, 4))
    ]
