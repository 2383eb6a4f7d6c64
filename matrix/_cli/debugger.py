"""`--pdb`: Python's debugger, with the arrays of a failure at hand."""

import pdb
from bdb import BdbQuit
from contextlib import suppress
from typing import Any

import numpy as np

from kernelmatrix._results.report import Report

_PARTS = ("inputs", "outputs", "expected", "tolerance")


def debug_first_failure(report: Report) -> None:
    result = next((each for each in report.verdict.ledger.failures if each.bad and each.arrays), None)
    if not (result and result.arrays):
        if report.tally.bad:
            print("--pdb: no failure has arrays, as none came from a launch")
        return
    parts: dict[str, dict[str, Any]] = {part: {} for part in _PARTS}
    with np.load(result.arrays) as arrays:
        for key, array in arrays.items():
            part, _, name = key.partition("/")
            parts[part][name] = array
    print(f"\n{result.id} on {result.input}. At hand are np, and these dicts of arrays:")
    for part, found in parts.items():
        print(
            f"  {part}: {', '.join(f'{name} ({array.dtype}{list(array.shape)})' for name, array in found.items())}"
        )
    with suppress(BdbQuit):
        _stop(**parts)


def _stop(inputs: object, outputs: object, expected: object, tolerance: object) -> None:
    pdb.set_trace()
    return
