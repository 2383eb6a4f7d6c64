"""Users' JSON files: read, checked against a schema, and refused with file, place and cure."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelmatrix._base.errors import UsageError, one_of, suggest

if TYPE_CHECKING:
    from jsonschema import ValidationError

MAX_BYTES = 16 << 20
MAX_DEPTH = 32

Place = tuple[str | int, ...]
Schema = dict[str, Any]

_TYPE_CURES = {
    "array": "a list in [ ]",
    "object": "an object in { }",
    "integer": "a whole number, without quotes",
    "boolean": "true or false, without quotes",
    "string": "text in quotes",
}


class _Pairs(list[tuple[str, Any]]):
    """An object as written, so that a repeated key can be named with its place."""


def closed(properties: Schema, *required: str, description: str | None = None) -> Schema:
    """An object with these keys and comments, and no others."""
    return {
        **({"description": description} if description else {}),
        "type": "object",
        "properties": properties,
        **({"required": list(required)} if required else {}),
        "patternProperties": {"^_": True},
        "additionalProperties": False,
    }


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path}: over the limit of {MAX_BYTES >> 20} MiB. Split the file.")
    return data


def refuse(path: Path, place: Iterable[str | int], message: str) -> UsageError:
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")
    return UsageError(f"{path}: {where or 'top level'}: {message}")


def load_document(path: Path, schema: Mapping[str, Any], tidy: Callable[[Place, str], str]) -> Any:
    """The file's value without its comment keys. `tidy` respells each string before it is checked."""

    def clean(value: Any, place: Place) -> Any:
        if len(place) > MAX_DEPTH:
            raise refuse(path, place[:3], f"nested over {MAX_DEPTH} deep.")
        if isinstance(value, _Pairs):
            pairs = [pair for pair in value if not pair[0].startswith("_")]
            for key, times in Counter(key for key, _ in pairs).items():
                if times > 1:
                    raise refuse(path, place, f'the key "{key}" is a duplicate. Keep one.')
            return {key: clean(item, (*place, key)) for key, item in pairs}
        if isinstance(value, list):
            return [clean(item, (*place, i)) for i, item in enumerate(value)]
        if isinstance(value, float) and value.is_integer():
            return int(value)
        return tidy(place, value) if isinstance(value, str) else value

    data = read_bytes(path)
    try:
        written = json.loads(data, object_pairs_hook=_Pairs)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}: line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            "JSON has straight double quotes, no comments and no comma before a closing bracket."
        ) from None
    except RecursionError:
        raise UsageError(f"{path}: nested over {MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise UsageError(f"{path}: not readable as JSON ({error}). Save it as UTF-8.") from None
    from jsonschema import Draft202012Validator  # slow to import, and `kernelmatrix run` seldom needs it

    document = clean(written, ())
    for invalid in Draft202012Validator(schema).iter_errors(document):
        raise refuse(path, invalid.absolute_path, _explain(invalid))
    return document


def _explain(error: "ValidationError") -> str:
    schema: Any = error.schema
    bound: Any = error.validator_value
    value: Any = error.instance
    shown = json.dumps(value, ensure_ascii=False)
    shown = shown if len(shown) <= 60 else f"{shown[:57]}..."
    match error.validator:
        case "enum" if isinstance(value, str) and isinstance(bound[0], int):
            return f"{shown} is not {one_of(bound)}. Write a number, without quotes."
        case "enum":
            return f"{shown} is not {one_of(bound)}.{suggest(value, bound)}"
        case "additionalProperties" | "required" if unknown := _unknown_key(value, schema):
            known = schema["properties"]
            return f'unknown key "{unknown}".{suggest(unknown, known) or f" Use {one_of(known)}."}'
        case "required" if "min" in bound:
            return 'an axis needs "values", or "min" and "max".'
        case "required":
            return f'"{next(key for key in bound if key not in value)}" is missing. Add it.'
        case "type":
            listed = ', such as {"values": [...]}' if "values" in schema.get("properties", ()) else ""
            return f"{shown} is not {_TYPE_CURES[bound]}{listed}."
        case "minItems":
            return "the list is empty. Give at least one value, or leave the key out."
        case "maxItems":
            return f"{len(value):,} values, over the limit of {bound:,}."
        case "minimum":
            return f"{shown} is too small. Use {bound} or more."
        case "maximum":
            return f"{shown} is too large. Use {bound} or less."
        case "pattern":
            return f"{shown} does not have the form {bound}."
        case None:
            return 'an axis has "values" or a range, not both.'
    return f"{error.message}."


def _unknown_key(value: Mapping[str, Any], schema: Mapping[str, Any]) -> str | None:
    """A missing key is usually a misspelt one, which is the more useful thing to say."""
    return next((key for key in value if key not in schema.get("properties", value)), None)
