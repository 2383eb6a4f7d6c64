"""Small problems at the edges of a GEMM instance, and the words for what is unusual about a case."""

from collections.abc import Iterator

from kernelmatrix._ops.gemm.host import loops_of, plan_of, refusal, tile_of
from kernelmatrix._ops.gemm.problem import GemmProblem
from kernelmatrix.operation import Instance


def edge_problems(instance: Instance) -> list[GemmProblem]:
    """Those that CK takes."""
    return [problem for problem in dict.fromkeys(_candidates(instance)) if not refusal(instance, problem)]


def _candidates(instance: Instance) -> Iterator[GemmProblem]:
    plan, (m, n, k) = plan_of(instance), tile_of(instance)
    # Every tail, without the hot loop and with it. Then a second turn of that loop.
    for loops in range(1, plan.steady + plan.period + 1):
        yield GemmProblem(m=m, n=n, k=loops * k)
    yield GemmProblem(m=3 * m, n=2 * n, k=k)
    yield GemmProblem(m=2 * m, n=n, k=2 * k, gap=16)
    yield GemmProblem(m=m, n=2 * n, k=3 * k, split_k=3)

    # The least by which each size may leave a multiple of the tile.
    step_m = 1 if plan.a_by_rows else plan.vector_a
    step_n = max(plan.vector_c, plan.vector_b if plan.b_by_rows else 1)
    step_k = max(plan.vector_a if plan.a_by_rows else 1, 1 if plan.b_by_rows else plan.vector_b)
    yield GemmProblem(m=m + step_m, n=n, k=k)
    yield GemmProblem(m=m, n=n + step_n, k=k)
    yield GemmProblem(m=m, n=n, k=plan.stages * k + step_k)
    yield GemmProblem(m=step_m, n=n, k=k)
    yield GemmProblem(m=step_m, n=step_n, k=step_k)
    yield GemmProblem(m=2 * m - step_m, n=2 * n - step_n, k=2 * k - step_k)
    yield GemmProblem(m=m + step_m, n=n + step_n, k=2 * k - step_k, split_k=2)


def facts(instance: Instance, problem: GemmProblem) -> Iterator[str]:
    plan, (m, n, k), loops = plan_of(instance), tile_of(instance), loops_of(instance, problem)
    unusual = {
        "a single tile of K": loops == 1,
        "a hot loop": loops > plan.stages,
        "a last turn of the K loop that is not full": loops % plan.period,
        "split-K": problem.split_k > 1,
        "M that ends inside a tile": problem.m % m,
        "N that ends inside a tile": problem.n % n,
        "K that ends inside a tile": problem.k % (k * problem.split_k),
        "more than one tile of C": problem.m > m or problem.n > n,
        "gaps between rows": problem.gap,
    }
    return (fact for fact, holds in unusual.items() if holds)
