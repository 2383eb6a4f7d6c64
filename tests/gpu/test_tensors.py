"""kernelmatrix.pool and the Dispatcher on other libraries' GPU tensors."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernelmatrix
from kernelmatrix import reference
from support.cli import MAX

X = reference.fill_uniform(4 * 12 * 12 * 16, "fp16").reshape(4, 12, 12, 16)
ARGUMENTS = {"window": 3, "stride": 2, "pads": 1, "return_index": True}


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    return torch if torch.cuda.is_available() else pytest.skip("needs PyTorch for a GPU")


def assert_right(outputs, to_numpy):
    for got, expected in zip(outputs, reference.pool(X, **ARGUMENTS), strict=True):
        np.testing.assert_array_equal(to_numpy(got), expected, strict=True)


def test_numpy():
    assert_right(kernelmatrix.pool(X, **ARGUMENTS), np.asarray)


@pytest.mark.parametrize("off", [0, 1])
def test_torch_at_any_alignment_and_from_any_thread(torch, off):
    x = torch.empty(X.size + off, dtype=torch.half, device="cuda")[off:].view(X.shape).copy_(torch.tensor(X))
    with ThreadPoolExecutor(4) as threads:
        for outputs in threads.map(lambda _: kernelmatrix.pool(x, **ARGUMENTS), range(2)):
            assert outputs[0].is_cuda
            assert_right(outputs, lambda tensor: tensor.cpu().numpy())


def test_torch_channels_first(torch):
    x = torch.tensor(X).cuda().permute(0, 3, 1, 2).contiguous()
    assert_right(kernelmatrix.pool(x.permute(0, 2, 3, 1), **ARGUMENTS), lambda tensor: tensor.cpu().numpy())


def test_torch_results_are_like_those_of_its_own_operations(torch):
    class Mine(torch.Tensor):
        pass

    x = torch.tensor(X).cuda()
    for tensor in (x, x.as_subclass(Mine), x[:0]):
        for output in kernelmatrix.pool(tensor, **ARGUMENTS):
            assert type(output) is type(tensor) and output.device == x.device
            assert output.stride() == x.new_empty(len(tensor), 6, 6, 16).stride()
    assert_right(kernelmatrix.pool(x.as_subclass(Mine), **ARGUMENTS), lambda tensor: tensor.cpu().numpy())
    with torch.inference_mode():
        assert kernelmatrix.pool(x, window=2).is_inference()
    with pytest.raises(ValueError, match="detach"):
        kernelmatrix.pool(x.requires_grad_(), window=2)


def test_torch_on_a_side_stream_waits_its_turn_and_does_not_block(torch):
    source, x = torch.tensor(X).cuda(), torch.zeros(X.shape, dtype=torch.half, device="cuda")
    side = torch.cuda.Stream()
    for _ in range(2):  # the first round compiles and allocates
        x.zero_()
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(200_000_000)
            x.copy_(source)
            outputs = None
            outputs = kernelmatrix.pool(x, **ARGUMENTS)
            pending = not side.query()
    side.synchronize()
    assert pending
    assert_right(outputs, lambda tensor: tensor.cpu().numpy())


def test_torch_graphs_capture_it(torch):
    x, graph = torch.zeros(X.shape, dtype=torch.half, device="cuda"), torch.cuda.CUDAGraph()
    kernelmatrix.pool(x, **ARGUMENTS)
    with torch.cuda.graph(graph):
        outputs = kernelmatrix.pool(x, **ARGUMENTS)
    x.copy_(torch.tensor(X))
    graph.replay()
    assert_right(outputs, lambda tensor: tensor.cpu().numpy())
    assert_right(kernelmatrix.pool(x, **ARGUMENTS), lambda tensor: tensor.cpu().numpy())


def test_offsets_past_two_to_the_31(torch, gpu):
    if gpu.free_memory() < 16 << 30:
        pytest.skip("needs 16 GiB on the GPU")
    x = torch.empty(129, 512, 512, 64, dtype=torch.half, device="cuda").normal_()
    y = kernelmatrix.pool(x, window=2)
    assert x.numel() > 2**31 and torch.equal(y, x.view(129, 256, 2, 256, 2, 64).amax((2, 4)))


def test_the_dispatcher_times_a_launch_on_tensors(torch, gpu):
    registry = kernelmatrix.Registry()
    registry.register_kernel(f"{MAX}@{gpu.card.target_name}")
    dispatcher, problem = kernelmatrix.Dispatcher(registry), "n4_c16_i12x12_k3_s2_p1"
    y = torch.zeros(4, 6, 6, 16, dtype=torch.half, device="cuda")
    tensors = {"x": torch.tensor(X).cuda(), "y": y, "index": y.int()}
    assert not dispatcher.validate(problem, tensors)
    seconds = dispatcher.run(problem, tensors)
    assert seconds > 0 and seconds.device == gpu.name and dispatcher.validate(problem, tensors)


def test_cupy_on_a_side_stream():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        outputs = kernelmatrix.pool(cupy.asarray(X), **ARGUMENTS)
        assert_right(outputs, cupy.ndarray.get)
    assert_right(kernelmatrix.pool(cupy.asarray(np.asfortranarray(X)), **ARGUMENTS), cupy.ndarray.get)
    misaligned = cupy.asarray(np.append(X.flat[0], X))[1:].reshape(X.shape)
    assert_right(kernelmatrix.pool(misaligned, **ARGUMENTS), cupy.ndarray.get)
    assert kernelmatrix.pool(cupy.empty((0, 4, 4, 2), np.float16), window=2).shape == (0, 2, 2, 2)


def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX for a GPU")
    first = kernelmatrix.pool(jax.numpy.asarray(X), **ARGUMENTS)
    kernelmatrix.pool(jax.numpy.asarray(-X), **ARGUMENTS)
    assert isinstance(first[0], jax.Array)
    assert_right(first, np.asarray)
