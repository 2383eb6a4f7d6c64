"""Show the compilers and devices found, and where each target would run.

It exits 4 if a GPU's driver is there and does not work, or if no target can be tested.

examples:
  kernelmatrix doctor
"""

import argparse
import platform
from importlib.metadata import version

from kernelmatrix._base.cards import LEADS
from kernelmatrix._base.errors import Exit, Missing
from kernelmatrix._base.paths import cache_root
from kernelmatrix._build.toolchains import find_toolchain
from kernelmatrix._device.context import open_context
from kernelmatrix._device.gpus.gpu import VENDORS, gpus_of
from kernelmatrix._model.targets import TARGETS, Target
from kernelmatrix._rocm.compiler import lacks_standard_library
from kernelmatrix._rocm.download import DOWNLOAD, MEGABYTES, WHEEL
from kernelmatrix._rocm.folder import installed_rocm, own_rocm

_PACKAGES = ("cmake", "ninja", "numpy", "pytest", "pytest-xdist")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(options: argparse.Namespace) -> Exit:
    print(
        f"kernelmatrix {version('kernelmatrix')}, Python {platform.python_version()}, {platform.platform()}"
    )
    print(", ".join(f"{name} {version(name)}" for name in _PACKAGES))
    print(f"cache: {cache_root()}\n")
    _show_rocm()
    sound = [_show_gpus(vendor) for vendor in VENDORS]
    ready = [_show_target(TARGETS[name]) for name in dict.fromkeys(LEADS.values())]
    return Exit.PASSED if all(sound) and any(ready) else Exit.MISSING


def _show_rocm() -> None:
    """It downloads nothing."""
    if installed := installed_rocm():
        print(f"ROCm: installed in {installed}\n")
        return
    try:
        folder = own_rocm()
    except Missing as error:
        print(f"ROCm: none: {error}\n")
        return
    print(f"ROCm: none is installed, so hipcc and hiprtc are those in {folder}")
    if not (folder.parent / DOWNLOAD).exists():
        print(
            f"  missing: HIP's headers. `kernelmatrix rocm` downloads them with pip ({WHEEL}, {MEGABYTES} MB)"
        )
    if lacking := lacks_standard_library(folder):
        print(f"  missing: {lacking}")
    print()


def _show_gpus(vendor: str) -> bool:
    label = f"{vendor.upper()} GPU"
    try:
        gpus = gpus_of(vendor)
        for gpu in gpus:
            state = (
                f"{gpu.free_memory() / 2**30:.1f} GiB free"
                if gpu.card.target_name in TARGETS
                else "not a target"
            )
            print(f"{label} {gpu.card.ordinal}: {gpu.name}, {gpu.card.arch}, {gpu.driver.version}, {state}")
    except Missing as error:
        print(f"{label}: BROKEN: {error}")
        return False
    if not gpus:
        print(f"{label}: none")
    return True


def _show_target(target: Target) -> bool:
    siblings = [name for name, lead in LEADS.items() if lead == target.name != name]
    print(f"\n{target.name}" + (f", and likewise {', '.join(siblings)}" if siblings else ""))
    ready = True
    try:
        toolchain = find_toolchain(target)
        print(f"  compiler: {toolchain.name}, {toolchain.version} ({toolchain.compiler[0]})")
        if toolchain.note:
            print(f"            {toolchain.note}")
    except Missing as error:
        print(f"  compiler: none: {error}")
        ready = False
    try:
        device = open_context(target)
        device.prepare()
        print(f"  runs on:  the {device.name}")
    except Missing as error:
        print(f"  runs on:  nothing: {error}")
        ready = False
    return ready
