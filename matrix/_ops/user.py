"""Operations from users' files. Their code gets copies, and whatever it raises becomes a sentence."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from kernelmatrix._base.documents import read_bytes
from kernelmatrix._base.errors import OPERATION_MODULE, OperationError, describe_exception
from kernelmatrix._build.flags import anchored
from kernelmatrix._model.parts import size_of
from kernelmatrix._model.strides import copy_with_strides
from kernelmatrix._ops.mistakes import (
    RESULT_MISTAKES,
    declaration_mistakes,
    problem_mistakes,
    reason_mistakes,
)
from kernelmatrix._ops.neighbours import import_from, switch_to
from kernelmatrix._ops.reads import watching
from kernelmatrix.operation import Instance, Operation, Problem, Reading

#: These refuse what they read with a ValueError, and the caller says where that came from.
_MAY_REFUSE = ("read_entry()", "read_problems()")
_LARGE_BYTES = 1 << 28


def load_operation_file(path: Path) -> Operation[Any]:
    """Run the file, and take the Operation that it binds to the name `operation`."""
    file = path.absolute()
    operation = getattr(_run_file(path), "operation", None)
    if not isinstance(operation, Operation):
        raise OperationError(f"{path}: no operation. End the file with `operation = YourOperation()`.")
    _guard(path, "the operation", lambda: operation, declaration_mistakes)()
    operation._origin, operation._file = str(path), file
    if operation.source:
        operation.source = file.parent / operation.source
    operation.flags = anchored(operation.flags, file.parent)
    operation.inputs = tuple(dict.fromkeys(operation.inputs))
    operation.rules = [
        replace(rule, check=_guard(path, f"the rule {rule.name}", rule.check, reason_mistakes))
        for rule in operation.rules
    ]
    if isinstance(operation, Reading) and operation.default_config:
        operation.default_config = file.parent / operation.default_config
    for part, methods in RESULT_MISTAKES.items():
        for method, mistakes in methods.items() if isinstance(operation, part) else ():
            setattr(operation, method, _guard(path, f"{method}()", getattr(operation, method), mistakes))
    own_flags = operation.instance_flags
    operation.instance_flags = lambda instance: anchored(own_flags(instance), file.parent)  # type: ignore[method-assign]
    operation._parse_problem = _guard_parse(path, operation._parse_problem)  # type: ignore[method-assign, assignment]
    return operation


def _run_file(path: Path) -> ModuleType:
    source = read_bytes(path)
    module = ModuleType(f"{OPERATION_MODULE}{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__ = str(path.absolute())
    sys.modules[module.__name__] = module  # dataclasses look their module up there
    import_from(path.absolute().parent)
    try:
        with (
            chdir("."),
            watching(),
        ):  # if the file changes folder, the paths on the command line must still hold
            exec(compile(source, module.__file__, "exec"), vars(module))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit() and pytest.skip() raise no Exception
        raise OperationError(f"{path}: {describe_exception(error)}") from None
    return module


def _guard(
    path: Path, what: str, function: Callable[..., Any], mistakes: Callable[[Any], Iterator[str]]
) -> Callable[..., Any]:
    """The function, with whatever it raises or wrongly returns turned into a sentence."""

    folder = path.absolute().parent

    def guarded(*arguments: Any, **named: Any) -> Any:
        switch_to(folder)
        try:
            with watching():
                result = function(*map(_copy, arguments), **named)
                if isinstance(result, Iterator):  # a generator's code runs only as it is read
                    result = list(result)
            mistake = next(mistakes(result), None)
        except (OperationError, MemoryError, KeyboardInterrupt):
            raise
        except BaseException as error:
            if isinstance(error, ValueError) and what in _MAY_REFUSE:
                raise
            raise OperationError(f"{path}: {what} raised {describe_exception(error)}") from None
        if mistake:
            raise OperationError(f"{path}: {what} {mistake}")
        if what == "make_inputs()" and size_of(*arguments[1:3]).sparse:
            # Read-only views, which are not copied.
            result = {name: np.broadcast_to(array, array.shape) for name, array in result.items()}
        return _copy(result, keep_strides=True)  # it may be a buffer that the next call fills again

    return guarded


def _guard_parse(path: Path, parse: Callable[[str], Problem]) -> Callable[[str], Problem]:
    """A ValueError refuses the text, and the caller says where that came from."""

    def guarded(text: str) -> Problem:
        try:
            problem = parse(text)
        except (ValueError, KeyboardInterrupt):
            raise
        except BaseException as error:
            raise ValueError(f'{path}: parse("{text}") raised {describe_exception(error)}') from None
        _guard(path, "parse()", lambda: [problem], problem_mistakes)()
        return problem

    return guarded


def _copy(value: Any, *, keep_strides: bool = False) -> Any:
    """Of what can be changed in place, among the values that hooks take and return."""
    if isinstance(value, np.ndarray):
        if value.nbytes > _LARGE_BYTES and not value.flags.writeable:
            return value  # a copy of a sparse input would take all its gigabytes
        return copy_with_strides(value, value) if keep_strides else value.copy()
    if isinstance(value, Mapping):
        return {key: _copy(item, keep_strides=keep_strides) for key, item in value.items()}
    if isinstance(value, Instance):
        return replace(value, values=dict(value.values))
    return value
