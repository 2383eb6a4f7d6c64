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


class _Placed:
    """A launch with an address for each of its tensors."""

    def __init__(self, launch: Launch, tensors: Mapping[str, Tensor], itemsizes: list[int]) -> None:
        self.launch, self.itemsizes = launch, itemsizes
        self.addresses = {
            name: _FIRST_ADDRESS + n * _SPACING + pointer.misalign * tensors[name].array.itemsize
            for n, (name, pointer) in enumerate(pointers(launch).items())
        }
        self.grid, self.block = three_axes(launch.grid), three_axes(launch.block)
        self.arguments = pack_args(launch, self.addresses)


class EmulatorDevice:
    name = EMULATOR
    default_timeout = DEFAULT_TIMEOUT

    def __init__(self, *, sanitize: bool = True, go_on: bool = False, reordered: bool = False) -> None:
        """With `go_on`, a launch runs on after a sanitizer's report. `reordered` is --strict's schedule."""
        self._sanitize, self._go_on, self._reordered = sanitize, go_on, reordered
        #: Those of the last launch.
        self.warnings: list[_emulator.Fault] = []
        self._last: _Placed | None = None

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
        itemsizes = [tensor.array.itemsize for tensor in tensors.values()]
        placed = self._last
        # A case launches alike on each of its inputs, and packing costs as much as a small kernel does.
        if not placed or placed.launch is not launch or placed.itemsizes != itemsizes:
            placed = self._last = _Placed(launch, tensors, itemsizes)
        regions = [
            _emulator.Region(name, address, tensors[name].array.ravel().view(np.uint8), tensors[name].access)
            for name, address in placed.addresses.items()
        ]
        self.warnings = []
        try:
            return _load(code.image).launch(
                code.symbol,
                placed.grid,
                placed.block,
                placed.arguments,
                regions,
                dynamic_lds=launch.lds,
                sanitize=self._sanitize,
                go_on=self._go_on,
                reordered=self._reordered,
                warn=self.warnings.append,
                time_limit=time_limit or DEFAULT_TIMEOUT,
            )
        except _emulator.Fault as fault:
            later = [KernelFault(other.kind, str(other)) for other in fault.later]
            raise KernelFault(fault.kind, str(fault), later=later, finished=fault.finished) from None
        except _emulator.BadCodeObject as error:
            raise KernelFault("bad-code-object", str(error)) from None
