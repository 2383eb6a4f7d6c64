"""The edge problems in which features meet, and the one whose offsets pass 32 bits."""

from itertools import combinations

import numpy as np
import pytest

from kernelmatrix._ops.pool import sparse_input
from kernelmatrix._ops.pool.edges import paired_problems
from support.cli import kernelmatrix, patched_kernel, results


@pytest.mark.parametrize("dims", [2, 3])
def test_every_pair_of_settings_meets(dims):
    rows = [
        (p.c, p.n, p.window, p.stride, p.dilation, p.pads, p.ceil_mode, p.count_include_pad, *p.misalign)
        for p in paired_problems(dims)
    ]
    for a, b in combinations(zip(*rows, strict=True), 2):
        assert len(set(zip(a, b, strict=True))) == len(set(a)) * len(set(b)) >= 4


@pytest.mark.parametrize("problem", sparse_input.PROBLEMS.values(), ids=str)
def test_a_sparse_input_has_values_past_32_bits_of_offset(problem):
    small = np.arange(1, np.prod(sparse_input.compact(problem).input_shape) + 1).astype(np.float16)
    x = sparse_input.spread(small.reshape(sparse_input.compact(problem).input_shape), problem)
    assert x.size > 2**31
    assert x.reshape(-1)[-1] == small[-1]
    assert np.array_equal(sparse_input.gather(x, problem).ravel(), small)


def test_only_the_sparse_problem_shows_an_offset_of_32_bits(tmp_path):
    kernel = patched_kernel(tmp_path, "plain.hpp", "add(load<N>(offset),", "add(load<N>(int(offset)),")
    only = "pool_fp16_2d_max_noidx_nan_128x1_1x1_128x1_2x1"
    kernelmatrix("test", "--kernel", kernel, "--only", only, "--out", "out", "-j", 1, cwd=tmp_path, expect=1)
    assert [row["problem"] for row in results(tmp_path / "out") if row["status"] != "passed"] == [
        str(sparse_input.PROBLEMS[2])
    ]
