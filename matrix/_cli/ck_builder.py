"""Write the files that Composable Kernel's CMake expects of pooling_instance_builder.py, with its flags.

examples:
  kernelmatrix ck-builder --working_path out --datatype fp16 --config_json my.json --list_kernels
  kernelmatrix ck-builder --working_path out --datatype fp16 --gen_single \\
      --tile_config 128x1_1x1_128x1_2x1 --trait_combo max_true_false_2d
"""

import argparse
import re
import sys
from pathlib import Path
from typing import cast

from kernelmatrix._base.errors import Exit, NothingSelected, UsageError
from kernelmatrix._base.paths import write_atomically
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops.pool.base import dims_of
from kernelmatrix._ops.pool.ck import files
from kernelmatrix._ops.pool.ck.operation import CkPool
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES
from kernelmatrix._space.config import Config, load_config
from kernelmatrix._space.gate import gate, reasons
from kernelmatrix.operation import Instance

_TARGET = TARGETS["gfx942"]  # any with CK's wave of 64
_TRAITS = re.compile(r"(max|min|avg|sum)_(true|false)_(true|false)_([23]d)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--working_path", type=Path, required=True, metavar="DIR", help="where the files go")
    add("--datatype", required=True, choices=list(ELEMENT_BYTES))
    add("--config_json", type=Path, metavar="FILE", help="default: CK's default values on every axis")
    add("--num_workers", type=int, metavar="N", help="without effect: one process is quicker")
    add = parser.add_argument_group("what to write; one or more").add_argument
    add("--list_kernels", action="store_true", help="pool_kernel_count.txt and pool_kernel_list.txt")
    add("--gen_individual", action="store_true", help="pooling_single_NAME.hpp for every instance")
    add("--gen_single", action="store_true", help="pooling_single_NAME.hpp for one instance")
    add(
        "--test_params",
        action="store_true",
        help="the problems, as test_params.hpp and test_params_[23]d.hpp",
    )
    add = parser.add_argument_group("the instance for --gen_single: a line of the kernel list").add_argument
    add("--kernel_name", metavar="NAME", help="checked against the other two")
    add("--tile_config", metavar="TILE", help="such as 128x1_1x1_128x1_2x1")
    add("--trait_combo", metavar="TRAITS", help="such as max_true_false_2d")


def run(options: argparse.Namespace) -> Exit:
    operation, made = CkPool(None), dict[str, str]()
    if options.gen_single:
        made |= files.instance_headers([_single(operation, options)])
    if options.list_kernels or options.gen_individual or options.test_params:
        config = _config(operation, options.config_json)
        instances = _instances(operation, config, options.datatype)
        if options.list_kernels:
            made |= files.kernel_list(instances)
        if options.gen_individual:
            made |= files.instance_headers(instances)
        if options.test_params:
            made |= files.problem_headers(_problems(config), max(map(dims_of, instances)))
    if not made:
        raise UsageError(
            "nothing to write: give --list_kernels, --gen_individual, --gen_single or --test_params."
        )
    for name, text in made.items():
        path = options.working_path / name
        # An unchanged header keeps its time, so configuring again recompiles nothing.
        if not path.is_file() or path.read_bytes() != text.encode():
            write_atomically(path, text.encode())
    print(f"{options.working_path}: {', '.join(made) if len(made) < 6 else f'{len(made):,} files'}")
    return Exit.PASSED


def _config(operation: CkPool, path: Path | None) -> Config:
    if path:
        return load_config(path, operation)
    block = {axis.name: tuple(axis.default) for axis in operation.axes}
    return Config(name="CK's defaults", blocks=(block,), problems=tuple(operation.problems))


def _instances(operation: CkPool, config: Config, dtype: str) -> list[Instance]:
    gated = gate(operation, [{**block, "dtype": (dtype,)} for block in config.blocks], _TARGET)
    if instances := list(gated.accepted()):
        return instances
    first = next(gated.rejected())
    raise NothingSelected(
        f"the gate rejects every combination, such as {first.name}: {'; '.join(reasons(first))}"
    )


def _problems(config: Config) -> list[PoolProblem]:
    problems = cast(tuple[PoolProblem, ...], config.problems)
    for problem in problems:
        if not files.expressible(problem):
            print(f"left out, since CK's test cannot express it: {problem}", file=sys.stderr)
    return list(filter(files.expressible, problems))


def _single(operation: CkPool, options: argparse.Namespace) -> Instance:
    if not options.tile_config or not options.trait_combo:
        raise UsageError("--gen_single needs --tile_config and --trait_combo.")
    if not (traits := _TRAITS.fullmatch(options.trait_combo.strip().lower())):
        raise UsageError(
            f'--trait_combo: "{options.trait_combo}" is not REDUCE_INDEX_NAN_DIM, such as max_true_false_2d.'
        )
    reduce_op, index, nan, dim = traits.groups()
    flags = f"{'no' * (index == 'false')}idx_{'no' * (nan == 'false')}nan"
    values = operation.parse_name(
        f"pool_{options.datatype}_{dim}_{reduce_op}_{flags}_{options.tile_config.strip()}"
    )
    if not values:
        raise UsageError(
            f'--tile_config: "{options.tile_config}" is not BLOCK_WARPS_WARPTILE_THREADTILE, '
            "such as 128x1_1x1_128x1_2x1."
        )
    instance = make_instance(operation, _TARGET, values)
    if options.kernel_name and options.kernel_name.strip() != instance.name:
        raise UsageError(
            f"--kernel_name is {options.kernel_name}, but the other options give {instance.name}."
        )
    if why := reasons(instance):
        raise UsageError(f"the gate rejects {instance.name}: {'; '.join(why)}")
    return instance
