"""One launch of a Triton kernel, with every check."""

import linecache
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from kernelmatrix._code.amdgpu import Image
from kernelmatrix._device.context import Context, Loaded
from kernelmatrix._device.emulator.module import Packet
from kernelmatrix._model.findings import Finding, is_users
from kernelmatrix._suites.pytest.torch_cuda.storages import torch
from kernelmatrix._suites.pytest.triton.arguments import Argument, flattened, may_carry_pointers, pack
from kernelmatrix._suites.pytest.triton.memory import element_in_words, region_at, regions_of

_allocation: Any = import_module("triton.runtime._allocation")


class Function(NamedTuple):
    name: str
    loaded: Loaded


def context_for(target: str) -> Context:
    """Triton's driver outlasts the run of pytest."""
    return Context.active or Context(target)


def load(target: str, name: str, image: bytes) -> Function:
    sources = map(Path, filter(is_users, Image(image).lines.files()))
    return Function(name, context_for(target).load(image, sources))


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
                self._launch(function, grid, arguments)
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

    def _launch(self, function: Function, grid: tuple[int, int, int], arguments: Sequence[Argument]) -> None:
        __tracebackhide__ = True
        metadata, module, (data, tensors) = self._metadata, function.loaded.module, pack(arguments)

        def swaps_words() -> bool:
            return module.swaps_words

        packet = Packet(
            function.name,
            grid,
            (metadata.num_warps * metadata.warp_size, 1, 1),
            data,
            regions_of(tensors, swaps_words, partial(may_carry_pointers, arguments)),
            lds=metadata.shared,
            cooperative=metadata.launch_cooperative_grid,
            spare_reads=True,  # where a block is smaller than the workgroup, every wave loads and one stores
            find_region=partial(region_at, swaps_words=swaps_words),
        )
        context_for(module.image.target).launch(
            function.loaded, packet, refine=partial(_in_tritons_terms, tensors)
        )


def _in_tritons_terms(tensors: Mapping[str, Any], finding: Finding) -> Finding:
    path, _, line = (finding.at.line if finding.at else "").rpartition(":")
    return replace(
        finding,
        # Triton's descriptors take in 2 GiB, and it switches a lane off with an offset that gets no report.
        warns=finding.warns and finding.check != "buffer-range",
        memory=element_in_words(finding, tensors) or finding.memory,
        details={**finding.details, "code": linecache.getline(path, int(line)).strip() if line else ""},
    )
