"""Operations from users' files."""

import hashlib
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelmatrix._documents import read_bytes
from kernelmatrix._errors import UsageError
from kernelmatrix._ops.mistakes import RESULT_MISTAKES, declaration_mistakes, reason_mistakes
from kernelmatrix.operation import Operation


class OperationError(UsageError):
    """A mistake in a user's operation. The message already says where."""


def load_operation_file(path: Path) -> Operation[Any]:
    """Run the file, and take the Operation that it binds to the name `operation`."""
    folder = path.absolute().parent
    operation = getattr(_run_file(path), "operation", None)
    if not isinstance(operation, Operation):
        raise OperationError(f"{path}: no operation. End the file with `operation = YourOperation()`.")
    _guard(path, "the operation", lambda: operation, declaration_mistakes)()
    if operation.source:
        operation.source = folder / operation.source
    operation.flags = [
        f"-I{folder / flag[2:]}" if flag.startswith("-I") else flag for flag in operation.flags
    ]
    operation.rules = [
        replace(rule, check=_guard(path, f"the rule {rule.name}", rule.check, reason_mistakes))
        for rule in operation.rules
    ]
    for method, mistakes in RESULT_MISTAKES.items():
        setattr(operation, method, _guard(path, f"{method}()", getattr(operation, method), mistakes))
    return operation


def _run_file(path: Path) -> ModuleType:
    source = read_bytes(path)
    module = ModuleType(f"_kernelmatrix_operation_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(path.absolute())
    sys.modules[module.__name__] = module  # dataclasses look their module up there
    # Last, so that the file can import its neighbours but none of them hides an installed package.
    if (folder := str(path.absolute().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        exec(compile(source, module.__file__, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise OperationError(f"{path}: {describe_exception(error)}") from None
    return module


def _guard(
    path: Path, what: str, function: Callable[..., Any], mistakes: Callable[[Any], Iterator[str]]
) -> Callable[..., Any]:
    """The function, with whatever it raises or wrongly returns turned into a sentence."""

    def guarded(*arguments: Any) -> Any:
        try:
            result = function(*arguments)
            if isinstance(result, Iterator):  # a generator's code runs only as it is read
                result = list(result)
            mistake = next(mistakes(result), None)
        except OperationError:
            raise
        except (Exception, SystemExit) as error:
            raise OperationError(f"{path}: {what} raised {describe_exception(error)}") from None
        if mistake:
            raise OperationError(f"{path}: {what} {mistake}")
        return result

    return guarded


def describe_exception(error: BaseException) -> str:
    """One line for an exception out of an operation's code, with the last line of that code in it."""
    if isinstance(error, OperationError):
        return str(error)
    frames = [
        (frame.f_globals.get("__name__", ""), frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    users = [entry for entry in frames if entry[0].startswith("_kernelmatrix_operation_")]
    _, frame, line = (users or frames)[-1]
    where = "" if isinstance(error, SyntaxError) else f" (at {Path(frame.f_code.co_filename).name}:{line})"
    return f"{type(error).__name__}: {error}{where}"
