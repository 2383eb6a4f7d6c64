"""A suite's file. docs/matrix.md has the format."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelmatrix._base.documents import Place, Schema, closed, load_document, refuse
from kernelmatrix._base.errors import Missing, UsageError, one_of, suggest
from kernelmatrix._base.paths import CONFIGS
from kernelmatrix._model.axes import Value
from kernelmatrix._model.request import Request
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._suites.commands.sizes import axes_in

VERSION = 1
MAX_INSTANCES = 1_000_000
#: Any other braces are text, and so is a placeholder in two pairs of them.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|\{(\w+)\}")
_OWN_NAMES = ("target", "out", "instance")
_OPTIONS = ("ck_include", "config")
_PROGRAMS = {"python": sys.executable, "ck_caller": str(Path(__file__).parents[2] / "_ops/tile_engine.py")}
_SETTINGS = (*_PROGRAMS, *_OPTIONS)
_SHIPPED = {path.stem: path for path in sorted(CONFIGS.glob("suites/*.json"))}


def _list_of(item: Schema, description: str = "") -> Schema:
    return {
        **({"description": description} if description else {}),
        "type": "array",
        "minItems": 1,
        "items": item,
    }


def _named(item: Schema) -> Schema:
    return {"type": "object", "propertyNames": {"pattern": "^[A-Za-z]\\w*$"}, "additionalProperties": item}


_TEXT: Schema = {"type": "string"}
_VALUE: Schema = {"if": {"type": ["number", "boolean"]}, "else": _TEXT}
_COMMAND = _list_of(_TEXT)
SCHEMA = closed(
    {
        "$schema": _TEXT,
        "version": {"enum": [VERSION]},
        "name": {**_TEXT, "pattern": "^[A-Za-z]\\w*$"},
        "targets": _list_of({"enum": [name for name, target in TARGETS.items() if target.vendor == "amd"]}),
        "axes": _named(_list_of(_VALUE)),
        "list": _list_of(_TEXT, "In place of axes: a command that prints the instances."),
        "pattern": {
            **_TEXT,
            "description": "Of an instance in what `list` prints. Its named groups are the axes.",
        },
        "exclude": _list_of(
            _named(_list_of(_VALUE)),
            "Each leaves out the instances that have one of its values on all its axes.",
        ),
        "problems": _list_of(_named(_VALUE)),
        "build": {"if": _list_of({"type": "array"}), "then": _list_of(_COMMAND), "else": _COMMAND},
        "sources": _list_of(
            _TEXT, "The files and folders that a build reads, where a compiler does not tell."
        ),
        "run": _COMMAND,
        "passes": {**_TEXT, "description": "A regular expression that the output must match."},
        "fails": {**_TEXT, "description": "One that it must not match."},
        "skips": {**_TEXT, "description": "One with which the case says that it did not run."},
    },
    "version",
    "name",
    "run",
)


@dataclass(frozen=True, kw_only=True)
class Description:
    path: Path
    name: str
    targets: Sequence[str]
    #: The values are empty where `listing` gives the instances.
    axes: Mapping[str, Sequence[Value]]
    listing: Sequence[str]
    exclude: Sequence[Mapping[str, Sequence[Value]]]
    problems: Sequence[Mapping[str, Value]]
    build: Sequence[Sequence[str]]
    sources: Sequence[str]
    run: Sequence[str]
    #: By key, those that it gives.
    patterns: Mapping[str, re.Pattern[str]]
    #: The values of the placeholders that hold for a whole run.
    settings: Mapping[str, str]

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    def uses(self, name: str) -> bool:
        words = (*self.listing, *self.sources, *self.run, *(word for each in self.build for word in each))
        return name in _names_in(words)


def _names_in(words: Iterable[str]) -> list[str]:
    return [found[2] for word in words for found in _PLACEHOLDER.finditer(word) if found[2]]


def text_of(value: Value) -> str:
    """As JSON spells it."""
    return value if isinstance(value, str) else json.dumps(value)


def filled(command: Sequence[str], values: Mapping[str, Value]) -> list[str]:
    """Whatever a value holds, it stays within its word."""
    return [_PLACEHOLDER.sub(lambda found: found[1] or text_of(values[found[2]]), word) for word in command]


def read_description(request: Request) -> Description:
    path = Path(str(request.suite))
    if not path.is_file():
        path = _SHIPPED.get(str(path), path)
    options = {name: getattr(request, name) for name in _OPTIONS}
    given = load_document(path, SCHEMA, lambda place, text: _without_nul(path, place, text))
    patterns = {
        key: _compiled(path, key, given[key])
        for key in ("pattern", "passes", "fails", "skips")
        if key in given
    }
    if ("list" in given) != ("pattern" in given) or ("list" in given and "axes" in given):
        raise refuse(path, (), 'give "axes", or else both "list" and "pattern".')
    axes = dict.fromkeys(patterns["pattern"].groupindex, ()) if "list" in given else given.get("axes", {})
    if "list" in given and not axes:
        raise refuse(path, ["pattern"], "it names no axis. Write each as (?P<name>...).")
    build, problems = given.get("build", []), given.get("problems", [{}])
    description = Description(
        path=path,
        name=given["name"],
        targets=given.get("targets", []),
        axes=axes,
        listing=given.get("list", []),
        exclude=given.get("exclude", []),
        problems=problems,
        build=[build] if build and isinstance(build[0], str) else build,
        sources=given.get("sources", []),
        run=given["run"],
        patterns=patterns,
        settings=_PROGRAMS
        | {name: str(Path(value).absolute()) if value else "" for name, value in options.items()},
    )
    _check_names(description)
    _check_options(description, request)
    return description


def _check_options(suite: Description, request: Request) -> None:
    taken: dict[str, Any] = {name: None for name in _OPTIONS if suite.uses(name)}
    others = replace(
        request, suite=None, target=(), only=(), dtype=(), problem=(), sample=None, round=None, **taken
    )
    if words := others.arguments():
        raise UsageError(
            f"{words[0].partition('=')[0]} does not go with --suite, whose file says what is run."
        )
    if "ck_include" in taken and not request.ck_include:
        raise Missing(
            f"--suite {request.suite} needs --ck-include DIR, the include folder of a Composable Kernel checkout."
        )
    for name in (name for name in taken if not Path(suite.settings[name]).exists()):
        raise UsageError(f"--{name.replace('_', '-')}: there is no {getattr(request, name)}.")


def _without_nul(path: Path, place: Place, text: str) -> str:
    if "\0" in text:
        raise refuse(path, place, "no command can take a NUL character.")
    return text


def _compiled(path: Path, key: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise refuse(path, [key], f"not a regular expression: {error}.") from None


def _check_names(suite: Description) -> None:
    path, sizes = suite.path, list(suite.problems[0])
    for number, problem in enumerate(suite.problems):
        if problem.keys() != set(sizes):
            raise refuse(
                path, ["problems", number], f"its keys are not those of the first: {', '.join(sizes)}."
            )
        for key, size in problem.items():
            try:
                for name in set(axes_in(size)) - suite.axes.keys():
                    raise ValueError(f'"{name}" is no axis')
            except ValueError as error:
                raise refuse(path, ["problems", number, key], f"{error}.") from None
    names = [*_OWN_NAMES, *_SETTINGS, *suite.axes, *sizes]
    for name in (name for name in names if names.count(name) > 1):
        raise refuse(
            path,
            (),
            f'"{name}" is the name of two things, among the axes, the sizes and {one_of([*_OWN_NAMES, *_SETTINGS])}.',
        )
    for number, entry in enumerate(suite.exclude):
        for name in entry.keys() - {"target", *suite.axes}:
            raise refuse(path, ["exclude", number], f'"{name}" is no axis.{suggest(name, suite.axes)}')
    commands: dict[str, Any] = {
        "list": (suite.listing, ["target", "out", *_SETTINGS]),
        "sources": (suite.sources, _SETTINGS),
        "build": (
            [word for command in suite.build for word in command],
            [*_OWN_NAMES, *_SETTINGS, *suite.axes],
        ),
        "run": (suite.run, names),
    }
    used = set()
    for key, (words, known) in commands.items():
        for name in _names_in(words):
            if name not in known:
                raise refuse(
                    path,
                    [key],
                    f"{{{name}}} is not {one_of(known)}. For the text itself, write {{{{{name}}}}}.",
                )
            used.add(name)
    # Otherwise one program would pass for many.
    varied = [name for name in sizes if len({problem[name] for problem in suite.problems}) > 1]
    varied += [name for name, values in suite.axes.items() if len(values) > 1 and "instance" not in used]
    for name in (name for name in varied if name not in used):
        raise refuse(path, (), f"no command uses {{{name}}}, so its values would all run the same.")
