"""Sets a run of pytest up for the emulator."""

import os
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from kernelmatrix._coverage.profile import Profile
from kernelmatrix._devices.base import DEFAULT_TIMEOUT
from kernelmatrix._emulator import BuildError, Card
from kernelmatrix._errors import KernelMatrixError, Missing, UsageError
from kernelmatrix._model.targets import find_target
from kernelmatrix._native import emulator
from kernelmatrix._paths import DEFAULT_FOLDER
from kernelmatrix._programs.watch import Watch
from kernelmatrix._pytest.absent import Absent
from kernelmatrix._pytest.collector import Collector
from kernelmatrix._pytest.judge import Judge

#: By module: its name, and the oldest and the newest release that are tested.
SUPPORTED = {"torch": ("PyTorch", (2, 8), (2, 14)), "triton": ("Triton", (3, 6), (3, 9))}


def start(config: pytest.Config) -> None:
    options = config.known_args_namespace
    try:
        watch = _watch(options)
        advice = _what_to_install(watch)
        if advice and any(map(find_spec, SUPPORTED)):
            raise Missing(advice)
        card = emulator().device(watch.target).card()
    except (KernelMatrixError, BuildError) as error:
        raise pytest.UsageError(str(error)) from None
    if Watch.active and Watch.active.target != watch.target:
        raise pytest.UsageError(f"this process already emulates {Watch.active.target}. Start another.")

    if advice:
        config.pluginmanager.register(Absent(config, SUPPORTED, advice), "kernelmatrix-absent")
    else:
        _open_to_triton(config, watch, card)
    Watch.active = watch
    config.pluginmanager.register(Judge(watch), "kernelmatrix-judge")
    out = Path(options.km_out or DEFAULT_FOLDER).absolute() if options.km_out or watch.profile else None
    config.pluginmanager.register(Collector(watch, out), "kernelmatrix-collector")


def _open_to_triton(config: pytest.Config, watch: Watch, card: Card) -> None:
    from kernelmatrix._torch_cuda import runtime
    from kernelmatrix._triton import autotune, driver

    if Watch.active is None:
        runtime.install(watch.target, card)
        driver.install(watch, card)
        autotune.install()
    config.pluginmanager.register(autotune, "kernelmatrix-autotune")


def _watch(options: Any) -> Watch:
    if options.km_target is None:
        raise UsageError("the options of kernelmatrix go with --km-target, such as --km-target gfx942.")
    target = find_target(options.km_target)
    if target.vendor != "amd":
        raise Missing(f"--km-target {target.name}: the emulator runs AMD's targets only.")
    for name in ("timeout", "configs"):
        if (value := getattr(options, f"km_{name}")) is not None and not value > 0:
            raise UsageError(f"--km-{name} takes a number over 0, not {value}.")
    if os.environ.get("TRITON_INTERPRET", "0").lower() in ("1", "true", "on", "yes", "y"):
        raise UsageError("TRITON_INTERPRET is set, with which Triton makes no machine code. Unset it.")
    return Watch(
        target=target.name,
        strict=options.km_strict,
        timeout=options.km_timeout or DEFAULT_TIMEOUT,
        sample=options.km_configs,
        uncompared=options.km_uncompared or (),
        profile=Profile() if options.km_coverage else None,
    )


def _what_to_install(watch: Watch) -> str | None:
    lacks, wanted = [], []
    for module, (name, oldest, newest) in SUPPORTED.items():
        release, found = _installed(module)
        tested = f"{name} {_dotted(oldest)} to {_dotted(newest)}"
        # A new Triton may lay its arguments out anew, and give wrong results. A new PyTorch can only raise.
        if module == "torch" and newest < release < (newest[0] + 1,):
            watch.add_note(f"kernelmatrix has been tested with {tested}, and {found}")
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
