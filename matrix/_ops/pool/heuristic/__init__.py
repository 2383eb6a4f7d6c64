"""Which pooling instances suit a problem, best first, without timing any.

The constants were fitted to timings on an H200.

- A global window, or over 32 taps with little overlap, takes `global` or `split`, with the fewest threads to a
  window that make about 70,000 in all.
- A C that would leave narrow vectors takes a variant with `_c`.
- Any other takes the patch with the lowest cost in loads, registers and idle multiprocessors. It prefetches where
  arithmetic delays the loads: under heavy overlap, and with vectors under 4 bytes. Elsewhere that only costs time.
- What none of these supports takes `split`, then `plain`.
"""

from kernelmatrix._ops.pool.heuristic.patches import patch_choices
from kernelmatrix._ops.pool.heuristic.splits import split_choices
from kernelmatrix._ops.pool.heuristic.workload import Choice, Workload
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES
from kernelmatrix._ops.pool.variants import is_global
from kernelmatrix.operation import Target, Value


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
    work = Workload(
        problem=problem,
        element=ELEMENT_BYTES[dtype],
        is_sum=reduce_op in ("avg", "sum"),
        output_index=output_index,
    )
    is_large = is_global(problem) or (problem.taps > 32 and work.reuse < 2)
    choices = ([] if is_large else patch_choices(work)) or split_choices(work, target)
    traits: dict[str, Value] = {
        "dtype": dtype,
        "reduce_op": reduce_op,
        "output_index": output_index,
        "propagate_nan": propagate_nan,
        "pooling_dim": f"{len(problem.size)}d",
    }
    plain = Choice(variant="plain", width=work.width)
    return [traits | choice.axes(target.wave) for choice in dict.fromkeys([*choices, plain])]
