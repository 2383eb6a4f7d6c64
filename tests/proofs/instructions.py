"""The families of cases in isa/, each run once a target."""

from functools import cache

import numpy as np
from proofs.bench import run_cases
from proofs.isa import (
    addressing,
    cross_lane,
    matrix,
    matrix_rounding,
    memory,
    packed,
    rounding,
    scalar,
    scalar_memory,
    small_floats,
    special,
    vector,
)

FAMILIES = {
    "scalar": scalar.cases,
    "vector": vector.plain_cases,
    "vector-forms": vector.form_cases,
    "special": special.cases,
    "packed": packed.cases,
    "small-floats": small_floats.cases,
    "cross-lane": cross_lane.cases,
    "memory": memory.cases,
    "addressing": addressing.cases,
    "matrix": matrix.cases,
    "matrix-rounding": matrix_rounding.cases,
    "rounding": rounding.cases,
    "scalar-memory": scalar_memory.cases,
}


@cache
def _cases(family, *options):
    with np.errstate(all="ignore"):
        return list(FAMILIES[family](*options))


@cache
def run_family(family, target, *options):
    return run_cases(_cases(family, *options), target)
