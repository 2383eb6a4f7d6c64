"""Checking an operation in this process, which spares each test the start of a worker."""

import shutil

from kernelmatrix._build.builder import build
from kernelmatrix._build.launched import launched_by
from kernelmatrix._device.context import Context
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._suites.operations.check import Checker
from support.shared import ROOT


def outcomes(operation, **options):
    """The outcome of every selected case on the emulator."""
    selection = select(Request(operation=[str(operation)], **options))
    built = build(launched_by(selection.instances, selection.cases), jobs=1)
    assert not built.failed
    checker = Checker(seed=42)
    return {
        case: checker.check(case, built.built[instance].kernels, Context(instance.target.name))
        for instance in selection.instances
        for case in selection.cases(instance)
    }


def findings(found):
    return [finding for outcome in found.values() for finding in outcome.findings]


def edited(source, folder, old, new):
    """A copy of the source's folder with one change to the source, whose new path is returned."""
    shutil.copytree(ROOT / source.parent, folder, dirs_exist_ok=True)
    path = folder / source.name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path
