"""The GPU targets, read from the target table."""

import json
from dataclasses import dataclass

from kernelmatrix._errors import UsageError, not_one_of
from kernelmatrix._paths import CONFIGS

DEFAULT_TARGET = "gfx942"


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    vendor: str  # "amd" or "nvidia"
    arch: str  # as its compiler spells it
    wave: int  # lanes
    fp8: str  # "fnuz" or "ocp"

    def __hash__(self) -> int:
        return hash(self.name)

    def number_format(self, dtype: str) -> str:
        """The full name of a config's dtype here: `fp8` is `fp8_fnuz` on gfx942."""
        return f"{dtype}_{self.fp8}" if dtype in ("fp8", "bf8") else dtype


TARGETS = {
    name: Target(name=name, **row)
    for name, row in json.loads((CONFIGS / "targets.json").read_bytes()).items()
}


def find_target(name: str) -> Target:
    """Takes a device's own spelling too, such as `gfx942:sramecc+:xnack-` or `sm_90`."""
    key = name.lower().partition(":")[0].replace("_", "")
    if key not in TARGETS:
        raise UsageError(f"target {not_one_of(name, TARGETS)}")
    return TARGETS[key]
