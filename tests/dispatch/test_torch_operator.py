"""`kernelmatrix.pool` as a PyTorch operator."""

from importlib import import_module

import pytest
import torch

import kernelmatrix

X = torch.arange(2 * 6 * 6 * 8, dtype=torch.float32).reshape(2, 6, 6, 8).sin()


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile_takes_it_whole(dynamic):
    def model(x):
        y, index = kernelmatrix.pool(x + 1, window=3, stride=2, pads=1, return_index=True)
        return kernelmatrix.pool(y * 2, "avg", window=(1, 3)), index

    got = torch.compile(model, fullgraph=True, backend="aot_eager", dynamic=dynamic)(X)
    torch.testing.assert_close(got, model(X), rtol=0, atol=0)
    largest = torch.nn.functional.max_pool2d((X + 1).movedim(-1, 1), 3, 2, 1)
    torch.testing.assert_close(got[0], (largest * 2).mean(-1, keepdim=True).movedim(1, -1))


def test_pytorchs_own_checks_of_an_operator():
    import_module("kernelmatrix._dispatch.torch_operator")

    arguments = X, "max", [2, 2], [2, 2], [1, 1], [0, 1, 0, 1], True, True, True, True, None
    assert set(torch.library.opcheck(torch.ops.kernelmatrix.pool.default, arguments).values()) == {"SUCCESS"}
