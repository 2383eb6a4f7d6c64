"""One launch of a Triton kernel, with every check."""

import linecache
from collections.abc import Mapping
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from kernelmatrix._devices.base import KernelFault
from kernelmatrix._emulator import Fault, read_kernels
from kernelmatrix._emulator.errors import INLINED
from kernelmatrix._model.checks import NO_VERDICT, TIMEOUT
from kernelmatrix._native import emulator
from kernelmatrix._programs.watch import NoVerdict, Watch
from kernelmatrix._torch_cuda.storages import torch
from kernelmatrix._triton.arguments import Argument, flattened, pack
from kernelmatrix._triton.memory import element_in_words, regions_of

_allocation: Any = import_module("triton.runtime._allocation")


class Function:
    """A loaded kernel."""

    def __init__(self, name: str, image: bytes) -> None:
        self.name, self.image = name, image
        self.code, self.info = emulator().load(image), read_kernels(image)[name]

    @cached_property
    def swaps_words(self) -> bool:
        """An atomic on fewer than 32 bits is a compare-and-swap of the whole word around its element."""
        return any("cmpswap" in text for text in self.code.instructions())


class Launcher:
    """Triton makes one for each compiled kernel, and calls it to launch."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._metadata = metadata
        self._parameters = [
            (key if isinstance(key, str) else f"argument {key + 1}", kind)
            for key, kind in source.signature.items()
        ]

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        function: Function,
        packed_metadata: object,
        launch_metadata: object,
        enter_hook: Any,
        exit_hook: Any,
        *values: Any,
    ) -> None:
        __tracebackhide__ = True
        if len(values) != len(self._parameters):
            raise TypeError(f"{function.name} takes {len(self._parameters)} arguments, and got {len(values)}")
        grid = int(x), int(y), int(z)
        arguments = [
            argument
            for (name, kind), value in zip(self._parameters, values, strict=True)
            for argument in flattened(name, kind, value)
        ]
        arguments += [
            self._scratch(kind, grid[0] * grid[1] * grid[2], stream) for kind in ("global", "profile")
        ]
        if enter_hook:
            enter_hook(launch_metadata)
        if all(grid):
            with torch._C.DisableTorchFunction():
                self._launch(function, grid, *pack(arguments))
        if exit_hook:
            exit_hook(launch_metadata)

    def _scratch(self, kind: str, programs: int, stream: int) -> Argument:
        memory = None
        if size := getattr(self._metadata, f"{kind}_scratch_size", 0):
            allocator = _allocation._allocator if kind == "global" else _allocation._profile_allocator
            memory = allocator.get()(
                programs * size, getattr(self._metadata, f"{kind}_scratch_align"), stream
            )
        return Argument(f"Triton's {kind} scratch", "*", memory)

    def _launch(
        self, function: Function, grid: tuple[int, int, int], data: bytes, tensors: Mapping[str, Any]
    ) -> None:
        __tracebackhide__ = True
        watch, metadata = Watch.active, self._metadata
        assert watch
        reports: list[Fault] = []
        watch.record.add_launch(function.name, function.info)
        try:
            function.code.launch(
                function.name,
                grid,
                (metadata.num_warps * metadata.warp_size, 1, 1),
                data,
                regions_of(tensors, lambda: function.swaps_words, strict=watch.strict),
                dynamic_lds=metadata.shared,
                cooperative=metadata.launch_cooperative_grid,
                reordered=watch.strict,
                spare_reads=True,  # where a block is smaller than the workgroup, every wave loads and one stores
                time_limit=watch.timeout,
                warn=reports.append,
                profile=partial(watch.profile.add, function.image, function.name) if watch.profile else None,
            )
        except Fault as fault:
            reports.append(fault)
        for report in reports:
            # Triton's descriptors take in 2 GiB, and it switches a lane off with an offset that gets no report.
            report.is_warning &= report.kind != "buffer-range" and not watch.strict
            report.place = element_in_words(report, tensors) or report.place
            report.calls = {"code": _text_of(report.source or "")}
            if report.kind == TIMEOUT:
                report.message = (
                    f"the launch did not end in {watch.timeout:g} seconds. --km-timeout gives it more"
                )
            watch.record.add_fault(report)
        if first := next((report for report in reports if not report.is_warning), None):
            text = f"{first}\n  ran on: the emulator for {watch.target}"
            raise NoVerdict(text) if first.kind in NO_VERDICT else KernelFault(first.kind, text)


def _text_of(source: str) -> str:
    """The innermost line that is not Triton's own."""
    places = [place.rpartition(":") for place in source.split(INLINED) if place]
    users = [place for place in places if "/triton/language/" not in place[0]] or places
    return linecache.getline(users[0][0], int(users[0][2])).strip() if users else ""
