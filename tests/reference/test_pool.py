import math
import tracemalloc
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from kernelmatrix._ops.pool.expect import expected_outputs
from kernelmatrix._ops.pool.inputs import INPUTS, make_input
from kernelmatrix.reference import _windows, fill_uniform, numpy_dtype, pool, round_to
from kernelmatrix.reference._compare import find_mismatch
from support.naive_pool import FORMATS, choose, pool_arguments, random_problem, windows


def random_cases(name, count):
    rng = np.random.default_rng(FORMATS.index(name))
    for i in range(count):
        problem = random_problem(rng)
        yield problem, make_input(INPUTS[i % len(INPUTS)], problem, name, i)


@pytest.mark.parametrize("name", FORMATS)
def test_max_and_min_agree_with_a_naive_loop(name):
    for problem, x in random_cases(name, 33):
        values, taps = x.astype(float).ravel().tolist(), list(windows(problem))
        for op, empty in (("max", -np.inf), ("min", np.inf)):
            for nan in (False, True):
                chosen = [choose(values, offsets, op=op, propagate_nan=nan) for offsets, _ in taps]
                want = round_to([values[i] if i >= 0 else empty for i in chosen], name)
                y = pool(x, op, **pool_arguments(problem), propagate_nan=nan)
                assert (y.shape, y.dtype) == (problem.output_shape, x.dtype)
                np.testing.assert_array_equal(y.astype(float).ravel(), want.astype(float), str(problem))
                if op == "max":
                    _, index = pool(x, **pool_arguments(problem), propagate_nan=nan, return_index=True)
                    assert index.ravel().tolist() == chosen, problem


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("op", ["avg", "sum"])
def test_sums_are_the_exact_result_rounded(name, op):
    rng = np.random.default_rng(0)
    for _ in range(10):
        problem = random_problem(rng)
        x = make_input("uniform", problem, name, 0)
        values = [Fraction(v) for v in x.astype(float).ravel().tolist()]
        exact = [
            float(sum(values[i] for i in offsets) / (max(divisor, 1) if op == "avg" else 1))
            for offsets, divisor in windows(problem)
        ]
        y = pool(x, op, **pool_arguments(problem)).astype(float).ravel()
        # Only for fp64 is the reference's own precision within sight of the result's.
        np.testing.assert_allclose(y, round_to(exact, name).astype(float), 0, 2e-14 * (name == "fp64"))


@pytest.mark.parametrize("name", FORMATS)
def test_the_reference_passes_its_own_check(name):
    for problem, x in random_cases(name, 22):
        for op in ("avg", "sum"):
            expected = expected_outputs(problem, x, op=op, propagate_nan=False, output_index=False)
            assert find_mismatch(pool(x, op, **pool_arguments(problem)), expected["y"]) is None


def test_reducing_in_pieces_changes_nothing(monkeypatch):
    def results(problem, x):
        expected = expected_outputs(problem, x, op="avg", propagate_nan=False, output_index=False)["y"]
        return *pool(x, **pool_arguments(problem), return_index=True), expected.values, expected.tolerance

    whole = [(case, results(*case)) for case in random_cases("fp16", 30)]
    monkeypatch.setattr(_windows, "_PIECE", 24)
    for case, want in whole:
        for a, b in zip(results(*case), want, strict=True):
            np.testing.assert_array_equal(a, b, str(case[0]))


def test_a_large_tensor_needs_little_more_than_its_result():
    x = fill_uniform(1 << 22, "fp32").reshape(1, 2048, 2048, 1)
    tracemalloc.start()
    y, index = pool(x, window=2, return_index=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes + index.nbytes + (16 << 20)
    np.testing.assert_array_equal(y.ravel(), x.reshape(1024, 2, 1024, 2).max(axis=(1, 3)).ravel())
    np.testing.assert_array_equal(x.ravel()[index], y)


def test_the_last_index_that_fits_int32():
    x = np.broadcast_to(np.float16(1), (2, 2**15, 2**15, 1))
    _, index = pool(x, window=1, stride=2**15 - 1, return_index=True)
    assert index[1].ravel().tolist() == [2**30, 2**30 + 2**15 - 1, 2**31 - 2**15, 2**31 - 1]


def test_padding_is_never_allocated():
    x = np.float32([[[[3.0]]]])
    huge = 10**12
    assert pool(x, window=2 * huge + 1, pads=huge).item() == 3
    assert pool(x, "avg", window=(1, 2 * huge + 1), pads=[(0, 0), (huge, huge)]).item() == np.float32(1.5e-12)


def test_the_stride_defaults_to_the_window():
    assert pool(np.arange(16.0).reshape(1, 4, 4, 1), window=2).ravel().tolist() == [5, 7, 13, 15]


@pytest.mark.parametrize(
    ("name", "total"),
    [("fp16", math.inf), ("bf8_ocp", math.inf), ("fp8_ocp", 448), ("fp8_fnuz", 240), ("bf8_fnuz", 57344)],
)
def test_overflow_gives_infinity_or_saturates(name, total):
    top = ml_dtypes.finfo(numpy_dtype(name)).max
    x = np.full((1, 2, 2, 1), top)
    assert (pool(x, "sum", window=2).item(), pool(x, "avg", window=2).item()) == (total, float(top))


def test_an_average_overflows_with_its_fp32_sum():
    assert pool(np.full((1, 2, 2, 1), 3e38, np.float32), "avg", window=2).item() == math.inf


def test_large_integers_keep_their_order():
    y, index = pool(np.int64([2**62, 2**62 + 1]).reshape(1, 2, 1), window=2, return_index=True)
    assert (y.item(), index.item()) == (2**62 + 1, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"op": "mean"}, 'op "mean" is not one of'),
        ({"op": "min", "return_index": True}, 'needs op "max"'),
        ({"window": 5}, "spans 5, more than the padded input's 4"),
        ({"window": (2, 2, 2)}, "each of the 2 axes"),
        ({"stride": 0}, "stride is 0"),
        ({"pads": (0, 1)}, "2 pairs of"),
        ({"pads": -1}, "only a right pad may be negative"),
        ({"x": np.zeros((4, 4))}, "x has shape"),
        ({"x": np.zeros((1, 4, 4, 1), complex)}, "complex128 is not supported"),
        ({"x": np.zeros((1, 4, 4, 1), int), "op": "avg"}, "needs floating-point"),
        ({"x": np.broadcast_to(np.float16(0), (3, 2**15, 2**15, 1)), "return_index": True}, "fit int32"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pool(**{"x": np.zeros((1, 4, 4, 1)), "window": 2} | arguments)
