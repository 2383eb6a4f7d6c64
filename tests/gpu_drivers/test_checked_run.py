"""The run that CUDA and HIP share, on our own HIP runtime."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from kernelmatrix._build.builder import build
from kernelmatrix._device.context import Context
from kernelmatrix._device.gpus import gpu as gpu_module
from kernelmatrix._model.findings import KernelFault
from kernelmatrix._model.launch import DEFAULT_KERNEL, Tensor
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix.operation import Pointer
from support import hip_cards
from support.devices import MISBEHAVING
from support.misbehaving import Size


@cache
def kernels():
    built = build(
        dict.fromkeys(select(Request(operation=[str(MISBEHAVING)])).instances, (DEFAULT_KERNEL,)), jobs=1
    ).built
    return {instance["fault"]: (instance, entry.kernels[0]) for instance, entry in built.items()}


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(gpu_module, "STAGING_BYTES", 20_001)
    with hip_cards.installed(monkeypatch, f"gfx90a,{hip_cards.MI300}") as cards:
        yield cards[1]


def run(gpu, fault, n, off=0, code=None, **changes):
    instance, built = kernels()[fault]
    x, y = np.arange(n, dtype=np.float32), np.full(n, np.nan, np.float32)
    launch = replace(instance.operation.launch(instance, Size(n=n, off=off)), **changes)
    Context("gfx942", gpu=gpu).run(
        [built._replace(**(code or {}))], launch, {"x": Tensor(x, "read"), "y": Tensor(y, "write")}
    )
    return x, y


@pytest.mark.parametrize("n", [1, 30_000])
def test_tensors_of_any_size_come_back_and_large_ones_are_freed(gpu, n):
    np.testing.assert_array_equal(*run(gpu, "none", n, off=1))
    assert len(hip_cards.memory) == (n == 1)


@pytest.mark.parametrize("off", [0, 1, 63])
def test_pointers_are_misaligned_as_asked(gpu, off):
    assert run(gpu, "aligned", 7, off)[1][0] == 4 * off


@pytest.mark.parametrize("n", [9, 30_000])
@pytest.mark.parametrize(
    ("fault", "check"), [("after", "out-of-bounds"), ("before", "out-of-bounds"), ("input", "input-written")]
)
def test_a_stray_write_fails_its_launch_and_not_the_next(gpu, fault, check, n):
    with pytest.raises(KernelFault) as caught:
        run(gpu, fault, n)
    assert (caught.value.check, bool(gpu.lost)) == (check, False)
    np.testing.assert_array_equal(*run(gpu, "none", n))


def test_after_a_fault_nothing_more_is_launched(gpu):
    for fault in ("wild", "none"):
        with pytest.raises(KernelFault, match="hipErrorIllegalAddress") as caught:
            run(gpu, fault, 9)
        assert (caught.value.check, bool(gpu.lost)) == ("gpu-fault", True)
    assert len(hip_cards.launches) == 1


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({"args": [Pointer("x"), Pointer("y"), np.zeros(4, np.int32)]}, "bad-launch"),
        ({"block": 2048}, "bad-launch"),
        ({"grid": 2**32 + 1}, "bad-launch"),
        ({"code": {"symbol": "absent"}}, "bad-launch"),
        ({"code": {"image": bytes(64)}}, "bad-code-object"),
    ],
)
def test_what_the_runtime_refuses_is_not_fatal(gpu, changes, check):
    with pytest.raises(KernelFault) as caught:
        run(gpu, "none", 9, **changes)
    assert (caught.value.check, bool(gpu.lost)) == (check, False)


def test_a_module_is_loaded_once_and_the_callers_card_stays_current(gpu):
    for fault in ("none", "aligned"):
        run(gpu, fault, 9)
    assert len(gpu._modules) == len({kernels()[fault][1].image for fault in ("none", "aligned")})
    assert [card for card, _, _ in hip_cards.launches] == [1, 1]
    assert gpu.driver.enter(0) == 0


def test_too_large_follows_free_device_and_host_memory(gpu, monkeypatch):
    assert gpu.too_large(hip_cards.MEMORY // 2) is None
    assert "more than is free on the Test card" in gpu.too_large(hip_cards.MEMORY)
    monkeypatch.setattr(gpu_module, "free_host_memory", lambda: hip_cards.MEMORY)
    assert "the host lacks" in gpu.too_large(hip_cards.MEMORY // 2)
