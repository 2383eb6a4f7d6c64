"""Instances in, code objects out: from the cache where it has them, else compiled in batches."""

import hashlib
import inspect
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kernelmatrix._base.digests import digest_of_files
from kernelmatrix._base.errors import KernelMatrixError, UsageError, describe_exception
from kernelmatrix._base.paths import cache_root
from kernelmatrix._base.progress import Stage, stage
from kernelmatrix._build.batches import into_batches, parts_of_failed
from kernelmatrix._build.cache import Built, KernelCache, built_from
from kernelmatrix._build.declared import Declared, declared_kernels
from kernelmatrix._build.fingerprint import Fingerprint, take_fingerprint
from kernelmatrix._build.messages import is_about_an_overload, no_kernel, with_cure, wrong_name
from kernelmatrix._build.prebuilt import Prebuilt
from kernelmatrix._build.recipe import CompileError, recipe_for
from kernelmatrix._build.resources import read_resources
from kernelmatrix._build.tree import Batches, compile_batches, configure
from kernelmatrix._build.units import Batch, Launched, RecipeKey, Unit, by_recipe, recipe_key
from kernelmatrix._code.tables import image_digest, kernel_digests, symbols_in
from kernelmatrix._model.launch import DEFAULT_KERNEL
from kernelmatrix.operation import Instance, Operation, Target

Fingerprints = Mapping[RecipeKey, Fingerprint | CompileError]


@dataclass
class Build:
    built: dict[Instance, Built] = field(default_factory=dict)
    #: The compiler's message for each instance that did not compile.
    failed: dict[Instance, str] = field(default_factory=dict)
    #: How many of `built` were not in the cache.
    compiled: int = 0
    #: What the user should know, such as why nothing was cached.
    notes: list[str] = field(default_factory=list)

    def launched(self, instances: Iterable[Instance]) -> Launched:
        """Of some that were built."""
        return {i: tuple(kernel.name for kernel in self.built[i].kernels) for i in instances}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def take_fingerprints(instances: Iterable[Instance]) -> Fingerprints:
    """For each way in which a source is compiled: the fingerprint, or why it cannot be preprocessed."""
    found: dict[RecipeKey, Fingerprint | CompileError] = {}
    for key in dict.fromkeys(map(recipe_key, instances)):
        if key.operation.source:
            try:
                found[key] = take_fingerprint(recipe_for(*key))
            except CompileError as error:
                found[key] = error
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


def build_one(instance: Instance, kernels: Sequence[str] = (DEFAULT_KERNEL,)) -> Built:
    """Raises CompileError with the compiler's message."""
    result = build({instance: tuple(sorted(kernels))}, jobs=1)
    if result.failed:
        raise CompileError(f"{instance.identifier} does not compile:\n{result.failed[instance]}")
    return result.built[instance]


def build_source(fingerprint: Fingerprint, kernels: Sequence[str] = ()) -> Built:
    """A source that is no operation's. Raises CompileError with the compiler's message."""
    unit, compiler = Unit(None, tuple(kernels)), _Compiler(fingerprint, 1, Build(), Stage("compiling"))
    compiler.build([unit])
    if compiler.failed:
        raise CompileError(compiler.failed[unit])
    return compiler.built[unit]


def build(launched: Launched, *, jobs: int | None = None, fingerprints: Fingerprints | None = None) -> Build:
    """`fingerprints` are those that the caller has already taken."""
    result = Build()
    with stage("compiling", len(launched)) as progress:
        for key, group in by_recipe(launched).items():
            if not key.operation.source:
                _take_prebuilt(Prebuilt(key.target), {i: launched[i] for i in group}, result, progress)
                continue
            fingerprint = (fingerprints or take_fingerprints(group))[key]
            if isinstance(fingerprint, CompileError):
                result.failed |= dict.fromkeys(group, with_cure(str(fingerprint), recipe_for(*key)))
                progress.advance(len(group))
                continue
            compiler = _Compiler(fingerprint, jobs or usable_cores(), result, progress)
            compiler.build(list(group.values()))
            result.built |= {i: compiler.built[unit] for i, unit in group.items() if unit in compiler.built}
            result.failed |= {
                i: compiler.failed[unit] for i, unit in group.items() if unit in compiler.failed
            }
    return result


def _take_prebuilt(prebuilt: Prebuilt, launched: Launched, result: Build, progress: Stage) -> None:
    for instance, kernels in launched.items():
        try:
            result.built[instance] = prebuilt.take(instance, kernels)
            result.compiled += 1
        except (UsageError, CompileError) as error:
            result.failed[instance] = str(error)
        except Exception as error:
            result.failed[instance] = describe_exception(error)
        progress.advance()


