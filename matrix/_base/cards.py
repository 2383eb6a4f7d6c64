"""The one table of targets, with the card that the emulator gives each of AMD's."""

import json
import re
from typing import Any, NamedTuple

from kernelmatrix._base.paths import CONFIGS


class EmulatedCard(NamedTuple):
    """Most fields are those of km_card, in emulator/src/api/kernelmatrix.h."""

    #: One of those in emulator/src/isa/architecture.cpp.
    instruction_set: str
    #: Its EF_AMDGPU_MACH.
    elf_machine: int
    #: The generic target whose code it runs too.
    family: str | None
    dies: int
    engines_per_die: int
    compute_units: int
    simds: int
    waves_per_simd: int
    registers_per_simd: int
    register_granule: int
    l2_mib: int
    memory_gib: int
    lds_kib: int
    lds_kib_per_unit: int
    lds_granule: int
    banks_for_reads: int
    #: What every verdict on it says of the emulator.
    caveat: str | None = None


_ROWS: dict[str, dict[str, Any]] = json.loads((CONFIGS / "targets.json").read_bytes())
#: For each target, the one that stands for its instruction set. A row that is `like` it gives only what differs.
LEADS = {name: str(row.get("like", name)) for name, row in _ROWS.items()}
CARDS = {
    name: EmulatedCard(**_ROWS[LEADS[name]]["card"] | row["card"])
    for name, row in _ROWS.items()
    if "card" in row
}
TARGET_ROWS: dict[str, dict[str, Any]] = {
    name: {key: value for key, value in _ROWS[lead].items() if key != "card"}
    | ({} if lead == name else {"arch": name})
    for name, lead in LEADS.items()
}


def nearest_in_family(name: str) -> str | None:
    """For one of AMD's processors that we lack: a sentence with the nearest target of its generation, if any."""
    if not re.fullmatch(r"gfx(9|1\d)[\da-f]{2}", name):
        return None
    family = [each for each in CARDS if each[:-2] == name[:-2]]
    if not family:
        return f"The emulator has no card of its family, {name[:-2]}."
    swapped = [each for each in family if each[-2:] == name[:-3:-1]]
    nearest = min(swapped or family, key=lambda each: abs(int(each[-2:], 16) - int(name[-2:], 16)))
    return f"The nearest of its family is {nearest}."
