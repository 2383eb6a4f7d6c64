"""Whether a case that fails with 32 lanes in a wave passes with 64."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy

from kernelmatrix._build.builder import build
from kernelmatrix._build.launched import units_of
from kernelmatrix._checks.check import Checker
from kernelmatrix._devices.base import Device
from kernelmatrix._errors import KernelMatrixError
from kernelmatrix._model.case import Case
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.results import EMULATOR, Status
from kernelmatrix._model.targets import DEFAULT_TARGET, TARGETS, WAVE_FLAGS, has_two_wave_sizes
from kernelmatrix._space.gate import reasons
from kernelmatrix.operation import Instance


def passes_with_64_lanes(case: Case, device: Device, checker: Checker) -> str:
    """How it was built to pass, as in "it passes ..."; empty if it did not."""
    if case.instance.target.wave != 32 or not has_two_wave_sizes(case.instance.target):
        return ""
    for how, instance in _rebuilds(case.instance, device):
        with suppress(
            KernelMatrixError
        ):  # the operation need not know any target but the one that was asked for
            if not reasons(instance) and _passes(case._replace(instance=instance), device, checker):
                return how
    return ""


def _rebuilds(instance: Instance, device: Device) -> Iterator[tuple[str, Instance]]:
    """The first changes nothing else. It is not enough, as HIP's own shuffles span only 32 lanes on RDNA3."""
    if instance.operation.source:
        wide = copy(instance.operation)
        wide.flags = (*wide.flags, WAVE_FLAGS[64])
        yield f"when compiled with {WAVE_FLAGS[64]}", make_instance(wide, instance.target, instance.values)
    if device.name == EMULATOR:
        other = make_instance(instance.operation, TARGETS[DEFAULT_TARGET], instance.values)
        if other.number_format == instance.number_format:
            yield f"on {DEFAULT_TARGET}, whose waves have 64 lanes", other


def _passes(case: Case, device: Device, checker: Checker) -> bool:
    built = build(units_of([case.instance], lambda _: [case], checker.timeout), jobs=1).built
    if case.instance not in built:
        return False
    outcome = checker.check(case, built[case.instance].code, device)
    return outcome.status is Status.PASSED and outcome.launches > 0
