"""Instances in, code objects out: from the cache where it has them, else compiled in batches."""

import hashlib
import inspect
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

from kernelmatrix._build.cache import Built, KernelCache
from kernelmatrix._build.fingerprint import Fingerprint, take_fingerprint
from kernelmatrix._build.machine_code import image_digest, kernel_digests
from kernelmatrix._build.recipe import CompileError, recipe_for
from kernelmatrix._build.resources import read_resources
from kernelmatrix._build.tree import Batches, compile_batches, configure
from kernelmatrix._digests import digest_of, digest_of_files
from kernelmatrix._errors import KernelMatrixError, describe_exception
from kernelmatrix._model.operation import by_operation_and_target
from kernelmatrix._paths import cache_root
from kernelmatrix._progress import Stage, stage
from kernelmatrix.operation import CodeObject, Instance, Operation, Target

Fingerprints = Mapping[tuple[Operation[Any], Target], Fingerprint | CompileError]

_MESSAGE_LINES = 40
_UNCACHED_BATCH = 16


@dataclass
class Build:
    built: dict[Instance, Built] = field(default_factory=dict)
    #: The compiler's message for each instance that did not compile.
    failed: dict[Instance, str] = field(default_factory=dict)
    #: How many of `built` were not in the cache.
    compiled: int = 0
    #: What the user should know, such as why nothing was cached.
    notes: list[str] = field(default_factory=list)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def take_fingerprints(instances: Iterable[Instance]) -> Fingerprints:
    """For each operation with a source, and each target: the fingerprint, or why it cannot be preprocessed."""
    found: dict[tuple[Operation[Any], Target], Fingerprint | CompileError] = {}
    for operation, target in by_operation_and_target(instances):
        if operation.source:
            try:
                found[operation, target] = take_fingerprint(recipe_for(operation, target))
            except CompileError as error:
                found[operation, target] = error
    return found


def source_digest(operation: Operation[Any], target: Target) -> str:
    """Changes with the kernel's source, its headers, the flags and the compiler. Tuning tables hold it."""
    if not operation.source:
        return hashlib.sha256(Path(inspect.getfile(type(operation))).read_bytes()).hexdigest()
    recipe = recipe_for(operation, target)
    try:
        return take_fingerprint(recipe).digest
    except CompileError:
        return digest_of_files([recipe.source])


def build_one(instance: Instance) -> Built:
    """Raises CompileError with the compiler's message."""
    result = build([instance], jobs=1)
    if result.failed:
        raise CompileError(f"{instance.identifier} does not compile:\n{result.failed[instance]}")
    return result.built[instance]


def build(
    instances: Iterable[Instance], *, jobs: int | None = None, fingerprints: Fingerprints | None = None
) -> Build:
    """`fingerprints` are those that the caller has already taken."""
    result, groups = Build(), by_operation_and_target(instances)
    with stage("compiling", sum(map(len, groups.values()))) as progress:
        for (operation, target), group in groups.items():
            if not operation.source:
                _ask_operation(group, result, progress)
                continue
            try:
                fingerprint = (fingerprints or take_fingerprints(group))[operation, target]
                if isinstance(fingerprint, CompileError):
                    raise fingerprint
                _Compiler(fingerprint, jobs or usable_cores(), result, progress).build(group)
            except CompileError as error:
                unbuilt = [instance for instance in group if instance not in result.built]
                result.failed |= dict.fromkeys(unbuilt, _shorten(str(error)))
                progress.advance(len(unbuilt))
    return result


def _ask_operation(instances: Sequence[Instance], result: Build, progress: Stage) -> None:
    # Many instances may share one large image.
    digest, resources = cache(image_digest), cache(read_resources)
    for instance in instances:
        try:
            if program := instance.operation._program_digest(instance):
                result.built[instance] = Built(CodeObject(b"", instance.name), {}, program)
            else:
                code = instance.operation.code_object(instance)
                figures = resources(instance.target, code.image).get(code.symbol, {})
                result.built[instance] = Built(code, figures, digest_of(digest(code.image), code.symbol))
                result.compiled += 1
        except Exception as error:
            result.failed[instance] = describe_exception(error)
        progress.advance()


