"""What pooling is, whichever kernel computes it: the problems, the inputs and the reference."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.documents import closed
from kernelmatrix._ops.pool.edges import edge_problems
from kernelmatrix._ops.pool.expect import expected_outputs, with_channels_first
from kernelmatrix._ops.pool.inputs import INPUTS, make_input
from kernelmatrix._ops.pool.problem import PoolProblem, default_problems, from_ck, to_ck
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES
from kernelmatrix.operation import Axis, Instance, Operation, Reading, Size, Sizes
from kernelmatrix.reference import Expected

#: More than any GPU holds. A smaller tensor that is too large for the device at hand is `unsupported`.
MAX_CONFIG_ELEMENTS = 2**38

#: What is computed where an operation has no axis of that name.
_TRAITS = {"reduce_op": "max", "output_index": False, "propagate_nan": True, "pooling_dim": "2d"}


def _entry_schema(dims: int) -> dict[str, Any]:
    keys = list(to_ck(PoolProblem(n=1, c=1, size=(1,) * dims, window=(1,) * dims)))
    flags = {key: {"type": "boolean"} for key in ("ceil_mode", "count_include_pad")}
    return closed({key: {"type": "integer"} for key in keys} | flags, *filter(str.isupper, keys))


def _trait(instance: Instance, name: str) -> Any:
    return instance.values.get(name, _TRAITS[name])


def dims_of(instance: Instance) -> int:
    return int(_trait(instance, "pooling_dim")[0])


class Pooling(Reading, Sizes, Operation[PoolProblem]):
    """An operation that lacks only its name, kernel and launch. Its tensors are "x", "y" and "index".

    A subclass may have any of the axes `reduce_op`, `output_index`, `propagate_nan` and `pooling_dim`.
    """

    axes: Sequence[Axis] = (
        Axis("dtype", ("fp16", "fp32"), choices=tuple(ELEMENT_BYTES)),
        Axis("reduce_op", ("max", "min", "avg"), choices=("max", "min", "avg", "sum")),
    )
    #: Whether the tensors are NCHW or NCDHW, and not NHWC or NDHWC.
    channels_first: bool = False
    problems: Sequence[PoolProblem] = default_problems()
    inputs: Sequence[str] = INPUTS
    problem_lists: Mapping[str, Any] = {f"problem_sizes_{dims}d": _entry_schema(dims) for dims in (2, 3)}

    def make_inputs(
        self, name: str, instance: Instance, problem: PoolProblem, seed: int
    ) -> Mapping[str, NDArray[Any]]:
        x = make_input(name, problem, instance.number_format, seed)
        return {"x": np.moveaxis(x, -1, 1).copy() if self.channels_first else x}

    def reference(
        self, instance: Instance, problem: PoolProblem, inputs: Mapping[str, NDArray[Any]]
    ) -> Mapping[str, Expected]:
        flags = {name: _trait(instance, name) for name in ("output_index", "propagate_nan")}
        x = np.moveaxis(inputs["x"], 1, -1).copy() if self.channels_first else inputs["x"]
        outputs = expected_outputs(
            problem, x, op=_trait(instance, "reduce_op"), **flags, shared=not self._file
        )
        return with_channels_first(outputs, x.shape) if self.channels_first else outputs

    def derived_problems(self, instance: Instance) -> Sequence[PoolProblem]:
        tile = {"block_m": 64, "block_n": 1, "thread_tile_m": 1, "thread_tile_n": 1}
        return edge_problems(
            dims=dims_of(instance), **{axis: instance.values.get(axis, n) for axis, n in tile.items()}
        )

    def applies(self, instance: Instance, problem: PoolProblem) -> bool:
        return len(problem.size) == dims_of(instance)

    def facts(self, instance: Instance, problem: PoolProblem) -> Iterator[str]:
        unusual = {
            "N over 1": problem.n > 1,
            "padding": any(map(any, problem.pads)),
            "asymmetric pads": any(left != right for left, right in problem.pads),
            "a stride over 1": max(problem.stride) > 1,
            "dilation": max(problem.dilation) > 1,
            "a window that is not square": len(set(problem.window)) > 1,
            "ceil mode": problem.ceil_mode,
            "count_include_pad off": not problem.count_include_pad,
            "a misaligned input": problem.misalign[0],
            "a misaligned output": problem.misalign[1],
        }
        return (fact for fact, holds in unusual.items() if holds)

    def read_entry(self, key: str, entry: Mapping[str, Any]) -> PoolProblem:
        problem = from_ck(entry, dims=int(key[-2]))
        if (elements := max(prod(problem.input_shape), prod(problem.output_shape))) > MAX_CONFIG_ELEMENTS:
            raise ValueError(
                f"a tensor of {elements:,} elements, over the limit of {MAX_CONFIG_ELEMENTS:,}. Shrink it."
            )
        return problem

    def read_problems(self, path: Path) -> Sequence[PoolProblem]:
        from kernelmatrix._ops.pool.readers import read_problems

        return read_problems(path)

    def shrink_batch(self, problem: PoolProblem) -> PoolProblem:
        return replace(problem, n=min(problem.n, 1))

    def default_inputs(self, *, derived: bool) -> Sequence[str]:
        """`mixed` holds a little of each hostile input, and the small derived problems get each by itself."""
        if self.inputs[: len(INPUTS)] != INPUTS:
            return self.inputs
        return [name for name in self.inputs if name != "mixed"] if derived else ("uniform", "mixed")

    def size(self, instance: Instance, problem: PoolProblem) -> Size:
        element, outputs = ELEMENT_BYTES.get(instance["dtype"], 4), prod(problem.output_shape)
        nbytes = prod(problem.input_shape) * element + outputs * (
            element + 4 * _trait(instance, "output_index")
        )
        return Size(nbytes=nbytes, work=outputs * problem.taps)
