"""Devices that execute code objects, and the choice between them."""

from kernelmatrix._devices.base import Device
from kernelmatrix._devices.emulator import EmulatorDevice
from kernelmatrix._devices.gpu import find_gpu
from kernelmatrix._errors import Missing
from kernelmatrix._model.results import EMULATOR
from kernelmatrix.operation import Target


def open_device(target: Target, choice: str = "auto", *, worker: int = 0, sanitize: bool = True) -> Device:
    """`auto` takes a matching GPU, else the emulator. Workers are spread over the matching GPUs."""
    if choice != EMULATOR and (gpu := find_gpu(target, worker)):
        return gpu
    if target.vendor != "amd":
        raise Missing(
            f"{target.name} needs its GPU, {'as' if choice == EMULATOR else 'and none was found:'} the emulator "
            f"runs AMD targets only. `kernelmatrix build --target {target.name}` compiles without one."
        )
    if choice == "gpu":
        raise Missing(f"no {target.name} GPU was found. `--device emulator` runs the same code without one.")
    return EmulatorDevice(sanitize=sanitize)
