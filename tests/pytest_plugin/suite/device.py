"""What PyTorch does on a GPU. Each test passes on an NVIDIA card too, with plain `pytest`."""

import copy
import io
import sqlite3
import threading

import pytest
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch.testing import assert_close


@triton.jit
def shift(x, y, by, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < n) + by, at < n)


def plus(x, by):
    y = torch.empty_like(x)
    shift[(triton.cdiv(x.numel(), 256),)](x, y, by, x.numel(), 256)
    return y


def ones(*shape, **options):
    return torch.ones(*shape, device="cuda", **options)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (RuntimeError, "same device", lambda: ones(4) + torch.ones(4)),
        (RuntimeError, "same device", lambda: torch.cat([ones(4), torch.ones(4)])),
        (RuntimeError, "same device", lambda: torch.ones(()).add_(ones(()))),
        (RuntimeError, "same device", lambda: ones(4).index_select(0, torch.tensor([1]))),
        (RuntimeError, "same device", lambda: ones(4).gather(0, torch.tensor([1]))),
        (RuntimeError, "same device", lambda: torch.ones(4)[ones(1).long()]),
        (RuntimeError, "device", lambda: torch.nn.Linear(4, 4)(ones(4))),
        (RuntimeError, "generator", lambda: torch.rand(1, device="cuda", generator=torch.Generator())),
        (RuntimeError, "device", lambda: torch.rand(1, generator=torch.Generator("cuda"))),
        (RuntimeError, "not implemented for 'Long'", lambda: ones(2, 2).long() @ ones(2, 2).long()),
        (RuntimeError, "dtype|scalar type", lambda: ones(2, 2).half() @ ones(2, 2)),
        (RuntimeError, "single memory location", lambda: ones(1).expand(4).add_(1)),
        (TypeError, "to numpy", lambda: ones(1).numpy()),
        (ValueError, "cpu tensor", lambda: plus(torch.ones(4), 1.0)),
        (torch.OutOfMemoryError, "out of memory", lambda: torch.empty(1 << 42, device="cuda")),
    ],
)
def test_what_a_gpu_refuses(error, words, call):
    with pytest.raises(error, match=words):
        call()
    assert plus(ones(1), 1.0).item() == 2


def test_what_it_takes_from_the_host():
    x = torch.arange(4.0, device="cuda")
    assert (x + torch.tensor(1.0)).is_cuda and (torch.tensor(1.0) - x).is_cuda
    assert x[torch.tensor([3])].item() == 3 and x[torch.arange(4) > 2].item() == 3
    x[torch.tensor([0])] = 7
    assert plus(torch.ones(2).pin_memory().cuda(non_blocking=True), 1.0).tolist() == [2, 2] and x[0] == 7
    assert torch.empty(2, pin_memory=True).is_pinned() and not torch.empty(2).is_pinned()


def test_views_outputs_and_storages():
    x, out = torch.arange(12.0, device="cuda").view(3, 4), torch.empty(0, device="cuda")
    x.T[1:3].mul_(2)
    assert torch.add(x, 1, out=out) is out and plus(out, -1.0).tolist() == x.tolist() == [
        [0, 2, 4, 3],
        [4, 10, 12, 7],
        [8, 18, 20, 11],
    ]
    assert plus(out.resize_(20)[:12], 0.0).equal(x.view(-1) + 1) and not out.set_().numel() and out.is_cuda
    assert x.unfold(1, 2, 2).data_ptr() == x.view(torch.int32).data_ptr() == x.data_ptr()
    assert (x.T * 2).stride() == (1, 4) and torch.view_as_complex(x.view(3, 2, 2)).conj().imag[0, 0] == -2
    storage = x.untyped_storage()
    assert storage.resize_(64).nbytes() == 64 and plus(x, 0.0)[2, 3] == 11
    assert storage.clone().device == torch.UntypedStorage(8, device="cuda").device == x.device
    torch.save([x, x[1]], saved := io.BytesIO())
    whole, row = torch.load(io.BytesIO(saved.getvalue()))
    assert plus(whole, 0.0).equal(x) and row.data_ptr() == whole[1].data_ptr() and copy.deepcopy(x).is_cuda
    assert torch.from_dlpack(x).data_ptr() == x.data_ptr() == x.__cuda_array_interface__["data"][0]


def test_memory_is_counted():
    torch.cuda.reset_peak_memory_stats()
    before, x = torch.cuda.memory_allocated(), ones(1000)
    assert torch.cuda.memory_allocated() == before + 4096
    del x
    assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (before, before + 4096)


def test_the_generator_has_a_seed_and_an_offset():
    torch.manual_seed(3)
    host, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    assert state.view(torch.int64).tolist() == [3, 0]
    first = F.dropout(ones(999)), torch.randn(9, device="cuda")
    assert torch.cuda.default_generators[0].get_offset() > 0 and torch.get_rng_state().equal(host)
    assert not F.dropout(ones(999)).equal(first[0]) and first[0].unique().tolist() == [0, 2]
    torch.cuda.set_rng_state(state)
    assert_close((F.dropout(ones(999)), torch.randn(9, device="cuda")), first, rtol=0, atol=0)


