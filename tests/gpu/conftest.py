import pytest

from kernelmatrix._device.gpus.gpu import find_gpu
from kernelmatrix._model.targets import TARGETS


@pytest.fixture(autouse=True)
def gpu():
    found = next(filter(None, map(find_gpu, TARGETS.values())), None)
    return found or pytest.skip(f"needs a GPU: {', '.join(TARGETS)}")