class _Compiler:
    """Builds one operation's instances for one target into a Build. CompileError means that none can be."""

    def __init__(self, fingerprint: Fingerprint, jobs: int, result: Build, progress: Stage) -> None:
        self._fingerprint, self._recipe = fingerprint, fingerprint.recipe
        self._cache = None if fingerprint.blind_spot else KernelCache(fingerprint.digest)
        self._jobs, self._result, self._progress = jobs, result, progress
        if self._recipe.toolchain.note:
            result.notes.append(self._recipe.toolchain.note)
        if fingerprint.blind_spot:
            result.notes.append(f"{fingerprint.blind_spot}, which the cache cannot follow. It is compiled on every run.")

    def build(self, instances: Sequence[Instance]) -> None:
        cached = {i: built for i in instances if self._cache and (built := self._cache.get(i))}
        self._result.built |= cached
        self._progress.advance(len(cached))
        if not (missing := [instance for instance in instances if instance not in cached]):
            return
        batches = self._batches(missing)
        failed = self._compile(batches)
        if len(failed) == len(batches) < len(missing):
            self._recipe.assembly([])  # raises if the source is broken for any instance, as by a typo
        # One bad instance fails its batch, so the members of a failed batch each get their own.
        suspects = [instance for name in failed if len(batches[name]) > 1 for instance in batches[name]]
        singles = {f"single_{n}": [instance] for n, instance in enumerate(suspects)}
        for name, message in (failed | (self._compile(singles) if singles else {})).items():
            if len(members := singles.get(name) or batches[name]) == 1:
                self._result.failed[members[0]] = message
                self._progress.advance()

    def _batches(self, instances: Sequence[Instance]) -> Batches:
        # Instances of one tile share template instantiations.
        ordered = sorted(instances, key=lambda instance: list(map(str, instance.values.values())))
        size = len(ordered)
        if self._fingerprint.blind_spot:
            count = ceil(size / _UNCACHED_BATCH)  # whole images are compared, so -j must not change them
        else:
            rounds = ceil(size / self._recipe.batch_size / self._jobs)
            count = min(size, rounds * self._jobs)  # which keeps every compiler busy
        return {f"batch_{n}": ordered[n * size // count : (n + 1) * size // count] for n in range(count)}

    def _compile(self, batches: Batches) -> dict[str, str]:
        """Returns the messages of the batches that failed."""
        with tempfile.TemporaryDirectory(prefix="kernelmatrix-") as folder:
            tree = Path(folder)
            configure(tree, self._recipe, self._fingerprint.digest, batches)
            pending = set(batches)
            for name in compile_batches(tree, self._jobs):
                self._store(batches[name], (tree / f"{name}.co").read_bytes(), _log(tree, name))
                pending.remove(name)
            return {name: _shorten(_log(tree, name)) or "the compiler ended with no message" for name in pending}

    def _store(self, instances: Sequence[Instance], image: bytes, log: str) -> None:
        if not self._fingerprint.still_holds():
            raise KernelMatrixError(f"{self._recipe.source} or a header changed during the build. Run again.")
        kernels = read_resources(self._recipe.target, image, log)
        if self._fingerprint.blind_spot:
            digests = dict.fromkeys(kernels, image_digest(image))
        else:
            digests = kernel_digests(image, kernels)
        members = {}
        for instance in instances:
            # The Itanium ABI spells `name<Config>` as each name behind its length.
            name = instance.operation.name
            mangled = f"{len(name)}{name}I{len(instance.name)}{instance.name}E"
            if symbol := next((symbol for symbol in kernels if mangled in symbol), None):
                members[instance] = Built(CodeObject(image, symbol), kernels[symbol], digests[symbol])
            else:
                self._result.failed[instance] = (
                    f"{self._recipe.source} compiled to no kernel. It must define "
                    f"`template <class Config> __global__ void {name}(...)`."
                )
        self._keep(image, members)
        self._result.built |= members
        self._result.compiled += len(members)
        self._progress.advance(len(instances))

    def _keep(self, image: bytes, members: dict[Instance, Built]) -> None:
        try:
            if self._cache:
                self._cache.put(image, members)
        except OSError as error:
            self._cache = None
            self._result.notes.append(
                f"the cache in {cache_root()} cannot be written ({error.strerror}), so this build is not kept. "
                "KERNELMATRIX_CACHE moves it."
            )


def _log(tree: Path, batch: str) -> str:
    log = tree / f"{batch}.log"
    return log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""


def _shorten(message: str) -> str:
    lines = message.strip().splitlines()
    start = next((n for n, line in enumerate(lines) if "error" in line), 0)
    return "\n".join(lines[start : start + _MESSAGE_LINES])
