"""The draft of an operation, from the declaration of a user's kernel."""

import keyword
import re
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import UsageError
from kernelmatrix._build.declared import Declared, declared_kernels
from kernelmatrix._build.messages import with_cure
from kernelmatrix._build.recipe import CompileError, recipe_of
from kernelmatrix._code.names import split_list
from kernelmatrix._device.cpp_types import dtype_of, is_integer
from kernelmatrix._model.targets import DEFAULT_TARGET, find_target


def draft_of(source: Path) -> dict[str, Any]:
    """The values of templates/operation.py.jinja, for the first kernel of the source."""
    kernel, template, parameters = _parts_of(_first_kernel(source))
    axes: dict[str, object] = {"threads": 64}
    chosen = []
    for kind, name in template:
        if kind not in ("class", "typename"):
            axes[name] = False if kind == "bool" else 64
            chosen.append(f"Config::{name}")
        else:
            is_element = any(name in type_.split() for type_, _ in parameters if "::" not in type_)
            chosen.append("Config::dtype" if is_element else "Config")
    sizes, inputs, outputs, arguments = [], {}, [], []
    for type_, name in parameters:
        dtype = dtype_of(type_.partition("*")[0])
        if "*" in type_:
            arguments.append(f'Pointer("{name}")')
            if "const" in type_.partition("*")[0].split():
                inputs[name] = dtype
            else:
                outputs.append(name)
        elif (dtype and is_integer(dtype)) or re.search(r"\b(size|u?int\d+)_t\b|\bunsigned\b", type_):
            sizes.append(f"{name}_" if keyword.iskeyword(name) else name)
            arguments.append(f"problem.{sizes[-1]}")
        else:
            arguments.append("1.0")
    return {
        "kernel": kernel,
        "name": kernel.rpartition("::")[2],
        "launched": f"{kernel}<{', '.join(chosen)}>" if chosen else kernel,
        "axes": axes,
        "sizes": sizes or ["n"],
        "inputs": inputs,
        "outputs": outputs,
        "arguments": arguments,
    }


def _first_kernel(source: Path) -> Declared:
    recipe = recipe_of(source.absolute(), find_target(DEFAULT_TARGET), (), None)
    try:
        found = next(declared_kernels(recipe.run_compiler([], "-E").stdout), None)
    except CompileError as error:
        raise UsageError(f"--kernel: {with_cure(str(error), recipe)}") from None
    if not found:
        raise UsageError(f"--kernel: {source} declares no __global__ function.")
    return found


def _parts_of(declared: Declared) -> tuple[str, list[tuple[str, str]], list[tuple[str, str]]]:
    name, _, template = declared.name.partition("<")
    return name, _typed_names(template[:-1]), _typed_names(declared.parameters[1:-1])


def _typed_names(text: str) -> list[tuple[str, str]]:
    """Of a list of parameters. Where one has no name, its place gives it one."""
    pairs = []
    for number, parameter in enumerate(split_list(text), 1):
        words = re.findall(r"[\w:]+|\*", parameter.partition("=")[0].replace("[", "* ["))
        words = [word for word in words if not word.startswith("__restrict")]
        names = [word for word in words[1:] if word.isidentifier() and word != "const" and not dtype_of(word)]
        name = names[-1] if names else f"argument{number}"
        if words not in ([], ["void"]):
            pairs.append((" ".join(word for word in words if word != name), name))
    return pairs
