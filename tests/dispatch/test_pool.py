import inspect
import weakref

import numpy as np
import pytest

import kernelmatrix
from kernelmatrix import reference
from kernelmatrix._dispatch import pool as api
from support import hip_cards
from support.gpu_tensors import GpuTensor


@pytest.fixture(autouse=True)
def _no_choices(monkeypatch):
    monkeypatch.setattr(api, "_choices", {})
    monkeypatch.setattr(api, "_calls", {})


def values(*shape, dtype="fp16"):
    """Whole numbers, so that a sum is the same in any order."""
    return reference.round_to(np.random.default_rng(0).integers(-4, 5, shape), dtype)


def assert_same(got, expected):
    assert type(got) is type(expected)
    for ours, theirs in zip(*((r if isinstance(r, tuple) else [r]) for r in (got, expected)), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_array_equal(ours.astype(float), theirs.astype(float))


def test_it_takes_the_references_arguments():
    *ours, last = inspect.signature(kernelmatrix.pool).parameters.values()
    theirs = inspect.signature(reference.pool).parameters.values()
    assert [(p.name, p.kind, p.default) for p in ours] == [(p.name, p.kind, p.default) for p in theirs]
    assert (last.name, last.default) == ("target", None)


@pytest.mark.parametrize(
    ("x", "arguments"),
    [
        (
            values(2, 7, 6, 8),
            {"window": [3, 2], "stride": (2, 1), "pads": [(1, 0), (0, -1)], "return_index": True},
        ),
        (
            values(1, 4, 5, 4, 3, dtype="fp32"),
            {"op": "avg", "window": 2, "pads": 1, "count_include_pad": False},
        ),
        (
            values(2, 9, 5, dtype="fp8_ocp")[:, ::-1],
            {"op": "min", "window": 2, "dilation": 2, "ceil_mode": True},
        ),
        (np.array([[[1.0], [np.nan]]]).tolist(), {"window": 2, "propagate_nan": False}),
        (values(0, 4, 4, 2), {"window": 2, "return_index": True}),
        (values(1, 4, 4, 0), {"window": 2}),
    ],
)
def test_it_agrees_with_the_reference(x, arguments):
    assert_same(kernelmatrix.pool(x, **arguments), reference.pool(x, **arguments))


@pytest.mark.parametrize(
    "arguments",
    [
        {"op": "mxa", "window": 2},
        {"op": "avg", "window": 2, "return_index": True},
        {"window": 5},
        {"window": (2, 2, 2)},
        {"window": 2, "pads": -1},
        {"window": 2.0},
    ],
)
def test_it_gives_the_references_errors(arguments):
    x, caught = values(0, 4, 4, 2), []
    kernelmatrix.pool(x, window=2)
    for function in (kernelmatrix.pool, reference.pool):
        with pytest.raises((ValueError, TypeError)) as error:
            function(x, **arguments)
        caught.append(repr(error.value))
    assert caught[0] == caught[1]


@pytest.mark.parametrize(
    ("x", "target", "words"),
    [
        (np.ones((1, 2, 2, 1), np.int32), None, "x is int32, and the kernels for .* take"),
        (values(1, 2, 2, 1, dtype="fp8_ocp"), "gfx942", "the kernels for gfx942 take .*fp8_fnuz"),
        (values(1, 2, 2, 2, 2, 1), None, "1, 2 or 3 spatial axes"),
        (values(1, 2, 2, 1), "gfx943", "nearest of its family is gfx942"),
    ],
)
def test_what_no_kernel_takes_is_refused(x, target, words):
    with pytest.raises(ValueError, match=words):
        kernelmatrix.pool(x, window=2, target=target)


def test_a_pytorch_tensor_on_the_host_gives_one_back():
    torch = pytest.importorskip("torch")
    x = torch.randn(2, 8, 6, 6, generator=torch.Generator().manual_seed(0)).bfloat16()
    y = kernelmatrix.pool(x.permute(0, 2, 3, 1), window=2)
    assert y.dtype == x.dtype and torch.equal(y.permute(0, 3, 1, 2), torch.nn.functional.max_pool2d(x, 2))
    with pytest.raises(ValueError, match="detach"):
        kernelmatrix.pool(x.requires_grad_(), window=2)


def test_gpu_tensors_stay_on_their_gpu_and_keep_their_alignment(monkeypatch):
    x, arguments = values(2, 6, 6, 8), {"window": 2, "return_index": True}
    with hip_cards.installed(monkeypatch, f"gfx1030,{hip_cards.MI300}"):
        for off in (0, 1, 8):
            tensor = GpuTensor.of(x, off, device=1)
            outputs = kernelmatrix.pool(tensor, **arguments)
            assert_same(tuple(output.array for output in outputs), reference.pool(x, **arguments))
            assert (tensor.streams, outputs[0].device) == ([0], 1)
        aligned, misaligned, again = (symbol for _, symbol, _ in hip_cards.launches)
        assert aligned == again != misaligned and len(api._calls) == 2
        assert len(hip_cards.memory) == 9  # the tensors themselves, and no copy
        with pytest.raises(ValueError, match="not contiguous"):
            kernelmatrix.pool(GpuTensor(tensor.array[:, ::2], 1), window=2)
        with pytest.raises(ValueError, match="cannot be sm90"):
            kernelmatrix.pool(tensor, window=2, target="sm90")

        assert_same(kernelmatrix.pool(x, **arguments), reference.pool(x, **arguments))
        assert [card for card, _, _ in hip_cards.launches] == [1] * 4


def test_what_is_kept_for_the_next_call_holds_no_tensor(monkeypatch):
    with hip_cards.installed(monkeypatch, hip_cards.MI300):
        tensor = GpuTensor.of(values(2, 6, 6, 8))
        held = [weakref.ref(each) for each in (tensor, kernelmatrix.pool(tensor, window=2))]
        del tensor
        assert len(api._calls) == 1 and [each() for each in held] == [None, None]


@pytest.mark.parametrize(("target", "dtype"), [("gfx1100", "fp8_fnuz"), ("gfx1201", "fp8_ocp")])
def test_a_radeon_takes_its_own_fp8_and_shares_a_window_among_32_lanes(target, dtype):
    x, arguments = values(2, 40, 40, 8, dtype=dtype), {"window": 40, "return_index": True}
    assert_same(kernelmatrix.pool(x, **arguments, target=target), reference.pool(x, **arguments))
