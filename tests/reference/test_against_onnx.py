"""The pooling cases of ONNX's backend tests, read by our ONNX reader and computed by our reference."""

import importlib

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx.backend.test.case import node

from kernelmatrix._ops.pool.readers import read_problems
from kernelmatrix.reference import pool
from support.naive_pool import pool_arguments

#: The one case in which onnx's Python reference counts a window's overhang, and ONNX Runtime does not.
OVERHANG = "count_include_pad_is_1_ceil_mode_is_True"


def onnx_runtime(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]


@pytest.fixture(scope="module")
def cases():
    np.random.seed(0)  # importing a module draws its inputs
    for kind in ("averagepool", "maxpool", "globalaveragepool", "globalmaxpool"):
        importlib.import_module(f"{node.__name__}.{kind}")
    return node._NodeTestCases


def test_every_case_agrees(cases, tmp_path):
    assert len(cases) >= 48
    for case in cases:
        onnx.save(case.model, tmp_path / "case.onnx")
        (problem,) = read_problems(tmp_path / "case.onnx")
        (x,), (want, *want_index) = case.data_sets[0]
        operator = case.model.graph.node[0]
        if case.name.endswith(OVERHANG):
            want = onnx_runtime(case.model, x)
        x = np.moveaxis(x, 1, -1).reshape(problem.input_shape)
        want = np.moveaxis(want, 1, -1)
        assert problem.out[2 - want.ndim :] == want.shape[1:-1], case.name

        if "Max" in operator.op_type:
            y, index = pool(x, **pool_arguments(problem), return_index=True)
            np.testing.assert_array_equal(y.reshape(want.shape), want, case.name, strict=True)
        else:
            y = pool(x, "avg", **pool_arguments(problem)).reshape(want.shape)
            # ONNX sums in fp32, and gives one case's values to four decimals.
            atol = 1e-4 if case.name.endswith("last_window_starts_on_pad") else 1e-6
            np.testing.assert_allclose(y, want, rtol=0, atol=atol, err_msg=case.name)
        if want_index:
            n, h, w, c = np.unravel_index(index, x.shape)
            by_column = any(a.name == "storage_order" and a.i for a in operator.attribute)
            place = (n, c, w, h) if by_column else (n, c, h, w)
            theirs = np.ravel_multi_index(place, (problem.n, problem.c, *problem.size[:: 1 - 2 * by_column]))
            np.testing.assert_array_equal(theirs, np.moveaxis(want_index[0], 1, -1), case.name)


def test_an_average_does_not_count_a_ceil_mode_overhang(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 22]>
        pool (float[1, 1, 3] x) => (float[1, 1, 2] y) {
            y = AveragePool <kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1> (x)
        }""")
    onnx.save(model, tmp_path / "model.onnx")
    (problem,) = read_problems(tmp_path / "model.onnx")
    x = np.float32([1, 2, 3])
    ours = pool(x.reshape(problem.input_shape), "avg", **pool_arguments(problem))
    assert ours.ravel().tolist() == onnx_runtime(model, x.reshape(1, 1, 3)).ravel().tolist() == [1.5, 3]
