"""C = A B by Composable Kernel's GEMM tile engine, from the user's checkout."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.documents import closed
from kernelmatrix._base.paths import KERNELS
from kernelmatrix._ops.ck import Checkout
from kernelmatrix._ops.gemm import edges, host
from kernelmatrix._ops.gemm.differences import differences
from kernelmatrix._ops.gemm.problem import GemmProblem
from kernelmatrix._ops.gemm.reading import read_commands
from kernelmatrix._ops.gemm.rules import ELEMENT_BYTES, RULES
from kernelmatrix.operation import (
    Advice,
    Axis,
    Dispatch,
    Instance,
    Launch,
    Naming,
    Operation,
    Reading,
    Size,
    Sizes,
    TensorType,
    Value,
)
from kernelmatrix.reference import Expected, numpy_dtype, round_to
from kernelmatrix.reference._gemm import expected_gemm

_LAYOUTS = ("rcr", "rrr", "crr", "ccr")
_TRAITS = "{pipeline}_{epilogue}_{scheduler}_{pad_m}_{pad_n}_{pad_k}_{persistent}"
_TILE = "{tile_m}x{tile_n}x{tile_k}_{warp_m}x{warp_n}x{warp_k}_{warp_tile_m}x{warp_tile_n}x{warp_tile_k}"
_NAME = f"gemm_{{dtype}}_{{layout}}_{_TRAITS}_{_TILE}"
_SIZES = {key: {"type": "integer"} for key in ("m", "n", "k", "split_k")}
_TEST_TARGET = re.compile(r"^test_gemm_(?:universal_)?tile_engine_([a-z0-9]+_[rc]{3})_\w+_(?=(compv\d|mem)_)")


def _choice(name: str, *values: str) -> Axis:
    return Axis(name, values, choices=values)


class CkGemm(Advice, Naming, Reading, Sizes, Dispatch, Operation[GemmProblem]):
    name = "gemm"
    #: The defaults are those of CK's CMake and of its default config.
    axes = (
        Axis("dtype", ("fp8", "fp16"), choices=tuple(ELEMENT_BYTES)),
        _choice("layout", *_LAYOUTS),
        *(Axis(f"tile_{axis}", (64, 128, 192, 256), tile=True) for axis in "mnk"),
        Axis("warp_m", (4, 2, 1), tile=True),
        Axis("warp_n", (4, 2, 1), tile=True),
        Axis("warp_k", (1,), tile=True),
        Axis("warp_tile_m", (4, 16, 32), tile=True),
        Axis("warp_tile_n", (16, 32, 64), tile=True),
        Axis("warp_tile_k", (8, 16, 32, 64, 128), tile=True),
        _choice("pipeline", "compv3", "compv4", "mem"),
        _choice("epilogue", "cshuffle", "default"),
        _choice("scheduler", "intrawave", "interwave"),
        *(Axis(f"pad_{axis}", (False,)) for axis in "mnk"),
        Axis("persistent", (False, True)),
        Axis("k_block_per_cu", (1,)),
        Axis("permute_n", (False,)),  # CK's configs have it, and its builder does not read it
    )
    top_level_axes = ("k_block_per_cu", "permute_n")
    rules = RULES
    #: The least that every default tile divides.
    problems = (GemmProblem(m=768, n=768, k=768),)
    problem_lists: Mapping[str, Any] = {"problem_sizes": closed(_SIZES, "m", "n", "k")}
    inputs = ("uniform", "exact", "nan")
    reference_axes = ("layout",)
    toolchain = "hip"
    if_none_compiles = (
        "if CK's own build works, its templates are new to us, and `--suite ck-gemm` uses that build."
    )
    #: A tile takes a compiler up to 300 MB, and each of its kernels far less.
    kernels_per_compile, kernels_per_tile = 110, 12

    def __init__(self, include: str | None) -> None:
        self._checkout = Checkout(include)
        self.flags = self._checkout.flags

    @cached_property
    def source(self) -> Path:  # type: ignore[override]
        self._checkout.require("ops/gemm.hpp")
        return KERNELS / "ck" / "gemm.hip"

    def instance_name(self, values: Mapping[str, Value]) -> str:
        return _NAME.format_map(values)

    def tile_name(self, values: Mapping[str, Value]) -> str:
        return _TILE.format_map(values)

    def cell_name(self, values: Mapping[str, Value]) -> str:
        return "gemm-{dtype}-{layout}-{pipeline}".format_map(values)

    def parse_name(self, name: str) -> Mapping[str, Value] | None:
        name = _TEST_TARGET.sub(r"gemm_\1_", name.removeprefix("benchmark_"))
        name = name.replace("gemm_universal_", "gemm_", 1)
        if not (found := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[A-Za-z0-9]{1,9})", _NAME), name)):
            return None
        values: dict[str, Value] = {}
        for axis in self.axes:
            word = found.groupdict().get(axis.name, str(axis.default[0]))
            if type(axis.default[0]) is int:
                known: dict[str, Value] = {word: int(word)} if word.isdecimal() else {}
            else:
                known = {str(value): value for value in axis.choices or (False, True)}
            if word not in known:
                return None
            values[axis.name] = known[word]
        return values

    def aliases(self, instance: Instance, config_name: str) -> Iterable[str]:
        """CK's CMake targets. Newer CK calls this engine gemm_universal."""
        _, dtype, layout, rest = instance.name.split("_", 3)
        for engine in ("gemm", "gemm_universal"):
            yield f"{engine}_{dtype}_{layout}_{rest}"
            yield f"benchmark_{engine}_{dtype}_{layout}_{rest}"
            yield f"test_{engine}_tile_engine_{dtype}_{layout}_{config_name}_{rest}"

    def notes(self, accepted: Iterable[Instance], config: str | None) -> Iterable[str]:
        return differences(self._checkout, accepted, config)

    def read_entry(self, key: str, entry: Mapping[str, int]) -> GemmProblem:
        return GemmProblem(**{name: int(entry[name]) for name in _SIZES if name in entry})

    def read_problems(self, path: Path) -> Sequence[GemmProblem] | None:
        return read_commands(path)

    def constants(self, instance: Instance) -> Mapping[str, Value]:
        return {**instance.values, **host.plan_of(instance)._asdict()}

    def derived_problems(self, instance: Instance) -> Sequence[GemmProblem]:
        return edges.edge_problems(instance)

    def facts(self, instance: Instance, problem: GemmProblem) -> Iterable[str]:
        return edges.facts(instance, problem)

    def unsupported(self, instance: Instance, problem: GemmProblem) -> str | None:
        return host.refusal(instance, problem)

    def launch(self, instance: Instance, problem: GemmProblem) -> Sequence[Launch]:
        return host.launches(instance, problem)

    def default_inputs(self, *, derived: bool) -> Sequence[str]:
        return self.inputs if derived else ("uniform",)

    def make_inputs(
        self, name: str, instance: Instance, problem: GemmProblem, seed: int
    ) -> Mapping[str, NDArray[Any]]:
        rng, tensors, made = np.random.default_rng(seed), self.tensors(instance, problem), {}
        for key in "ab":
            shape = tensors[key].shape
            values = (
                rng.choice((-2.0, -1.0, 1.0, 2.0), shape) if name == "exact" else rng.uniform(-1, 1, shape)
            )
            if name == "nan":
                # The first and the last of memory, which a load that strays past a tile's edge would meet.
                values[(0, 0) if key == "a" else (-1, -1)] = np.nan
            made[key] = _laid_out(round_to(values, instance.number_format), tensors[key])
        return made

    def reference(
        self, instance: Instance, problem: GemmProblem, inputs: Mapping[str, NDArray[Any]]
    ) -> Mapping[str, Expected]:
        c = self.tensors(instance, problem)["c"]
        right = expected_gemm(
            inputs["a"],
            inputs["b"],
            numpy_dtype(c.number_format),
            splits=host.ways_to_split(problem) if problem.split_k > 1 else (),
            truncates=c.number_format == "bf16",  # CK_TILE_FLOAT_TO_BFLOAT16_DEFAULT
        )
        return {
            "c": Expected(_laid_out(right.values, c), right.tolerance, right.dtype) if problem.gap else right
        }

    def tensors(self, instance: Instance, problem: GemmProblem) -> Mapping[str, TensorType]:
        formats = instance.number_format, instance.number_format, host.output_dtype(instance)
        strides = problem.strides(instance["layout"])
        return {
            name: TensorType(shape, number_format, strides[name])
            for (name, shape), number_format in zip(problem.shapes().items(), formats, strict=True)
        }

    def size(self, instance: Instance, problem: GemmProblem) -> Size:
        m, n, k = (size + problem.gap for size in (problem.m, problem.n, problem.k))
        nbytes = (m + n) * k * ELEMENT_BYTES[instance["dtype"]] + m * n * 2
        work = prod((problem.m, problem.n, problem.k))
        return Size(nbytes=nbytes, work=work, seconds=0.01 + work / 3e8)


def _laid_out(values: NDArray[Any], tensor: TensorType) -> NDArray[Any]:
    assert tensor.strides
    memory = bytearray(int(max(np.multiply(tensor.shape, tensor.strides))) * values.itemsize)
    strides = [stride * values.itemsize for stride in tensor.strides]
    view: NDArray[Any] = np.ndarray(tensor.shape, values.dtype, memory, strides=strides)
    view[...] = values
    return view
