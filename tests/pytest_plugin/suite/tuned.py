"""Autotuned kernels."""

import pytest
import torch
import triton
import triton.language as tl

BLOCKS = [triton.Config({"BLOCK": size}, num_warps=1) for size in (64, 128, 256)]


@triton.autotune(BLOCKS, key=["n"], restore_value=["total"])
@triton.jit
def add_to(x, total, n, FAULT: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < (
        n + 1 if FAULT == "overrun" and BLOCK == 256 else n - 1 if FAULT == "short" and BLOCK == 64 else n
    )
    tl.store(total + at, tl.load(total + at, inside) + tl.load(x + at, inside), inside)


@pytest.mark.parametrize("fault", ["none", "overrun", "short"])
def test_in_place(fault):
    x, total = torch.ones(384, device="cuda"), torch.ones(384, device="cuda")
    add_to[lambda meta: (triton.cdiv(384, meta["BLOCK"]),)](x, total, 384, fault)
    assert (total == 2).all()


@triton.autotune(BLOCKS, key=[], reset_to_zero=["parts"])
@triton.jit
def partial_sums(x, parts, BLOCK: tl.constexpr):
    tl.store(parts + tl.program_id(0), tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))))


def test_partial_sums():
    x, parts = torch.rand(1024, device="cuda"), torch.ones(16, device="cuda")
    partial_sums[lambda meta: (1024 // meta["BLOCK"],)](x, parts)
    torch.testing.assert_close(parts.sum(), x.sum())


@triton.autotune([triton.Config({"DEPTH": depth}, num_stages=1) for depth in (2048, 16)], key=[])
@triton.jit
def product(a, b, c, DEPTH: tl.constexpr):
    rows, steps, total = tl.arange(0, 32), tl.arange(0, DEPTH), tl.zeros((32, 32), tl.float32)
    for start in range(0, 2048, DEPTH):
        left = tl.load(a + rows[:, None] * 2048 + start + steps[None, :])
        total = tl.dot(left, tl.load(b + (start + steps[:, None]) * 32 + rows[None, :]), total)
    tl.store(c + rows[:, None] * 32 + rows[None, :], total)


def test_a_config_that_does_not_fit():
    a, b, c = (torch.rand(shape, device="cuda") for shape in ((32, 2048), (2048, 32), (32, 32)))
    product[(1,)](a.half(), b.half(), c)
    torch.testing.assert_close(c, a @ b, rtol=1e-3, atol=0)


@triton.autotune([triton.Config({"ERROR": error}) for error in (0.0, 1e-6, 0.02)], key=[])
@triton.jit
def scores(x, y, kept, step, ERROR: tl.constexpr):
    at = tl.arange(0, 64)
    tl.store(y + at, tl.where(at < kept, tl.load(x + at) * (1 + ERROR), -1e9 - step * at))


@pytest.mark.parametrize(("kept", "step"), [(63, 0.0), (8, 0.0), (8, 1e8)], ids=["one", "most", "many"])
def test_beside_a_mask(kept, step):
    scores[(1,)](x := torch.arange(64.0, device="cuda"), torch.empty_like(x), kept, step)
