"""The backward pass of max pooling: one launch zeroes dx, and a second scatters dy into it with atomics."""

from collections.abc import Mapping
from math import ceil, prod
from pathlib import Path

import numpy as np

from kernelmatrix.operation import Axis, Instance, Launch, Operation, Pointer
from kernelmatrix.pooling import PoolProblem
from kernelmatrix.reference import Expected, pool, round_to


class PoolBackward(Operation[PoolProblem]):
    name = "pool_backward"
    source = Path("pool_backward.hip")
    axes = (Axis("dtype", ["fp32", "fp64"]), Axis("threads", [64, 256], tile=True))
    problems = tuple(
        map(PoolProblem.parse, ["n2_c16_i17x17_k3_s2_p1", "n1_c3_i9x9_k5_s1", "n1_c5_i4x4x4_k2_s1_p2"])
    )
    #: With one peak, all windows around it add to the same element.
    inputs = ("uniform", "peak")

    def make_inputs(self, name: str, instance: Instance, p: PoolProblem, seed: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, p.input_shape)
        if name == "peak":
            x[:, *(size // 2 for size in p.size)] = 2
        geometry = {"window": p.window, "stride": p.stride, "dilation": p.dilation, "pads": p.pads}
        _, index = pool(x, "max", **geometry, ceil_mode=p.ceil_mode, return_index=True)  # type: ignore[arg-type]
        return {"dy": round_to(rng.uniform(-1, 1, index.shape), instance.number_format), "index": index}

    def launch(self, instance: Instance, p: PoolProblem) -> list[Launch]:
        inputs, outputs, threads = prod(p.input_shape), prod(p.output_shape), instance["threads"]
        dy, index, dx = map(Pointer, ("dy", "index", "dx"))
        return [
            Launch(
                kernel="backward::zero<Config::dtype>",
                grid=ceil(inputs / threads),
                block=threads,
                args=[dx, inputs],
            ),
            Launch(
                kernel="backward::scatter<Config::dtype>",
                grid=ceil(outputs / threads),
                block=threads,
                args=[dy, index, dx, outputs],
            ),
        ]

    def reference(
        self, instance: Instance, p: PoolProblem, inputs: Mapping[str, np.ndarray]
    ) -> dict[str, Expected]:
        chosen = inputs["index"] >= 0
        index, dy = inputs["index"][chosen], inputs["dy"][chosen]

        def summed(terms: np.ndarray | None) -> np.ndarray:
            return np.bincount(index, terms, prod(p.input_shape)).reshape(p.input_shape)

        # Each addition after the first loses up to half a last place, in whatever order: the kernel's and ours.
        additions = np.maximum(summed(None) - 1, 0)
        return {"dx": Expected(summed(dy), additions * np.finfo(dy.dtype).eps * summed(abs(dy)), dy.dtype)}


operation = PoolBackward()
