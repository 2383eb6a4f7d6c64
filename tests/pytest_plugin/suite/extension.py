"""An extension in HIP, and a library that calls HIP by itself. test_outcomes.py says what becomes of each test."""

import ctypes

import pytest
import torch
from torch.utils.cpp_extension import load_inline

import kernelmatrix

SOURCE = r"""
#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

__global__ void negate(const float* x, float* y) { y[threadIdx.x] = -x[threadIdx.x]; }

TORCH_LIBRARY(suite, library) {
  library.def("negate", [](const at::Tensor& x, const at::Tensor& y, int64_t threads) {
    const c10::cuda::CUDAGuard guard(x.device());
    TORCH_CHECK(threads <= at::cuda::getCurrentDeviceProperties()->maxThreadsPerBlock);
    negate<<<1, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>(), y.data_ptr<float>());
    if (cudaDeviceSynchronize() != cudaSuccess) exit(1);
  });
}
"""


@pytest.fixture(scope="module")
def negate(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("extension"))
    load_inline("suite", "", SOURCE, is_python_module=False, no_implicit_headers=True, build_directory=folder)
    return torch.ops.suite.negate


def test_an_overrun(negate):
    given, result = torch.ones(8, device="cuda"), torch.empty(7, device="cuda")
    negate(given, result, 8)


def test_an_overrun_that_is_expected(negate):
    with pytest.raises(kernelmatrix.KernelFault, match="out-of-bounds"):
        negate(torch.ones(7, device="cuda"), torch.empty(8, device="cuda"), 8)


def test_on_another_stream(negate):
    with torch.cuda.stream(torch.cuda.Stream()):
        negate(torch.ones(8, device="cuda"), y := torch.empty(8, device="cuda"), 8)
        assert y.tolist() == [-1] * 8


def test_through_ctypes(negate):
    x = torch.empty(8, device="cuda")
    assert not ctypes.CDLL("libamdhip64.so").hipMemset(ctypes.c_void_p(x.data_ptr()), 0, ctypes.c_size_t(32))
    negate(x, y := torch.empty_like(x), 8)
    assert not y.any()


def test_our_own_pooling():
    x = torch.randn(1, 4, 4, 8, device="cuda")
    assert kernelmatrix.pool(x, window=(4, 4)).view(8).equal(x.amax((0, 1, 2)))
