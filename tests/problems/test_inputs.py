import ml_dtypes
import numpy as np
import pytest

from kernelmatrix._base.errors import UsageError
from kernelmatrix._ops.pool import inputs
from kernelmatrix._ops.pool.edges import edge_problems
from kernelmatrix._ops.pool.expect import expected_outputs
from kernelmatrix._ops.pool.inputs import INPUTS, make_input
from kernelmatrix._ops.pool.problem import PoolProblem
from support.naive_pool import FORMATS, windows

OVERLAPPING = PoolProblem.parse("n2_c9_i12x13_k3x2_d1x2_p1")


def full_windows(name, number_format="fp16"):
    """A row for each window that has no tap in the padding."""
    x = make_input(name, OVERLAPPING, number_format, 0).astype(float).ravel()
    return x[[offsets for offsets, _ in windows(OVERLAPPING) if len(offsets) == OVERLAPPING.taps]]


@pytest.mark.parametrize("name", INPUTS)
def test_an_input_depends_on_its_arguments_alone(name):
    first = make_input(name, OVERLAPPING, "fp32", 1)
    assert (first.shape, first.dtype, first.flags.c_contiguous) == (OVERLAPPING.input_shape, np.float32, True)
    assert make_input(name, OVERLAPPING, "fp32", 1).tobytes() == first.tobytes()
    if name != "stall":  # it draws nothing
        assert make_input(name, OVERLAPPING, "fp32", 2).tobytes() != first.tobytes()


def test_a_pattern_runs_on_from_slab_to_slab(monkeypatch):
    whole = make_input("stall", OVERLAPPING, "fp32", 0)
    monkeypatch.setattr(inputs, "_SLAB", 50)
    np.testing.assert_array_equal(make_input("stall", OVERLAPPING, "fp32", 0), whole)


def test_an_unknown_input_is_named():
    with pytest.raises(UsageError, match='Did you mean "nan"'):
        make_input("nans", OVERLAPPING, "fp16", 0)


def test_the_winner_and_a_lone_nan_visit_every_tap():
    every_tap = set(range(OVERLAPPING.taps))
    rows = full_windows("winner")
    assert set(rows[(rows > 60).sum(axis=1) == 1].argmax(axis=1)) == every_tap
    assert set(rows[(rows < -30).sum(axis=1) == 1].argmin(axis=1)) == every_tap
    nans = np.isnan(full_windows("nan"))
    assert set(nans[nans.sum(axis=1) == 1].argmax(axis=1)) == every_tap


@pytest.mark.parametrize("number_format", FORMATS)
def test_mixed_holds_every_hostile_pattern(number_format):
    rows = full_windows("mixed", number_format)
    info = ml_dtypes.finfo(make_input("mixed", OVERLAPPING, number_format, 0).dtype)
    has_inf = number_format not in ("fp8_fnuz", "fp8_ocp", "bf8_fnuz")
    bottom = -np.inf if has_inf else float(info.min)
    for kind in (np.isnan(rows), rows == bottom, rows == -bottom, rows == 3, (rows < 0) & (rows >= -5)):
        assert kind.all(axis=1).any()
    assert ((rows != 0) & (abs(rows) < float(info.smallest_normal))).all(axis=1).any()
    assert np.signbit(rows[rows == 0]).any() == ("fnuz" not in number_format)


@pytest.mark.parametrize("number_format", ["bf16", "fp32", "fp64"])
def test_no_input_leaves_a_sum_unchecked(number_format):
    for problem in edge_problems(dims=2, block_m=64, block_n=4, thread_tile_m=2, thread_tile_n=1):
        for name in ("mixed", "overflow", "inf", "many_nans"):
            x = make_input(name, problem, number_format, 0)
            expected = expected_outputs(problem, x, op="avg", propagate_nan=False, output_index=False)
            assert np.isfinite(expected["y"].tolerance).all(), (problem, name)
