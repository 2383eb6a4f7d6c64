"""Kernels' names as C++ spells them, and the symbols that they stand for."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from kernelmatrix._base.errors import suggest

_SHOWN_KERNELS, _SHOWN_LENGTH = 30, 300
#: A kernel of Composable Kernel can have a name of 50,000 characters.
_MAX_KERNEL_NAME = 400
#: What a demangler writes and a person does not: anonymous namespaces, the suffixes of numbers, and spaces.
_NOISE = re.compile(r"\(anonymous namespace\)::|(?<![\w.])(\d+)[ul]+\b|\s+|^::")
_SIGNED = {"int8_t": "signed char", "int16_t": "short", "int32_t": "int", "int64_t": "long"}
_TYPEDEFS = {
    **_SIGNED,
    **{f"u{name}": f"unsigned {spelled.removeprefix('signed ')}" for name, spelled in _SIGNED.items()},
    "size_t": "unsigned long",
    "unsigned": "unsigned int",
}
_TYPEDEF = re.compile(rf"\b(?:std::)?({'|'.join(_TYPEDEFS)})\b(?!\s+(?:char|short|int|long|__int128))")
_CONST_FIRST = re.compile(r"^const\s+([^*&]+)")


class Signature(NamedTuple):
    name: str
    #: Of the parameters. None if the text has no list of them, as for `extern "C"`.
    types: tuple[str, ...] | None


@lru_cache(maxsize=1 << 16)
def demangled(symbol: str) -> str:
    if symbol.startswith("_Z"):
        import pycxxfilt  # only here, as a warm run needs none

        with suppress(ValueError):
            return pycxxfilt.demangle(symbol) or symbol
    return symbol


def short_name(symbol: str, most: int = _MAX_KERNEL_NAME) -> str:
    """One that is cut ends in a digest, so that two stay apart."""
    if len(name := demangled(symbol)) <= most:
        return name
    return f"{name[:most]}... #{hashlib.sha256(symbol.encode()).hexdigest()[:8]}"


def signature_of(text: str) -> Signature:
    """Of a text such as `void lib::bump<float, 3>(float*, int)`."""
    text = re.sub(r"^(void|.*>::type) (?=[\w(])", "", text.strip())  # a template's result may be an enable_if
    if not text.endswith(")"):
        return Signature(text, None)
    depth = 0
    for at in reversed(range(len(text))):
        depth += {")": 1, "(": -1}.get(text[at], 0)
        if not depth:
            return Signature(text[:at].strip(), tuple(split_list(text[at + 1 : -1])))
    return Signature(text, None)


def split_list(text: str) -> list[str]:
    """At the commas that no bracket encloses."""
    items, depth, start = [], 0, 0
    for mark in re.finditer(r"[<(\[{]|[>)\]}]|,", text):
        depth += (mark[0] in "<([{") - (mark[0] in ">)]}")
        if mark[0] == "," and not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()] if text.strip() else []


def symbols_named(name: str, symbols: Iterable[str]) -> list[str]:
    """`name` is a symbol, a C++ name, or that with its parameters' types, which tell overloads apart.

    The list of types may end in `...`.
    """
    symbols = list(symbols)
    if name in symbols:
        return [name]
    wanted = signature_of(name)
    word = re.split(r"\W+", wanted.name.partition("<")[0].strip())[-1]
    return [symbol for symbol in symbols if word in symbol and _same(wanted, signature_of(demangled(symbol)))]


def _same(wanted: Signature, found: Signature) -> bool:
    def plain(*texts: str) -> str:
        spelled_out = (_TYPEDEF.sub(lambda found: _TYPEDEFS[found[1]], text) for text in texts)
        return ",".join(_NOISE.sub(r"\1", _CONST_FIRST.sub(r"\1 const", text)) for text in spelled_out)

    if plain(wanted.name) != plain(found.name):
        return False
    if wanted.types is None or found.types is None:
        return True
    if wanted.types[-1:] == ("...",):
        return plain(*wanted.types[:-1]) == plain(*found.types[: len(wanted.types) - 1])
    return plain(*wanted.types) == plain(*found.types)


def list_kernels(name: str, kernels: Iterable[str]) -> str:
    """The end of a message on a wrong name."""
    if not (known := list(dict.fromkeys(kernels))):
        return "It has no kernel at all."
    word = name.partition("<")[0].rpartition("::")[2]
    known.sort(key=lambda kernel: word not in kernel)
    lines = [f"  {kernel[:_SHOWN_LENGTH]}{'...' if kernel[_SHOWN_LENGTH:] else ''}" for kernel in known]
    if len(lines) > _SHOWN_KERNELS:
        lines[_SHOWN_KERNELS:] = [f"  and {len(lines) - _SHOWN_KERNELS:,} more"]
    hint = suggest(name, (signature_of(kernel).name[:_SHOWN_LENGTH] for kernel in known[:1000]))
    return "\n".join([f"{hint} Its kernels are:".lstrip(), *lines])
