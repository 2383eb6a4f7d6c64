"""The releases of PyTorch and Triton that are tested, and what becomes of another."""

import re

from kernelmatrix._base.errors import Missing
from kernelmatrix._device.journal import enclosing_context

#: By module: its name, and the oldest and the newest release.
SUPPORTED = {"torch": ("PyTorch", (2, 8), (2, 14)), "triton": ("Triton", (3, 6), (3, 9))}


def advice_for(found: dict[str, str]) -> str:
    """`found` says, by module, what there is in its place."""
    lacks = [f"{_tested(module)} ({words})" for module, words in found.items()]
    ranges = {module: SUPPORTED[module][1:] for module in found}
    wanted = [
        f"'{module}>={old[0]}.{old[1]},<{new[0]}.{new[1] + 1}'" for module, (old, new) in ranges.items()
    ]
    return f"the emulated device needs {' and '.join(lacks)}: pip install {' '.join(wanted)}"


def check_release(module: str, version: str) -> None:
    release, (_, oldest, newest) = tuple(map(int, re.findall(r"\d+", version)[:2])), SUPPORTED[module]
    # A new Triton may launch in a way that we do not see. A new PyTorch can only fail to build, or raise.
    if module == "torch" and newest < release < (newest[0] + 1,):
        note(f"kernelmatrix has been tested with {_tested(module)}, and this is {version}")
    elif not oldest <= release <= newest:
        raise Missing(advice_for({module: f"this is {version}"}))


def note(text: str) -> None:
    if context := enclosing_context():
        context.record.note(text)


def _tested(module: str) -> str:
    name, oldest, newest = SUPPORTED[module]
    return "{} {}.{} to {}.{}".format(name, *oldest, *newest)
