"""Adapts modules of PyTorch, Triton and CuPy as each is imported. This file lists them all."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

#: By module, our function that gets it once it has run, as a module of this package and a name in that.
_AFTER = {
    "torch._C": "bindings.bind",
    "torch.version": "library.pass_for_rocm",
    "torch": "bindings.complete",
    "torch.utils.cpp_extension": "extensions.adapt",
    "torch._inductor.config": "inductor.configure",
    "torch._inductor.runtime.benchmarking": "inductor.benchmark_once",
    "triton.backends.amd.driver": "triton.adapt_driver",
    "triton.runtime.jit": "triton.cache_by_file",
    "cupy": "imports.without_pool",
}


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec, self._own = spec, spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        if spec.name == "torch._C":
            _ours("library.load")()
        return self._own.create_module(spec) if self._own else None

    def exec_module(self, module: ModuleType) -> None:
        __tracebackhide__ = True
        module.__loader__ = self._spec.loader = self._own
        if self._own:
            self._own.exec_module(module)
        if not self._spec.name.startswith("torch") or _ours("library.is_wanted")():
            _ours(_AFTER[self._spec.name])(module)


class _Finder:
    def find_spec(self, name: str, *rest: Any) -> ModuleSpec | None:
        if name not in _AFTER:
            return None
        others = (each.find_spec(name, *rest) for each in sys.meta_path if each is not self)
        if spec := next(filter(None, others), None):
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


def watch_imports() -> _Finder:
    sys.meta_path.insert(0, finder := _Finder())
    return finder


def without_pool(cupy: Any) -> None:
    """Within a block of CuPy's pool, an array would have neither exact bounds nor known initialisation."""
    cupy.cuda.set_allocator(None)


def _ours(name: str) -> Callable[..., Any]:
    module, function = name.split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)  # type: ignore[no-any-return]