def test_operations_that_only_a_gpu_has():
    x = torch.randn(16, 32, device="cuda").half().requires_grad_()
    assert torch.histc(torch.tensor([0, 1, 1, 3], device="cuda"), bins=4, max=3).tolist() == [1, 2, 0, 1]
    y = x.softmax(1, dtype=torch.float32)
    assert_close(y, x.float().softmax(1))
    assert_close(*(torch.autograd.grad(each[:, 0].sum(), x) for each in (y, x.float().softmax(1))))
    _, mean, _ = torch.native_layer_norm(x, [32], None, None, 1e-5)
    assert_close(mean, x.float().mean(1, keepdim=True))
    a, scale = x.detach().to(torch.float8_e4m3fn), ones(()) * 2
    assert_close(
        torch._scaled_mm(a, a.T, scale, scale, out_dtype=torch.float32),
        4 * a.float() @ a.float().T,
        rtol=1e-2,
        atol=0.1,
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.nn.LSTM(8, 8),
        lambda: torch.nn.GRU(8, 8),
        lambda: torch.nn.RMSNorm(8),
        lambda: torch.nn.BatchNorm1d(4),
        lambda: torch.nn.Conv1d(4, 4, 3, groups=4),
        lambda: torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0),
    ],
)
def test_a_module_trains_as_on_the_host(make):
    module, x, found = make().double(), torch.randn(2, 4, 8).double(), []
    for device in "cuda", "cpu":
        y = (moved := copy.deepcopy(module).to(device))(x.to(device))
        (y[0] if isinstance(y, tuple) else y).sin().sum().backward()
        torch.optim.AdamW(moved.parameters(), eps=1).step()
        found.append(moved.state_dict())
    assert_close(*found, check_device=False)


def test_threads_share_a_tensor():
    x, wrong = ones(64), []

    def work():
        wrong.extend(n for n in range(200) if not x.is_cuda or plus(x * n, 1.0).sum() != 64 * (n + 1))

    plus(x, 1.0)
    threads = [threading.Thread(target=work) for _ in range(4)]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    assert not wrong


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
def test_a_replaced_operator_is_called_even_by_another():
    x, library = ones(8), torch.library.Library("aten", "IMPL")
    library.impl("neg", lambda x: plus(x, 100.0), "CUDA")
    try:
        assert (-x)[0] == x.negative()[0] == 101
    finally:
        library._destroy()
    assert (-x)[0] == -1


def test_streams_that_wait_for_each_other():
    side, x, host = torch.cuda.Stream(), ones(64, requires_grad=True), torch.empty(64, pin_memory=True)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        y, z = plus(x.detach(), 1.0), x * 3
        host.copy_(y, non_blocking=True)
    done = side.record_event()
    torch.cuda.current_stream().wait_event(done)
    (z * y).sum().backward()
    done.synchronize()
    assert host[0] == 2 and x.grad[0] == 6 and done.query() and side != torch.cuda.default_stream()


def test_a_graph_replays_kernels_and_operations():
    x, graph, second = torch.zeros(64, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    plus(x, 1.0)
    with torch.cuda.graph(graph):
        assert torch.cuda.is_current_stream_capturing()
        y, noise = plus(x.add_(1) * 2, 1.0).max(0).values.half(), torch.rand(4, device="cuda")
    with torch.cuda.graph(second, pool=graph.pool()):
        z = torch.zeros(2, device="cuda") + y
    assert x[0] == 0
    draws = []
    for right in 3, 5:
        graph.replay()
        second.replay()
        assert z.tolist() == [right] * 2
        draws.append(noise.tolist())
    assert draws[0] != draws[1]


def tuned_in_place(**options):
    configs = [triton.Config({"BLOCK": block}) for block in (256, 512)]
    x = torch.full((1000,), 5.0, device="cuda")
    triton.autotune(configs, key=["n"], **options)(shift)[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](
        x, x, -1.0, 1000
    )
    return x


def test_autotuning_repeats_an_update_unless_it_is_told_to_restore():
    assert tuned_in_place(restore_value=["x"]).eq(4).all() and tuned_in_place().lt(4).all()
    sqlite3.connect(":memory:").execute(f"CREATE TABLE k_{shift.cache_key} (a)")


def test_a_block_trains_under_compile_as_it_does_eagerly():
    from torch._inductor.utils import run_and_get_code

    torch.manual_seed(0)
    eager = torch.nn.TransformerEncoderLayer(32, 2, 64, dropout=0, activation="gelu", batch_first=True).cuda()
    other, x = copy.deepcopy(eager), torch.randn(2, 8, 32, device="cuda")

    def step(module):
        (loss := (module(x) * x).mean()).backward()
        torch.optim.SGD(module.parameters(), lr=1).step()
        return loss

    loss, codes = run_and_get_code(step, torch.compile(other, fullgraph=True))
    assert len(codes) == 2 and all("@triton.jit" in code for code in codes)
    assert_close((loss, other.state_dict()), (step(eager), eager.state_dict()), rtol=1e-4, atol=1e-5)


def test_torchscript_indexes():
    unit = torch.jit.CompilationUnit("def clear(x):\n  x[x > 0] = 0\n  return x\n")
    assert not any(unit.clear(ones(4)).any() for _ in range(3))


def test_export_and_fake_tensors():
    program = torch.export.export(torch.nn.Tanh(), (ones(4),), strict=True)
    assert_close(program.module()(ones(4)), ones(4).tanh())
    with torch._subclasses.FakeTensorMode():
        assert (torch.empty(4, device="cuda") + 1).device.type == "cuda"