class _Compiler:
    """Builds units by one recipe. `result` gets its notes and its count."""

    def __init__(self, fingerprint: Fingerprint, jobs: int, result: Build, progress: Stage) -> None:
        self._fingerprint, self._recipe = fingerprint, fingerprint.recipe
        self._cache = None if fingerprint.blind_spot else KernelCache(fingerprint.digest)
        self.built: dict[Unit, Built] = {}
        self.failed: dict[Unit, str] = {}
        self._jobs, self._result, self._progress = jobs, result, progress
        if self._recipe.toolchain.note:
            result.notes.append(self._recipe.toolchain.note)
        if fingerprint.blind_spot:
            result.notes.append(
                f"{fingerprint.blind_spot}, which the cache cannot follow. It is compiled on every run."
            )

    def build(self, units: Sequence[Unit]) -> None:
        self.built |= {unit: built for unit in units if self._cache and (built := self._cache.get(unit))}
        self._progress.advance(len(self.built))
        try:
            if missing := [unit for unit in units if unit not in self.built]:
                self._compile_all(missing)
        except CompileError as error:  # none can be built
            unbuilt = [unit for unit in units if unit not in self.built]
            self.failed |= dict.fromkeys(unbuilt, with_cure(str(error), self._recipe))
            self._progress.advance(len(unbuilt))

    def _compile_all(self, missing: Sequence[Unit]) -> None:
        batches = into_batches(missing, self._fingerprint, self._jobs)
        failed = self._compile(batches)
        if overloaded := {name: batches[name] for name, log in failed.items() if is_about_an_overload(log)}:
            self._recipe = replace(self._recipe, parameters=self._sole_declarations())
            failed = {name: failed[name] for name in failed.keys() - overloaded} | self._compile(overloaded)
        if len(failed) == len(batches) < len(missing):
            self._recipe.assembly([])  # raises if the source is broken for any instance, as by a typo
        while failed:
            parts = []
            for name, log in sorted(failed.items()):
                if batches[name][1:]:
                    parts += parts_of_failed(batches[name], log)
                else:
                    [unit] = batches[name]
                    self.failed[unit] = self._explain(unit, log)
                    self._progress.advance()
            batches = {f"part_{n}": part for n, part in enumerate(parts)}
            failed = self._compile(batches) if batches else {}

    def _explain(self, unit: Unit, log: str) -> str:
        wrong = wrong_name(unit, log)
        return no_kernel(self._recipe, self._declared, *wrong) if wrong else with_cure(log, self._recipe)

    def _sole_declarations(self) -> dict[str, str]:
        """A library may give a kernel the name of the device function that it calls."""
        counts = Counter(each.name for each in self._declared)
        return {name: parameters for name, parameters in self._declared if counts[name] == 1}

    @cached_property
    def _declared(self) -> list[Declared]:
        return list(dict.fromkeys(declared_kernels(self._recipe.run_compiler([], "-E").stdout)))

    def _compile(self, batches: Batches) -> dict[str, str]:
        """Returns the logs of the batches that failed."""
        with tempfile.TemporaryDirectory(prefix="kernelmatrix-") as folder:
            tree = Path(folder)
            configure(tree, self._recipe, self._fingerprint.digest, batches)
            pending = set(batches)
            for name in compile_batches(tree, self._jobs):
                self._store(batches[name], (tree / f"{name}.co").read_bytes(), _log(tree, name))
                pending.remove(name)
            return {name: _log(tree, name) for name in pending}

    def _store(self, units: Sequence[Unit], image: bytes, log: str) -> None:
        if not self._fingerprint.still_holds():
            raise KernelMatrixError(f"{self._recipe.source} or a header changed during the build. Run again.")
        symbols = symbols_in(image)
        compiled, names = Batch(image, symbols), {name for name, is_kernel in symbols.items() if is_kernel}
        resources = read_resources(self._recipe.target, image, log) if names else {}
        if self._fingerprint.blind_spot:
            digests = dict.fromkeys(names, image_digest(image))
        else:
            digests = kernel_digests(image, names)
        members = {}
        for unit in units:
            found = dict(compiled.kernels(unit))
            kernels = [kernel for kernel in found.values() if kernel]
            if lacking := [unit.spelled(name) for name, kernel in found.items() if not kernel]:
                why = "that is not a __global__ function with a body"
                self.failed[unit] = no_kernel(self._recipe, self._declared, lacking[0], why)
            else:
                own = [kernel.symbol for kernel in kernels]
                members[unit] = built_from(
                    kernels, [resources[s] for s in own], [digests[s] for s in own], image
                )
        self._keep(image, members)
        self.built |= members
        self._result.compiled += len(members)
        self._progress.advance(len(units))

    def _keep(self, image: bytes, members: Mapping[Unit, Built]) -> None:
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
