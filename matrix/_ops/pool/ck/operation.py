"""Pooling by ck_tile::PoolKernel, from the user's checkout. kernels/ck/pool.hip instantiates it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.paths import KERNELS
from kernelmatrix._ops.ck import MAX_INDEX, Checkout, amd_only
from kernelmatrix._ops.pool.base import dims_of
from kernelmatrix._ops.pool.operation import Pool, plain_only
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix.operation import Instance, Launch, Pointer, Value
from kernelmatrix.reference import Expected

#: The one input on which "avg" is held to be an average. On every other it is judged as the sum that it is.
AVERAGE = "average"
#: Uniform values, on a derived problem with a window that holds nothing but padding. Such a window is hostile
#: to CK whatever the values, so it is reported under this name and "uniform" stays the plain case.
EMPTY_WINDOW = "empty_window"


class CkPool(Pool):
    rules = (*Pool.rules, plain_only, amd_only)
    inputs = (*Pool.inputs, AVERAGE, EMPTY_WINDOW)
    toolchain = "hip"
    #: CK's templates cost as much as ten instances in each file.
    kernels_per_compile = 128

    def __init__(self, include: str | None) -> None:
        self._checkout = Checkout(include)
        self.flags = self._checkout.flags

    @cached_property
    def source(self) -> Path:  # type: ignore[override]
        self._checkout.require("ops/pooling.hpp")
        return KERNELS / "ck" / "pool.hip"

    def default_inputs(self, *, derived: bool) -> Sequence[str]:
        return [name for name in super().default_inputs(derived=derived) if name in Pool.inputs]

    def constants(self, instance: Instance) -> Mapping[str, Value]:
        return instance.values

    def make_inputs(
        self, name: str, instance: Instance, problem: PoolProblem, seed: int
    ) -> Mapping[str, NDArray[Any]]:
        inputs = super().make_inputs(name if name in Pool.inputs else "uniform", instance, problem, seed)
        # `reference` is not told an input's name, so a tensor that the kernel never sees carries it.
        return {**inputs, AVERAGE: np.zeros(1)} if name == AVERAGE else inputs

    def derived_problems(self, instance: Instance) -> Sequence[PoolProblem]:
        return [problem for problem in super().derived_problems(instance) if not _has_empty_window(problem)]

    def reference(
        self, instance: Instance, problem: PoolProblem, inputs: Mapping[str, NDArray[Any]]
    ) -> Mapping[str, Expected]:
        if instance["reduce_op"] == "avg" and AVERAGE not in inputs:
            instance = replace(instance, values={**instance.values, "reduce_op": "sum"})
        return super().reference(instance, problem, inputs)

    def unsupported(self, instance: Instance, problem: PoolProblem) -> str | None:
        if instance["reduce_op"] == "min" and self._lacks_min:
            return "these CK headers have no ReduceOp::Min"
        if problem.ceil_mode:
            return "CK's PoolKernel has no ceil mode"
        if instance["reduce_op"] == "avg" and not problem.count_include_pad:
            return "CK's PoolKernel has no count_include_pad"
        padded = (size + sum(pads) for size, pads in zip(problem.size, problem.pads, strict=True))
        sizes = prod(problem.input_shape), prod(problem.output_shape), problem.taps
        if (largest := max(*sizes, *padded, *_numbers(problem))) > MAX_INDEX:
            return f"{largest:,} does not fit CK's 32-bit index_t"
        return None

    def launch(self, instance: Instance, problem: PoolProblem) -> Launch:
        """The argument is a ck_tile::PoolKernelArgs."""
        before, after = problem.misalign
        return Launch(
            grid=-(-prod(problem.output_shape) // instance["block_m"]),
            block=instance.target.wave * instance["warp_m"] * instance["warp_n"],
            args=[
                Pointer("x", before),
                Pointer("y", after),
                Pointer("index", after) if instance["output_index"] else np.uint64(0),
                np.array(_numbers(problem), np.int32),
            ],
        )

    def probes(self, instances: Sequence[Instance]) -> Iterator[tuple[Instance, PoolProblem, str]]:
        for instance in instances:
            for problem in filter(_has_empty_window, super().derived_problems(instance)):
                yield instance, problem, EMPTY_WINDOW
        if first := next((i for i in instances if i["reduce_op"] == "avg"), None):
            # One window, and a stride that keeps the case apart from any of a config's.
            size = "x".join("2" * dims_of(first))
            yield first, PoolProblem.parse(f"n1_c32_i{size}_k2_s99"), AVERAGE

    @cached_property
    def _lacks_min(self) -> bool:
        header = self._checkout.header("core/utility/reduce_operator.hpp")
        return bool(header and not re.search(rb"struct\s+Min\b", header.read_bytes()))


def _numbers(problem: PoolProblem) -> list[int]:
    """The members of PoolKernelArgs that follow its three pointers."""
    shapes = problem.input_shape, problem.output_shape
    strides = ([prod(shape[axis + 1 :]) for axis in range(len(shape))] for shape in shapes)
    window = problem.window, problem.stride, problem.dilation, *zip(*problem.pads, strict=True)
    return [number for member in (*shapes, *strides, *window) for number in member]


@cache
def _has_empty_window(problem: PoolProblem) -> bool:
    axes = problem.size, problem.out, problem.window, problem.stride, problem.dilation, problem.pads
    return any(
        not any(0 <= output * stride - left + tap * dilation < size for tap in range(window))
        for size, outputs, window, stride, dilation, (left, _) in zip(*axes, strict=True)
        for output in range(outputs)
    )
