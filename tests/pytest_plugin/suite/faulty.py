"""Faulty kernels, whose tests would pass on a GPU. test_outcomes.py says what becomes of each."""

import contextlib

import pytest
import torch
import triton
import triton.language as tl


@triton.jit
def copy(source, target, shift, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at + shift))  # the copy


def ones(*shape):
    return torch.ones(*shape, device="cuda")


def test_past_the_end():
    copy[(1,)](ones(6, 10), ones(64), 0, 64)


def test_before_the_start():
    copy[(1,)](ones(64), ones(64), -2, 64)


@triton.jit
def previous(x, y):
    at = tl.arange(0, 64)
    tl.store(y + at, tl.load(x + at - 1))


def test_a_negative_offset_inside_its_storage():
    """The kernel is right. Triton's backend may make it read zero."""
    y = ones(64)
    previous[(1,)](torch.arange(128.0, device="cuda")[64:], y)
    assert y[0] == 63


def test_caught():
    with contextlib.suppress(Exception):
        copy[(1,)](ones(60), ones(64), 0, 64)
    pytest.skip("and skipped")


@pytest.fixture
def overrun():
    yield
    with contextlib.suppress(Exception):
        copy[(1,)](ones(60), ones(64), 0, 64)


def test_in_a_fixture(overrun):
    pass


@pytest.mark.xfail(reason="a known overrun")
def test_marked():
    copy[(1,)](ones(60), ones(64), 0, 64)


def test_reads_past_a_view():
    copy[(1,)](ones(100)[:60], ones(64), 0, 64)


def test_past_a_view_of_a_tensor_whose_address_was_taken():
    rows = ones(4, 32)
    assert rows.data_ptr() % 16 == 0
    copy[(1,)](ones(64), rows[0], 0, 64)


def test_past_a_view():
    copy[(1,)](ones(64), ones(100)[:60], 0, 64)


def test_into_a_gap():
    copy[(1,)](ones(64), ones(8, 10)[:, :8], 0, 64)


def test_copies_empty():
    copy[(1,)](torch.empty(64, device="cuda"), ones(64), 0, 64)


@triton.jit
def accumulate(x, total, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(total + at, tl.load(total + at) + tl.load(x + at))


def test_adds_to_empty():
    accumulate[(1,)](ones(64), torch.empty(64, device="cuda"), 64)


def test_adds_to_the_end_of_a_huge_empty():
    total = torch.empty(2**29, device="cuda")
    total[:64] = total[-128:-64] = 0
    accumulate[(1,)](ones(64), total[:64], 64)
    accumulate[(1,)](ones(64), total[-127:-63], 64)


def test_race():
    accumulate[(2,)](ones(64), ones(64), 64)


@triton.jit
def normalise(x, BRANCH: tl.constexpr):
    at = tl.arange(0, 256)
    first, values = tl.load(x), tl.load(x + at)
    if BRANCH:
        if first > 0:
            tl.store(x + at, values - 1)
    else:
        tl.store(x + at, values - first)


@pytest.mark.parametrize("branch", [False, True])
def test_a_late_wave_uses_what_an_early_one_replaced(branch):
    normalise[(1,)](ones(256) * 2, branch)


@triton.jit
def first_arrival(count, y):
    if tl.load(count) == 0:
        tl.atomic_xchg(count, 1, sem="relaxed")
    else:
        tl.store(y + tl.arange(0, 256), 1)


def test_a_load_beside_an_atomic():
    first_arrival[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda"), ones(256))


@triton.jit(debug=True)
def insist(x):
    tl.device_assert(tl.load(x) > 5, "too small")


def test_assertion():
    insist[(1,)](ones(1))


@triton.jit
def count_up(x, n):
    total = 0.0
    for _ in range(n):
        total = total * 0.5 + tl.load(x)
    tl.store(x, total)


@pytest.mark.xfail(reason="it must not hide an error")
def test_too_slow():
    count_up[(1,)](ones(1), 2**40)


def test_its_own_assertion():
    copy[(1,)](ones(64), ones(64), 0, 64)
    assert ones(1).item() == 2


@pytest.mark.parametrize("first", ["kernel", "operation"])
@pytest.mark.parametrize("second", ["kernel", "operation"])
def test_a_stream_does_not_wait(first, second):
    given, made, used = ones(64), ones(64), ones(64)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        copy[(1,)](given, made, 0, 64) if first == "kernel" else made.copy_(given * 2)
    copy[(1,)](made, used, 0, 64) if second == "kernel" else torch.neg(made, out=used)


def test_the_host_does_not_wait():
    host = torch.zeros(64).pin_memory()
    host.copy_(ones(64), non_blocking=True)
    assert host.sum() == 64


def test_a_clone_of_empty():
    accumulate[(1,)](ones(64), torch.empty(64, device="cuda").clone(), 64)


def test_a_graph_outlives_its_input():
    x, graph = ones(64), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.neg()
    del x
    graph.replay()


def test_a_capture_is_left_open():
    torch.cuda.set_stream(torch.cuda.Stream())
    torch.cuda.CUDAGraph().capture_begin()
    ones(1).item()


def test_after_all_that():
    copy[(1,)](ones(64) * 2, y := ones(64), 0, 64)
    assert y.sum() == 128
