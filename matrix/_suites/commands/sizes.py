"""A size that follows from an instance's axes, such as "{3 * block + 1}"."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from kernelmatrix._model.axes import Value

_LONGEST = 200
_OPERATORS: Mapping[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_ALLOWED = (
    "It takes whole numbers, axes, + - * // and brackets, and tile[0] for the first number in tile's value"
)


def axes_in(size: Value) -> Iterator[str]:
    """Raises ValueError if it is in braces and no formula."""
    if formula := _parsed(size):
        yield from (node.id for node in ast.walk(formula) if isinstance(node, ast.Name))


def size_for(size: Value, values: Mapping[str, Value]) -> Value:
    """Raises ValueError, which says why."""
    try:
        return _evaluate(formula, values) if (formula := _parsed(size)) else size
    except ZeroDivisionError:
        raise ValueError("it divides by zero") from None


def _parsed(size: Value) -> ast.expr | None:
    return _parse(size[1:-1].strip()) if isinstance(size, str) and re.fullmatch(r"\{[^{}]*\}", size) else None


@cache
def _parse(text: str) -> ast.expr:
    if len(text) > _LONGEST:
        raise ValueError(f"a formula has at most {_LONGEST} characters")
    try:
        return ast.parse(text, mode="eval").body
    except SyntaxError:
        raise ValueError(f"it is no formula. {_ALLOWED}") from None


def _evaluate(node: ast.expr, values: Mapping[str, Value]) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            if not re.fullmatch(r"-?[0-9]+", text := str(values[name])):
                raise ValueError(f'{name} is "{text}", which is no whole number')
            return int(text)
        case ast.Subscript(ast.Name(name), ast.Constant(int(index))):
            if len(numbers := re.findall(r"[0-9]+", text := str(values[name]))) <= index:
                raise ValueError(f'{name} is "{text}", which has no number [{index}]')
            return int(numbers[index])
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left, values), _evaluate(right, values))
    raise ValueError(f"{ast.unparse(node)} is not allowed. {_ALLOWED}")
