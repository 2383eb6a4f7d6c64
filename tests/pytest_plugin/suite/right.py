"""Tests as people write them for a GPU. Each must pass."""

import copy
import threading

import numpy as np
import pytest
import torch
import torch.utils.checkpoint
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import kernelmatrix

IS_AVAILABLE_ON_IMPORT = torch.cuda.is_available()


@triton.jit
def scale(x, y, factor, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < n) * factor, at < n)


def scaled(x, factor):
    y = torch.empty_like(x)
    scale[(triton.cdiv(x.numel(), 128),)](x, y, factor, x.numel(), 128)
    return y


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["fp32", "bf16@1:2"])
def test_scale(dtype):
    x = torch.randn(300, device="cuda", dtype=dtype)
    torch.testing.assert_close(scaled(x, 2.0), x * 2)


def test_the_card():
    assert IS_AVAILABLE_ON_IMPORT and torch.version.hip and torch.cuda.device_count() == 1
    target = triton.runtime.driver.active.get_current_target()
    assert torch.cuda.get_device_properties(0).gcnArchName == target.arch
    assert torch.cuda.get_device_capability()[0] == int(target.arch[3:-2])
    lanes = 64 if target.arch.startswith("gfx9") else 32
    assert torch.cuda.get_device_properties(0).warp_size == target.warp_size == lanes
    assert "emulator" in torch.cuda.get_device_name()
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.zeros(1, device="cuda:1")


def test_a_tensor_knows_its_device():
    host = torch.arange(4.0)
    for made in (
        host.cuda(),
        host.to("cuda"),
        host.to(0),
        host.to(device="cuda:0"),
        torch.as_tensor(host, device=0),
    ):
        made += 1
        for tensor in (
            made,
            made[1:],
            made.exp(),
            made.half(),
            made.data,
            made.new_ones(1),
            copy.deepcopy(made),
        ):
            assert (tensor.device, tensor.is_cuda, tensor.is_cpu) == (torch.device("cuda:0"), True, False)
        assert made.cuda() is made and made.to(made.device) is made
        made.cpu().zero_()
        assert made.tolist() == [1, 2, 3, 4]
    assert host.tolist() == [0, 1, 2, 3] and host.device.type == "cpu"
    assert host.to(made).is_cuda and host.type_as(made).is_cuda and not made.to(host).is_cuda
    assert not torch.from_numpy(np.zeros(4, "f4")).copy_(made).is_cuda
    assert torch.zeros(1, device="meta").device.type == "meta"
    assert not torch.ones(2, pin_memory=True).pin_memory().is_cuda


def test_saving_and_loading(tmp_path):
    torch.save(torch.ones(2, device="cuda"), tmp_path / "x")
    assert torch.load(tmp_path / "x").is_cuda and not torch.load(tmp_path / "x", map_location="cpu").is_cuda


def test_default_devices():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda and torch.nn.Linear(1, 1).weight.is_cuda
        assert not torch.ones(1, device="cpu").is_cuda
    torch.set_default_device("cuda")
    try:
        assert torch.tensor([1.0]).is_cuda and torch.get_default_device().type == "cuda"
    finally:
        torch.set_default_device(None)
    assert not torch.ones(1).is_cuda


def test_generators():
    draws = [torch.rand(3, device="cuda", generator=torch.Generator("cuda").manual_seed(1)) for _ in range(2)]
    for _ in range(2):
        torch.cuda.manual_seed_all(5)
        draws.append(torch.rand(3, device="cuda"))
    assert draws[0].equal(draws[1]) and draws[2].equal(draws[3]) and not draws[0].equal(draws[2])
    assert isinstance(torch.default_generator, torch.Generator)


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return scaled(x, 3.0)

    @staticmethod
    def backward(ctx, gradient):
        assert gradient.is_cuda
        return scaled(gradient.contiguous(), 3.0) + torch.zeros(1, device="cuda")


def test_autograd_modules_and_an_optimiser():
    layer, host = torch.nn.Linear(4, 1).to("cuda"), torch.ones(4, requires_grad=True)
    weight = layer.weight.detach().clone()
    Triple.apply(layer(host.cuda())).sum().backward()
    torch.testing.assert_close(layer.weight.grad, torch.full((1, 4), 3.0, device="cuda"))
    torch.testing.assert_close(host.grad, 3 * weight[0].cpu())
    torch.optim.Adam(layer.parameters(), lr=1).step()
    torch.testing.assert_close(layer.weight, weight - 1)
    x = torch.ones(2, device="cuda", requires_grad=True)
    assert torch.autograd.grad(Triple.apply(x).sum(), x)[0].is_cuda


