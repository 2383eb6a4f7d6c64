"""Instances in, code objects out: from the cache where it has them, else compiled in batches."""

import hashlib
import inspect
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

from kernelmatrix._build.cache import Built, KernelCache
from kernelmatrix._build.recipe import CompileError, recipe_for
from kernelmatrix._build.resources import read_resources
from kernelmatrix._build.tree import Batches, compile_batches, configure
from kernelmatrix._errors import KernelMatrixError
from kernelmatrix._model.operation import by_operation_and_target
from kernelmatrix._ops.user import describe_exception
from kernelmatrix.operation import CodeObject, Instance, Operation, Target

_MESSAGE_LINES = 40


@dataclass
class Build:
    built: dict[Instance, Built] = field(default_factory=dict)
    #: The compiler's message for each instance that did not compile.
    failed: dict[Instance, str] = field(default_factory=dict)
    #: How many of `built` were not in the cache.
    compiled: int = 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def source_digest(operation: Operation[Any], target: Target) -> str:
    """Changes with the kernel's source, its headers, the flags and the compiler."""
    if not operation.source:
        return hashlib.sha256(Path(inspect.getfile(type(operation))).read_bytes()).hexdigest()
    recipe = recipe_for(operation, target)
    try:
        return recipe.digest(recipe.included_files())
    except CompileError:
        return recipe.digest([recipe.source])


def build_one(instance: Instance) -> Built:
    """Raises CompileError with the compiler's message."""
    result = build([instance], jobs=1)
    if result.failed:
        raise CompileError(f"{instance.identifier} does not compile:\n{result.failed[instance]}")
    return result.built[instance]


def build(
    instances: Iterable[Instance],
    *,
    jobs: int | None = None,
    advance: Callable[[int], object] = int,
) -> Build:
    result = Build()
    for (operation, target), group in by_operation_and_target(instances).items():
        if not operation.source:
            _ask_operation(group, result, advance)
            continue
        try:
            _Compiler(operation, target, jobs or usable_cores(), result, advance).build(group)
        except CompileError as error:
            unbuilt = [instance for instance in group if instance not in result.built]
            result.failed |= dict.fromkeys(unbuilt, _shorten(str(error)))
            advance(len(unbuilt))
    return result


def _ask_operation(instances: Sequence[Instance], result: Build, advance: Callable[[int], object]) -> None:
    for instance in instances:
        try:
            code = instance.operation.code_object(instance)
            result.built[instance] = Built(code, read_resources(instance.target, code.image).get(code.symbol, {}))
            result.compiled += 1
        except Exception as error:
            result.failed[instance] = describe_exception(error)
        advance(1)


class _Compiler:
    """Builds one operation's instances for one target into a Build. CompileError means that none can be."""

    def __init__(
        self, operation: Operation[Any], target: Target, jobs: int, result: Build, advance: Callable[[int], object]
    ) -> None:
        self._recipe = recipe_for(operation, target)
        self._files = self._recipe.included_files()
        self._digest = self._recipe.digest(self._files)
        self._cache = KernelCache(self._digest)
        self._jobs, self._result, self._advance = jobs, result, advance

    def build(self, instances: Sequence[Instance]) -> None:
        cached = {i: built for i in instances if (built := self._cache.get(i))}
        self._result.built |= cached
        self._advance(len(cached))
        if not (missing := [instance for instance in instances if instance not in cached]):
            return
        # Instances of one tile share template instantiations. A whole number of rounds keeps every compiler busy.
        missing.sort(key=lambda instance: list(map(str, instance.values.values())))
        count = min(len(missing), ceil(len(missing) / self._recipe.batch_size / self._jobs) * self._jobs)
        batches = {f"batch_{n}": missing[n * len(missing) // count : (n + 1) * len(missing) // count] for n in range(count)}
        failed = self._compile(batches)
        if len(failed) == len(batches) < len(missing):
            self._recipe.assembly([])  # raises if the source is broken for any instance, as by a typo
        # One bad instance fails its batch, so the members of a failed batch each get their own.
        suspects = [instance for name in failed if len(batches[name]) > 1 for instance in batches[name]]
        singles = {f"single_{n}": [instance] for n, instance in enumerate(suspects)}
        for name, message in (failed | (self._compile(singles) if singles else {})).items():
            if len(members := singles.get(name) or batches[name]) == 1:
                self._result.failed[members[0]] = message
                self._advance(1)

    def _compile(self, batches: Batches) -> dict[str, str]:
        """Returns the messages of the batches that failed."""
        with tempfile.TemporaryDirectory(prefix="kernelmatrix-") as folder:
            tree = Path(folder)
            configure(tree, self._recipe, self._digest, batches)
            pending = set(batches)
            for name in compile_batches(tree, self._jobs):
                self._store(batches[name], (tree / f"{name}.co").read_bytes(), _log(tree, name))
                pending.remove(name)
            return {name: _shorten(_log(tree, name)) or "the compiler ended with no message" for name in pending}

    def _store(self, instances: Sequence[Instance], image: bytes, log: str) -> None:
        if self._recipe.digest(self._files) != self._digest:
            raise KernelMatrixError(f"{self._recipe.source} or a header changed during the build. Run again.")
        kernels = read_resources(self._recipe.target, image, log)
        members = {}
        for instance in instances:
            # The Itanium ABI spells `name<Config>` as each name behind its length.
            name = instance.operation.name
            mangled = f"{len(name)}{name}I{len(instance.name)}{instance.name}E"
            if symbol := next((symbol for symbol in kernels if mangled in symbol), None):
                members[instance] = Built(CodeObject(image, symbol), kernels[symbol])
            else:
                self._result.failed[instance] = (
                    f"{self._recipe.source} compiled to no kernel. It must define "
                    f"`template <class Config> __global__ void {name}(...)`."
                )
        self._cache.put(image, members)
        self._result.built |= members
        self._result.compiled += len(members)
        self._advance(len(instances))


def _log(tree: Path, batch: str) -> str:
    log = tree / f"{batch}.log"
    return log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""


def _shorten(message: str) -> str:
    lines = message.strip().splitlines()
    start = next((n for n, line in enumerate(lines) if "error" in line), 0)
    return "\n".join(lines[start : start + _MESSAGE_LINES])
