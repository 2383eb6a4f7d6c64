"""Seeded random problems against PyTorch on the CPU. docs/pooling.md lists where we differ on purpose."""

import numpy as np
import pytest

from kernelmatrix._ops.pool.expect import expected_outputs
from kernelmatrix._ops.pool.inputs import INPUTS, make_input
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix.reference import pool
from kernelmatrix.reference._compare import find_mismatch
from support.naive_pool import pool_arguments

PROBLEMS = 2000


@pytest.fixture(scope="module")
def torch():
    import torch  # here, so that only the worker that runs these tests pays for it

    torch.set_num_threads(1)
    return torch


def torch_problem(rng, op):
    """PyTorch has equal pads of at most half a window, and dilates only max."""
    while True:
        dims = int(rng.integers(2, 4))
        window = rng.integers(1, 6, dims)
        # Its 3-D average refuses an input smaller than the window, however it is padded.
        size = rng.integers(window if dims == 3 and op in ("avg", "sum") else 1, 11, dims)
        try:
            return PoolProblem(
                n=int(rng.integers(1, 4)),
                c=int(rng.integers(1, 6)),
                size=tuple(size.tolist()),
                window=tuple(window.tolist()),
                stride=tuple(rng.integers(1, 5, dims).tolist()),
                dilation=tuple(rng.integers(1, 4 if op in ("max", "min") else 2, dims).tolist()),
                pads=tuple((pad, pad) for pad in rng.integers(0, window // 2 + 1).tolist()),
                ceil_mode=bool(rng.integers(2)),
                count_include_pad=bool(rng.integers(2)),
            )
        except ValueError:
            continue


def run_torch(torch, problem, x, op):
    """The result, channels last, and for max and min each index within its plane."""
    dims = len(problem.size)
    planes = np.moveaxis(x, -1, 1).copy()
    if x.dtype.name == "bfloat16":
        tensor = torch.from_numpy(planes.view(np.int16)).view(torch.bfloat16)
    else:
        tensor = torch.from_numpy(planes)
    common = (problem.window, problem.stride, [left for left, _ in problem.pads])
    if op in ("max", "min"):
        function = getattr(torch.nn.functional, f"max_pool{dims}d")
        sign = 1 if op == "max" else -1
        y, index = function(sign * tensor, *common, problem.dilation, problem.ceil_mode, return_indices=True)
        y, index = sign * y, np.moveaxis(index.numpy(), 1, -1)
    else:
        function = getattr(torch.nn.functional, f"avg_pool{dims}d")
        divisor = 1 if op == "sum" else None
        y, index = function(tensor, *common, problem.ceil_mode, problem.count_include_pad, divisor), None
    return np.moveaxis(y.double().numpy(), 1, -1).astype(x.dtype), index


def test_random_problems_agree(torch):
    rng = np.random.default_rng(2000)
    for i in range(PROBLEMS):
        op = ("max", "avg", "min", "max", "avg", "sum")[i % 6]
        problem = torch_problem(rng, op)
        # PyTorch's 3-D average has no 16-bit types on the CPU.
        wide_only = len(problem.size) == 3 and op in ("avg", "sum")
        name = ("fp32", "fp64", "fp16", "bf16")[rng.integers(2 if wide_only else 4)]
        x = make_input(INPUTS[i % len(INPUTS)], problem, name, i)
        label = f"{i}: {op} {name} {INPUTS[i % len(INPUTS)]} {problem}"

        y, theirs = run_torch(torch, problem, x, op)
        expected = expected_outputs(problem, x, op=op, propagate_nan=True, output_index=op == "max")
        assert np.isfinite(expected["y"].tolerance).all(), label
        assert find_mismatch(y, expected["y"]) is None, label
        assert find_mismatch(pool(x, op, **pool_arguments(problem)), expected["y"]) is None, label
        if op == "max":
            ours = expected["index"].values
            batch, place, channel = np.unravel_index(ours.clip(0), (problem.n, x[0, ..., 0].size, problem.c))
            grid = np.indices(ours.shape)
            assert ((place == theirs) & (batch == grid[0]) & (channel == grid[-1]))[ours >= 0].all(), label


def test_an_empty_window_has_index_minus_one_where_torch_points_outside_it(torch):
    problem = PoolProblem.parse("n1_c1_i1x2_k1x2_d1x3_p0x1")
    x = np.float32([5, 6]).reshape(problem.input_shape)
    y, index = pool(x, **pool_arguments(problem), return_index=True)
    their_y, their_index = run_torch(torch, problem, x, "max")
    assert y.item() == their_y.item() == -np.inf
    assert (index.item(), their_index.item()) == (-1, 2)
