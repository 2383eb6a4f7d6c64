import shutil

import pytest

from kernelmatrix._build.builder import build
from kernelmatrix._code.tables import parameters_of
from kernelmatrix._model.launch import DEFAULT_KERNEL
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from support.devices import MISBEHAVING


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_cubin_gives_the_size_of_each_kernels_arguments():
    request = Request(operation=[str(MISBEHAVING)], target=["sm90"], only=["*none", "*wild"])
    built = build(dict.fromkeys(select(request).instances, (DEFAULT_KERNEL,)), jobs=1).built.values()
    assert [[p[:2] for p in parameters_of(each.image, each.kernels[0].symbol)] for each in built] == [
        [(0, 8), (8, 8), (16, 4)]
    ] * 2
