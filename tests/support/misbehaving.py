"""An operation whose kernel copies x to y, and misbehaves as its axis `fault` says."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernelmatrix.operation import Axis, Launch, Operation, Pointer, Problem
from kernelmatrix.reference import Expected, fill_uniform


@dataclass(frozen=True, kw_only=True)
class Size(Problem):
    n: int
    off: int = 0


class Copy(Operation):
    name = "misbehave"
    axes = (
        Axis("dtype", ("fp32",)),
        Axis("fault", ("wild", "after", "before", "hang", "input", "none", "aligned")),
    )
    problems = (Size(n=100), Size(n=65, off=3))
    source = Path(__file__).with_suffix(".hip")

    def make_inputs(self, name, instance, problem, seed):
        return {"x": fill_uniform(problem.n, "fp32", seed=seed)}

    def launch(self, instance, problem):
        args = [Pointer("x", problem.off), Pointer("y", problem.off), np.int32(problem.n)]
        return Launch(grid=-(-problem.n // 64), block=64, args=args)

    def reference(self, instance, problem, inputs):
        return {"y": Expected(inputs["x"])}


operation = Copy()
