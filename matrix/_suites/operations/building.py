"""The build of a run."""

from collections.abc import Mapping
from copy import copy

from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._build.builder import Build, Fingerprints, build
from kernelmatrix._build.fingerprint import Fingerprint
from kernelmatrix._build.recipe import BOUNDS_CHECKS
from kernelmatrix._build.units import Launched, by_recipe, recipe_key
from kernelmatrix._model.launch import Kernel
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.parts import Advice, part_of
from kernelmatrix.operation import Instance


def build_and_say(launched: Launched, jobs: int, fingerprints: Fingerprints | None = None) -> Build:
    built = build(launched, jobs=jobs, fingerprints=fingerprints)
    unbuilt = {each.operation for each in built.failed} - {each.operation for each in built.built}
    for note in filter(
        None, dict.fromkeys([*built.notes, *(part_of(each, Advice).if_none_compiles for each in unbuilt)])
    ):
        print(f"note: {note}")
    failed = f", {len(built.failed):,} failed" if built.failed else ""
    print(
        f"build: {built.compiled:,} compiled, {len(built.built) - built.compiled:,} cached{failed}",
        flush=True,
    )
    return built


def with_bounds_checks(built: Build, launched: Launched, jobs: int) -> Mapping[Instance, tuple[Kernel, ...]]:
    """The kernels of those that have a source, each with a second build that traps where an index leaves its array."""
    again: dict[Instance, Instance] = {}
    for (operation, target, _), group in by_recipe(launched).items():
        if operation.source:
            checked = copy(operation)
            checked.flags = (*operation.flags, *BOUNDS_CHECKS)
            again |= {instance: make_instance(checked, target, instance.values) for instance in group}
    second = build({again[instance]: launched[instance] for instance in again}, jobs=jobs)
    for instance, message in second.failed.items():
        raise KernelMatrixError(
            f"--strict: {instance.identifier} does not compile with bounds checks:\n{message}"
        )
    return {
        instance: tuple(k._replace(bounded=second.built[twin].image) for k in built.built[instance].kernels)
        for instance, twin in again.items()
    }


def is_opaque(instance: Instance, fingerprints: Fingerprints) -> bool:
    """Whether no digest of a source stands for its machine code."""
    fingerprint = fingerprints.get(recipe_key(instance))
    return (
        bool(fingerprint.blind_spot)
        if isinstance(fingerprint, Fingerprint)
        else not instance.operation.source
    )
