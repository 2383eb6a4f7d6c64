"""The CPU-seconds of a Triton fp16 product of 1024 cubed. beside_release.py runs it under pytest."""

import time

import torch
import triton
import triton.language as tl

SIZE, TILE, DEPTH = 1024, 128, 64


@triton.jit
def product(a, b, c, size, tile: tl.constexpr, depth: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    steps = tl.arange(0, depth)
    total = tl.zeros((tile, tile), tl.float32)
    for k in range(0, size, depth):
        left = tl.load(a + rows[:, None] * size + (k + steps)[None, :])
        right = tl.load(b + (k + steps)[:, None] * size + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * size + columns[None, :], total.to(tl.float16))


def test_product() -> None:
    torch.manual_seed(0)
    a, b = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.float16) for _ in range(2))
    c, times = torch.empty_like(a), []
    for _ in range(4):  # the first compiles
        started = time.thread_time()
        product[(SIZE // TILE, SIZE // TILE)](a, b, c, SIZE, TILE, DEPTH)
        times.append(time.thread_time() - started)
    torch.testing.assert_close(c, (a.float() @ b.float()).half(), atol=0.1, rtol=1e-2)
    print(f"\nseconds: {min(times[1:])}")
