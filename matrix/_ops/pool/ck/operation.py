"""Pooling by ck_tile::PoolKernel, from the user's checkout. kernels/ck/pool.hip instantiates it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._errors import Missing
from kernelmatrix._model.axes import Value
from kernelmatrix._model.operation import make_instance
from kernelmatrix._ops.pool.operation import Pool, dims_of, plain_only
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._paths import KERNELS
from kernelmatrix.operation import Instance, Launch, Pointer, Target, rule
from kernelmatrix.reference import Expected

#: The one input on which "avg" is held to be an average. On every other it is judged as the sum that it is.
AVERAGE = "average"
#: Uniform values, on a derived problem with a window that holds nothing but padding. Such a window is hostile
#: to CK whatever the values, so it is reported under this name and "uniform" stays the plain case.
EMPTY_WINDOW = "empty_window"
_MAX_INDEX = 2**31 - 1  # of ck_tile::index_t


@rule
def amd_only(target: Target) -> str | None:
    return None if target.vendor == "amd" else f"Composable Kernel compiles for AMD GPUs, not {target.name}"


class CkPool(Pool):
    rules = (*Pool.rules, plain_only, amd_only)
    inputs = (*Pool.inputs, AVERAGE, EMPTY_WINDOW)
    _needs_hip = True

    def __init__(self, include: str | None) -> None:
        """Reads no file: a remote worker has none of CK's."""
        self._include = include
        self._folders = [Path(include, part).absolute() for part in ("", "include")] if include else []
        self.flags = [f"-I{folder}" for folder in self._folders]

    @cached_property
    def source(self) -> Path:  # type: ignore[override]
        if not self._header("ops/pooling.hpp"):
            lack = f"{self._include} holds no ck_tile/ops/pooling.hpp" if self._include else "none is given"
            raise Missing(
                f"--kernel ck needs Composable Kernel's headers, and {lack}. "
                "Clone ROCm/composable_kernel, and give its include folder as --ck-include DIR."
            )
        return KERNELS / "ck" / "pool.hip"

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
            instance = make_instance(self, instance.target, {**instance.values, "reduce_op": "sum"})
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
        if (largest := max(*sizes, *padded, *_numbers(problem))) > _MAX_INDEX:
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

    def _probes(self, instances: Sequence[Instance]) -> Iterator[tuple[Instance, PoolProblem, str]]:
        for instance in instances:
            for problem in filter(_has_empty_window, super().derived_problems(instance)):
                yield instance, problem, EMPTY_WINDOW
        if first := next((i for i in instances if i["reduce_op"] == "avg"), None):
            # One window, and a stride that keeps the case apart from any of a config's.
            size = "x".join("2" * dims_of(first))
            yield first, PoolProblem.parse(f"n1_c32_i{size}_k2_s99"), AVERAGE

    def _header(self, name: str) -> Path | None:
        return next((path for folder in self._folders if (path := folder / "ck_tile" / name).is_file()), None)

    @cached_property
    def _lacks_min(self) -> bool:
        header = self._header("core/utility/reduce_operator.hpp")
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
