"""The bound on a sum lets every right kernel through, and no kernel with a known fault."""

import numpy as np
import pytest

from kernelmatrix._ops.pool.expect import expected_outputs
from kernelmatrix._ops.pool.inputs import INPUTS, make_input
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix.reference import round_to
from kernelmatrix.reference._compare import find_mismatch
from kernelmatrix.reference._formats import format_of
from support.naive_pool import FORMATS, random_problem, windows

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


def gather(problem, x):
    """A row of terms for each output, in the accumulator's type, and the divisors."""
    flat = x.astype(format_of(x.dtype).native).ravel()
    terms, divisors = np.zeros((np.prod(problem.output_shape), problem.taps), flat.dtype), []
    for row, (offsets, divisor) in zip(terms, windows(problem), strict=True):
        row[: len(offsets)] = flat[offsets]
        divisors.append(max(divisor, 1))
    return terms, np.array(divisors, flat.dtype)


def in_order(terms):
    return np.cumsum(terms, axis=1)[:, -1]


def as_a_tree(terms):
    half = terms.shape[1] // 2
    return as_a_tree(terms[:, :half]) + as_a_tree(terms[:, half:]) if half else terms[:, 0]


def expect(problem, x, op):
    return expected_outputs(problem, x, op=op, propagate_nan=False, output_index=False)["y"]


def assert_every_order_passes(problem, x, name):
    terms, divisors = gather(problem, x)
    rising = np.sort(terms, axis=1)
    avg, plain = expect(problem, x, "avg"), expect(problem, x, "sum")
    for total in (in_order(terms), as_a_tree(terms), in_order(rising), in_order(rising[:, ::-1])):
        for result, expected in ((total, plain), (total / divisors, avg), (total * (1 / divisors), avg)):
            got = round_to(result, name).reshape(problem.output_shape)
            assert find_mismatch(got, expected) is None, problem


@pytest.mark.parametrize("name", FORMATS)
def test_every_order_passes_on_the_shipped_inputs(name):
    rng = np.random.default_rng(1)
    for input_name in INPUTS * 3:
        problem = random_problem(rng)
        assert_every_order_passes(problem, make_input(input_name, problem, name, 0), name)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("exponents", ["any", "largest", "smallest"])
def test_every_order_passes_on_random_bits(name, exponents):
    problem = PoolProblem.parse("n1_c100_i2x7_k2x3_s2_p0x1_nopad")
    like = round_to(np.zeros(problem.input_shape), name)
    number = format_of(like.dtype)
    x = np.frombuffer(np.random.default_rng(2).bytes(like.nbytes), like.dtype).reshape(like.shape)
    if exponents != "any":
        scale = number.highest if exponents == "largest" else number.smallest * 2**number.precision * 4
        x = round_to(np.frexp(x.astype(float))[0] * np.random.default_rng(3).random(x.shape) * scale, name)
    assert_every_order_passes(problem, x, name)


def test_a_sum_whose_overflow_depends_on_the_order_has_no_one_result():
    x = np.float32([3e38, 3e38, -3e38, 1, 2, 3]).reshape(2, 1, 3, 1)
    assert expect(PoolProblem.parse("n2_c1_i1x3_k1x3"), x, "sum").tolerance.ravel().tolist() == [np.inf, 0]


def truncated(terms, number):
    return number.round(in_order(terms) / 4, np.trunc)


def ties_away(terms, number):
    return number.round(in_order(terms) / 4, lambda units: np.trunc(units + np.copysign(0.5, units)))


def narrow_sum(terms, number):
    total = np.zeros(len(terms))
    for column in terms.T:
        total = number.round(total + column).astype(float)
    return number.round(total / 4)


def flushed(terms, number):
    normal = number.smallest * 2 ** (number.precision - 1)
    return number.round(in_order(np.where(abs(terms) < normal, 0, terms)) / 4)


def summed_in_fp32(terms, number):
    return number.round(in_order(terms.astype(np.float32)) / 4)


NARROW = [name for name in FORMATS if name not in ("fp32", "fp64")]


@pytest.mark.parametrize(
    ("fault", "input_name", "names"),
    [
        (truncated, "uniform", NARROW),
        (ties_away, "ties", NARROW),
        (narrow_sum, "stall", NARROW),
        (narrow_sum, "overflow", [name for name in NARROW if name != "bf16"]),
        (flushed, "denormal", FORMATS),
        (summed_in_fp32, "uniform", ["fp64"]),
    ],
)
def test_faulty_arithmetic_fails(fault, input_name, names):
    problem = PoolProblem.parse("n1_c16_i4x6_k2_s2")
    for name in names:
        x = make_input(input_name, problem, name, 0)
        got = fault(gather(problem, x)[0], format_of(x.dtype)).reshape(problem.output_shape)
        assert find_mismatch(got, expect(problem, x, "avg")), name
