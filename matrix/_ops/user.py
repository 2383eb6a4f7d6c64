"""Operations from users' files."""

import hashlib
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelmatrix._documents import read_bytes
from kernelmatrix._errors import UsageError, suggest
from kernelmatrix.operation import Operation


def load_operation_file(path: Path) -> Operation[Any]:
    """Run the file, and take the Operation that it binds to the name `operation`."""
    source = read_bytes(path)
    module = ModuleType(f"_kernelmatrix_operation_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(path.absolute())
    sys.modules[module.__name__] = module  # dataclasses look their module up there
    try:
        exec(compile(source, module.__file__, "exec"), vars(module))
    except Exception as error:
        raise UsageError(f"{path}: {describe_exception(error)}") from None
    operation = getattr(module, "operation", None)
    if not isinstance(operation, Operation):
        raise UsageError(f"{path}: no operation. End the file with `operation = YourOperation()`.")
    if flaw := _flaw(operation):
        raise UsageError(f"{path}: {flaw}")
    return operation


def describe_exception(error: Exception) -> str:
    """One line for an exception out of an operation's code, with the last line of that code in it."""
    frames = [
        (frame.f_globals.get("__name__", ""), frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    users = [entry for entry in frames if entry[0].startswith("_kernelmatrix_operation_")]
    _, frame, line = (users or frames)[-1]
    where = "" if isinstance(error, SyntaxError) else f" (at {Path(frame.f_code.co_filename).name}:{line})"
    return f"{type(error).__name__}: {error}{where}"


def _flaw(operation: Operation[Any]) -> str | None:
    for attribute in ("name", "axes", "problems", "inputs"):
        if not getattr(operation, attribute, None):
            return f"the operation needs `{attribute}`."
    names = [axis.name for axis in operation.axes]
    if "dtype" not in names:
        return 'the operation needs an axis named "dtype".'
    for name in (operation.name, *names):
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            return f'"{name}" cannot be a name in C++. Use letters, digits and _.'
    for axis in operation.axes:
        if names.count(axis.name) > 1 or axis.name in ("target", "wave"):
            return f'the name of the axis "{axis.name}" is taken.'
        if isinstance(axis.default, str) or not axis.default:
            return f'the axis "{axis.name}" needs a list of default values.'
    for rule in operation.rules:
        for name in rule.axes:
            if name not in (*names, "target"):
                return f'the rule {rule.name} takes "{name}", which is no axis.{suggest(name, names)}'
    for name in operation.reference_axes or ():
        if name not in names:
            return f'reference_axes has "{name}", which is no axis.{suggest(name, names)}'
    return None
