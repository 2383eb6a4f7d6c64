"""`MIOpenDriver pool` commands, as MIOPEN_ENABLE_LOGGING_CMD=1 logs them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from kernelmatrix._base.errors import not_one_of, suggest
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.readers.axis import Axis, problem_of

DRIVER = re.compile("MIOpenDriver", re.IGNORECASE)
# MIOpen logs "???" as the command for a type other than fp32 and fp16.
_POOL = re.compile(r"""(?:\.exe)?["']?\s+(?:pool\w*|\?\?\?(?=\s+-M\s))(.*)""", re.IGNORECASE | re.DOTALL)
_SHELL_TAIL = re.compile(r"\s\d>|[|;&<>#`)]")

# The long name of each flag: its letter and default.
_FLAGS = {
    "batchsize": ("n", "100"),
    "in_channels": ("c", "3"),
    "in_d": ("D", "32"),
    "in_h": ("H", "32"),
    "in_w": ("W", "32"),
    "spatial_dim": ("d", "2"),
    "win_d": ("Z", "3"),
    "win_h": ("y", "3"),
    "win_w": ("x", "3"),
    "pool_stride_d": ("s", "1"),
    "pool_stride_h": ("v", "1"),
    "pool_stride_w": ("u", "1"),
    "pad_d": ("o", "0"),
    "pad_h": ("p", "0"),
    "pad_w": ("q", "0"),
    "mode": ("m", "max"),
    "pad_mode": ("z", "default"),
}
# These do not change the problem.
_IGNORED = {
    *(f"-{letter}" for letter in "FrMiVtwPIjklUO"),
    *("--forw", "--pad_val", "--index_position", "--iter", "--verify", "--time", "--wall", "--print"),
    *("--index_type", "--in_data", "--out_data", "--dump_root", "--mt", "--dinput", "--output", "--doutput"),
}
_NAMES = {
    "--input": "input",
    **{f"--{name}": name for name in _FLAGS},
    **{f"-{letter}": name for name, (letter, _) in _FLAGS.items()},
}


def parse_line(line: str) -> Iterator[PoolProblem]:
    """The pooling commands of a line; the driver's other commands give nothing."""
    for command in DRIVER.split(line)[1:]:
        if pool := _POOL.match(command):
            yield _parse_arguments(_SHELL_TAIL.split(pool[1], maxsplit=1)[0])


@lru_cache(maxsize=4096)  # a log repeats a network's few commands at every step
def _parse_arguments(arguments: str) -> PoolProblem:
    flags = _read_flags(re.sub(r"""["'\\]""", " ", arguments).split())

    def number(name: str) -> int:
        if not re.fullmatch("-?[0-9]{1,18}", flags[name]):
            raise ValueError(f'-{_FLAGS[name][0]} ({name}) is "{flags[name][:40]}", not a whole number.')
        return int(flags[name])

    def choice(name: str, *choices: str) -> str:
        if flags[name].lower() not in choices:
            raise ValueError(f"-{_FLAGS[name][0]}: {not_one_of(flags[name][:40], choices)}")
        return flags[name].lower()

    if "input" in flags:
        n, c, *sizes = _parse_tensor(flags["input"])
    else:
        letters = "dhw"[-int(choice("spatial_dim", "2", "3")) :]
        n, c, *sizes = map(number, ["batchsize", "in_channels", *(f"in_{letter}" for letter in letters)])

    pad_mode = choice("pad_mode", "default", "same", "valid")
    axes = []
    for letter, size in zip("dhw"[-len(sizes) :], sizes, strict=True):
        axis = Axis(size=size, window=number(f"win_{letter}"), stride=number(f"pool_stride_{letter}"))
        if pad_mode == "same":
            axis = axis.padded_same()
        elif pad_mode == "default":
            # MIOpen gives one output even where the window exceeds the padded input, and `avg_in` still
            # divides by the whole window. More padding on the right means the same.
            pad = number(f"pad_{letter}")
            axis = replace(axis, left=pad, right=max(pad, axis.padding_for(1) - pad))
        axes.append(axis)
    return problem_of(n, c, axes, count_include_pad=choice("mode", "max", "avg", "avg_in") != "avg")


def _read_flags(words: list[str]) -> dict[str, str]:
    flags = {name: default for name, (_, default) in _FLAGS.items()}
    for i in range(0, len(words), 2):
        flag = words[i]
        if flag not in _NAMES and flag not in _IGNORED:
            hint = suggest(flag[:40], [*_NAMES, *sorted(_IGNORED)]) if flag.startswith("--") else ""
            raise ValueError(f'"{flag[:40]}" is not a flag of MIOpenDriver pool. Each takes one value.{hint}')
        if i + 1 == len(words):
            raise ValueError(f"{flag} lacks its value. Is the line cut short?")
        # -W is the width in the old flags and short for --input in the new.
        if flag == "-W" and "x" in words[i + 1]:
            flag = "--input"
        if flag in _NAMES:
            flags[_NAMES[flag]] = words[i + 1]
    return flags


def _parse_tensor(text: str) -> list[int]:
    """The lengths are in NCHW order whatever layout or strides follow the comma."""
    lengths = text.partition(",")[0]
    if not re.fullmatch("[0-9]{1,18}(x[0-9]{1,18}){3,4}", lengths):
        raise ValueError(f'--input is "{text[:40]}". Write NxCxHxW or NxCxDxHxW.')
    return [int(length) for length in lengths.split("x")]
