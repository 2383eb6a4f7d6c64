"""Pooling as an operation, with Composable Kernel's axes, names and config format."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from kernelmatrix._base.paths import CONFIGS, KERNELS
from kernelmatrix._ops.pool import heuristic, launch, sparse_input, tile, variants
from kernelmatrix._ops.pool.base import Pooling, dims_of
from kernelmatrix._ops.pool.expect import SMALL_INPUT, window_of
from kernelmatrix._ops.pool.inputs import make_input
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix.operation import Axis, Dispatch, Instance, Launch, Naming, Size, TensorType, Value, rule
from kernelmatrix.reference import Expected

_NAME = re.compile(
    r"pool_(?P<dtype>\w+?)_(?P<pooling_dim>[23]d)_(?P<reduce_op>[a-z]+)_(?P<output_index>idx|noidx)_"
    r"(?P<propagate_nan>nan|nonan)_"
    + re.sub(r"{(\w+)}", r"(?P<\1>\\d{1,9})", tile.TILE_FORMAT)
    + r"(?:_(?P<variant>(?!plain)\w+))?"
)


def trait_combo(instance: Instance) -> str:
    """As CK spells it: `max_true_false_2d`."""
    return "{reduce_op}_{output_index}_{propagate_nan}_{pooling_dim}".format_map(instance.values).lower()


def _is_sparse(problem: PoolProblem) -> bool:
    return problem == sparse_input.PROBLEMS[len(problem.size)]


@rule
def plain_only(variant: str) -> str | None:
    return (
        None
        if variant == "plain"
        else f"the variant {variant} is the shipped kernel's, and --kernel replaces that"
    )


class Pool(Naming, Dispatch, Pooling):
    name = "pool"
    axes = (
        Axis("dtype", ("fp16", "fp32"), choices=tuple(tile.ELEMENT_BYTES)),
        *tile.TILE_AXES,
        Axis("reduce_op", ("max", "min", "avg"), choices=("max", "min", "avg", "sum")),
        Axis("output_index", (True, False)),
        Axis("propagate_nan", (True, False)),
        Axis("pooling_dim", ("2d", "3d"), choices=("2d", "3d")),
        variants.VARIANT,
    )
    rules = (*tile.RULES, *variants.RULES)
    source = KERNELS / "pool" / "pool.hip"
    reference_axes = ("reduce_op", "output_index", "propagate_nan")
    default_config = CONFIGS / "default.json"
    case_axes = ("pooling_dim", "variant", *(axis.name for axis in tile.TILE_AXES))

    def __init__(self, source: Path | None = None) -> None:
        """`source` is a kernel to check in place of the shipped one."""
        if source:
            self.source, self.rules = source, (*self.rules, plain_only)
        else:
            # Most instances share their kernel with some neighbours, so a file can take more of them.
            self._default_kernel, self.kernels_per_compile = "pool<km::pooling::Essential<Config>>", 512

    def make_inputs(
        self, name: str, instance: Instance, problem: PoolProblem, seed: int
    ) -> Mapping[str, NDArray[Any]]:
        if _is_sparse(problem):
            return {
                "x": sparse_input.spread(
                    make_input(name, sparse_input.compact(problem), instance.number_format, seed), problem
                )
            }
        # The small tensors of derived problems serve every reduction, and take longer to make than to pool.
        make = _small_input if prod(problem.input_shape) <= SMALL_INPUT else make_input
        return {"x": make(name, problem, instance.number_format, seed)}

    def launch(self, instance: Instance, problem: PoolProblem) -> Launch | Sequence[Launch]:
        return launch.launch(instance, problem)

    def constants(self, instance: Instance) -> Mapping[str, Value]:
        return launch.constants(instance)

    def reference(
        self, instance: Instance, problem: PoolProblem, inputs: Mapping[str, NDArray[Any]]
    ) -> Mapping[str, Expected]:
        if _is_sparse(problem):
            problem, inputs = sparse_input.compact(problem), {"x": sparse_input.gather(inputs["x"], problem)}
        return super().reference(instance, problem, inputs)

    def derived_problems(self, instance: Instance) -> Sequence[PoolProblem]:
        if instance["variant"] != "plain":
            return variants.variant_problems(instance)
        return super().derived_problems(instance)

    def applies(self, instance: Instance, problem: PoolProblem) -> bool:
        return variants.supports(instance, problem)

    def unsupported(self, instance: Instance, problem: PoolProblem) -> str | None:
        if instance["output_index"] and (elements := prod(problem.input_shape)) > 2**31:
            return f"an index into {elements:,} elements does not fit int32"
        return launch.unsupported(instance, problem)

    def facts(self, instance: Instance, problem: PoolProblem) -> Iterator[str]:
        unusual = {
            "C not a multiple of thread_tile_m": problem.c % instance["thread_tile_m"],
            "outputs that end inside a block": prod(problem.output_shape) % instance["block_m"],
            "a window that ends inside a step of block_n": problem.taps % instance["block_n"],
        }
        yield from (fact for fact, holds in unusual.items() if holds)
        yield from super().facts(instance, problem)

    def instance_name(self, values: Mapping[str, Value]) -> str:
        index = "idx" if values["output_index"] else "noidx"
        nan = "nan" if values["propagate_nan"] else "nonan"
        traits = f"{values['dtype']}_{values['pooling_dim']}_{values['reduce_op']}_{index}_{nan}"
        return f"pool_{traits}_{self.tile_name(values)}"

    def parse_name(self, name: str) -> Mapping[str, Value] | None:
        if not (found := _NAME.fullmatch(name)):
            return None
        values: dict[str, Value] = {}
        for axis in self.axes:
            word = found[axis.name] or str(axis.default[0])
            if (axis.choices and word not in axis.choices) or not re.fullmatch(axis.pattern or ".*", word):
                return None
            flag = isinstance(axis.default[0], bool)
            values[axis.name] = not word.startswith("no") if flag else int(word) if axis.tile else word
        return values

    def tile_name(self, values: Mapping[str, Value]) -> str:
        suffix = "" if values["variant"] == "plain" else f"_{values['variant']}"
        return tile.TILE_FORMAT.format_map(values) + suffix

    def cell_name(self, values: Mapping[str, Value]) -> str:
        return f"{values['dtype']}-{values['reduce_op']}-{values['pooling_dim']}"

    def aliases(self, instance: Instance, config_name: str) -> Iterable[str]:
        words = instance["dtype"], config_name, trait_combo(instance), self.tile_name(instance.values)
        return [f"test_pooling_tile_engine_{'_'.join(words)}"]

    def probes(self, instances: Sequence[Instance]) -> Iterator[tuple[Instance, PoolProblem, str]]:
        """One huge problem for each variant that takes it. An index could not hold its offsets."""
        firsts: dict[tuple[str, int], Instance] = {}
        for instance in instances:
            key = instance["variant"], dims_of(instance)
            if (
                key not in firsts
                and not instance["output_index"]
                and self.applies(instance, sparse_input.PROBLEMS[key[1]])
            ):
                firsts[key] = instance
        return ((instance, sparse_input.PROBLEMS[dims], "uniform") for (_, dims), instance in firsts.items())

    def size(self, instance: Instance, problem: PoolProblem) -> Size:
        # Every lane of a block works through whole steps, however few of them hold an output or a tap.
        block_m, block_n = instance["block_m"], instance["block_n"]
        outputs = -(-prod(problem.output_shape) // block_m) * block_m
        taps = -(-problem.taps // block_n) * block_n
        vector = instance["thread_tile_m"]
        width = 1 if problem.c % vector or any(problem.misalign) else vector
        # Fitted to the emulator's CPU time: a launch, each tap, and each thread's set-up and merge.
        seconds = 1.2e-4 + outputs * (4e-9 * taps + 1.3e-7 * block_n / width)
        plain = super().size(instance, problem)
        return Size(nbytes=plain.nbytes, work=plain.work, seconds=seconds, sparse=_is_sparse(problem))

    def inputs_behind(
        self, problem: PoolProblem, inputs: Mapping[str, NDArray[Any]], coordinates: Sequence[int]
    ) -> list[list[str]]:
        return window_of(problem, inputs["x"], coordinates)

    def tensors(self, instance: Instance, problem: PoolProblem) -> Mapping[str, TensorType]:
        x, y = (
            TensorType(shape, instance.number_format) for shape in (problem.input_shape, problem.output_shape)
        )
        return {"x": x, "y": y} | (
            {"index": TensorType(y.shape, "int32")} if instance["output_index"] else {}
        )

    def rivals(self, instance: Instance, problem: PoolProblem) -> Sequence[Mapping[str, Value]]:
        traits = {axis: instance[axis] for axis in ("dtype", *Pool.reference_axes)}
        return heuristic.candidates(problem, target=instance.target, **traits)


_small_input = lru_cache(maxsize=2048)(make_input)
