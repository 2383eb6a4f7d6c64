"""The options that several commands share."""

import argparse
import re

from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.options import DEFAULT_TIMEOUT, add_check_options
from kernelmatrix._build.builder import usable_cores
from kernelmatrix._device.context import DEVICE_CHOICES
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.job import Slice
from kernelmatrix._model.manifest import DEFAULT_SEED
from kernelmatrix._model.request import PAIRWISE, Request
from kernelmatrix._model.targets import DEFAULT_TARGET, TARGETS

MAX_SHARDS = 65536


def add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("selection").add_argument
    add("--config", metavar="FILE", help="default: $KERNELMATRIX_CONFIG, else the shipped default.json")
    add(
        "--target",
        action="append",
        help=f"{', '.join(TARGETS)}; default: the config's, else {DEFAULT_TARGET}",
    )
    add("--dtype", action="append", help="only this dtype")
    add("--only", action="append", metavar="GLOB", help="only instances whose name or CK target name matches")
    add(
        "--operation",
        action="append",
        metavar="NAME|FILE.py|FOLDER",
        help="pool, smfmac, gemm or your own; default: pool and smfmac, and with --config, pool",
    )
    add("--kernel", metavar="FILE|ck", help="check this source, or Composable Kernel's, in place of ours")
    add("--ck-include", metavar="DIR", help="the include folder of a Composable Kernel checkout")
    add("--cflag", action="append", metavar="FLAG", help="one more compiler argument, as in --cflag=-O1")
    add(
        "--problems",
        action="append",
        metavar="FILE",
        help="a config, problem texts, a benchdnn file, a MIOpen or oneDNN log, or an ONNX model",
    )
    add("--problem", action="append", metavar="TEXT", help="one problem, as results print it")
    add("--shrink-batch", action="store_true", help="cut every problem's batch to 1")
    add(
        "--inputs",
        action="append",
        metavar="NAME,...",
        help="run every case on these inputs, such as uniform,nan",
    )
    add("--no-derived", action="store_true", help="leave out the edge problems derived from each tile")
    add(
        "--sample",
        type=_sample,
        metavar="pairwise|N",
        help="a small subset with every valid pair of axis values, or at most N instances a target",
    )
    add(
        "--round",
        type=_round,
        metavar="K",
        help="which N of them, from 1 on; successive rounds cover them all",
    )


def add_programs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--suite",
        metavar="FILE",
        help="a matrix of a library's own commands; or ck-gemm, ck-gemm-multi-d or ck-gemm-preshuffle",
    )
    parser.add_argument(
        "--ctest", metavar="BUILD", help="the tests of this CMake build, as unchanged HIP programs"
    )


def add_slice(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a part of the selection").add_argument
    add("--shard", type=_shard, metavar="I/N", help="part I of N, counted from 1")
    add("--durations", metavar="DIR", help="balance the shards by the results of this earlier run")
    add("--cell", help="one nox cell, such as fp16-max-2d")


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-j", type=positive, default=usable_cores(), dest="jobs", metavar="N",
        help="at most N compilers or workers at a time; default: the number of cores",
    )  # fmt: skip


def add_checking(parser: argparse.ArgumentParser, title: str = "checking") -> None:
    """How cases are run and judged."""
    add = parser.add_argument_group(title).add_argument
    add(
        "--device",
        choices=DEVICE_CHOICES,
        help="auto, the default: a matching GPU, else the emulator",
    )
    add("--seed", type=_seed, help=f"of the inputs; default: {DEFAULT_SEED}")
    add("--reuse", metavar="DIR", help="take over the passes in DIR that still hold, and run the rest")
    add("--save-failures", action="store_true", help="keep the arrays of each failing case, as .npz")
    add_check_options(add, timeout=f"the most that one case may take; default: {DEFAULT_TIMEOUT:g}")


def checks_of(options: argparse.Namespace) -> Checks:
    """It refuses what does not go with them."""
    if programs := request_of(options).programs:
        if getattr(options, "tx", None) or options.device == "gpu":
            raise UsageError(f"{programs} runs on this machine's emulator: leave out --tx and --device gpu.")
        if options.save_failures or getattr(options, "pdb", False):
            raise UsageError(
                f"a program of {programs} keeps its arrays to itself: leave out --save-failures and --pdb."
            )
    return Checks.from_options(vars(options))


def request_of(options: argparse.Namespace) -> Request:
    return Request.from_options(vars(options))


def slice_of(options: argparse.Namespace) -> Slice:
    index, count = options.shard or (1, 1)
    return Slice(shard=(index, count), durations=options.durations, cell=options.cell)


def positive(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number of 1 or more')
    return int(text)


def _sample(text: str) -> str:
    return text if text == PAIRWISE else str(positive(text))


def _round(text: str) -> str:
    return str(positive(text))


def _seed(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", text):
        raise argparse.ArgumentTypeError(
            f'"{text}" is not a whole number of 0 or more, with at most 19 digits'
        )
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
        raise argparse.ArgumentTypeError(f'"{text}" is not I/N with 1 <= I <= N <= {MAX_SHARDS}, such as 2/8')
    return int(found[1]), int(found[2])
