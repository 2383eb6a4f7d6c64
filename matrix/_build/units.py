"""The C++ that asks for an instance's kernels, and how they are found again in the code object.

A name such as `lib::bump<T>` does not give the kernel's symbol, as typedefs and default arguments lie between.
So each kernel gets a variable whose own symbol holds a tag, the parameters' types and that kernel.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kernelmatrix._base.errors import UsageError
from kernelmatrix._code.names import demangled, signature_of, split_list
from kernelmatrix._model.axes import Value
from kernelmatrix._model.launch import DEFAULT_KERNEL, Kernel
from kernelmatrix._model.targets import compiled_with
from kernelmatrix.operation import Instance, Operation, Target

MARKER = """
template <unsigned long long km_tag, class km_type, km_type* km_kernel>
__device__ __attribute__((used)) char km_named;
"""
#: The file that a compiler names for an error in a kernel's name. The line says which of the unit's it is.
NAME_FILE = "<the name of a kernel>"

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_KERNEL_NAME = re.compile(r"[A-Za-z_:][\w:<>, *&()\[\].+-]{0,4095}", re.ASCII)


class Unit(NamedTuple):
    """An instance, with the names of the kernels that its cases launch. None is a source with no Config."""

    instance: Instance | None
    kernels: tuple[str, ...] = (DEFAULT_KERNEL,)

    @property
    def name(self) -> str:
        return self.instance.name if self.instance else "source"

    def spelled(self, kernel: str) -> str:
        if kernel or not self.instance:
            return kernel
        return self.instance.operation._default_kernel or f"{self.instance.operation.name}<Config>"


#: By instance, the names of the kernels that its cases launch.
Launched = Mapping[Instance, tuple[str, ...]]


class RecipeKey(NamedTuple):
    """Instances that agree on this can be compiled in one file."""

    operation: Operation[Any]
    target: Target
    instance_flags: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([f"{self.operation.name}@{self.target.name}", *self.instance_flags])


def recipe_key(instance: Instance) -> RecipeKey:
    operation = instance.operation
    own = tuple(operation.instance_flags(instance))
    return RecipeKey(operation, compiled_with(instance.target, (*own, *operation.flags)), own)


def by_recipe(launched: Launched) -> dict[RecipeKey, dict[Instance, Unit]]:
    groups: dict[RecipeKey, dict[Instance, Unit]] = {}
    for instance, kernels in launched.items():
        groups.setdefault(recipe_key(instance), {})[instance] = Unit(instance, kernels)
    return groups


def unit_text(unit: Unit, parameters: Mapping[str, str] | None = None) -> str:
    """A struct named after the instance, which the names of its kernels know as Config.

    `parameters` tells a kernel from other functions of its name.
    """
    config = _config(unit.instance) if unit.instance else ""
    alias = f"using Config = ::{unit.name};\n" if config else ""
    uses = "".join(
        _use(unit, name, number, (parameters or {}).get(name, ""))
        for number, name in enumerate(unit.kernels, 1)
    )
    return f"\n{config}namespace km_for_{unit.name} {{\n{alias}{uses}}}\n"


def _config(instance: Instance) -> str:
    constants = {**instance.operation.constants(instance), "wave": recipe_key(instance).target.wave}
    constants.pop("dtype", None)
    for name in (instance.name, instance.number_format, *constants):
        if not _IDENTIFIER.fullmatch(name):
            raise UsageError(f'{instance.name}: "{name}" cannot be a name in C++. Use letters, digits and _.')
    members = "".join(f"  static constexpr {_member(name, value)};\n" for name, value in constants.items())
    return f"struct {instance.name} {{\n  using dtype = km::{instance.number_format};\n{members}}};\n"


def _member(name: str, value: Value) -> str:
    if isinstance(value, bool):
        return f"bool {name} = {str(value).lower()}"
    if isinstance(value, str):
        return f"km::Name {name}{{{json.dumps(value, ensure_ascii=False)}}}"
    return f"int {name}{{{value:d}}}"


def _use(unit: Unit, name: str, number: int, parameters: str) -> str:
    """Taking the kernel's address makes the compiler emit it."""
    text, tag = unit.spelled(name), _tag(unit, name)
    if not _KERNEL_NAME.fullmatch(text) or text.count("(") != text.count(")"):
        raise UsageError(f'{text!r} is not the name of a kernel, such as "lib::bump<float, 3>".')
    kernel, types = signature_of(text + parameters)
    function_type = f"decltype({kernel})" if types is None else f"void({', '.join(types)})"
    address = f"static_cast<km_type_{tag}*>(&{kernel})"
    return (
        f'#line {number} "{NAME_FILE}"\n'
        f"using km_type_{tag} = {function_type}; "
        f"void* km_use_{tag} = reinterpret_cast<void*>({address}); "
        f"__device__ __attribute__((used)) void* km_mark_{tag} = &km_named<{tag}ull, km_type_{tag}, {address}>;\n"
    )


def _tag(unit: Unit, name: str) -> int:
    return int(hashlib.sha256(f"{unit.name} {name}".encode()).hexdigest()[:15], 16)


class Batch:
    """A code object that was compiled from units. `symbols` says of each whether it is a kernel's."""

    def __init__(self, image: bytes, symbols: Mapping[str, bool]) -> None:
        self._image = image
        self._markers = {
            int(found[1]): symbol for symbol in symbols if (found := re.search(r"8km_namedILy(\d+)E", symbol))
        }
        self._kernels = {demangled(symbol): symbol for symbol, is_kernel in symbols.items() if is_kernel}

    def kernels(self, unit: Unit) -> Iterator[tuple[str, Kernel | None]]:
        """Each name, with None if it is not that of a __global__ function."""
        for name in unit.kernels:
            marker = demangled(self._markers.get(_tag(unit, name), ""))
            # Such as: km_named<7ull, void (float*, int), &void lib::bump<float, 3>(float*, int)>
            arguments = split_list(marker.partition("km_named<")[2].removesuffix(">"))
            if len(arguments) < 3:
                yield name, None
                continue
            function = ", ".join(arguments[2:]).removeprefix("&")
            symbol = self._kernels.get(function) or self._kernels.get(signature_of(function).name)
            yield (
                name,
                Kernel(name, self._image, symbol, signature_of(arguments[1]).types) if symbol else None,
            )
