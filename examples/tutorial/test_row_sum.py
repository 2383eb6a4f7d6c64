# test_row_sum.py
from pathlib import Path

import numpy as np

import kernelmatrix


def test_row_sum():
    module = kernelmatrix.compile(Path(__file__).with_name("row_sum.hip"))
    x = np.arange(4000, dtype=np.float32).reshape(4, 1000)
    y = np.empty(4, np.float32)
    module["row_sum<float, 256>"][4, 256](x, y, 1000)  # as <<<4, 256>>>(x, y, 1000)
    np.testing.assert_array_equal(y, x.sum(axis=1))
