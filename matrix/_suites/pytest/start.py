"""Sets a run of pytest up for the emulator."""

import os
import sys
from pathlib import Path
from typing import Any

import pytest

from kernelmatrix._base.errors import KernelMatrixError, Missing, UsageError
from kernelmatrix._base.paths import DEFAULT_FOLDER
from kernelmatrix._device.context import Context
from kernelmatrix._device.hip.embedded import Embedded
from kernelmatrix._device.journal import enclosing_context
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.targets import find_target
from kernelmatrix._suites.pytest.collector import Collector
from kernelmatrix._suites.pytest.judge import Judge
from kernelmatrix._suites.pytest.needs import Needs
from kernelmatrix._suites.pytest.restart import has_runtime, restart
from kernelmatrix._suites.pytest.watch import Watch
from kernelmatrix._torch.imports import finder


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
    except KernelMatrixError as error:
        raise pytest.UsageError(str(error)) from None

    register = config.pluginmanager.register

    def adapt_autotuner() -> None:
        from kernelmatrix._suites.pytest import autotune

        autotune.install(options.km_configs, options.km_uncompared or ())
        register(autotune, "kernelmatrix-autotune")

    finder().on_triton = adapt_autotuner
    if "triton" in sys.modules:
        adapt_autotuner()
    register(Needs(config), "kernelmatrix-needs")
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
