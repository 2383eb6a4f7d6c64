"""A compiled source, its kernels, and their launches."""

import itertools
import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NoReturn

from kernelmatrix._binaries.files import images_in
from kernelmatrix._binaries.names import demangled, signature_of, symbols_named
from kernelmatrix._build.builder import build, take_fingerprints
from kernelmatrix._build.flags import anchored
from kernelmatrix._build.recipe import CompileError, source_folders
from kernelmatrix._build.units import Unit
from kernelmatrix._devices import open_device
from kernelmatrix._devices.base import DEVICE_CHOICES, Device, KernelFault
from kernelmatrix._devices.emulator import EmulatorDevice
from kernelmatrix._emulator import Fault, LaunchProfile, read_kernels
from kernelmatrix._errors import UsageError, not_one_of
from kernelmatrix._model.checks import NO_VERDICT
from kernelmatrix._model.launch import CodeObject, Kernel, Kernels, Launch, is_empty, kernels_in
from kernelmatrix._model.operation import Unchecked, make_instance
from kernelmatrix._model.targets import DEFAULT_TARGET, find_target
from kernelmatrix._module.arrays import check_element_types, place_arrays
from kernelmatrix._ops.mistakes import launch_mistakes
from kernelmatrix._programs.watch import Watch
from kernelmatrix.operation import Operation, Problem

_serial_numbers = itertools.count()


class KernelWarning(UserWarning):
    """What `kernelmatrix test` reports as a warning. The launch ran to its end."""


class _Source(Unchecked[Problem]):
    name = "source"
    axes = ()


def compile(
    source: str | os.PathLike[str],
    *,
    target: str | None = None,
    flags: Sequence[str] = (),
    toolchain: Literal["hip"] | None = None,
    device: Literal["auto", "gpu", "emulator"] = "auto",
) -> "Module":
    """Compile a file of HIP. `module["lib::bump<float, 3>"][grid, block](x, 2)` then launches one of its kernels.

    The default target is that of `pytest --km-target`, else gfx942. Raises CompileError with the compiler's message.
    """
    if toolchain not in (None, "hip"):
        raise UsageError(f"toolchain {not_one_of(toolchain, ['hip', None])}")
    if device not in DEVICE_CHOICES:
        raise UsageError(f"device {not_one_of(device, DEVICE_CHOICES)}")
    if isinstance(flags, str):
        raise UsageError(f'flags takes a list, such as ["{flags}"].')
    if "\n" in os.fspath(source):
        raise UsageError("compile() takes the path of a source. Write this text to a file.")
    operation = _Source()
    operation.source, operation.toolchain = Path(source).absolute(), toolchain
    operation.flags = anchored(flags, Path.cwd())
    return Module(operation, target or (Watch.active.target if Watch.active else DEFAULT_TARGET), device)


class Module:
    """What `compile` returns. Its kernels run on `device`: "emulator", or the GPU's name."""

    def __init__(self, operation: Operation[Any], target: str, device: str) -> None:
        self._instance = make_instance(operation, find_target(target), {})
        watch = Watch.active
        self._watch = watch if watch and watch.target == self._instance.target.name else None
        if self._watch and device != "gpu":
            self._device: Device = _watched_device(self._watch, source_folders(self._instance))
        else:
            self._device, self._watch = open_device(self._instance.target, device), None
        self.target, self.device = self._instance.target.name, self._device.name
        self._fingerprints = take_fingerprints([self._instance])
        self._kernels: dict[str, ModuleKernel] = {}
        # Devices load an image once. These bytes give each module __device__ variables of its own.
        self._own_mark = next(_serial_numbers).to_bytes(8, "little")
        self._image = self._build().image
        self._symbols = images_in(self._image)[0].kernels

    def __repr__(self) -> str:
        return f"<{self._instance.operation.source} for {self.target}, on the {self.device}>"

    def __getitem__(self, name: str) -> "ModuleKernel":
        """The kernel of that C++ name. A template is compiled now. A wrong name raises CompileError."""
        if not isinstance(name, str) or not name:
            raise TypeError(
                f'a module takes the name of a kernel, as in module["scale"][grid, block], not {name!r}'
            )
        if name not in self._kernels:
            kernel = self._find(name)
            self._kernels[name] = ModuleKernel(
                self._device, kernel._replace(image=kernel.image + self._own_mark), self._watch
            )
        return self._kernels[name]

    def _find(self, name: str) -> Kernel:
        """Those that the source defines by itself run from one image, so that they share its variables."""
        found = symbols_named(name, self._symbols)
        if len(found) == 1 and (types := signature_of(demangled(found[0])).types) is not None:
            return Kernel(name, self._image, found[0], types)
        [kernel] = kernels_in(self._build(name))
        return kernel._replace(image=self._image) if kernel.symbol in self._symbols else kernel

    def _build(self, *kernels: str) -> CodeObject:
        result = build([Unit(self._instance, kernels)], jobs=1, fingerprints=self._fingerprints)
        if result.failed:
            raise CompileError(result.failed[self._instance])
        return result.built[self._instance].code


def _watched_device(watch: Watch, folders: Sequence[Path]) -> EmulatorDevice:
    def count(kernel: Kernel, launch: LaunchProfile) -> None:
        assert watch.profile
        watch.profile.add(kernel.image, kernel.symbol, launch)
        watch.batches[kernel.image] = folders

    device = EmulatorDevice(reordered=watch.strict)
    device.on_profile = count if watch.profile else None
    return device


class ModuleKernel:
    def __init__(self, device: Device, kernel: Kernel, watch: Watch | None) -> None:
        self._device, self._kernel, self._code = device, kernel, Kernels.of([kernel])
        self._watch, self._info = watch, read_kernels(kernel.image)[kernel.symbol] if watch else None

    def __getitem__(self, shape: tuple[Any, ...]) -> Callable[..., None]:
        """`[grid, block]`, or `[grid, block, lds]` with the bytes of dynamic LDS."""
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise TypeError(
                f"a launch is kernel[grid, block](...) or kernel[grid, block, lds](...), not [{shape!r}]"
            )
        return partial(self._launch, dict(zip(("grid", "block", "lds"), shape, strict=False)))

    def __call__(self, *_: Any) -> NoReturn:
        raise TypeError("a launch needs its shape: kernel[grid, block](...)")

    @property
    def _warnings(self) -> Sequence[Fault]:
        return self._device.warnings if isinstance(self._device, EmulatorDevice) else ()

    def _launch(self, shape: dict[str, Any], *given: Any) -> None:
        __tracebackhide__ = True
        args, tensors = place_arrays(given)
        launch = Launch(kernel=self._kernel.name, args=args, **shape)
        if mistake := next(launch_mistakes(launch), None):
            raise TypeError(f"the launch {mistake}")
        if is_empty(launch):
            raise ValueError(f"a grid of {launch.grid} would run nothing")
        check_element_types(self._kernel, given)
        watch = self._watch
        if watch and self._info:
            watch.record.add_launch(self._kernel.symbol, self._info)
        try:
            self._device.run(self._code, launch, tensors, watch.timeout if watch else None)
        except KernelFault as fault:
            if watch and fault.check in NO_VERDICT:
                watch.record.add_error(fault.check, str(fault).removeprefix(f"{fault.check}: "))
            for warning in self._warnings:
                fault.add_note(f"  the launch also has a warning: {warning}")
            fault.add_note(f"  ran on: the {self._device.name}")
            raise fault.with_traceback(None) from None
        for warning in self._warnings:
            if watch:
                watch.record.add_fault(warning)
            else:
                warnings.warn(str(warning), KernelWarning, stacklevel=2)
