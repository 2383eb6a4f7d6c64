"""Sets a run of pytest up for the emulator."""

import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from kernelmatrix._base.errors import KernelMatrixError, Missing, UsageError
from kernelmatrix._base.paths import DEFAULT_FOLDER
from kernelmatrix._device.context import Context
from kernelmatrix._device.family import enclosing_context
from kernelmatrix._device.hip.embedded import Embedded
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.targets import find_target
from kernelmatrix._suites.pytest.absent import Absent
from kernelmatrix._suites.pytest.collector import Collector
from kernelmatrix._suites.pytest.judge import Judge
from kernelmatrix._suites.pytest.restart import has_runtime, restart
from kernelmatrix._suites.pytest.watch import Watch

#: By module: its name, and the oldest and the newest release that are tested.
SUPPORTED = {"torch": ("PyTorch", (2, 8), (2, 14)), "triton": ("Triton", (3, 6), (3, 9))}


def start(config: pytest.Config, arguments: list[str]) -> None:
    options = config.known_args_namespace
    try:
        context = _context(options)
        if not has_runtime():
            restart(config, arguments, context.target)
            return
        outer = enclosing_context()
        if Embedded.active or (outer and outer.target != context.target and "torch" in sys.modules):
            raise UsageError("this process has started its device already. Start another for --km-target.")
        watch = Watch(config, context)
        advice, lacking = _what_to_install(context)
        if any(map(find_spec, lacking)):
            raise Missing(advice)
    except KernelMatrixError as error:
        raise pytest.UsageError(str(error)) from None

    register = config.pluginmanager.register
    if lacking:
        register(Absent(config, lacking, advice), "kernelmatrix-absent")
    if "triton" not in lacking:
        from kernelmatrix._suites.pytest import autotune

        autotune.install(options.km_configs, options.km_uncompared or ())
        register(autotune, "kernelmatrix-autotune")
    register(watch, "kernelmatrix-watch")
    register(Judge(watch), "kernelmatrix-judge")
    out = Path(options.km_out or DEFAULT_FOLDER).absolute() if options.km_out or options.km_coverage else None
    register(Collector(watch, out, outer.record if outer else None), "kernelmatrix-collector")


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


def _what_to_install(context: Context) -> tuple[str, list[str]]:
    """In words, and the modules."""
    lacks, wanted = {}, []
    for module, (name, oldest, newest) in SUPPORTED.items():
        release, found = _installed(module)
        tested = f"{name} {_dotted(oldest)} to {_dotted(newest)}"
        # A new Triton may launch in a way that we do not see. A new PyTorch can only fail to build, or raise.
        if module == "torch" and newest < release < (newest[0] + 1,):
            context.record.note(f"kernelmatrix has been tested with {tested}, and {found}")
        elif not oldest <= release <= newest:
            lacks[module] = f"{tested} ({found})"
            wanted.append(f"'{module}>={_dotted(oldest)},<{newest[0]}.{newest[1] + 1}'")
    return f"--km-target needs {' and '.join(lacks.values())}: pip install {' '.join(wanted)}", list(lacks)


def _installed(module: str) -> tuple[tuple[int, ...], str]:
    """Its release, and that or its absence in words."""
    try:
        if not find_spec(module):
            return (), "it is not installed"
        version = str(import_module(module).__version__)
    except KernelMatrixError:
        raise
    except Exception as error:
        return (), f"it cannot be imported: {error}"
    return tuple(map(int, re.findall(r"\d+", version)[:2])), f"this is {version}"


def _dotted(release: tuple[int, int]) -> str:
    return "{}.{}".format(*release)
