"""From a failing case to a smallest one that fails the same way."""

from itertools import islice

from kernelmatrix._checks.check import HANGS, Checker
from kernelmatrix._devices.base import EMULATOR, Device
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Finding
from kernelmatrix.operation import CodeObject

_MAX_TRIES = 600


def can_shrink(finding: Finding, device: Device) -> bool:
    """Shrinking runs in the main process, which a fault on a GPU may end. A hang takes too long."""
    return finding.check not in HANGS if device.name == EMULATOR else finding.check.startswith("wrong-")


def shrink(
    case: Case, finding: Finding, code: CodeObject, device: Device, checker: Checker
) -> tuple[Case, Finding]:
    """Takes the first smaller problem that the same check fails, until there is none."""
    case = case._replace(inputs=(finding.input,))
    tried = {case.problem}
    while len(tried) < _MAX_TRIES:
        fresh = (problem for problem in case.problem.smaller() if problem not in tried)
        for problem in islice(fresh, _MAX_TRIES - len(tried)):
            tried.add(problem)
            if checker.device_lost or not case.instance.operation.applies(case.instance, problem):
                continue
            smaller = case._replace(problem=problem)
            found = checker.check(smaller, code, device).findings
            if found and found[0].check == finding.check:
                case, finding = smaller, found[0]
                break
        else:
            break
    return case, finding