@torch.library.custom_op("suite::double", mutates_args=(), device_types="cuda")
def double(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    return scaled(x, 2.0) + torch.zeros(1, device="cuda")


double.register_fake(torch.empty_like)


def test_a_custom_operator_checkpoints_and_benchmarks():
    x = torch.ones(3, device="cuda", requires_grad=True)
    assert torch.compile(fullgraph=True)(double)(x.detach()).tolist() == [2] * 3
    torch.utils.checkpoint.checkpoint(Triple.apply, x, use_reentrant=False).sum().backward()
    assert x.grad.tolist() == [3] * 3
    assert triton.testing.do_bench(lambda: scaled(x, 1.0), warmup=1, rep=1) > 0


def test_autocast_and_products_in_16_bits():
    x = torch.full((2, 4096), 1.0, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        assert torch.is_autocast_enabled() and (x @ x.T).dtype == torch.bfloat16
    assert (x.half() @ x.T.half()).tolist() == [[4096] * 2] * 2
    assert torch.mm(x.half(), x.T.half(), out_dtype=torch.float32).dtype == torch.float32


def test_streams_events_and_threads():
    stream, start, end, found = torch.cuda.Stream(), torch.cuda.Event(True), torch.cuda.Event(True), []
    start.record()
    with torch.cuda.stream(stream), torch.cuda.device(0):
        assert torch.cuda.current_stream() == stream
        thread = threading.Thread(target=lambda: found.append(scaled(torch.ones(3, device="cuda"), 2.0)))
        thread.start()
        thread.join()
    torch.cuda.current_stream().wait_stream(stream)
    end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0 and found[0].tolist() == [2] * 3


@triton.jit
def gather(table, y, pair, half: tl.float16, wide):
    source = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(y + tl.program_id(0), tl.load(source) * half + tl.load(pair[0]) + pair[1] + (wide >> 32))


def test_a_table_of_pointers_a_tuple_and_scalars():
    parts = [torch.full((1,), 1.0, device="cuda"), torch.arange(8.0, device="cuda")[5:]]
    table, y = torch.tensor([part.data_ptr() for part in parts], device="cuda"), torch.empty(2, device="cuda")
    gather[(2,)](table, y, (torch.full((1,), 10.0, device="cuda"), -200), 0.5, 3 << 32)
    assert y.tolist() == [-186.5, -184.5]
    whole = torch.arange(8.0, device="cuda")  # the table points beside an argument, in its storage
    gather[(1,)](torch.tensor([whole[6:].data_ptr()], device="cuda"), y, (whole[1:2], 0), 1.0, 1 << 32)
    assert y[0] == 8


@triton.jit
def corner(descriptor, y):
    tl.store(y + tl.arange(0, 4)[:, None] * 4 + tl.arange(0, 4)[None, :], descriptor.load([4, 4]))


def test_a_descriptor():
    x, y = torch.arange(48.0, device="cuda").view(6, 8), torch.empty(4, 4, device="cuda")
    corner[(1,)](TensorDescriptor.from_tensor(x, [4, 4]), y)
    assert y[:2].equal(x[4:, 4:]) and not y[2:].any()


@triton.jit
def in_place(x):
    at = tl.arange(0, 8)
    tl.store(x + at, tl.extra.libdevice.tanh(tl.load(x + at)))


def test_a_block_that_is_smaller_than_its_workgroup():
    import triton.language.extra.libdevice  # noqa: F401

    x = torch.linspace(-2, 2, 8, device="cuda")
    right = x.tanh()
    in_place[(1,)](x)
    torch.testing.assert_close(x, right)


@triton.jit
def bump(x):
    tl.atomic_add(x, 1.0)


def test_an_atomic_on_16_bits_at_the_end_of_a_tensor():
    x = torch.zeros(3, device="cuda", dtype=torch.bfloat16)
    bump[(5,)](x[2:])
    assert x.tolist() == [0, 0, 5]


def test_a_partly_filled_empty_tensor_and_an_empty_grid():
    x = torch.empty(256, device="cuda")
    x[:100] = 1
    assert scaled(x[:100], 2.0).sum() == 200
    assert scaled(x[:0], 2.0).shape == (0,)


@triton.jit
def talk(x):
    tl.device_print("seen", tl.load(x))


def test_device_print(capfd):
    talk[(1,)](torch.full((1,), 7, device="cuda"), num_warps=1)
    assert "seen: 7" in capfd.readouterr().out


def test_compile_follows_the_target(tmp_path):
    (tmp_path / "k.hip").write_text("__global__ void k(int* y) { y[threadIdx.x] = 1; }")
    module, y = kernelmatrix.compile(tmp_path / "k.hip"), np.zeros(2, "i4")
    assert module.target == triton.runtime.driver.active.get_current_target().arch
    with pytest.raises(kernelmatrix.KernelFault):
        module["k"][1, 3](y)


def test_no_kernel():
    assert torch.ones(1, device="cuda").item() == 1
