"""The GPU targets, read from the target table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kernelmatrix._base.cards import CARDS, TARGET_ROWS, nearest_in_family
from kernelmatrix._base.errors import UsageError, not_one_of

DEFAULT_TARGET = "gfx942"
#: RDNA runs waves of 32 or of 64 lanes, and these of clang's flags choose.
WAVE_FLAGS = {32: "-mno-wavefrontsize64", 64: "-mwavefrontsize64"}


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


TARGETS = {name: Target(name=name, **row) for name, row in TARGET_ROWS.items()}


def find_target(name: str) -> Target:
    """Takes a device's own spelling too, such as `gfx942:sramecc+:xnack-` or `sm_90`."""
    key = name.lower().partition(":")[0].replace("_", "")
    if key not in TARGETS and (nearest := nearest_in_family(key)):
        raise UsageError(f'target "{name}" is not one of ours. {nearest}')
    if key not in TARGETS:
        raise UsageError(f"target {not_one_of(name, TARGETS)}")
    return TARGETS[key]


def has_two_wave_sizes(target: Target) -> bool:
    return target.name in CARDS and CARDS[target.name].instruction_set.startswith("rdna")


def compiled_with(target: Target, flags: Sequence[str]) -> Target:
    """The target, with the size of wave that these compiler flags give it. The last of them counts."""
    asked = [wave for flag in flags for wave in WAVE_FLAGS if flag == WAVE_FLAGS[wave]]
    differs = asked and asked[-1] != target.wave and has_two_wave_sizes(target)
    return replace(target, wave=asked[-1]) if differs else target
