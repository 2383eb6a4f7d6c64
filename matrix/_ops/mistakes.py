"""The mistakes that a user's operation can make. Each function yields the ends of sentences about them."""

import re
import reprlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kernelmatrix._base.errors import suggest
from kernelmatrix.operation import (
    Advice,
    Axis,
    CodeObject,
    Dispatch,
    Instance,
    Launch,
    Naming,
    Operation,
    Pointer,
    Problem,
    Reading,
    Rule,
    Size,
    Sizes,
    TensorType,
    Workspace,
)
from kernelmatrix.reference import Expected

Mistakes = Iterator[str]

_show = reprlib.repr


def _list_of(kind: Any, items: Any) -> bool:
    return isinstance(items, list | tuple | range) and all(isinstance(item, kind) for item in items)


def _dict_of(kind: Any, items: Any) -> bool:
    return isinstance(items, Mapping) and all(
        isinstance(key, str) and isinstance(item, kind) for key, item in items.items()
    )


def declaration_mistakes(operation: Operation[Any]) -> Mistakes:
    """Each check relies on those before it, so only the first mistake may be asked for."""
    for attribute in ("name", "axes", "problems", "inputs"):
        if not getattr(operation, attribute, None):
            yield f"needs `{attribute}`."
    lists = {
        "axes": (Axis, "Axis"),
        "rules": (Rule, "functions marked @rule"),
        "problems": (Problem, "Problem"),
        "inputs": (str, "names"),
        "flags": (str, "strings"),
        "reference_axes": (str, "names"),
    }
    for attribute, (kind, words) in lists.items():
        value = getattr(operation, attribute)
        if not _list_of(kind, value) and (attribute, value) != ("reference_axes", None):
            yield f"needs a list of {words} for `{attribute}`, not {_show(value)}."
    if not operation.source and type(operation).code_object is Operation.code_object:
        yield "needs a kernel: set `source`, or write `code_object`."
    if not isinstance(operation.source, str | Path | None):
        yield f"needs one path for `source`, not {_show(operation.source)}."
    if operation.source and isinstance(operation.toolchain, str) and operation.toolchain != "hip":
        yield f'has the toolchain "{operation.toolchain}". Write "hip", or leave it out for our own headers.'
    yield from _name_mistakes(operation)
    for axis in operation.axes:
        yield from _axis_mistakes(axis)
    if len(set(map(type, operation.problems))) > 1:
        yield "has problems of more than one class."
    yield from problem_mistakes(operation.problems)


def _name_mistakes(operation: Operation[Any]) -> Mistakes:
    names = [axis.name for axis in operation.axes]
    if "dtype" not in names:
        yield 'needs an axis named "dtype".'
    for name in (operation.name, *names):
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII):
            yield f'uses "{name}", which cannot be a name in C++. Use letters, digits and _.'
    for name in names:
        if names.count(name) > 1 or name in ("target", "wave"):
            yield f'has an axis "{name}", and that name is taken.'
    for name in operation.inputs:
        if not re.fullmatch(r"[\w.+-]+", name):
            yield f'has an input "{name}", which --inputs could not name. Use letters, digits and _.'
    for rule in operation.rules:
        for name in rule.axes:
            if name not in (*names, "target"):
                yield f'has a rule {rule.name} that takes "{name}", which is no axis.{suggest(name, names)}'
    for part, attribute in ((Operation, "reference_axes"), (Sizes, "case_axes"), (Reading, "top_level_axes")):
        for name in (isinstance(operation, part) and getattr(operation, attribute)) or ():
            if name not in names:
                yield f'has "{name}" in `{attribute}`, which is no axis.{suggest(name, names)}'


def _axis_mistakes(axis: Axis) -> Mistakes:
    if not _list_of(object, axis.default) or not axis.default or not _list_of(object, axis.choices or ()):
        yield f'needs a list of values for the axis "{axis.name}".'
    kinds = {type(value) for value in (*axis.default, *(axis.choices or ()))}
    if axis.name == "dtype" and kinds != {str}:
        yield f'needs names such as "fp16" on the axis "dtype", not {_show(axis.default)}.'
    if kinds not in ({int}, {bool}, {str}):
        yield f'needs all int, all bool or all str on the axis "{axis.name}", not {_show(axis.default)}.'
    for value in axis.default:
        if axis.choices and value not in axis.choices:
            yield f'has the default {value!r} on the axis "{axis.name}", which is not among its choices.'
        if not axis.choices and isinstance(value, str) and value != value.lower():
            yield f'needs `choices` on the axis "{axis.name}", or a config\'s "{value}" would be read in lower case.'
        if axis.default.count(value) > 1:
            yield f'has {value!r} twice on the axis "{axis.name}".'


def problem_mistakes(problems: Any) -> Mistakes:
    if not _list_of(Problem, problems):
        yield f"must return a list of Problem, not {_show(problems)}."
    for problem in problems:
        if not str(problem).isprintable():
            yield f"has a problem, {str(problem)!r}, whose text is not one line of printable characters."
        try:
            same = type(problem).parse(str(problem)) == problem
        except ValueError:
            same = False
        if not same or not str(problem):
            yield (
                f'has a problem, "{problem}", that does not parse back from that text. Make its class a '
                "`@dataclass(frozen=True, kw_only=True)` of whole numbers, or give it `__str__` and `parse`."
            )


