"""A config: the axis values, targets and problems of one operation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

from kernelmatrix._base.documents import Place, load_document, read_bytes, refuse
from kernelmatrix._base.errors import UsageError
from kernelmatrix._model.axes import Value
from kernelmatrix._model.parts import part_of
from kernelmatrix._space.schema import MAX_AXIS_VALUES, config_schema
from kernelmatrix.operation import Operation, Problem, Reading

MAX_COMBINATIONS = 100_000_000

#: The values of every axis, in the operation's order. It stands for their product.
Block = Mapping[str, tuple[Value, ...]]


@dataclass(frozen=True, kw_only=True)
class Config:
    name: str
    blocks: tuple[Block, ...]
    problems: tuple[Problem, ...]
    targets: tuple[str, ...] = ()
    derived_problems: bool = True
    #: No file names the dtypes, as CK's do not, so `--dtype` picks them rather than filters them.
    any_dtype: bool = False


def default_config(operation: Operation[Any]) -> Config:
    if path := operation._config or part_of(operation, Reading).default_config:
        return load_config(path, operation)
    block = {axis.name: tuple(axis.default) for axis in operation.axes}
    return Config(
        name=operation.name,
        blocks=(block,),
        problems=tuple(dict.fromkeys(operation.problems)),
        any_dtype=True,
    )


def load_config(path: Path, operation: Operation[Any]) -> Config:
    spellings = {v.lower(): v for axis in operation.axes for v in axis.choices or () if isinstance(v, str)}

    def tidy(place: Place, text: str) -> str:
        if place[:1] in (("datatypes",), ("targets",), ("trait_config",), ("tile_config",), ("include",)):
            return spellings.get(word := text.strip().lower(), word)
        return text

    document = load_document(path, config_schema(operation), tidy)
    blocks = tuple(_blocks(path, document, operation))
    combinations = sum(prod(map(len, block.values())) for block in blocks)
    if combinations > MAX_COMBINATIONS:
        raise refuse(
            path,
            (),
            f"{combinations:,} combinations, over the limit of {MAX_COMBINATIONS:,}. Narrow an axis.",
        )
    return Config(
        name=path.stem,
        blocks=blocks,
        problems=tuple(dict.fromkeys(_problems(path, document, operation))),
        targets=tuple(dict.fromkeys(document.get("targets", ()))),
        derived_problems=document.get("derived_problems", True),
        any_dtype="datatypes" not in document,
    )


def load_problems(path: Path, operation: Operation[Any]) -> tuple[Problem, ...]:
    """The problems of a config, of a file that the operation reads, or of a file of problem texts."""
    if path.suffix.lower() == ".json":
        document = load_document(path, config_schema(operation), lambda _, text: text.strip().lower())
        problems = list(_problems(path, {"test_params": {}} | document, operation))
    elif (read := _read_other_format(path, operation)) is not None:
        problems = list(read)
    else:
        problems = list(_problem_lines(path, operation))
    if not problems:
        raise UsageError(f"{path}: holds no problem.")
    return tuple(dict.fromkeys(problems))


def _read_other_format(path: Path, operation: Operation[Any]) -> Sequence[Problem] | None:
    try:
        return part_of(operation, Reading).read_problems(path)
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def _problem_lines(path: Path, operation: Operation[Any]) -> Iterator[Problem]:
    for number, line in enumerate(read_bytes(path).decode("utf-8-sig", "replace").splitlines(), 1):
        if text := line.partition("#")[0].strip():
            try:
                yield operation._parse_problem(text)
            except ValueError as error:
                raise UsageError(f"{path}: line {number}: {error}") from None


def _blocks(path: Path, document: Mapping[str, Any], operation: Operation[Any]) -> Iterator[Block]:
    base = {axis.name: _distinct(axis.default) for axis in operation.axes}
    if "datatypes" in document:
        base["dtype"] = _distinct(document["datatypes"])
    for section in ("tile_config", "trait_config"):
        for name, axis in document.get(section, {}).items():
            base[name] = _distinct(axis.get("values") or _expand_range(path, (section, name), axis))
    base |= {
        name: (document[name],) for name in part_of(operation, Reading).top_level_axes if name in document
    }
    yield base
    for entry in document.get("include", ()):
        yield base | {name: _distinct(v if isinstance(v, list) else [v]) for name, v in entry.items()}


def _distinct(values: Any) -> tuple[Value, ...]:
    return tuple(dict.fromkeys(values))


def _expand_range(path: Path, place: Place, axis: Mapping[str, Any]) -> list[int]:
    span = range(axis["min"], axis["max"] + 1, axis.get("step", 1))
    if len(span) > MAX_AXIS_VALUES:
        raise refuse(
            path,
            place,
            f"the range has {len(span):,} values, over the limit of {MAX_AXIS_VALUES:,}. Raise its step.",
        )
    excluded = set(axis.get("exclude", ()))
    if values := [value for value in span if value not in excluded]:
        return values
    raise refuse(path, place, f"the range {axis['min']} to {axis['max']} leaves no value. Widen it.")


def _problems(path: Path, document: Mapping[str, Any], operation: Operation[Any]) -> Iterator[Problem]:
    if "test_params" not in document:
        yield from operation.problems
    for key, entries in document.get("test_params", {}).items():
        for i, entry in enumerate(entries):
            try:
                yield (
                    operation._parse_problem(entry)
                    if key == "problems"
                    else part_of(operation, Reading).read_entry(key, entry)
                )
            except ValueError as error:
                raise refuse(path, ("test_params", key, i), str(error)) from None
