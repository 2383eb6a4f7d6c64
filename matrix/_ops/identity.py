"""The files that make an operation what it is, and a digest of them that is the same for every target."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.resources import files
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from kernelmatrix._base.digests import digest_of, digest_of_file, digest_of_files
from kernelmatrix._build.headers import reachable_files
from kernelmatrix._ops.neighbours import is_installed, locate_module, switch_to
from kernelmatrix.operation import Operation

#: Functions that import a module by its name, and those that run a file or a text.
_IMPORTERS = ("import_module", "__import__", "importorskip", "run_module")
_RUNNERS = ("run_path", "spec_from_file_location", "SourceFileLoader", "exec")
_ASKS_THE_ENVIRONMENT = re.compile(r"\b(environb?|getenvb?)\b")
_FILE_NAME = re.compile(r"""["']([\w./-]{1,200}\.[A-Za-z]\w{0,12})["']""")
#: The machine code stands for these.
_SOURCES = (".hip", ".cu", ".cuh", ".cpp", ".cc", ".h", ".hpp")


def operation_digest(operation: Operation[Any]) -> str:
    sources = reachable_files(Path(operation.source).absolute(), operation.flags) if operation.source else []
    python = python_files(operation)
    # A user's file counts by its content alone, so that a copy under another name is the same operation.
    return digest_of(python[0].read_bytes(), digest_of_files([*python[1:], *sources]))


def reference_digest(operation: Operation[Any]) -> str | None:
    """Of a user's Python, and of the files that it names, which a library may read unseen.

    None if it asks the environment.
    """
    python = python_files(operation) if operation._file else []
    texts = [path.read_text(errors="replace") for path in python if path.suffix == ".py"]
    if any(_ASKS_THE_ENVIRONMENT.search(text) for text in texts):
        return None
    words = sorted({word for text in texts for word in _FILE_NAME.findall(text)})
    named = [
        path
        for word in words
        for path in (python[0].parent / word, Path(word))
        if path.suffix not in _SOURCES
    ]
    return digest_of(*map(digest_of_file, [*python, *named]))


def python_files(operation: Operation[Any]) -> list[Path]:
    """Its file, and the user's modules that this imports. They are read, as a hook may import one much later."""
    if not operation._file:
        folders = Path(__file__).with_name(operation.name), Path(str(files("kernelmatrix.reference")))
        return [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    switch_to(operation._file.parent)
    packages = {operation._file: ""}
    found = [operation._file]
    for path in found:  # it grows as it is read
        for imported, package in _imported_by(path, packages[path]):
            if imported not in packages:
                packages[imported] = package
                found.append(imported)
    return found


def _imported_by(path: Path, package: str) -> Iterator[tuple[Path, str]]:
    """Each file, with the package that its relative imports start from."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes()))) if path.suffix == ".py" else []
    except (SyntaxError, ValueError):  # importing it will say so
        return
    names = [name for node in nodes for name in _names_imported(node)]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    if any(map(_loads_unnamed_code, nodes)):
        # It may be any module that the file mentions, or any beside it.
        names += [text for text in texts if text.replace(".", "").isidentifier()]
        scripts = [path.parent / text for text in texts if text.endswith(".py") and "\n" not in text]
        yield from ((script, "") for script in [*scripts, *_modules_in(path.parent)] if script.is_file())
    for name in dict.fromkeys(names):
        with suppress(ImportError, ValueError):  # a relative import outside a package
            for spec in _users_modules(resolve_name(name, package)):
                if spec.has_location and spec.origin:
                    yield Path(spec.origin), spec.parent or ""


def _names_imported(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(module=module, names=aliases, level=level):
            start = "." * level + (f"{module}." if module else "")
            return [start + alias.name for alias in aliases]
        case ast.Call(args=[ast.Constant(value=str(name))]) if _called(node) in _IMPORTERS:
            return [name]
    return []


def _loads_unnamed_code(node: ast.AST) -> bool:
    return _called(node) in _RUNNERS or (_called(node) in _IMPORTERS and not _names_imported(node))


def _called(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return None


def _modules_in(folder: Path) -> list[Path]:
    """With those of the packages in it."""
    packages = sorted(marker.parent for marker in folder.glob("*/__init__.py"))
    return [
        *sorted(folder.glob("*.py")),
        *(path for package in packages for path in sorted(package.rglob("*.py"))),
    ]


def _users_modules(name: str) -> Iterator[ModuleSpec]:
    """For `a.b.c`: a, a.b and a.b.c, as far as they are modules in the user's tree. None is imported."""
    words = name.split(".")
    if words[0] == "kernelmatrix" or words[0] in sys.stdlib_module_names:
        return
    path: Sequence[str] | None = None
    for length in range(1, len(words) + 1):
        part = ".".join(words[:length])
        spec = getattr(sys.modules.get(part), "__spec__", None) or _locate(part, path)
        if not spec or (spec.origin and is_installed(Path(spec.origin))):
            return
        yield spec
        path = list(spec.submodule_search_locations or ())


def _locate(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    if path is None:
        return find_spec(name)  # which also asks the finders of editable installs
    folders = [str(folder) for parent in path if (folder := Path(parent, name.rpartition(".")[2])).is_dir()]
    with suppress(KeyError):  # PathFinder needs the parent of a namespace package imported
        return locate_module(name, path)
    spec = ModuleSpec(name, None)
    spec.submodule_search_locations = folders
    return spec