def _launches_mistakes(result: Any) -> Mistakes:
    launches = [result] if isinstance(result, Launch) else result
    if not launches or not _list_of(Launch, launches):
        yield f"must return a Launch or a list of them, not {_show(result)}."
    sizes: dict[str, int] = {}
    for launch in launches:
        yield from launch_mistakes(launch)
        for each in (argument for argument in launch.args if isinstance(argument, Workspace)):
            if not isinstance(each.nbytes, int | np.integer) or each.nbytes < 0:
                yield f'gave the workspace "{each.name}" {_show(each.nbytes)}. It takes a number of bytes.'
            if sizes.setdefault(each.name, each.nbytes) != each.nbytes:
                yield f'gave the workspace "{each.name}" both {sizes[each.name]} and {each.nbytes} bytes.'


def launch_mistakes(launch: Launch) -> Mistakes:
    whole = int | np.integer
    if not isinstance(launch.kernel, str | None):
        yield f'gave kernel={_show(launch.kernel)}. It takes a name, such as "lib::bump<float, 3>".'
    for name, least in (("grid", 0), ("block", 1)):
        given = getattr(launch, name)
        sizes = [given] if isinstance(given, whole) else given
        if not (_list_of(whole, sizes) and 1 <= len(sizes) <= 3 and all(least <= n < 2**32 for n in sizes)):
            yield f"gave {name}={_show(given)}. It takes one to three whole numbers from {least} to 2**32 - 1."
    if not isinstance(launch.lds, whole) or launch.lds < 0:
        yield f"gave lds={_show(launch.lds)}. It takes a number of bytes."
    if not _list_of(object, launch.args):
        yield f"must give a list for args, not {_show(launch.args)}."
    for position, argument in enumerate(launch.args):
        if not isinstance(argument, Pointer | Workspace | int | float | np.generic | np.ndarray):
            yield f'gave {_show(argument)} as args[{position}]. Pass a number, Pointer("name") or a Workspace.'


def _must_return(words: str, right: Callable[[Any], bool]) -> Callable[[Any], Mistakes]:
    def mistakes(result: Any) -> Mistakes:
        if not right(result):
            yield f"must return {words}, not {_show(result)}."

    return mistakes


reason_mistakes = _must_return(
    "its reason as a str, or None to let the combination through",
    lambda reason: reason is None or (isinstance(reason, str) and reason != ""),
)

_TEXTS = _must_return("a list of str", lambda texts: _list_of(str, texts))
#: A cell's name is also a folder's.
_WORD = _must_return(
    "a name of letters, digits, _ and -",
    lambda name: isinstance(name, str) and bool(re.fullmatch(r"\w[\w-]*", name)),
)

_OWN_MISTAKES: Mapping[str, Callable[[Any], Mistakes]] = {
    "make_inputs": _must_return(
        "a dict of NumPy arrays by name", lambda arrays: _dict_of(np.ndarray, arrays)
    ),
    "launch": _launches_mistakes,
    "reference": _must_return("a dict of Expected by name", lambda outputs: _dict_of(Expected, outputs)),
    "constants": _must_return("a dict of int, bool or str", lambda members: _dict_of(int | str, members)),
    "code_object": _must_return(
        "a CodeObject of bytes and a symbol",
        lambda code: isinstance(code, CodeObject) and isinstance(code.image, bytes),
    ),
    "instance_flags": _TEXTS,
    "derived_problems": problem_mistakes,
    "applies": _must_return("True or False", lambda verdict: isinstance(verdict, bool | np.bool_)),
    "unsupported": reason_mistakes,
    "facts": _TEXTS,
}

#: For the operation and each of its parts: the public methods, and what can be wrong with their results.
RESULT_MISTAKES: Mapping[type, Mapping[str, Callable[[Any], Mistakes]]] = {
    Operation: _OWN_MISTAKES,
    Naming: {
        "instance_name": _WORD,
        "cell_name": _WORD,
        "tile_name": _must_return("a str", lambda name: isinstance(name, str)),
        "parse_name": _must_return(
            "a dict of axis values, or None", lambda v: v is None or _dict_of(int | str, v)
        ),
        "aliases": _TEXTS,
        "inputs_behind": _must_return(
            "a list of lists of str",
            lambda rows: _list_of(list, rows) and all(_list_of(str, row) for row in rows),
        ),
    },
    Reading: {
        "read_entry": lambda problem: problem_mistakes([problem]),
        "read_problems": lambda problems: problem_mistakes(() if problems is None else problems),
        "shrink_batch": lambda problem: problem_mistakes([problem]),
    },
    Sizes: {
        "size": _must_return("a Size", lambda size: isinstance(size, Size)),
        "default_inputs": _must_return("a list of names", lambda names: bool(names) and _list_of(str, names)),
        "probes": _must_return(
            "a list of (instance, problem, input)",
            lambda probes: (
                _list_of(tuple, probes)
                and all(
                    len(each) == 3 and all(map(isinstance, each, (Instance, Problem, str))) for each in probes
                )
            ),
        ),
    },
    Advice: {"notes": _TEXTS},
    Dispatch: {
        "tensors": _must_return("a dict of TensorType", lambda tensors: _dict_of(TensorType, tensors)),
        "rivals": _must_return("a list of dicts of axis values", lambda rivals: _list_of(Mapping, rivals)),
    },
}
