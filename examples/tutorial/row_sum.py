# row_sum.py
from dataclasses import dataclass

import numpy as np

from kernelmatrix.operation import Axis, Launch, Operation, Pointer, Problem, rule
from kernelmatrix.reference import Expected, round_to


@dataclass(frozen=True)
class Rows(Problem):  # the run-time sizes
    rows: int
    cols: int


@rule
def power_of_two(threads):  # returns why a combination is left out, or None
    return f"{threads} threads do not halve down to 1" if threads & (threads - 1) else None


class RowSum(Operation):
    name = "row_sum"
    source = "row_sum.hip"
    axes = (Axis("dtype", ["fp32"]), Axis("threads", [256], tile=True))  # compile-time choices, with defaults
    rules = (power_of_two,)
    problems = (Rows(4, 1000),)

    def derived_problems(self, instance):  # rows that end at the edge of the workgroup
        return [Rows(2, instance["threads"] + extra) for extra in (-1, 0, 1)]

    def make_inputs(self, name, instance, problem, seed):
        x = np.random.default_rng(seed).integers(-99, 100, (problem.rows, problem.cols))
        return {"x": round_to(x, instance.number_format)}  # whole numbers, so the sums are exact

    def launch(self, instance, problem):
        return Launch(
            kernel="row_sum<Config::dtype, Config::threads>",  # Config holds the instance's values
            grid=problem.rows,
            block=instance["threads"],
            args=(Pointer("x"), Pointer("y"), problem.cols),
        )

    def reference(self, instance, problem, inputs):
        return {"y": Expected(inputs["x"].astype(np.float32).sum(axis=1))}


operation = RowSum()
