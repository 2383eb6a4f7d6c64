"""The build of a run."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy

from kernelmatrix._build.builder import Build, Fingerprints, build
from kernelmatrix._build.fingerprint import Fingerprint
from kernelmatrix._build.launched import units_of
from kernelmatrix._build.units import Unit, by_recipe, recipe_key
from kernelmatrix._checks.check import why_unsupported
from kernelmatrix._errors import KernelMatrixError, OperationError
from kernelmatrix._model.case import Case
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.results import Status
from kernelmatrix._run.earlier import Start
from kernelmatrix._run.job import Job
from kernelmatrix._run.plan import Plan
from kernelmatrix.operation import CodeObject, Instance

# The driver drops -fsanitize for a GPU, so it goes straight to the compiler.
_BOUNDS_CHECKS = ("-Xclang", "-fsanitize=array-bounds", "-Xclang", "-fsanitize-trap=array-bounds")


def build_and_say(units: Iterable[Unit], jobs: int, fingerprints: Fingerprints | None = None) -> Build:
    built = build(units, jobs=jobs, fingerprints=fingerprints)
    for note in dict.fromkeys(built.notes):
        print(f"note: {note}")
    failed = f", {len(built.failed):,} failed" if built.failed else ""
    if not built.built or any(entry.code.image for entry in built.built.values()):  # programs come built
        print(
            f"build: {built.compiled:,} compiled, {len(built.built) - built.compiled:,} cached{failed}",
            flush=True,
        )
    return built


def build_with_bounds_checks(units: Iterable[Unit], jobs: int) -> dict[Instance, CodeObject]:
    """A second build of those that have a source, which traps where an index leaves its array."""
    again: dict[Unit, Instance] = {}
    for (operation, target, _), group in by_recipe(units).items():
        if operation.source:
            checked = copy(operation)
            checked.flags = (*operation.flags, *_BOUNDS_CHECKS)
            again |= {Unit(make_instance(checked, target, i.values), kernels): i for i, kernels in group}
    built = build(again, jobs=jobs)
    for instance, message in built.failed.items():
        raise KernelMatrixError(
            f"--strict: {instance.identifier} does not compile with bounds checks:\n{message}"
        )
    return {original: built.built[unit.instance].code for unit, original in again.items()}


@contextmanager
def preparing_devices(job: Job, plan: Plan) -> Iterator[None]:
    """Builds the emulator beside the kernels, as that takes one core only. A failure shows when it is needed."""
    with ThreadPoolExecutor(1) as pool:
        for device in plan.devices.values() if job.jobs > 1 else ():
            pool.submit(device.prepare)
        yield


def opaque_instances(plan: Plan) -> list[Instance]:
    """Those of the whole selection whose machine code no digest of a source stands for.

    Each shard and cell builds all of them. Otherwise no two would have a digest in common, and a merge could
    not tell that one of them tested an older build.
    """

    def is_opaque(instance: Instance) -> bool:
        fingerprint = plan.fingerprints.get(recipe_key(instance))
        return (
            bool(fingerprint.blind_spot)
            if isinstance(fingerprint, Fingerprint)
            else not instance.operation.source
        )

    return list(filter(is_opaque, plan.selection.instances))


def needed_units(job: Job, plan: Plan, starts: Sequence[Start]) -> list[Unit]:
    """Those with a case to run, and those with an earlier result, whose machine code is compared."""
    needed = dict.fromkeys(opaque_instances(plan))
    for start in starts:
        answered = {r.identifier for r in start.kept.values() if r.status is not Status.UNSUPPORTED}
        needed |= dict.fromkeys(i for i in start.portion.instances if i.identifier in answered)
        for case in start.to_do:
            if case.instance not in needed and not reason_to_skip(plan, case):
                needed[case.instance] = None
    return units_of(needed, plan.selection.cases, job.timeout)


def reason_to_skip(plan: Plan, case: Case) -> str | None:
    with suppress(OperationError):  # the worker meets it again, and makes it the case's error
        return why_unsupported(case, plan.devices.get(case.instance.target.name))
    return None
