"""The arrays of a failing case, as an .npz file."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._model.launch import Tensor
from kernelmatrix._suites.operations.references import Reference


def failure_as_npz(reference: Reference, tensors: Mapping[str, Tensor]) -> bytes:
    """Its keys are `inputs/x`, and for each output `outputs/y`, `expected/y` and `tolerance/y`."""
    arrays: dict[str, Any] = {f"inputs/{name}": _plain(array) for name, array in reference.inputs.items()}
    for name, expected in reference.outputs.items():
        arrays[f"outputs/{name}"] = _plain(tensors[name].array)
        arrays[f"expected/{name}"] = _plain(expected.values)
        arrays[f"tolerance/{name}"] = expected.tolerance
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    """The format has no bf16 or fp8. Every value of theirs is a float32 too."""
    return array if array.dtype.isbuiltin == 1 or array.dtype.names else array.astype(np.float32)
