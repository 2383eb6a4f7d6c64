"""A row softmax as a kernelmatrix operation: `kernelmatrix test --operation softmax.py`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernelmatrix.operation import Axis, Instance, Launch, Operation, Pointer, Problem, Target, rule
from kernelmatrix.reference import Expected, round_to


@dataclass(frozen=True, kw_only=True)
class Rows(Problem):
    """The sizes of one launch. Configs, results and `--problem` spell it `rows=4,cols=100`."""

    rows: int
    cols: int

    def __post_init__(self) -> None:
        if self.cols < 1:
            raise ValueError("a row needs at least one column")


@rule
def whole_waves(threads: int, target: Target) -> str | None:
    """A rule takes the axes that it needs, and returns why their values are rejected."""
    if threads % target.wave or not 0 < threads <= 1024:
        return f"{threads} threads are not whole waves of {target.wave}, up to 1024"
    return None


class Softmax(Operation[Rows]):
    name = "softmax"  # also the kernel's name in the source
    source = Path("softmax.hip")  # beside this file
    axes = (
        Axis("dtype", ["fp16", "fp32"], choices=["fp16", "bf16", "fp32"]),
        Axis("threads", [64, 256], tile=True),
    )
    rules = (whole_waves,)
    problems = (Rows(rows=4, cols=1000),)
    inputs = ("uniform", "large", "masked")

    def derived_problems(self, instance: Instance) -> list[Rows]:
        """Kernels break at the edges of their tile, so each instance gets rows that end there."""
        threads = instance["threads"]
        return [Rows(rows=2, cols=cols) for cols in (1, threads - 1, threads, threads + 1)]

    def make_inputs(self, name: str, instance: Instance, problem: Rows, seed: int) -> dict[str, np.ndarray]:
        x = np.random.default_rng(seed).uniform(-5, 5, (problem.rows, problem.cols))
        if name == "large":  # exp overflows unless the row's maximum is taken off first
            x *= 100
        if name == "masked":  # as attention masks a row
            x[:, 1::2] = -np.inf
        return {"x": round_to(x, instance.number_format)}

    def launch(self, instance: Instance, problem: Rows) -> Launch:
        args = (Pointer("x"), Pointer("y"), np.int32(problem.cols))
        return Launch(grid=problem.rows, block=instance["threads"], args=args)

    def reference(
        self, instance: Instance, problem: Rows, inputs: Mapping[str, np.ndarray]
    ) -> dict[str, Expected]:
        x = inputs["x"].astype(np.float64)
        shifted = x - x.max(axis=1, keepdims=True)
        y = np.exp(shifted) / np.exp(shifted).sum(axis=1, keepdims=True)
        # In fp32's last places: one for each term of the sum, a few for exp and the division, and what exp
        # makes of its argument's rounding. A denormal may be flushed. Expected allows for the final rounding.
        places = problem.cols + 8 - 2 * np.where(y > 0, shifted, 0)
        return {"y": Expected(y, places * 2.0**-23 * y + 2.0**-126, inputs["x"].dtype)}

    def facts(self, instance: Instance, problem: Rows) -> Iterator[str]:
        """A report names the facts that all cases of a group of failures share."""
        if problem.cols % instance["threads"]:
            yield "a row that ends inside the workgroup"
        if problem.cols > instance["threads"]:
            yield "more columns than threads"


operation = Softmax()
