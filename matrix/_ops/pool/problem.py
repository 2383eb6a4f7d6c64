"""The sizes of one pooling launch, as text and as an entry of CK's configs."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from kernelmatrix.operation import Problem

#: The most that any one number of a problem may be. What a device can hold is the runner's question.
MAX_VALUE = 2**40

_EACH = r"\d{1,18}(?:x\d{1,18})*"
_PAD = r"-?\d{1,18}(?::-?\d{1,18})?"
_PARTS = {
    "n": r"\d{1,18}",
    "c": r"\d{1,18}",
    "i": _EACH,
    "k": _EACH,
    "s": _EACH,
    "d": _EACH,
    "p": f"{_PAD}(?:x{_PAD})*",
    "ceil": "",
    "nopad": "",
    "off": r"\d{1,18}:\d{1,18}",
}
_FORM = "Write it like n2_c32_i16x16_k3x3, then any of _s2x2 _d2x2 _p1x0:1 _ceil _nopad _off1:0."


@dataclass(frozen=True, kw_only=True)
class PoolProblem(Problem):
    """A pooling of an N x size x C tensor. Stride and dilation default to 1 on each axis, pads to 0."""

    n: int
    c: int
    size: tuple[int, ...]
    window: tuple[int, ...]
    stride: tuple[int, ...] = ()
    dilation: tuple[int, ...] = ()
    pads: tuple[tuple[int, int], ...] = ()
    ceil_mode: bool = False
    count_include_pad: bool = True
    #: The elements by which the input's pointer, and each output's, lies past an aligned address.
    misalign: tuple[int, int] = (0, 0)

    def __post_init__(self) -> None:
        dims = len(self.size)
        if dims not in (2, 3):
            raise ValueError(f"pooling has 2 or 3 spatial axes, not {dims}. Give a 1-D problem an H of 1.")
        for name, default in (("window", None), ("stride", 1), ("dilation", 1), ("pads", (0, 0))):
            if default and not getattr(self, name):
                object.__setattr__(self, name, (default,) * dims)
            if (given := len(getattr(self, name))) != dims:
                raise ValueError(f"{name} is given for {given} axes, but the input has {dims}.")
        _check("N", self.n, 0)
        _check("C", self.c, 1)
        for offset in self.misalign:
            _check("a pointer's offset", offset, 0, 255)
        for i, axis in enumerate("DHW"[-dims:]):
            _check(axis, self.size[i], 1)
            for name in ("window", "stride", "dilation"):
                _check(f"the {name} on {axis}", getattr(self, name)[i], 1)
            _check(f"the left pad on {axis}", self.pads[i][0], 0)
            _check(f"the right pad on {axis}", self.pads[i][1], -MAX_VALUE)
        for axis, out, span, size, pads in zip(
            "DHW"[-dims:], self.out, span_of(self), self.size, self.pads, strict=True
        ):
            if out < 1:
                raise ValueError(
                    f"the window spans {span} on {axis}, more than the padded input's {size + sum(pads)}. "
                    "Shrink the window or its dilation, or add padding."
                )

    @cached_property
    def out(self) -> tuple[int, ...]:
        counts = []
        for size, span, stride, (left, right) in zip(
            self.size, span_of(self), self.stride, self.pads, strict=True
        ):
            steps, rest = divmod(size + left + right - span, stride)
            if self.ceil_mode:
                steps += rest > 0
                steps -= steps * stride >= size + left
            counts.append(steps + 1)
        return tuple(counts)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return (self.n, *self.size, self.c)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (self.n, *self.out, self.c)

    @property
    def taps(self) -> int:
        return math.prod(self.window)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        parts = [f"n{self.n}", f"c{self.c}"]
        for key, values in zip("iksd", (self.size, self.window, self.stride, self.dilation), strict=True):
            if key in "ik" or max(values) > 1:
                parts.append(key + "x".join(map(str, values)))
        if any(map(any, self.pads)):
            parts.append("p" + "x".join(f"{a}" if a == b else f"{a}:{b}" for a, b in self.pads))
        if self.ceil_mode:
            parts.append("ceil")
        if not self.count_include_pad:
            parts.append("nopad")
        if any(self.misalign):
            parts.append("off{}:{}".format(*self.misalign))
        return "_".join(parts)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what `str` wrote. Parts may come in any order, and one value may stand for every axis."""
        found: dict[str, str] = {}
        for part in re.split(r"[_\s]+", text.strip().lower()):
            key = re.split("[^a-z]", part, maxsplit=1)[0]
            if key not in _PARTS or not re.fullmatch(_PARTS[key], part[len(key) :]):
                raise ValueError(f'"{part[:40]}" is not part of a pooling problem. {_FORM}')
            if key in found:
                raise ValueError(f'"{key}" is given twice in one problem. {_FORM}')
            found[key] = part[len(key) :]
        if missing := [key for key in "ncik" if key not in found]:
            raise ValueError(f"the problem lacks {' and '.join(missing)}. {_FORM}")

        def each(key: str, default: str = "1") -> list[str]:
            values = found.get(key, default).split("x")
            return values * (found["i"].count("x") + 1) if len(values) == 1 else values

        def pair(value: str) -> tuple[int, int]:
            first, _, second = value.partition(":")
            return int(first), int(second or first)

        size, window, stride, dilation = (tuple(map(int, each(key))) for key in "iksd")
        return cls(
            n=int(found["n"]),
            c=int(found["c"]),
            size=size,
            window=window,
            stride=stride,
            dilation=dilation,
            pads=tuple(map(pair, each("p", "0"))),
            ceil_mode="ceil" in found,
            count_include_pad="nopad" not in found,
            misalign=pair(found.get("off", "0")),
        )

    def smaller(self) -> Iterator[Self]:
        seen = {self}
        for changes in self._simplifications():
            with suppress(ValueError):
                simpler = replace(self, **changes)
                if simpler not in seen:
                    seen.add(simpler)
                    yield simpler

    def _simplifications(self) -> Iterator[dict[str, Any]]:
        """Each moves some numbers towards their plainest value and none away, so shrinking ends."""

        def on_axis(i: int, **values: Any) -> dict[str, Any]:
            return {k: (*getattr(self, k)[:i], v, *getattr(self, k)[i + 1 :]) for k, v in values.items()}

        axes = range(len(self.size))
        for i in axes:
            yield on_axis(i, size=1, window=1, stride=1, dilation=1, pads=(0, 0))
        yield from ({"n": min(self.n, 1)}, {"c": 1}, {"ceil_mode": False}, {"count_include_pad": True})
        yield from ({"misalign": pair} for pair in ((0, 0), (self.misalign[0], 0), (0, self.misalign[1])))
        for i in axes:
            yield on_axis(i, size=min(self.size[i], span_of(self)[i]))
            yield from (on_axis(i, pads=(0, 0)), on_axis(i, dilation=1), on_axis(i, stride=1))
        # Halve, then step down. Steps of 2 to 16 keep what C leaves over a vector width.
        for divisor, step in ((2, 0), (1, 16), (1, 8), (1, 4), (1, 2), (1, 1)):
            for name in ("n", "c"):
                if (less := getattr(self, name) // divisor - step) > 0:
                    yield {name: less}
            for i in axes:
                for name in ("size", "window", "stride", "dilation"):
                    yield on_axis(i, **{name: getattr(self, name)[i] // divisor - step})
                left, right = self.pads[i]
                yield on_axis(i, pads=(left // divisor - step, right))
                if (less := right // divisor - step) >= 0:
                    yield on_axis(i, pads=(left, less))


def span_of(problem: PoolProblem) -> tuple[int, ...]:
    """How far a window reaches on each axis."""
    return tuple((k - 1) * d + 1 for k, d in zip(problem.window, problem.dilation, strict=True))


def _check(name: str, value: int, least: int, most: int = MAX_VALUE) -> None:
    if value < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}.")
    if value > most:
        raise ValueError(f"{name} is {value}, over the limit of {most}.")


def _ck_keys(dims: int) -> dict[str, list[str]]:
    """CK's key for each axis of each field."""
    axes = "dhw"[-dims:]
    return {
        "size": list(axes.upper()),
        "window": list("ZYX"[-dims:]),
        "stride": [f"stride_{axis}" for axis in axes],
        "dilation": [f"dilation_{axis}" for axis in axes],
        "left": [f"pad_{axis}_left" for axis in axes],
        "right": [f"pad_{axis}_right" for axis in axes],
    }


def from_ck(entry: Mapping[str, Any], dims: int) -> PoolProblem:
    """An entry of `problem_sizes_2d` or `problem_sizes_3d` that the config's schema has passed."""
    keys = _ck_keys(dims)
    required = ["N", "C", *keys["size"], *keys["window"]]
    if missing := [key for key in required if key not in entry]:
        raise ValueError(f"the problem lacks {', '.join(missing)}. It needs {', '.join(required)}.")

    def each(field: str, default: int = 1) -> tuple[int, ...]:
        return tuple(int(entry.get(key, default)) for key in keys[field])

    return PoolProblem(
        n=int(entry["N"]),
        c=int(entry["C"]),
        size=each("size"),
        window=each("window"),
        stride=each("stride"),
        dilation=each("dilation"),
        pads=tuple(zip(each("left", 0), each("right", 0), strict=True)),
        ceil_mode=entry.get("ceil_mode", False),
        count_include_pad=entry.get("count_include_pad", True),
    )


def to_ck(problem: PoolProblem) -> dict[str, int | bool]:
    """The entry for `from_ck`, with our optional keys only where needed. `misalign` has no key."""
    entry: dict[str, int | bool] = {"N": problem.n, "C": problem.c}
    fields = (
        problem.size,
        problem.window,
        problem.stride,
        problem.dilation,
        *zip(*problem.pads, strict=True),
    )
    for keys, values in zip(_ck_keys(len(problem.size)).values(), fields, strict=True):
        entry.update(zip(keys, values, strict=True))
    if problem.ceil_mode:
        entry["ceil_mode"] = True
    if not problem.count_include_pad:
        entry["count_include_pad"] = False
    return entry


def default_problems() -> tuple[PoolProblem, ...]:
    """The problems of a config that gives none."""
    texts = (
        "n1_c1_i1x1_k1",
        "n2_c16_i64x64_k64",
        "n2_c32_i30x30_k2_s2_p1",
        "n2_c24_i15x12_k3_s2_p1_nopad",
        "n1_c32_i4x4x4_k2_s2",
        "n2_c12_i5x8x7_k3_s2_p1",
    )
    return tuple(map(PoolProblem.parse, texts))
