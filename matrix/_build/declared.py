"""The kernels that a source declares, read from its text: a template has no symbol to find."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_GLOBAL = r"__attribute__\s*\(\(\s*global\s*\)\)"
_TOKEN = re.compile(
    rf"""^\#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\bnamespace\s+(?P<namespace>[\w:]+)\s*\{{|[{{}};]|(?P<kernel>{_GLOBAL})""",
    re.MULTILINE,
)
_ATTRIBUTE = re.compile(r"__attribute__\s*\(|__launch_bounds__\s*\(|^#.*", re.MULTILINE)
_LONGEST_DECLARATION = 4096


class Declared(NamedTuple):
    #: Such as `lib::bump<class T, int N>`.
    name: str
    #: Such as `(float* x, int n)`.
    parameters: str


def declared_kernels(preprocessed: str) -> Iterator[Declared]:
    scopes: list[str | None] = []
    start = 0
    for token in _TOKEN.finditer(preprocessed):
        if token["kernel"]:
            declaration = _without_attributes(preprocessed[start : token.end() + _LONGEST_DECLARATION])
            if found := re.search(
                r"(?:template\s*(<[^;{]*?>)[\w\s]*?)?\bvoid\s+([\w:]+)\s*[(<]", declaration
            ):
                name = "::".join([*filter(None, scopes), found[2]]) + " ".join((found[1] or "").split())
                parameters = re.match(r"\([^;{]*\)", declaration[found.end() - 1 :])
                yield Declared(name, " ".join(parameters[0].split()) if parameters else "")
        elif token[0].endswith("{"):
            scopes.append(token["namespace"])
        elif token[0] == "}":
            scopes[-1:] = []
        if token[0].endswith(("{", "}", ";")):
            start = token.end()


def _without_attributes(text: str) -> str:
    while found := _ATTRIBUTE.search(text):
        end, depth = found.end(), int(found[0].endswith("("))
        while depth and end < len(text):
            depth += {"(": 1, ")": -1}.get(text[end], 0)
            end += 1
        text = f"{text[: found.start()]} {text[end:]}"
    return text
