"""Triton's vector add, softmax and layer norm as one operation, with and without alignment hints.

The hints make Triton emit vector loads through buffer descriptors, as its JIT does for aligned tensors.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from kernelmatrix.operation import Axis, CodeObject, Launch, Operation, Pointer, Problem
from kernelmatrix.reference import Expected, round_to

BLOCK = 1024
EPSILON = tl.constexpr(1e-5)
PLACE = 2.0**-23


@triton.jit
def add(x, other, y, cols, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * cols + col, col < cols
    tl.store(y + at, tl.load(x + at, inside) + tl.load(other + at, inside), inside)


@triton.jit
def softmax(x, y, cols, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * cols + col, col < cols
    row = tl.load(x + at, inside, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, powers / tl.sum(powers, 0), inside)


@triton.jit
def layer_norm(x, weight, bias, y, cols, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * cols + col, col < cols
    row = tl.load(x + at, inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / cols, 0.0)
    scaled = centred / tl.sqrt(tl.sum(centred * centred, 0) / cols + EPSILON)
    tl.store(y + at, scaled * tl.load(weight + col, inside) + tl.load(bias + col, inside), inside)


def numpy_add(x, other):
    return x + other, 0


def numpy_softmax(x):
    y = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    # A place for each term of the sum, and 24 for exp of an argument down to -10 and the division.
    return y, (x.shape[1] + 24) * PLACE * y


def numpy_layer_norm(x, weight, bias):
    deviation = np.sqrt(x.var(1, keepdims=True) + EPSILON.value)
    scaled = (x - x.mean(1, keepdims=True)) / deviation
    # The mean and the variance are each a sum of `cols` terms.
    size = abs(weight) * (abs(scaled) + abs(x).mean(1, keepdims=True) / deviation) + abs(bias)
    return scaled * weight + bias, (x.shape[1] + 8) * PLACE * size


KERNELS = {
    "add": (add, numpy_add),
    "softmax": (softmax, numpy_softmax),
    "layer_norm": (layer_norm, numpy_layer_norm),
}


def tensors(instance):
    return KERNELS[instance["kernel"]][0].arg_names[:-2]


@cache
def compiled(instance):
    signature = dict.fromkeys(tensors(instance), f"*{instance['dtype']}") | {
        "cols": "i32",
        "BLOCK": "constexpr",
    }
    aligned, count = [["tt.divisibility", 16]], len(tensors(instance))
    hints = {(i,): [*aligned, ["tt.pointer_range", 32]] for i in range(count)} | {(count,): aligned}
    source = ASTSource(
        KERNELS[instance["kernel"]][0], signature, {"BLOCK": BLOCK}, hints if instance["hinted"] else {}
    )
    return triton.compile(
        source, GPUTarget("hip", instance.target.arch, 64), {"num_warps": 4, "enable_fp_fusion": True}
    )


@dataclass(frozen=True, kw_only=True)
class Rows(Problem):
    rows: int
    cols: int


class TritonRows(Operation):
    name = "triton"
    axes = (Axis("kernel", list(KERNELS)), Axis("dtype", ["fp16", "fp32"]), Axis("hinted", [False, True]))
    problems = tuple(Rows(rows=3, cols=cols) for cols in (1, 16, 781, 784, BLOCK))

    def applies(self, instance, problem):
        return not instance["hinted"] or problem.cols % 16 == 0

    def code_object(self, instance):
        return CodeObject(compiled(instance).asm["hsaco"], instance["kernel"])

    def make_inputs(self, name, instance, problem, seed):
        rng = np.random.default_rng(seed)
        rows = {"x": problem.rows, "other": problem.rows, "weight": 1, "bias": 1}
        return {
            key: round_to(rng.uniform(-5, 5, (rows[key], problem.cols)), instance["dtype"])
            for key in tensors(instance)[:-1]
        }

    def launch(self, instance, problem):
        args = [*map(Pointer, tensors(instance)), np.int32(problem.cols), np.uint64(0), np.uint64(0)]
        return Launch(grid=problem.rows, block=256, args=args, lds=compiled(instance).metadata.shared)

    def reference(self, instance, problem, inputs):
        values, tolerance = KERNELS[instance["kernel"]][1](*(x.astype(np.float64) for x in inputs.values()))
        return {"y": Expected(values, tolerance, inputs["x"].dtype)}


operation = TritonRows()
