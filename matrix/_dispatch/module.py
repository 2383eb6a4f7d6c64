"""A compiled source, its kernels, and their launches."""

import itertools
import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NoReturn

from kernelmatrix._base.errors import UsageError, not_one_of
from kernelmatrix._build.builder import build_source
from kernelmatrix._build.fingerprint import take_fingerprint
from kernelmatrix._build.flags import anchored
from kernelmatrix._build.headers import reachable_files
from kernelmatrix._build.messages import with_cure
from kernelmatrix._build.recipe import BOUNDS_CHECKS, CompileError, folders_of, recipe_of
from kernelmatrix._code.files import images_in
from kernelmatrix._code.names import demangled, signature_of, symbols_named
from kernelmatrix._device.context import DEVICE_CHOICES, Context, Loaded
from kernelmatrix._device.journal import context_for_call, enclosing_context
from kernelmatrix._dispatch.arrays import check_element_types, place_arrays
from kernelmatrix._model.launch import Kernel, Launch, is_empty
from kernelmatrix._model.targets import DEFAULT_TARGET, Target, compiled_with, find_target
from kernelmatrix._ops.mistakes import launch_mistakes

_serial_numbers = itertools.count()


class KernelWarning(UserWarning):
    """What `kernelmatrix test` reports as a warning. The launch ran to its end."""


def compile(
    source: str | os.PathLike[str],
    *,
    target: str | None = None,
    flags: Sequence[str] = (),
    toolchain: Literal["hip"] | None = None,
    device: Literal["auto", "gpu", "emulator"] = "auto",
) -> "Module":
    """Compile a file of HIP. `module["lib::bump<float, 3>"][grid, block](x, 2)` then launches one of its kernels.

    The default target is that of `pytest --km-target` or `kernelmatrix run`, else gfx942.
    Raises CompileError with the compiler's message.
    """
    if toolchain not in (None, "hip"):
        raise UsageError(f"toolchain {not_one_of(toolchain, ['hip', None])}")
    if device not in DEVICE_CHOICES:
        raise UsageError(f"device {not_one_of(device, DEVICE_CHOICES)}")
    if isinstance(flags, str):
        raise UsageError(f'flags takes a list, such as ["{flags}"].')
    if "\n" in os.fspath(source):
        raise UsageError("compile() takes the path of a source. Write this text to a file.")
    outer, flags = enclosing_context(), anchored(flags, Path.cwd())
    chosen = compiled_with(find_target(target or (outer.target if outer else DEFAULT_TARGET)), flags)
    return Module(Path(source).absolute(), chosen, flags, toolchain, context_for_call(chosen, device))


class Module:
    """What `compile` returns. Its kernels run on `device`: "emulator", or the GPU's name."""

    def __init__(
        self, source: Path, target: Target, flags: Sequence[str], toolchain: str | None, context: Context
    ) -> None:
        self.target, self.device = target.name, context.name
        self._source, self._flags, self._context = source, flags, context
        checks_bounds = context.checks.strict and not context.gpu
        self._fingerprints = []
        for more in ((), BOUNDS_CHECKS) if checks_bounds else ((),):
            recipe = recipe_of(source, target, (*flags, *more), toolchain)
            try:
                self._fingerprints.append(take_fingerprint(recipe))
            except CompileError as error:
                raise CompileError(with_cure(str(error), recipe)) from None
        self._kernels: dict[str, ModuleKernel] = {}
        # A device loads equal bytes once. These give each module __device__ variables of its own.
        self._own_mark = next(_serial_numbers).to_bytes(8, "little")
        #: The variables last as long as these are held.
        self._loaded: list[Loaded] = []
        self._images = [build_source(each).image for each in self._fingerprints]
        self._symbols = images_in(self._images[0])[0].kernels

    def __repr__(self) -> str:
        return f"<{self._source} for {self.target}, on the {self.device}>"

    def __getitem__(self, name: str) -> "ModuleKernel":
        """The kernel of that C++ name. A template is compiled now. A wrong name raises CompileError."""
        if not isinstance(name, str) or not name:
            raise TypeError(
                f'a module takes the name of a kernel, as in module["scale"][grid, block], not {name!r}'
            )
        if name not in self._kernels:
            self._kernels[name] = ModuleKernel(self._context, self._load(name), self._loaded)
        return self._kernels[name]

    def _load(self, name: str) -> Kernel:
        """Those that the source defines by itself run from one image, so that they share its variables."""
        found, images = symbols_named(name, self._symbols), self._images
        if len(found) == 1 and (types := signature_of(demangled(found[0])).types) is not None:
            kernel = Kernel(name, b"", found[0], types)
        else:
            builds = [build_source(each, [name]) for each in self._fingerprints]
            [kernel] = builds[0].kernels
            images = images if kernel.symbol in self._symbols else [each.image for each in builds]
        image, *bounded = images = [each + self._own_mark for each in images]
        sources, folders = reachable_files(self._source, self._flags), folders_of(self._source, self._flags)
        self._loaded += [
            self._context.load(each, sources, folders) for each in images if not self._context.gpu
        ]
        return kernel._replace(image=image, bounded=next(iter(bounded), None))


class ModuleKernel:
    def __init__(self, context: Context, kernel: Kernel, loaded: Sequence[Loaded]) -> None:
        self._context, self._kernel, self._code, self._loaded = context, kernel, [kernel], loaded

    def __getitem__(self, shape: tuple[Any, ...]) -> Callable[..., None]:
        """`[grid, block]`, or `[grid, block, lds]` with the bytes of dynamic LDS."""
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise TypeError(
                f"a launch is kernel[grid, block](...) or kernel[grid, block, lds](...), not [{shape!r}]"
            )
        return partial(self._launch, dict(zip(("grid", "block", "lds"), shape, strict=False)))

    def __call__(self, *_: Any) -> NoReturn:
        raise TypeError("a launch needs its shape: kernel[grid, block](...)")

    def _launch(self, shape: dict[str, Any], *given: Any) -> None:
        __tracebackhide__ = True
        args, tensors = place_arrays(given)
        launch = Launch(kernel=self._kernel.name, args=args, **shape)
        if mistake := next(launch_mistakes(launch), None):
            raise TypeError(f"the launch {mistake}")
        if is_empty(launch):
            raise ValueError(f"a grid of {launch.grid} would run nothing")
        check_element_types(self._kernel, given)
        for finding in self._context.run(self._code, launch, tensors):
            if not enclosing_context():  # whose results have it
                warnings.warn(finding.reason, KernelWarning, stacklevel=2)
