"""The JSON Schema of an operation's configs, derived from its axes."""

from typing import Any

from kernelmatrix._base.documents import Schema, closed
from kernelmatrix._model.axes import Axis
from kernelmatrix._model.parts import part_of
from kernelmatrix._model.targets import TARGETS
from kernelmatrix.operation import Operation, Reading

CONFIG_VERSION = 1
MAX_AXIS_VALUES = 4096
_INT32 = 2**31 - 1


def config_schema(operation: Operation[Any]) -> Schema:
    axes = {axis.name: axis for axis in operation.axes}
    reading = part_of(operation, Reading)
    elsewhere = ("dtype", *reading.top_level_axes)
    sections = {
        section: closed(
            {a.name: _axis(a) for a in axes.values() if a.tile == tile and a.name not in elsewhere}
        )
        for section, tile in (("tile_config", True), ("trait_config", False))
    }
    flat = {
        name: {"if": {"type": "array"}, "then": _array(_value(axis)), "else": _value(axis)}
        for name, axis in axes.items()
    }
    problem_keys = {"problems": {"type": "string"}, **reading.problem_lists}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"kernelmatrix config for {operation.name}",
        **closed(
            {
                "$schema": {"type": "string"},
                "version": {"description": "The config format.", "enum": [CONFIG_VERSION]},
                "problem": closed({"description": {"type": "string"}}),
                "datatypes": _array(_value(axes["dtype"])),
                "targets": _array({"enum": list(TARGETS)}),
                **sections,
                **{name: _value(axes[name]) for name in reading.top_level_axes},
                "include": {
                    "description": "More combinations. Each entry replaces the axes that it names.",
                    **_array(closed(flat)),
                },
                "derived_problems": {"description": "Add edge problems for each tile.", "type": "boolean"},
                "test_params": closed(
                    {key: {"type": "array", "items": s} for key, s in problem_keys.items()}
                ),
            },
            description="An axis left out takes its default. Keys that start with _ are comments.",
        ),
        "$defs": {"integer": {"type": "integer", "minimum": -_INT32, "maximum": _INT32}},
    }


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items, "minItems": 1, "maxItems": MAX_AXIS_VALUES}


def _value(axis: Axis) -> Schema:
    if axis.choices:
        return {"enum": list(axis.choices)}
    if isinstance(axis.default[0], bool):
        return {"type": "boolean"}
    if isinstance(axis.default[0], int):
        return {"$ref": "#/$defs/integer"}
    return {"type": "string", "pattern": f"^(?:{axis.pattern or '[a-z0-9_]+'})$"}


def _axis(axis: Axis) -> Schema:
    listed = {"values": _array(_value(axis))}
    if "$ref" not in _value(axis):
        return closed(listed, "values")
    integer = _value(axis)
    ranged = {
        "min": integer,
        "max": integer,
        "step": {"type": "integer", "minimum": 1},
        "exclude": {"type": "array", "items": integer},
    }
    return {
        **closed(listed | ranged),
        "if": {"required": ["values"]},
        "then": {"properties": dict.fromkeys(ranged, False)},
        "else": {"required": ["min", "max"]},
    }
