"""The emulator as a device."""

import time
from collections.abc import Callable, Mapping
from functools import lru_cache, partial

from kernelmatrix import _emulator
from kernelmatrix._devices.base import DEFAULT_TIMEOUT, KernelFault, Tensor
from kernelmatrix._devices.steps import Step, labelled, steps_of, with_workspaces
from kernelmatrix._emulator import LaunchProfile, Region, bitmap
from kernelmatrix._model.launch import CodeObject, Kernel, Launches, pointers, three_axes
from kernelmatrix._model.results import EMULATOR
from kernelmatrix._model.strides import bytes_of, gaps_of, memory_of
from kernelmatrix._native import emulator

MAX_BYTES = 1 << 28
MAX_WORK = 1 << 31

_FIRST_ADDRESS = 0x7000_0000_0000
#: So far apart that no 32-bit offset from one tensor lands in the next.
_SPACING = 1 << 36


@lru_cache(maxsize=64)
def _load(image: bytes) -> _emulator.CodeObject:
    return emulator().load(image)


class _Prepared:
    """A case launches alike on each of its inputs, and packing costs as much as a small kernel does."""

    def __init__(self, code: CodeObject, launches: Launches) -> None:
        self.code, self.launches = code, launches
        self.steps = steps_of(code, launches)
        self.misaligned = {name: pointer.misalign for name, pointer in pointers(launches).items()}


class EmulatorDevice:
    name = EMULATOR
    default_timeout = DEFAULT_TIMEOUT

    def __init__(self, *, sanitize: bool = True, go_on: bool = False, reordered: bool = False) -> None:
        """With `go_on`, a launch runs on after a sanitizer's report. `reordered` is --strict's schedule."""
        self._sanitize, self._go_on, self._reordered = sanitize, go_on, reordered
        #: Those of the last run.
        self.warnings: list[_emulator.Fault] = []
        #: If it is set, it is told what each launch's instructions did.
        self.on_profile: Callable[[Kernel, LaunchProfile], object] | None = None
        self._last: _Prepared | None = None

    def prepare(self) -> None:
        emulator()

    def too_large(self, nbytes: int, work: int) -> str | None:
        if nbytes > MAX_BYTES:
            return f"its tensors take {nbytes:,} bytes, over the emulator's limit of {MAX_BYTES:,}"
        if work > MAX_WORK:
            return f"it takes {work:,} element operations, over the emulator's limit of {MAX_WORK:,}"
        return None

    def run(
        self,
        code: CodeObject,
        launches: Launches,
        tensors: Mapping[str, Tensor],
        time_limit: float | None = None,
    ) -> None:
        self.warnings = []
        prepared = self._last
        if not prepared or prepared.launches is not launches or prepared.code is not code:
            prepared = self._last = _Prepared(code, launches)
        steps, deadline = prepared.steps, time.monotonic() + (time_limit or DEFAULT_TIMEOUT)
        regions: list[Region] = []
        addresses = {}
        for name, tensor in with_workspaces(launches, tensors).items():
            if name in prepared.misaligned or tensor.access == "workspace":
                start = _FIRST_ADDRESS + len(regions) * _SPACING
                addresses[name] = start + prepared.misaligned.get(name, 0) * tensor.array.itemsize
                regions.append(_region(name, addresses[name], tensor, lasting=len(steps) > 1))
        faults = []
        for step in steps:
            try:
                with labelled(step.label):
                    self._launch(step, addresses, regions, deadline, is_last=step is steps[-1])
            except KernelFault as fault:
                faults += [fault, *fault._later]
                faults[0]._later, faults[0]._finished = faults[1:], fault._finished
                if not (self._go_on and fault._finished):
                    break
        if faults:
            raise faults[0]

    def _launch(
        self,
        step: Step,
        addresses: Mapping[str, int],
        regions: list[Region],
        deadline: float,
        *,
        is_last: bool,
    ) -> None:
        try:
            _load(step.kernel.image).launch(
                step.kernel.symbol,
                three_axes(step.launch.grid),
                three_axes(step.launch.block),
                step.arguments.at(addresses),
                regions,
                dynamic_lds=step.launch.lds,
                sanitize=self._sanitize,
                go_on=self._go_on,
                reordered=self._reordered,
                more_follow=not is_last,
                warn=lambda warning: self.warnings.append(_named(warning, step)),
                profile=self.on_profile and partial(self.on_profile, step.kernel),
                time_limit=max(deadline - time.monotonic(), 1e-3),
            )
        except _emulator.Fault as fault:
            first, *later = (
                KernelFault(each.kind, str(_named(each, step))) for each in (fault, *fault.later)
            )
            first._later, first._finished = later, fault.finished
            raise first from None
        except _emulator.BadCodeObject as error:
            raise KernelFault("bad-code-object", str(error)) from None


def _named(fault: _emulator.Fault, step: Step) -> _emulator.Fault:
    """With the kernel as its launch names it."""
    fault.kernel = step.kernel.name or fault.kernel
    return fault


def _region(name: str, address: int, tensor: Tensor, *, lasting: bool) -> Region:
    """`address` is the first element's. A `lasting` one remembers from launch to launch what has been written."""
    array, access, optional_elements = tensor
    memory, first = memory_of(array)
    if access == "workspace":
        return Region(name, address, memory, "readwrite", is_workspace=True, known=bitmap(memory.size))
    region = Region(name, address - first, memory, access)
    if lasting and access == "write":
        region = region._replace(known=bitmap(memory.size))
    if (gaps := gaps_of(array)) is not None:
        region = region._replace(gaps=bitmap(memory.size, gaps), optional=bitmap(memory.size, gaps))
        if access != "write":
            region = region._replace(known=bitmap(memory.size, ~gaps))
    if optional_elements is not None:
        region = region._replace(optional=bitmap(memory.size, ~bytes_of(array, ~optional_elements)))
    return region
