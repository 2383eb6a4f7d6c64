"""The one table of targets, with the card that the emulator gives each of AMD's."""

import json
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


TARGET_ROWS: dict[str, dict[str, Any]] = json.loads((CONFIGS / "targets.json").read_bytes())
CARDS = {name: EmulatedCard(**row.pop("card")) for name, row in TARGET_ROWS.items() if "card" in row}
