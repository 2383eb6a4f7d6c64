"""A test matrix for GPU kernels, and a dispatcher over the kernels that it verifies.

PYTEST_DONT_REWRITE: pytest would else warn of a plugin's package that was imported before it started.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelmatrix import reference
    from kernelmatrix._build.recipe import CompileError
    from kernelmatrix._dispatch.dispatcher import Dispatcher
    from kernelmatrix._dispatch.module import KernelWarning, compile
    from kernelmatrix._dispatch.pool import pool
    from kernelmatrix._dispatch.registry import Registry
    from kernelmatrix._model.findings import KernelFault

    __version__: str

__all__ = [
    "CompileError",
    "Dispatcher",
    "KernelFault",
    "KernelWarning",
    "Registry",
    "compile",
    "pool",
    "reference",
]

#: Each is imported when it is first used: `nox -l` loads this package, and needs none of them.
_HOMES = {
    "Dispatcher": "_dispatch.dispatcher",
    "Registry": "_dispatch.registry",
    "pool": "_dispatch.pool",
    "compile": "_dispatch.module",
    "KernelWarning": "_dispatch.module",
    "KernelFault": "_model.findings",
    "CompileError": "_build.recipe",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name == "reference":
            return import_module(f"{__name__}.reference")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]
