"""Kernels whose machine code depends on the size of a wave and on the matrix instructions. Each must pass."""

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def product(a, b, c):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.int8])
def test_a_product(dtype):
    # With products of both signs, a gfx1100 adds even small integers inexactly as floats.
    a, b = torch.randint(0 if dtype.is_floating_point else -9, 10, (2, 32, 32), device="cuda")
    c = torch.empty(32, 32, device="cuda")
    kernel = product[(1,)](a.to(dtype), b.to(dtype), c)
    assert "v_wmma" in kernel.asm["amdgcn"] and c.equal(a.float() @ b.float())


@triton.jit
def remainders(x, y):
    values = tl.load(x + tl.arange(0, 512))
    tl.store(y + tl.arange(0, 512), tl.sum(values) - tl.cumsum(values))


def test_a_sum_and_a_scan():
    x = torch.randint(100, (512,), device="cuda", dtype=torch.int32)
    y = torch.empty_like(x)
    remainders[(1,)](x, y)
    assert y.tolist() == (x.sum() - x.cumsum(0)).tolist()
