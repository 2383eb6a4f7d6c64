"""What a user reads when an instance does not compile."""

import re
from collections.abc import Sequence

from kernelmatrix._build.declared import Declared
from kernelmatrix._build.recipe import Recipe
from kernelmatrix._build.units import NAME_FILE, Unit
from kernelmatrix._code.names import list_kernels

_MESSAGE_LINES = 40
_NEEDS_HIP = re.compile(r"error: .*(\b_*hip[A-Z]\w+|'(hip/.*|[a-z_]+)' file not found)")


def shortened(log: str) -> str:
    lines = log.strip().splitlines()
    start = next((n for n, line in enumerate(lines) if "error" in line), 0)
    return "\n".join(lines[start : start + _MESSAGE_LINES])


def with_cure(log: str, recipe: Recipe) -> str:
    message = shortened(log) or "the compiler ended with no message"
    if recipe.has_stand_ins and recipe.target.vendor == "amd" and _NEEDS_HIP.search(message):
        return (
            f'{message}\nOur stand-in headers serve device code alone. toolchain="hip" takes the real ones.'
        )
    return message


def wrong_name(unit: Unit, log: str) -> tuple[str, str] | None:
    """If the first error lies in a kernel's name: that name, and the compiler's words."""
    found = re.match(rf"{NAME_FILE}[:(](\d+).*?error: (.*)", shortened(log))
    return (unit.spelled(unit.kernels[int(found[1]) - 1]), found[2].rstrip("?.")) if found else None


def is_about_an_overload(log: str) -> bool:
    return bool(re.match(f"{NAME_FILE}.*overloaded", shortened(log)))


def no_kernel(recipe: Recipe, declared: Sequence[Declared], name: str, why: str) -> str:
    if (overloads := [f"\n  {name}{each.parameters}" for each in declared if each.name == name])[1:]:
        return f'"{name}" is overloaded. Name one with the types of its parameters:{"".join(overloads)}'
    if any(f"::{name.rpartition('::')[2]}<" in f"::{each.name}" for each in declared) and "overloaded" in why:
        why = "a template needs its arguments"
    return f'{recipe.source} has no kernel "{name}": {why}. {list_kernels(name, (each.name for each in declared))}'
