import numpy as np
import pytest

from kernelmatrix.reference import Expected, numpy_dtype, round_to
from kernelmatrix.reference._compare import Mismatch, find_mismatch, poison
from support.naive_pool import FORMATS

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("got", "value", "tolerance", "matches"),
    [
        (0.0, -0.0, 0, True),
        (-NAN, NAN, 0, True),
        (NAN, 1.0, 1e30, False),
        (1.0, NAN, 1e30, False),
        (INF, INF, 1, True),
        (-INF, INF, 1, False),
        (65504, INF, 1, False),
        (NAN, 1.0, INF, True),
        (-INF, NAN, INF, True),
        # fp16 has 2048, 2050, 2052.
        (2048, 2049, 0, True),
        (2050, 2049, 0, False),
        (2050, 2049, 0.01, True),
        (2048, 2049.1, 0.01, False),
        (2052, 2049, 1.9, False),
        (INF, 65519, 0, False),
        (INF, 65519, 2, True),
    ],
)
def test_what_matches(got, value, tolerance, matches):
    assert (find_mismatch(np.float16([got]), Expected([value], tolerance, np.float16)) is None) == matches


def test_a_mismatch_gives_the_count_and_the_first():
    expected = Expected(np.arange(6.0).reshape(2, 3), [0, 0.25, 0.5], np.float32)
    got = np.float32([[0, 1.25, 2.5], [3, 4.5, NAN]])
    assert find_mismatch(got, expected) == Mismatch(
        count=2, total=6, coordinates=(1, 1), got=4.5, expected=4.0, tolerance=0.25
    )


def test_a_large_output_is_checked_to_its_last_element():
    values = np.arange(600_000.0).reshape(2, -1).T
    expected, got = Expected(values, 0.25, np.float32), (values + 0.25).astype(np.float32)
    got[-1, -1] += 0.25
    mismatch = find_mismatch(got, expected)
    assert (mismatch.count, mismatch.coordinates) == (1, (299_999, 1))
    assert find_mismatch(poison(expected), expected).count == values.size


def test_integers_compare_exactly():
    values = np.int64([2**62, 5])
    assert find_mismatch(values - [1, 0], Expected(values)).count == 1
    assert find_mismatch(values - [0, 1], Expected(values, 1)) is None


def test_an_output_of_another_shape_or_type_is_refused():
    for got in (np.zeros(3), np.zeros(2, np.float32)):
        with pytest.raises(ValueError, match=r"not float64\[2\]"):
            find_mismatch(got, Expected(np.zeros(2)))


@pytest.mark.parametrize("tolerance", [-1, NAN])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises(ValueError, match="zero or more"):
        Expected([1.0], tolerance)


@pytest.mark.parametrize("name", [*FORMATS, "fp4", "int8", "int32"])
@pytest.mark.parametrize("tolerance", [0, 1])
def test_poison_is_wrong_everywhere_and_fresh(name, tolerance):
    values = [0, 1, -1, INF, -INF, NAN if name in FORMATS else 2]
    expected = Expected(values, tolerance, numpy_dtype(name))
    first = poison(expected)
    first[:] = round_to(values, name)
    assert find_mismatch(first, expected) is None
    assert find_mismatch(poison(expected), expected).count == len(values)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalar_and_empty_outputs(shape):
    expected = Expected(np.ones(shape), 0.5)
    assert poison(expected).shape == shape
    assert find_mismatch(np.full(shape, 1.25), expected) is None
