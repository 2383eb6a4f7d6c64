"""Whether a case that fails with 32 lanes in a wave passes with 64."""

from contextlib import suppress
from copy import copy

from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._build.builder import build
from kernelmatrix._build.launched import launched_by
from kernelmatrix._device.context import Context
from kernelmatrix._model.case import Case
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.results import Status
from kernelmatrix._model.targets import TARGETS, WAVE_FLAGS, Target, has_two_wave_sizes
from kernelmatrix._space.gate import reasons
from kernelmatrix._suites.operations.check import Checker

#: On RDNA3, the shuffles of HIP's own headers stay within each half of a wave of 64. Here they span it.
_WITH_WHOLE_SHUFFLES = TARGETS["gfx1201"]


def passes_with_64_lanes(case: Case, context: Context, checker: Checker) -> str:
    """How it was built to pass, as in "it passes ..."; empty if it did not. Nothing but the flag may differ."""
    operation, own, other = case.instance.operation, case.instance.target, _WITH_WHOLE_SHUFFLES
    if not operation.source or own.wave != 32 or not has_two_wave_sizes(own):
        return ""

    def status(target: Target, wave: int) -> Status | None:
        return _rebuilt_status(case, target, WAVE_FLAGS[wave], context, checker)

    if status(own, 64) is Status.PASSED:
        return f"when compiled with {WAVE_FLAGS[64]}"
    may_move = operation.toolchain == "hip" and not context.gpu and own != other
    if may_move and status(other, 64) is Status.PASSED and status(other, 32) is Status.FAILED:
        return f"on {other.name}, but only when compiled with {WAVE_FLAGS[64]}"
    return ""


def _rebuilt_status(
    case: Case, target: Target, flag: str, context: Context, checker: Checker
) -> Status | None:
    """None if it does not run that way. The operation need not know anything but what was asked for."""
    operation = copy(case.instance.operation)
    operation.flags = (*operation.flags, flag)
    with suppress(KernelMatrixError):
        instance = make_instance(operation, target, case.instance.values)
        if reasons(instance):
            return None
        again = case._replace(instance=instance)
        if built := build(launched_by([instance], lambda _: [again], checker.timeout), jobs=1).built.get(
            instance
        ):
            outcome = checker.check(again, built.kernels, context)
            return outcome.status if outcome.launches else None
    return None
