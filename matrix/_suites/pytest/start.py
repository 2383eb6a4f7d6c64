"""Sets a run of pytest up for the emulator."""

import os
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from kernelmatrix._base.errors import KernelMatrixError, Missing, UsageError
from kernelmatrix._base.paths import DEFAULT_FOLDER
from kernelmatrix._device.context import Context
from kernelmatrix._device.emulator.machine import emulator
from kernelmatrix._device.family import enclosing_context
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.targets import find_target
from kernelmatrix._suites.pytest.absent import Absent
from kernelmatrix._suites.pytest.collector import Collector
from kernelmatrix._suites.pytest.judge import Judge
from kernelmatrix._suites.pytest.watch import Watch

#: By module: its name, and the oldest and the newest release that are tested.
SUPPORTED = {"torch": ("PyTorch", (2, 8), (2, 14)), "triton": ("Triton", (3, 6), (3, 9))}

#: PyTorch and Triton are told of one card, for as long as the process lives.
_emulated: list[str] = []


def start(config: pytest.Config) -> None:
    options = config.known_args_namespace
    try:
        context, outer = _context(options), enclosing_context()
        advice = _what_to_install(context)
        if advice and any(map(find_spec, SUPPORTED)):
            raise Missing(advice)
        context.prepare()
    except KernelMatrixError as error:
        raise pytest.UsageError(str(error)) from None
    if _emulated and _emulated != [context.target]:
        raise pytest.UsageError(f"this process already emulates {_emulated[0]}. Start another.")

    register = config.pluginmanager.register
    if advice:
        register(Absent(config, SUPPORTED, advice), "kernelmatrix-absent")
    else:
        _open_to_triton(config, context.target)
    register(watch := Watch(config, context), "kernelmatrix-watch")
    register(Judge(watch), "kernelmatrix-judge")
    out = Path(options.km_out or DEFAULT_FOLDER).absolute() if options.km_out or options.km_coverage else None
    register(Collector(watch, out, outer.record if outer else None), "kernelmatrix-collector")


def _open_to_triton(config: pytest.Config, target: str) -> None:
    from kernelmatrix._suites.pytest.torch_cuda import runtime
    from kernelmatrix._suites.pytest.triton import autotune, driver

    if not _emulated:
        _emulated.append(target)
        runtime.install(target, emulator(target).card)
        driver.install(target, emulator(target).card)
    options = config.known_args_namespace
    autotune.install(options.km_configs, options.km_uncompared or ())
    config.pluginmanager.register(autotune, "kernelmatrix-autotune")


def _context(options: Any) -> Context:
    if options.km_target is None:
        raise UsageError("the options of kernelmatrix go with --km-target, such as --km-target gfx942.")
    target = find_target(options.km_target)
    if target.vendor != "amd":
        raise Missing(f"--km-target {target.name}: the emulator runs AMD's targets only.")
    if options.km_configs is not None and options.km_configs < 1:
        raise UsageError(f"--km-configs takes a number over 0, not {options.km_configs}.")
    if os.environ.get("TRITON_INTERPRET", "0").lower() in ("1", "true", "on", "yes", "y"):
        raise UsageError("TRITON_INTERPRET is set, with which Triton makes no machine code. Unset it.")
    return Context(target.name, Checks.from_options(vars(options), "--km-"))


def _what_to_install(context: Context) -> str | None:
    lacks, wanted = [], []
    for module, (name, oldest, newest) in SUPPORTED.items():
        release, found = _installed(module)
        tested = f"{name} {_dotted(oldest)} to {_dotted(newest)}"
        # A new Triton may lay its arguments out anew, and give wrong results. A new PyTorch can only raise.
        if module == "torch" and newest < release < (newest[0] + 1,):
            context.record.note(f"kernelmatrix has been tested with {tested}, and {found}")
        elif not oldest <= release <= newest:
            lacks.append(f"{tested} ({found})")
            wanted.append(f"'{module}>={_dotted(oldest)},<{newest[0]}.{newest[1] + 1}'")
    return f"--km-target needs {' and '.join(lacks)}: pip install {' '.join(wanted)}" if lacks else None


def _installed(module: str) -> tuple[tuple[int, ...], str]:
    """Its release, and that or its absence in words."""
    try:
        if not find_spec(module):
            return (), "it is not installed"
        version = str(import_module(module).__version__)
    except Exception as error:
        return (), f"it cannot be imported: {error}"
    return tuple(map(int, re.findall(r"\d+", version)[:2])), f"this is {version}"


def _dotted(release: tuple[int, int]) -> str:
    return "{}.{}".format(*release)
