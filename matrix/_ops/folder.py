"""The operations in a folder. Its files are read before any is run, since most may be something else."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernelmatrix._base.documents import read_bytes
from kernelmatrix._base.errors import OperationError, UsageError
from kernelmatrix._ops.identity import python_files
from kernelmatrix._ops.user import load_operation_file
from kernelmatrix.operation import Operation

_BASES = ("Operation", "Pooling")


def load_folder(folder: Path) -> list[Operation[Any]]:
    """Each with the config of its file's name, if there is one."""
    trees = {path: _parse(path) for path in _python_files(folder)}
    operations = [load_operation_file(path) for path, tree in trees.items() if _binds_operation(tree)]
    used = {path for operation in operations for path in python_files(operation)}
    for path, tree in trees.items():
        if path.absolute() not in used and _defines_operation(tree):
            raise OperationError(f"{path}: no operation. End the file with `operation = YourOperation()`.")
    if not operations:
        raise UsageError(f"--operation: no .py file in {folder} binds the name `operation`.")
    for operation in operations:
        if (config := Path(str(operation._origin)).with_suffix(".json")).is_file():
            operation._config = config
    return operations


def _python_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and not Path(parent, name, "pyvenv.cfg").exists()
        )
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(".py") and name[0] != ".")


def _parse(path: Path) -> ast.Module:
    """A file that cannot be read might be an operation, so it is not passed over."""
    try:
        return ast.parse(read_bytes(path), path.name)
    except (SyntaxError, ValueError) as error:
        raise OperationError(f"{path}: {type(error).__name__}: {error}") from None


def _binds_operation(node: ast.AST) -> bool:
    match node:
        case ast.Name(id="operation", ctx=ast.Store()):
            return True
        case ast.ImportFrom(module=module, names=names) if module != "kernelmatrix":
            return any((alias.asname or alias.name) == "operation" for alias in names)
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.For() | ast.comprehension():
            return False
    return any(map(_binds_operation, ast.iter_child_nodes(node)))


def _defines_operation(tree: ast.Module) -> bool:
    bases = (base for node in tree.body if isinstance(node, ast.ClassDef) for base in node.bases)
    return any(ast.unparse(base).partition("[")[0].rpartition(".")[2] in _BASES for base in bases)
