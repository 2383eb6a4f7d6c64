"""The bound on a matrix product holds right kernels of any order, and no more."""

import numpy as np
import pytest

from kernelmatrix.reference import numpy_dtype, round_to
from kernelmatrix.reference._compare import find_mismatch
from kernelmatrix.reference._gemm import expected_gemm

K = 96


def operands(dtype, whole=False):
    rng = np.random.default_rng(1)
    draw = (lambda shape: rng.integers(-2, 3, shape)) if whole else (lambda shape: rng.uniform(-1, 1, shape))
    return round_to(draw((24, K)), dtype), round_to(draw((K, 16)), dtype)


def summed(a, b, order):
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for k in order:
        total += np.outer(a[:, k].astype("f4"), b[k].astype("f4"))
    return total


def truncated(values):
    return (values.astype("f4").view("u4") & 0xFFFF0000).view("f4").astype(numpy_dtype("bf16"))


@pytest.mark.parametrize(("dtype", "out"), [("fp16", "fp16"), ("bf16", "bf16"), ("fp8_ocp", "fp16")])
def test_any_order_passes_and_one_lost_product_fails(dtype, out):
    a, b = operands(dtype)
    expected = expected_gemm(a, b, numpy_dtype(out))
    for order in (range(K), range(K - 1, -1, -1), np.random.default_rng(2).permutation(K)):
        assert not find_mismatch(round_to(summed(a, b, order), out), expected)
    assert find_mismatch(round_to(summed(a, b, range(1, K)), out), expected).count > 300


def test_sums_in_the_output_type_fail():
    a, b = operands("fp16")
    total = sum((np.outer(a[:, k], b[k]) for k in range(K)), np.float16(0))
    assert find_mismatch(total, expected_gemm(a, b, np.float16))


def test_truncation_is_allowed_only_where_it_is_declared():
    a, b = operands("bf16")
    got = truncated(summed(a, b, range(K)))
    assert find_mismatch(got, expected_gemm(a, b, got.dtype))
    expected = expected_gemm(a, b, got.dtype, truncates=True)
    assert not find_mismatch(got, expected)
    assert find_mismatch((got.view("u2") - 2).view(got.dtype), expected).count > 350


@pytest.mark.parametrize("whole", [False, True])
def test_split_k_rounds_each_part_and_each_addition(whole):
    a, b = operands("fp16", whole)
    parts = [summed(a, b, range(start, start + 32)).astype("f2") for start in (64, 0, 32)]
    expected = expected_gemm(a, b, np.float16, splits=[(32, 64)])
    assert not find_mismatch(parts[0] + parts[1] + parts[2], expected)
    assert find_mismatch(parts[0] + parts[1], expected).count > 300
    assert expected.tolerance.any() != whole


def test_a_nan_reaches_its_row_alone_and_a_denormal_may_be_flushed():
    a, b = np.float16([[np.nan, 1], [2**-20, 0]]), np.float16([[1024], [1]])
    expected = expected_gemm(a, b, np.float16)
    for right in (0, 2**-10):
        assert not find_mismatch(np.float16([[np.nan], [right]]), expected)
    assert find_mismatch(np.float16([[1], [np.nan]]), expected).count == 2
