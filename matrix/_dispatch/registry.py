"""Kernels by identifier."""

import glob
import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from kernelmatrix._base.errors import NothingSelected, UsageError
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.parts import part_of
from kernelmatrix._model.request import Request
from kernelmatrix._model.targets import find_target
from kernelmatrix._ops import load_operations, select
from kernelmatrix._space.gate import reasons
from kernelmatrix.operation import Instance, Naming, Operation

_FORMAT = 1
_Path = str | os.PathLike[str]


class Registry:
    """Kernels in the order of their registration. Each Registry is isolated, and safe to share among threads.

    A kernel is a `kernelmatrix.operation.Instance`, and its identifier is `NAME@TARGET`.
    """

    def __init__(self, name: str = "unnamed") -> None:
        self.name = name
        self._entries: dict[str, tuple[Instance, int]] = {}
        self._lock = threading.RLock()

    @staticmethod
    def instance() -> "Registry":
        """The global registry. It starts empty."""
        return _GLOBAL

    def register_kernel(self, kernel: Instance | str, priority: int = 0) -> bool:
        """Add a kernel, or the shipped one of that identifier. It is compiled when it first runs.

        Returns False if its identifier is held at a higher priority. An equal or lower one is replaced.
        """
        kernel = _shipped_kernel(kernel) if isinstance(kernel, str) else kernel
        if rejections := reasons(kernel):
            raise UsageError(f"{kernel.identifier} is rejected: {'; '.join(rejections)}")
        with self._lock:
            held = self._entries.get(kernel.identifier)
            if held and held[1] > priority:
                return False
            self._entries[kernel.identifier] = kernel, priority
            return True

    def register_config(
        self,
        config: _Path | None = None,
        *,
        target: str | Sequence[str] = (),
        only: str | Sequence[str] = (),
        operation: _Path | None = None,
        kernel: _Path | None = None,
        ck_include: _Path | None = None,
        dtype: str | Sequence[str] = (),
        priority: int = 0,
    ) -> int:
        """Add what `kernelmatrix list` shows under the options of these names. Returns how many were taken."""
        request = Request(
            config=os.fspath(config) if config else None,
            operation=[os.fspath(operation)] if operation else [],
            ck_include=os.fspath(ck_include) if ck_include else None,
            dtype=[dtype] if isinstance(dtype, str) else dtype,
            kernel=os.fspath(kernel) if kernel else None,
            target=[target] if isinstance(target, str) else target,
            only=[only] if isinstance(only, str) else only,
        )
        return sum(self.register_kernel(instance, priority) for instance in _select(request))

    def lookup(self, identifier: str) -> Instance | None:
        with self._lock:
            return self._entries.get(identifier, (None,))[0]

    def filter(self, predicate: Callable[[Instance], object]) -> list[Instance]:
        return [kernel for kernel in self if predicate(kernel)]

    def merge(self, other: "Registry") -> int:
        """Register the other's kernels, each at its priority there. Returns how many were taken."""
        return sum(self.register_kernel(*entry) for entry in other._snapshot())

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def export_json(self) -> str:
        kernels = [
            {
                "identifier": kernel.identifier,
                "name": kernel.name,
                "target": kernel.target.name,
                "operation": kernel.operation.name,
                "priority": priority,
                "values": dict(kernel.values),
            }
            for kernel, priority in self._snapshot()
        ]
        return json.dumps({"format": _FORMAT, "name": self.name, "kernels": kernels}, indent=1)

    def __iter__(self) -> Iterator[Instance]:
        return (kernel for kernel, _ in self._snapshot())

    def __len__(self) -> int:
        return len(self._entries)

    def _snapshot(self) -> list[tuple[Instance, int]]:
        with self._lock:
            return list(self._entries.values())


_GLOBAL = Registry("global")


@cache
def _shipped_operations() -> Sequence[Operation[Any]]:
    return load_operations(Request())


def _shipped_kernel(identifier: str) -> Instance:
    name, _, target = identifier.partition("@")
    if not target:
        raise UsageError(f'"{identifier}" names no target. Write NAME@TARGET, such as {name}@gfx942.')
    if name.startswith("gemm_"):
        call = f'register_config(operation="gemm", ck_include=DIR, only="{name}", target="{target}")'
        raise UsageError(f"a GEMM needs Composable Kernel's headers. Use {call}.")
    for operation in _shipped_operations():
        if values := part_of(operation, Naming).parse_name(name):
            return make_instance(operation, find_target(target), values)
    return _select(Request(only=[glob.escape(name)], target=[target]))[0]


def _select(request: Request) -> Sequence[Instance]:
    try:
        return select(request).instances
    except NothingSelected as error:
        raise UsageError(str(error)) from None
