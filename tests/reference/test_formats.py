import numpy as np
import pytest

from kernelmatrix.reference import numpy_dtype, round_to

NARROW = ("fp16", "bf16", "fp8_fnuz", "fp8_ocp", "bf8_fnuz", "bf8_ocp", "fp4")


def ladder(name):
    """Every finite value from zero up; its position is its bit pattern."""
    dtype = numpy_dtype(name)
    patterns = np.arange(8 if name == "fp4" else 1 << (8 * dtype.itemsize - 1), dtype=f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        values = patterns.view(dtype).astype(float)
    return values[np.isfinite(values)]


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("sign", [1, -1])
def test_every_value_midpoint_and_neighbour_of_a_midpoint(name, sign):
    values = ladder(name)
    below, above = values[:-1], values[1:]
    middle = (below + above) / 2
    even = np.where(np.arange(middle.size) % 2, above, below)
    # One step of fp64 from a midpoint is what rounding twice, by way of fp32, gets wrong.
    for given, want in (
        (values, values),
        (middle, even),
        (np.nextafter(middle, 0), below),
        (np.nextafter(middle, np.inf), above),
    ):
        np.testing.assert_array_equal(round_to(sign * given, name).astype(float), sign * want)


@pytest.mark.parametrize("name", NARROW)
def test_overflow(name):
    *_, second, top = ladder(name)
    tie = top + (top - second) / 2
    beyond = np.inf if name in ("fp16", "bf16", "bf8_ocp") else top
    got = round_to([np.nextafter(tie, 0), tie, 1e308, np.inf, -np.inf], name)
    assert got.astype(float).tolist() == [top, beyond, beyond, beyond, -beyond]


def test_fp32_agrees_with_the_cpu():
    rng = np.random.default_rng(0)
    values = np.ldexp(rng.uniform(-1, 1, 100_000), rng.integers(-160, 135, 100_000))
    with np.errstate(over="ignore"):
        assert round_to(values, "fp32").tobytes() == values.astype(np.float32).tobytes()


def test_nan_stays_nan_or_is_refused():
    assert all(np.isnan(round_to(np.nan, name).astype(float)) for name in NARROW if name != "fp4")
    with pytest.raises(ValueError, match="has no NaN"):
        round_to(np.nan, "fp4")


def test_integers_round_to_even_and_saturate():
    assert round_to([0.5, 1.5, -2.5, 126.7, 300, -1e30], "int8").tolist() == [0, 2, -2, 127, 127, -128]


@pytest.mark.parametrize(("name", "message"), [("fp8", '"fp8_fnuz" or "fp8_ocp"'), ("half", "one of fp16")])
def test_unknown_names(name, message):
    with pytest.raises(ValueError, match=message):
        numpy_dtype(name)
