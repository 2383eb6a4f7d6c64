"""The families of cases in isa/, and the targets that each is for."""

from functools import cache

import numpy as np
from proofs.bench import run_cases
from proofs.dialects import CDNA5, EVERY_TARGET, RDNA4
from proofs.isa import (
    addressing,
    block_conversions,
    cdna5,
    cross_lane,
    deep_wmma,
    division,
    dots,
    dual_issue,
    matrix,
    matrix_rounding,
    memory,
    packed,
    rdna_addressing,
    rdna_lanes,
    rdna_special,
    rdna_vector,
    rounding,
    scalar,
    scalar_floats,
    scalar_memory,
    small_floats,
    special,
    transposes,
    vector,
    wmma,
)

from support.cdna import RDNA, TARGETS

FAMILIES = {
    "scalar": (scalar.cases, EVERY_TARGET),
    "special": (special.cases, EVERY_TARGET),
    "division": (division.cases, EVERY_TARGET),
    "packed": (packed.cases, EVERY_TARGET),
    "cross-lane": (cross_lane.cases, EVERY_TARGET),
    "memory": (memory.cases, EVERY_TARGET),
    "addressing": (addressing.cases, EVERY_TARGET),
    "rounding": (rounding.cases, EVERY_TARGET),
    "small-floats": (small_floats.cases, tuple(small_floats.FORMATS)),
    "vector": (vector.plain_cases, TARGETS),
    "vector-forms": (vector.form_cases, TARGETS),
    "matrix": (matrix.cases, TARGETS),
    "matrix-rounding": (matrix_rounding.cases, TARGETS),
    "scalar-memory": (scalar_memory.cases, TARGETS),
    "rdna-vector": (rdna_vector.plain_cases, RDNA),
    "rdna-vector-forms": (rdna_vector.form_cases, RDNA),
    "rdna-special": (rdna_special.cases, RDNA),
    "rdna-lanes": (rdna_lanes.cases, RDNA),
    "rdna-addressing": (rdna_addressing.cases, RDNA),
    "dual-issue": (dual_issue.cases, RDNA),
    "scalar-floats": (scalar_floats.cases, (*RDNA4, "gfx1151")),
    "wmma": (wmma.cases, RDNA),
    "dots": (dots.cases, EVERY_TARGET),
    "block-conversions": (block_conversions.cases, ("gfx950", *CDNA5)),
    "transposes": (transposes.cases, (*RDNA4, *CDNA5)),
    "cdna5": (cdna5.cases, CDNA5),
    "deep-wmma": (deep_wmma.cases, CDNA5),
}
# CDNA5 takes over RDNA4's cases, except for the instructions that it has dropped.
for _name, (_cases_of, _targets) in FAMILIES.items():
    if RDNA4[0] in _targets and _name not in ("wmma", "dots"):
        FAMILIES[_name] = _cases_of, tuple(dict.fromkeys(_targets + CDNA5))


@cache
def _cases(family, *options):
    with np.errstate(all="ignore"):
        return list(FAMILIES[family][0](*options))


def run_family(family, target, *options):
    return run_cases(_cases(family, *options), target)
