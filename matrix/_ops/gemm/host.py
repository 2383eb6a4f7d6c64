"""What CK's host code does for a GEMM: it refuses a problem, or chooses a kernel and launches it.

kernels/ck/gemm.hip asserts that CK's own constants are those worked out here.
"""

from functools import lru_cache
from typing import NamedTuple

from kernelmatrix._ops.ck import MAX_INDEX
from kernelmatrix._ops.gemm.problem import GemmProblem
from kernelmatrix._ops.gemm.rules import ELEMENT_BYTES, vector_size
from kernelmatrix.operation import Instance, Launch, Pointer

#: The pipeline `mem` prefetches until so many bytes are in flight.
_BYTES_IN_FLIGHT = 1 << 15
#: Two for each of an MI300X's compute units.
_MOST_PERSISTENT = 608


class Plan(NamedTuple):
    """What follows from an instance's axes."""

    threads: int
    #: The tiles of K that are fetched ahead.
    stages: int
    #: From so many on, every version of CK has a hot loop.
    steady: int
    #: The tiles of K that one turn of the hot loop takes.
    period: int
    vector_a: int
    vector_b: int
    vector_c: int
    a_by_rows: bool
    b_by_rows: bool


def output_dtype(instance: Instance) -> str:
    return "fp16" if ELEMENT_BYTES[instance["dtype"]] == 1 else str(instance["dtype"])


@lru_cache(maxsize=1 << 14)
def plan_of(instance: Instance) -> Plan:
    dtype, (m, n, k) = instance["dtype"], tile_of(instance)
    threads = instance.target.wave * instance["warp_m"] * instance["warp_n"] * instance["warp_k"]
    stages = 2
    if instance["pipeline"] == "mem":
        stages = min(max(_ceil(_BYTES_IN_FLIGHT, (m + n) * k * ELEMENT_BYTES[dtype]), 2), 8)
    a_by_rows, b_by_rows = (order == "r" for order in instance["layout"][:2])
    shuffled = min(instance["warp_n"] * instance["warp_tile_n"], 8)
    return Plan(
        threads=threads,
        stages=stages,
        steady=stages + (2 if instance["pipeline"] == "compv4" else 1),
        period=1 if instance["pipeline"] == "compv3" else stages,
        vector_a=vector_size(dtype, k if a_by_rows else m, m * k, threads),
        vector_b=vector_size(dtype, n if b_by_rows else k, n * k, threads),
        vector_c=shuffled if instance["epilogue"] == "cshuffle" else 1,
        a_by_rows=a_by_rows,
        b_by_rows=b_by_rows,
    )


def tile_of(instance: Instance) -> tuple[int, int, int]:
    return instance["tile_m"], instance["tile_n"], instance["tile_k"]


def loops_of(instance: Instance, problem: GemmProblem) -> int:
    """The tiles of K that a workgroup takes."""
    return _ceil(problem.k, problem.split_k * instance["tile_k"])


def refusal(instance: Instance, problem: GemmProblem) -> str | None:
    """As CK's IsSupportedArgument, which asks only about the axis along which each matrix is contiguous."""
    plan = plan_of(instance)
    if problem.split_k > 1 and plan.vector_c % 2:
        return (
            f"CK has no split-K with the {instance['epilogue']} epilogue, which stores single 16-bit values"
        )
    contiguous = (
        ("A", "k" if plan.a_by_rows else "m", plan.vector_a),
        ("B", "n" if plan.b_by_rows else "k", plan.vector_b),
        ("C", "n", plan.vector_c),
    )
    for matrix, axis, vector in contiguous:
        size = getattr(problem, axis)
        tile = instance[f"tile_{axis}"] * (problem.split_k if axis == "k" else 1)
        if size % tile and not instance[f"pad_{axis}"]:
            return f"{axis} {size} is not a multiple of {tile}, and pad_{axis} is off"
        if size % vector:
            return (
                f"{axis} {size} is not a multiple of the {vector} elements that one access to {matrix} takes"
            )
    m, n, k = (size + problem.gap for size in (problem.m, problem.n, problem.k))
    if (largest := max(m * k, k * n, m * n)) > MAX_INDEX:
        return f"{largest:,} elements do not fit CK's 32-bit index_t"
    return None


def launches(instance: Instance, problem: GemmProblem) -> list[Launch]:
    plan, split = plan_of(instance), problem.split_k > 1
    # Numbers of tiles with the same hot loop and tail share a kernel, which is named by the least of them.
    loops = loops_of(instance, problem)
    if loops >= plan.steady:
        loops = plan.steady + (loops - plan.steady) % plan.period
    tiles = _ceil(problem.m, instance["tile_m"]) * _ceil(problem.n, instance["tile_n"])
    grid = (tiles, 1, problem.split_k)
    if instance["persistent"]:
        # CK fills the GPU. Here some workgroups take a second tile, and beside a single tile one takes none.
        grid = (min(max(tiles * problem.split_k * 2 // 3, 2), _MOST_PERSISTENT), 1, 1)
    a, b, c = (Pointer(name, strided=True) for name in "abc")
    stride_a, stride_b, stride_c = map(max, problem.strides(instance["layout"]).values())
    gemm = Launch(
        kernel=f"gemm<Config, km::ck::Chosen<Config, {loops}, {str(split).lower()}>>",
        grid=grid,
        block=plan.threads,
        args=[a, b, c, problem.m, problem.n, problem.k, stride_a, stride_b, stride_c, problem.split_k],
    )
    if not split:
        return [gemm]
    return [Launch(kernel="clear", grid=problem.m, block=64, args=[c, problem.n, stride_c]), gemm]


def ways_to_split(problem: GemmProblem) -> list[tuple[int, ...]]:
    """Where in K the later parts begin. CK rounds a part up to the warp tile, so there is a way for each."""
    lengths = {_ceil(problem.k, problem.split_k * depth) * depth for depth in (4, 8, 16, 32, 64, 128)}
    return [tuple(length * part for part in range(1, problem.split_k)) for length in sorted(lengths)]


def _ceil(size: int, each: int) -> int:
    return -(-size // each)
