"""Adapts modules of PyTorch, Triton and CuPy as each is imported. This file lists them all."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from kernelmatrix._base.errors import Missing
from kernelmatrix._torch.releases import check_release, note

#: By module, our function that gets it once it has run, as a module of this package and a name in that.
_AFTER = {
    "torch.version": "library.pass_for_rocm",
    "torch._C": "bindings.bind",
    "torch": "bindings.complete",
    "torch.utils.cpp_extension": "extensions.adapt",
    "torch._inductor.config": "inductor.configure",
    "torch._inductor.runtime.benchmarking": "inductor.benchmark_once",
    "triton.backends.amd.driver": "triton.adapt_driver",
    "triton.runtime.jit": "triton.cache_by_file",
    "triton": "imports.tell_of_triton",
    "cupy": "imports.without_pool",
}


class _Finder:
    def __init__(self) -> None:
        #: It is told why a library cannot have the device. A program may have no use for one, and goes on.
        self.refuse: Callable[[str], object] = note
        self.on_triton: Callable[[], object] = lambda: None
        self._adapts: dict[str, bool] = {}

    def find_spec(self, name: str, *rest: Any) -> ModuleSpec | None:
        if name not in _AFTER:
            return None
        others = (each.find_spec(name, *rest) for each in sys.meta_path if each is not self)
        if (spec := next(filter(None, others), None)) and spec.loader:
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec

    def adapts(self, name: str) -> bool:
        """For a module of a library that is being imported."""
        __tracebackhide__ = True
        if (library := name.partition(".")[0]) not in self._adapts:
            try:
                self._adapts[library] = _prepare(library)
            except Missing as error:
                self.refuse(str(error))
                self._adapts[library] = False
        return self._adapts[library]


class _Loader:
    def __init__(self, spec: Any) -> None:
        self._spec, self._own = spec, spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        if spec.name == "torch._C" and finder().adapts(spec.name):
            _ours("library.load")()
        return self._own.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        __tracebackhide__ = True
        module.__loader__ = self._spec.loader = self._own
        self._own.exec_module(module)
        if finder().adapts(self._spec.name):
            _ours(_AFTER[self._spec.name])(module)


@cache
def finder() -> _Finder:
    sys.meta_path.insert(0, made := _Finder())
    return made


def tell_of_triton(module: object) -> None:
    finder().on_triton()


def without_pool(cupy: Any) -> None:
    """Within a block of CuPy's pool, an array would have neither exact bounds nor known initialisation."""
    cupy.cuda.set_allocator(None)


def _prepare(library: str) -> bool:
    if not hasattr(ctypes.CDLL(None), "km_embed"):  # the process has left the run's variables behind
        return False
    if library == "triton":
        check_release(library, getattr(sys.modules[library], "__version__", "unknown"))
    return library != "torch" or bool(_ours("library.prepare")())


def _ours(name: str) -> Callable[..., Any]:
    module, function = name.split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)  # type: ignore[no-any-return]
