import shutil

import pytest

from kernelmatrix._build.builder import build
from kernelmatrix._devices.cuda import argument_bytes
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from support.devices import MISBEHAVING


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_a_cubin_gives_the_size_of_each_kernels_arguments():
    request = Request(operation=str(MISBEHAVING), target=["sm90"], only=["*none", "*wild"])
    built = build(select(request).instances, jobs=1).built.values()
    assert [argument_bytes(each.code.image)[each.code.symbol] for each in built] == [8 + 8 + 4] * 2
