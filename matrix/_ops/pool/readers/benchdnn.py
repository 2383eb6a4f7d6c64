"""The pooling shapes of oneDNN's benchdnn, such as `mb8ic32_ih32oh16kh3sh2_n"name"`.

A token is a key and a number, in any order, and the last repeat wins. The keys are `mb` (default 2), `ic`, and for
each of `d`, `h` and `w`: `i` input, `o` output, `k` window, `s` stride, `p` left pad and `d` dilation (0 is dense).
Only `h` means a square, only `d` a cube, and only `w` a 1-D problem. The right pad is always deduced.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernelmatrix._base.errors import not_one_of
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.readers.axis import Axis, problem_of

_WORD = re.compile(r'#.*|(?:[^\s"#]++|"[^"]*"?)++')
TOKEN = re.compile(r"(mb|ic|[iokspd][dhw])(\d{1,18})(?!\d)_?", re.ASCII)
_MAX_BATCH_SIZES = 64
# Whether each algorithm counts the padding. Max does not care, and takes our default.
_COUNTS_PAD = {
    "max": True,
    "avg_p": True,
    "avg_np": False,
    "pooling_max": True,
    "pooling_avg_include_padding": True,
    "pooling_avg_exclude_padding": False,
}


@dataclass
class Options:
    """The options that change a problem. The others choose types and layouts, as the config does here."""

    batch_sizes: tuple[int, ...] = (0,)  # 0 keeps a shape's own
    counts_pad: tuple[bool, ...] = (True,)

    def set(self, name: str, value: str) -> None:
        values = value.lower().split(",") if value else []
        if name in ("--mb", "--reset"):
            if len(values) > _MAX_BATCH_SIZES or not all(re.fullmatch("[0-9]{1,18}", v) for v in values):
                raise ValueError(f'--mb is "{value[:40]}". Give up to {_MAX_BATCH_SIZES} whole numbers.')
            self.batch_sizes = tuple(map(int, values)) or Options.batch_sizes
        if name in ("--alg", "--reset"):
            if unknown := [v for v in values if v not in _COUNTS_PAD]:
                raise ValueError(f"--alg: {not_one_of(unknown[0][:40], _COUNTS_PAD)}")
            self.counts_pad = tuple(dict.fromkeys(_COUNTS_PAD[v] for v in values)) or Options.counts_pad


def parse_line(line: str, options: Options) -> Iterator[PoolProblem | str]:
    """The problems of a line, and the name of each file that it includes."""
    for word in _WORD.findall("".join(part.strip() for part in re.split(r"\\[^\S\n]*\n", line))):
        name, _, value = word.partition("=")
        if name == "--batch":
            yield value
        elif word.startswith("--"):
            options.set(name, value)
        elif not (word.startswith("#") or word.endswith("benchdnn") or re.fullmatch(r"-v\d+", word)):
            yield from parse_shape(word, options)


def parse_shape(word: str, options: Options) -> Iterator[PoolProblem]:
    n, c, axes = _parse_sizes(word)
    for batch in options.batch_sizes:
        for counts_pad in options.counts_pad:
            yield problem_of(batch or n, c, axes, count_include_pad=counts_pad)


def _parse_sizes(word: str) -> tuple[int, int, list[Axis]]:
    values, text, at = {"mb": 2}, word.lower(), 0
    while token := TOKEN.match(text, at):
        values[token[1]], at = int(token[2]), token.end()
    if not at:
        raise ValueError(
            f'"{word[:40]}" is neither a problem such as n2_c32_i16x16_k3x3, a benchdnn shape such as '
            "mb2ic32_ih16kh3, an `MIOpenDriver pool` command, nor a line of oneDNN's log. Start a comment with #."
        )
    if text[at : at + 1] not in ("", "n"):
        raise ValueError(
            f'cannot read the benchdnn shape from "{text[at : at + 40]}" on. A key is mb, ic, or one of '
            "i, o, k, s, p, d before d, h or w, and a number of 0 or more follows it."
        )
    if "ic" not in values:
        raise ValueError(f'"{word[:40]}" lacks ic, the channels. A shape has no spaces.')
    d, h, w = (_parse_axis(letter, values) for letter in "dhw")
    if d and (h is None) != (w is None):
        raise ValueError("a shape with d needs both h and w, or neither for a cube.")
    axes = [d, h or d, w or d] if d else [h, w or h] if h else [w] if w else []
    if not axes:
        raise ValueError(
            f'"{word[:40]}" has no spatial axis. Give at least ih and kh; a shape has no spaces.'
        )
    return values["mb"], values["ic"], axes


def _parse_axis(letter: str, values: dict[str, int]) -> Axis | None:
    size, window, out, left, gaps = (values.get(key + letter, 0) for key in "ikopd")
    stride = values.get("s" + letter, 1)
    if not (size or window or out or left) and stride == 1:
        return None
    for key, value in (("i", size), ("k", window), ("s", stride)):
        if not value:
            raise ValueError(f"{key}{letter} is missing or 0, but must be at least 1.")
    axis = Axis(size=size, window=window, stride=stride, dilation=gaps + 1)
    if not out:
        out = _divide(2 * left - axis.padding_for(1), stride) + 1
        if out < 1:
            raise ValueError(f"k{letter}{window} is larger than the padded i{letter}{size}. Add padding.")
    elif "p" + letter not in values:
        left = _divide(axis.padding_for(out), 2)
        if left < 0:
            raise ValueError(
                f"o{letter}{out} implies a left pad of {left}. Give p{letter}0, or raise o{letter}."
            )
    return replace(axis, left=left, right=axis.padding_for(out) - left)


def _divide(a: int, b: int) -> int:
    """Towards zero, as C divides."""
    return a // b if a >= 0 else -(-a // b)
