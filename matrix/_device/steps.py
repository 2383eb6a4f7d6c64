"""The launches of one case, each with its kernel and its arguments."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from kernelmatrix._device.arguments import Packed, pack
from kernelmatrix._device.emulator.module import Packet
from kernelmatrix._device.regions import place_tensors
from kernelmatrix._model.findings import KernelFault
from kernelmatrix._model.launch import (
    DEFAULT_KERNEL,
    Kernel,
    Launch,
    Launches,
    Tensor,
    each_launch,
    is_empty,
    pointers,
    three_axes,
    workspaces,
)

#: What a workspace holds at first: NaN in every float format that has it so, and -1 in every integer.
_UNINITIALISED = 0xFF


class Step(NamedTuple):
    launch: Launch
    kernel: Kernel
    arguments: Packed
    #: Such as "launch 2 of 3, scatter<float>". Empty for a case's only launch.
    label: str


def steps_of(code: Sequence[Kernel], launches: Launches) -> list[Step]:
    """Without those that launch nothing."""
    kernels, steps = {kernel.name: kernel for kernel in code}, []
    launches = each_launch(launches)
    for number, launch in enumerate(launches, 1):
        if is_empty(launch):
            continue
        name = launch.kernel or DEFAULT_KERNEL
        if name not in kernels:
            raise ValueError(
                f'the kernel "{name}" was not built, as launch() did not name it when it was asked before the build'
            )
        label = f"launch {number} of {len(launches)}{name and ', '}{name}" if len(launches) > 1 else ""
        with labelled(label):
            steps.append(Step(launch, kernels[name], pack(kernels[name], launch.args), label))
    return steps


class Prepared:
    """What the launches have in common on every input. Packing costs as much as a small kernel does."""

    def __init__(self, kernels: Sequence[Kernel], launches: Launches) -> None:
        self.kernels, self.launches, self.steps = kernels, launches, steps_of(kernels, launches)
        self._misaligned = {name: pointer.misalign for name, pointer in pointers(launches).items()}
        self._has_workspaces = bool(workspaces(launches))
        self._shapes = [(three_axes(step.launch.grid), three_axes(step.launch.block)) for step in self.steps]
        #: The addresses of the last tensors, and each step's arguments with them.
        self._placed: tuple[Mapping[str, int] | None, list[bytes]] = None, []

    def with_workspaces(self, tensors: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        return with_workspaces(self.launches, tensors) if self._has_workspaces else tensors

    def packets(self, tensors: Mapping[str, Tensor]) -> Iterator[tuple[Step, Packet]]:
        """For the emulator."""
        addresses, regions = place_tensors(tensors, self._misaligned, lasting=len(self.steps) > 1)
        if (placed := self._placed)[0] != addresses:
            self._placed = placed = addresses, [step.arguments.at(addresses) for step in self.steps]
        for step, (grid, block), arguments in zip(self.steps, self._shapes, placed[1], strict=True):
            lds, more = int(step.launch.lds), step is not self.steps[-1]
            yield step, Packet(step.kernel.symbol, grid, block, arguments, regions, lds, more_follow=more)


@contextmanager
def labelled(label: str) -> Iterator[None]:
    """Makes a fault say which launch it is of."""
    try:
        yield
    except KernelFault as fault:
        if label:
            fault.args = (f"{label}: {fault}",)
        raise


def with_workspaces(launches: Launches, tensors: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    sizes = {name: size for name, size in workspaces(launches).items() if name not in tensors}
    if not sizes:
        return tensors
    fresh = {
        name: Tensor(np.full(size, _UNINITIALISED, np.uint8), "workspace") for name, size in sizes.items()
    }
    return {**fresh, **tensors}
