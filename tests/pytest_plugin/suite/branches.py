"""A comment says what coverage must say of its line."""

from pathlib import Path

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import kernelmatrix


@triton.jit
def never_called(place):
    return tl.load(place) * 3  # never ran


@triton.jit(do_not_specialize=["way"])
def steps(x, y, way, unused: tl.constexpr):
    at = tl.arange(0, 256)
    values = tl.load(x + at)  # ran
    if unused:
        tl.store(y + at + 512, values)
    if way > 5:  # one way
        tl.store(y + at + 768, never_called(y + at))  # never ran
    if way == 2:  # both ways
        tl.store(y + at + 256, tl.cumsum(values))  # ran
    tl.store(y + at, values + 1)  # ran


@pytest.mark.parametrize("way", [0, 2])
def test_steps(way):
    x, y = torch.ones(256, device="cuda"), torch.zeros(1024, device="cuda")
    steps[(1,)](x, y, way, False)
    assert y[0] == 2 and y[257] == way


def test_compiled():
    x = np.ones(4, np.float32)
    module = kernelmatrix.compile(Path(__file__).parents[2] / "operations/library.hip")
    module["lib::bump<float, 3>"][1, 4](x, 2)
    assert x[0] != 1
