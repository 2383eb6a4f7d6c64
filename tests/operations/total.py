"""The parts of the interface that the examples leave out: a struct, an output in place and a workspace."""

from dataclasses import dataclass

import numpy as np

from kernelmatrix.operation import Axis, Launch, Operation, Pointer, Problem
from kernelmatrix.reference import Expected


@dataclass(frozen=True)
class Size(Problem):
    N: int


class Total(Operation):
    name = "total"
    source = "total.hip"
    axes = (Axis("dtype", ["int32"]), Axis("Sign", ["Plus", "Minus"], choices=["Plus", "Minus"]))
    problems = (Size(100), Size(1 << 40))

    def unsupported(self, instance, problem):
        return "N does not fit int32" if problem.N >= 2**31 else None

    def make_inputs(self, name, instance, problem, seed):
        x, workspace = np.arange(problem.N, dtype=np.int32), np.zeros(problem.N + 5, np.int32)
        return {"x": x, "total": np.int32([7]), "workspace": workspace}

    def launch(self, instance, problem):
        args = Pointer("x", misalign=1), Pointer("total"), Pointer("workspace"), np.int32(problem.N)
        return Launch(grid=-(-problem.N // 64), block=64, args=args)

    def reference(self, instance, problem, inputs):
        sign = -1 if instance["Sign"] == "Minus" else 1
        return {
            "total": Expected(inputs["total"] + sign * inputs["x"].sum(), dtype=np.int32),
            "workspace": Expected(inputs["workspace"], np.inf),
        }


operation = Total()
