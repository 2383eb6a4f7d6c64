"""Pooling as an operation, with Composable Kernel's axes, names and config format."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from kernelmatrix._documents import closed
from kernelmatrix._model.axes import Value
from kernelmatrix._ops.pool import heuristic, launch, tile, variants, vast
from kernelmatrix._ops.pool.edges import edge_problems
from kernelmatrix._ops.pool.expect import expected_outputs, window_of
from kernelmatrix._ops.pool.inputs import INPUTS, make_input
from kernelmatrix._ops.pool.problem import PoolProblem, default_problems, from_ck, to_ck
from kernelmatrix._paths import CONFIGS, KERNELS
from kernelmatrix.operation import Axis, Instance, Launch, Operation, rule
from kernelmatrix.reference import Expected

#: More than any GPU holds. A smaller tensor that is too large for the device at hand is `unsupported`.
MAX_CONFIG_ELEMENTS = 2**38

_NAME = re.compile(
    r"pool_(?P<dtype>\w+?)_(?P<pooling_dim>[23]d)_(?P<reduce_op>[a-z]+)_(?P<output_index>idx|noidx)_"
    r"(?P<propagate_nan>nan|nonan)_"
    + re.sub(r"{(\w+)}", r"(?P<\1>\\d{1,9})", tile.TILE_FORMAT)
    + r"(?:_(?P<variant>(?!plain)\w+))?"
)


def _entry_schema(dims: int) -> dict[str, Any]:
    keys = list(to_ck(PoolProblem(n=1, c=1, size=(1,) * dims, window=(1,) * dims)))
    flags = {key: {"type": "boolean"} for key in ("ceil_mode", "count_include_pad")}
    return closed({key: {"type": "integer"} for key in keys} | flags, *filter(str.isupper, keys))


def dims_of(instance: Instance) -> int:
    return int(instance["pooling_dim"][0])


def trait_combo(instance: Instance) -> str:
    """As CK spells it: `max_true_false_2d`."""
    return "{reduce_op}_{output_index}_{propagate_nan}_{pooling_dim}".format_map(instance.values).lower()


@rule
def plain_only(variant: str) -> str | None:
    return (
        None
        if variant == "plain"
        else f"the variant {variant} is the shipped kernel's, and --kernel replaces that"
    )


class Pool(Operation[PoolProblem]):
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
    problems = default_problems()
    inputs = INPUTS
    source = KERNELS / "pool" / "pool.hip"
    reference_axes = ("reduce_op", "output_index", "propagate_nan")

    _default_config = CONFIGS / "default.json"
    _problem_keys: Mapping[str, Any] = {f"problem_sizes_{dims}d": _entry_schema(dims) for dims in (2, 3)}

    def make_inputs(
        self, name: str, instance: Instance, problem: PoolProblem, seed: int
    ) -> Mapping[str, NDArray[Any]]:
        if self._is_sparse(problem):
            return {
                "x": vast.spread(
                    make_input(name, vast.compact(problem), instance.number_format, seed), problem
                )
            }
        # The small tensors of derived problems serve every reduction, and take longer to make than to pool.
        make = _small_input if prod(problem.input_shape) <= 1 << 14 else make_input
        return {"x": make(name, problem, instance.number_format, seed)}

    def launch(self, instance: Instance, problem: PoolProblem) -> Launch:
        return launch.launch(instance, problem)

    def constants(self, instance: Instance) -> Mapping[str, Value]:
        return launch.constants(instance)

    def reference(
        self, instance: Instance, problem: PoolProblem, inputs: Mapping[str, NDArray[Any]]
    ) -> Mapping[str, Expected]:
        flags = {axis: instance[axis] for axis in ("output_index", "propagate_nan")}
        x = inputs["x"]
        if self._is_sparse(problem):
            problem, x = vast.compact(problem), vast.gather(x, problem)
        return expected_outputs(problem, x, op=instance["reduce_op"], **flags)

    def derived_problems(self, instance: Instance) -> Sequence[PoolProblem]:
        if instance["variant"] != "plain":
            return variants.variant_problems(instance)
        sizes = {axis: instance[axis] for axis in ("block_m", "block_n", "thread_tile_m", "thread_tile_n")}
        return edge_problems(dims=dims_of(instance), **sizes)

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

    def _with_kernel(self, kernel: str, ck_include: str | None) -> Operation[PoolProblem]:
        if kernel == "ck":
            from kernelmatrix._ops.pool.ck.operation import CkPool

            return CkPool(ck_include)
        self.rules = (*self.rules, plain_only)
        return super()._with_kernel(kernel, ck_include)

    def _instance_name(self, values: Mapping[str, Value]) -> str:
        index = "idx" if values["output_index"] else "noidx"
        nan = "nan" if values["propagate_nan"] else "nonan"
        traits = f"{values['dtype']}_{values['pooling_dim']}_{values['reduce_op']}_{index}_{nan}"
        return f"pool_{traits}_{self._tile_name(values)}"

    def _parse_name(self, name: str) -> Mapping[str, Value] | None:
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

    def _tile_name(self, values: Mapping[str, Value]) -> str:
        suffix = "" if values["variant"] == "plain" else f"_{values['variant']}"
        return tile.TILE_FORMAT.format_map(values) + suffix

    def _cell_name(self, values: Mapping[str, Value]) -> str:
        return f"{values['dtype']}-{values['reduce_op']}-{values['pooling_dim']}"

    def _aliases(self, instance: Instance, config_name: str) -> Iterable[str]:
        words = instance["dtype"], config_name, trait_combo(instance), self._tile_name(instance.values)
        return [f"test_pooling_tile_engine_{'_'.join(words)}"]

    def _read_entry(self, key: str, entry: Mapping[str, Any]) -> PoolProblem:
        problem = from_ck(entry, dims=int(key[-2]))
        if (elements := max(prod(problem.input_shape), prod(problem.output_shape))) > MAX_CONFIG_ELEMENTS:
            raise ValueError(
                f"a tensor of {elements:,} elements, over the limit of {MAX_CONFIG_ELEMENTS:,}. Shrink it."
            )
        return problem

    def _read_problems(self, path: Path) -> Sequence[PoolProblem]:
        from kernelmatrix._ops.pool.readers import read_problems

        return read_problems(path)

    def _shrink_batch(self, problem: PoolProblem) -> PoolProblem:
        return replace(problem, n=min(problem.n, 1))

    def _default_inputs(self, *, derived: bool) -> Sequence[str]:
        return [name for name in INPUTS if name != "mixed"] if derived else ("uniform", "mixed")

    def _is_sparse(self, problem: PoolProblem) -> bool:
        return problem == vast.VAST[len(problem.size)]

    def _probes(self, instances: Sequence[Instance]) -> Iterator[tuple[Instance, PoolProblem, str]]:
        """One vast problem for each variant that takes it. An index could not hold its offsets."""
        firsts: dict[tuple[str, int], Instance] = {}
        for instance in instances:
            key = instance["variant"], dims_of(instance)
            if (
                key not in firsts
                and not instance["output_index"]
                and self.applies(instance, vast.VAST[key[1]])
            ):
                firsts[key] = instance
        return ((instance, vast.VAST[dims], "uniform") for (_, dims), instance in firsts.items())

    def _case_key(self, instance: Instance) -> Hashable:
        return instance.target, instance["pooling_dim"], self._tile_name(instance.values)

    def _footprint(self, instance: Instance, problem: PoolProblem) -> tuple[int, int]:
        size, outputs = tile.ELEMENT_BYTES[instance["dtype"]], prod(problem.output_shape)
        nbytes = prod(problem.input_shape) * size + outputs * (size + 4 * instance["output_index"])
        return nbytes, outputs * problem.taps

    def _cost(self, instance: Instance, problem: PoolProblem) -> float:
        # Every lane of a block works through whole steps, however few of them hold an output or a tap.
        block_m, block_n = instance["block_m"], instance["block_n"]
        outputs = -(-prod(problem.output_shape) // block_m) * block_m
        taps = -(-problem.taps // block_n) * block_n
        vector = instance["thread_tile_m"]
        width = 1 if problem.c % vector or any(problem.misalign) else vector
        # Fitted to the emulator's CPU time: a launch, each tap, and each thread's set-up and merge.
        return float(1.2e-4 + outputs * (4e-9 * taps + 1.3e-7 * block_n / width))

    def _window(
        self, problem: PoolProblem, inputs: Mapping[str, NDArray[Any]], coordinates: Sequence[int]
    ) -> list[list[str]]:
        return window_of(problem, inputs["x"], coordinates)

    def _layout(self, instance: Instance, problem: PoolProblem) -> Mapping[str, tuple[tuple[int, ...], str]]:
        index = {"index": (problem.output_shape, "int32")} if instance["output_index"] else {}
        number = instance.number_format
        return {"x": (problem.input_shape, number), "y": (problem.output_shape, number), **index}

    def _rivals(self, instance: Instance, problem: PoolProblem) -> Sequence[Mapping[str, Value]]:
        traits = {axis: instance[axis] for axis in ("dtype", *self.reference_axes)}
        return heuristic.candidates(problem, target=instance.target, **traits)


_small_input = lru_cache(maxsize=2048)(make_input)
