"""SMFMAC as an operation: D = A B + C, with a 2:4 sparse A and sums in fp32."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.paths import KERNELS
from kernelmatrix._ops.smfmac.problem import PATTERNS, SparseProblem
from kernelmatrix.operation import Axis, Instance, Launch, Operation, Pointer, Size, Sizes, Target, rule
from kernelmatrix.reference import Expected, round_to
from kernelmatrix.reference._sparse import expected_product

#: An instruction's name for its shape: its M, which is also its N, and its K.
_SHAPES = {"16x16x32": (16, 32), "32x32x16": (32, 16)}
#: The targets that have a sparse matrix instruction, with its shapes. RDNA4's is v_swmmac.
_SHAPES_OF = {
    "gfx942": tuple(_SHAPES),
    "gfx950": tuple(_SHAPES),
    "gfx1200": ("16x16x32",),
    "gfx1201": ("16x16x32",),
}


@rule
def has_smfmac(target: Target) -> str | None:
    if target.name in _SHAPES_OF:
        return None
    having = ", ".join(_SHAPES_OF)
    return f"{target.name} has no v_smfmac instruction, nor v_swmmac of these shapes: those are on {having}"


@rule
def has_shape(target: Target, shape: str) -> str | None:
    shapes = _SHAPES_OF.get(target.name)
    if not shapes or shape in shapes:
        return None
    return f"only v_smfmac has the shape {shape}: {target.name} has v_swmmac, with {', '.join(shapes)}"


class Smfmac(Sizes, Operation[SparseProblem]):
    name = "smfmac"
    axes = (
        Axis("dtype", ("fp16", "bf16"), choices=("fp16", "bf16")),
        Axis("shape", tuple(_SHAPES), choices=tuple(_SHAPES), tile=True),
    )
    rules = (has_smfmac, has_shape)
    # 32 x 128 spans every lane, register and index byte of both shapes, so each pattern meets each position.
    problems = (
        SparseProblem(m=64, n=48, k=320),
        *(SparseProblem(m=32, n=32, k=128, mask=pattern) for pattern in PATTERNS),
    )
    inputs = ("exact", "uniform")
    source = KERNELS / "smfmac" / "smfmac.hip"
    reference_axes = ()

    def constants(self, instance: Instance) -> Mapping[str, int]:
        return {"size": _SHAPES[instance["shape"]][0]}

    def derived_problems(self, instance: Instance) -> Sequence[SparseProblem]:
        """One tile with K ending on each index byte and past the first register, then ragged edges."""
        size, depth = _SHAPES[instance["shape"]]
        return [
            *(SparseProblem(m=size, n=size, k=steps * depth) for steps in range(1, 6)),
            SparseProblem(m=1, n=1, k=4),
            SparseProblem(m=size + 1, n=2 * size - 1, k=depth + 4),
        ]

    def make_inputs(
        self, name: str, instance: Instance, problem: SparseProblem, seed: int
    ) -> Mapping[str, NDArray[Any]]:
        rng = np.random.default_rng(seed)

        def draw(rows: int, columns: int, limit: int) -> NDArray[Any]:
            """Never zero, so that the mask alone says where A is. `exact` draws whole numbers."""
            sizes = rng.uniform(1, limit + 1, (rows, columns))
            signs = rng.choice((-1, 1), sizes.shape)
            return np.asarray(signs * (np.floor(sizes) if name == "exact" else sizes / 4))

        # The product leaves zeros of both signs, and the kernel must drop either.
        a = draw(problem.m, problem.k, 15) * problem.non_zeros(rng)
        return {
            "a": round_to(a, instance.number_format),
            "b": round_to(draw(problem.k, problem.n, 15), instance.number_format),
            "c": round_to(draw(problem.m, problem.n, 1000), "fp32"),
        }

    def launch(self, instance: Instance, problem: SparseProblem) -> Launch:
        size, _ = _SHAPES[instance["shape"]]
        return Launch(
            grid=ceil(problem.m / size) * ceil(problem.n / size),
            block=instance.target.wave,
            args=[*map(Pointer, "abcd"), *map(np.int32, (problem.m, problem.n, problem.k))],
        )

    def reference(
        self, instance: Instance, problem: SparseProblem, inputs: Mapping[str, NDArray[Any]]
    ) -> Mapping[str, Expected]:
        return {"d": expected_product(inputs["a"], inputs["b"], inputs["c"])}

    def facts(self, instance: Instance, problem: SparseProblem) -> Iterator[str]:
        size, depth = _SHAPES[instance["shape"]]
        sharing = instance.target.wave // 16  # the instructions that one index register serves
        unusual = {
            "an index byte past the first": problem.k > depth,
            "more than one index register": problem.k > sharing * depth,
            "K that ends inside an instruction": problem.k % depth,
            "M or N that ends inside a tile": problem.m % size or problem.n % size,
            "more than one tile": max(problem.m, problem.n) > size,
        }
        return (fact for fact, holds in unusual.items() if holds)

    def size(self, instance: Instance, problem: SparseProblem) -> Size:
        m, n, k = problem.m, problem.n, problem.k
        return Size(nbytes=2 * k * (m + n) + 8 * m * n, work=m * n * k)
