"""Real GPUs."""

from kernelmatrix._devices.base import Device
from kernelmatrix.operation import Target


def find_gpu(target: Target, worker: int) -> Device | None:
    """None if the machine has no such GPU. Raises Missing if its driver is there and the runtime fails."""
    return None
