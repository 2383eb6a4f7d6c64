"""The emulator as a device."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from kernelmatrix import _emulator
from kernelmatrix._devices.base import DEFAULT_TIMEOUT, KernelFault, Tensor
from kernelmatrix._model.launch import CodeObject, Launch, pack_args, pointers, three_axes
from kernelmatrix._model.results import EMULATOR
from kernelmatrix._native import emulator

MAX_BYTES = 1 << 28
MAX_WORK = 1 << 31

_FIRST_ADDRESS = 0x7000_0000_0000
#: So far apart that no 32-bit offset from one tensor lands in the next.
_SPACING = 1 << 36


@lru_cache(maxsize=64)
def _load(image: bytes) -> _emulator.CodeObject:
    return emulator().load(image)


class EmulatorDevice:
    name = EMULATOR
    default_timeout = DEFAULT_TIMEOUT

    def __init__(self, *, sanitize: bool = True, go_on: bool = False) -> None:
        """With `go_on`, a launch runs on after a sanitizer's report."""
        self._sanitize, self._go_on = sanitize, go_on

    def prepare(self) -> None:
        emulator()

    def too_large(self, nbytes: int, work: int) -> str | None:
        if nbytes > MAX_BYTES:
            return f"its tensors take {nbytes:,} bytes, over the emulator's limit of {MAX_BYTES:,}"
        if work > MAX_WORK:
            return f"it takes {work:,} element operations, over the emulator's limit of {MAX_WORK:,}"
        return None

    def run(
        self, code: CodeObject, launch: Launch, tensors: Mapping[str, Tensor], time_limit: float | None = None
    ) -> _emulator.Counts:
        regions = []
        for n, (name, pointer) in enumerate(pointers(launch).items()):
            tensor = tensors[name]
            address = _FIRST_ADDRESS + n * _SPACING + pointer.misalign * tensor.array.itemsize
            regions.append(
                _emulator.Region(name, address, tensor.array.reshape(-1).view(np.uint8), tensor.access)
            )
        try:
            return _load(code.image).launch(
                code.symbol,
                three_axes(launch.grid),
                three_axes(launch.block),
                pack_args(launch, {region.name: region.address for region in regions}),
                regions,
                dynamic_lds=launch.lds,
                sanitize=self._sanitize,
                go_on=self._go_on,
                time_limit=time_limit or DEFAULT_TIMEOUT,
            )
        except _emulator.Fault as fault:
            later = [KernelFault(other.kind, str(other)) for other in fault.later]
            raise KernelFault(fault.kind, str(fault), later=later, finished=fault.finished) from None
        except _emulator.BadCodeObject as error:
            raise KernelFault("bad-code-object", str(error)) from None
