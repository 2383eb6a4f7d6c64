"""A Triton matrix product, compiled ahead of time and checked without a GPU.

pip install triton
kernelmatrix test --operation examples/triton_matmul/matmul.py
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

from kernelmatrix.operation import (
    Axis,
    CodeObject,
    Instance,
    Launch,
    Operation,
    Pointer,
    Problem,
    Target,
    rule,
)
from kernelmatrix.reference import Expected, round_to


@triton.jit
def matmul(a, b, c, m, n, k, BLOCK: tl.constexpr, BLOCK_K: tl.constexpr):
    rows = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None]
    columns = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK))[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, k, BLOCK_K):
        depth = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + rows * k + depth[None, :], (rows < m) & (depth[None, :] < k), other=0.0)
        right = tl.load(b + depth[:, None] * n + columns, (depth[:, None] < k) & (columns < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@cache
def compiled(instance: Instance) -> CompiledKernel:
    constants = {"BLOCK": instance["block"], "BLOCK_K": instance["block_k"]}
    types = [f"*{instance['dtype']}"] * 3 + ["i32"] * 3 + ["constexpr"] * 2
    source = ASTSource(matmul, dict(zip(matmul.arg_names, types, strict=True)), constants)
    target = GPUTarget("hip", instance.target.arch, instance.target.wave)
    return triton.compile(source, target, {"num_warps": instance["warps"], "enable_fp_fusion": True})


@dataclass(frozen=True, kw_only=True)
class Sizes(Problem):
    m: int
    n: int
    k: int


@rule
def amd_only(target: Target) -> str | None:
    return None if target.vendor == "amd" else f"this example uses Triton's AMD backend, not {target.name}"


class Matmul(Operation[Sizes]):
    name = "matmul"
    axes = (
        Axis("dtype", ["fp16"], choices=["fp16", "bf16"]),
        Axis("block", [32, 64], tile=True),
        Axis("block_k", [32], tile=True),
        Axis("warps", [4], tile=True),
    )
    rules = (amd_only,)
    problems = (Sizes(m=128, n=64, k=96), Sizes(m=1, n=1, k=1))

    def code_object(self, instance: Instance) -> CodeObject:
        kernel = compiled(instance)
        return CodeObject(kernel.asm["hsaco"], kernel.metadata.name)

    def derived_problems(self, instance: Instance) -> list[Sizes]:
        return [Sizes(m=instance["block"] + 1, n=instance["block"] - 1, k=2 * instance["block_k"] + 1)]

    def make_inputs(self, name: str, instance: Instance, problem: Sizes, seed: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(seed)
        shapes = {"a": (problem.m, problem.k), "b": (problem.k, problem.n)}
        return {
            key: round_to(rng.uniform(-1, 1, shape), instance.number_format) for key, shape in shapes.items()
        }

    def launch(self, instance: Instance, problem: Sizes) -> Launch:
        sizes = map(np.int32, (problem.m, problem.n, problem.k))
        # Triton ends every kernel's arguments with two scratch pointers, which this kernel does not use.
        scratch = np.uint64(0), np.uint64(0)
        return Launch(
            grid=(triton.cdiv(problem.m, instance["block"]), triton.cdiv(problem.n, instance["block"])),
            block=instance["warps"] * instance.target.wave,
            args=[Pointer("a"), Pointer("b"), Pointer("c"), *sizes, *scratch],
            lds=compiled(instance).metadata.shared,
        )

    def reference(
        self, instance: Instance, problem: Sizes, inputs: dict[str, np.ndarray]
    ) -> dict[str, Expected]:
        a, b = inputs["a"].astype(np.float64), inputs["b"].astype(np.float64)
        # Products are exact in fp32, and each of k additions loses at most one place of the largest sum.
        tolerance = problem.k * 2.0**-23 * (abs(a) @ abs(b))
        return {"c": Expected(a @ b, tolerance, inputs["a"].dtype)}


operation = Matmul()
