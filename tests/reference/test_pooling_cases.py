"""Small cases for faults that public pooling kernels have had."""

import json
from pathlib import Path

import numpy as np
import pytest

from kernelmatrix.reference import numpy_dtype, pool

CASES = json.loads((Path(__file__).parents[1] / "data" / "pooling_cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["fault"])
def test_reference_gives_the_right_values(case):
    x = np.resize(np.array(case["input"], float), case["shape"]).astype(numpy_dtype(case["dtype"]))
    y = pool(x, **case["args"])
    assert (list(y.shape), y.dtype) == (case["output_shape"], x.dtype)
    np.testing.assert_array_equal(y.ravel(), np.array(case["output"], float))
    if "index" in case:
        _, index = pool(x, **case["args"], return_index=True)
        assert (index.dtype, index.ravel().tolist()) == (np.int32, case["index"])
