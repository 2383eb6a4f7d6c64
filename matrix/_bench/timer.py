"""Timing on a GPU: device events, warm-up and a cold L2, the same for our kernels and for anyone's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from kernelmatrix._build.builder import build_source
from kernelmatrix._build.fingerprint import take_fingerprint
from kernelmatrix._build.recipe import recipe_of
from kernelmatrix._device.gpus.gpu import BoundKernel, Gpu
from kernelmatrix._device.steps import steps_of
from kernelmatrix._model.targets import find_target
from kernelmatrix.operation import Launch, Pointer

#: Twice the largest cache of any target. Reading it also takes so long that the host stays ahead of the GPU,
#: so that no time of the host's falls between two events.
_EVICTED_BYTES = 512 << 20
_THREADS, _LOADS = 256, 4
_WARM_UPS, _MOST_REPEATS = 3, 25
#: A slow kernel gets fewer repeats.
_SECONDS_EACH = 0.5


class Timer:
    """Gives median seconds. Whatever is timed must launch on `stream`. `open_timer` makes one."""

    def __init__(self, gpu: Gpu, stream: int, evict: Callable[[], object]) -> None:
        self._gpu, self._stream, self._evict = gpu, stream, evict

    def time(self, launch: Callable[[], object]) -> float:
        run = partial(self._gpu.time, launch, self._stream, before=self._evict)
        guess = min(run(repeats=_WARM_UPS))
        return median(run(repeats=max(min(_MOST_REPEATS, int(_SECONDS_EACH / (guess + 1e-9))), _WARM_UPS)))

    def copy(self, nbytes: int) -> float:
        """The floor: a device copy that reads and writes `nbytes` in all."""
        half = max(nbytes // 2, 1)
        with self._gpu.allocated(half) as source, self._gpu.allocated(half) as to:
            return self.time(partial(self._gpu.driver.copy, to, source, half, self._stream))


@contextmanager
def open_timer(gpu: Gpu, stream: int = 0) -> Iterator[Timer]:
    name = f"evict<{_THREADS}, {_LOADS}>"
    recipe = recipe_of(Path(__file__).with_name("evict.hip"), find_target(gpu.card.arch))
    code = build_source(take_fingerprint(recipe), [name]).kernels
    step = 16 * _THREADS * _LOADS
    grid = min(_EVICTED_BYTES, gpu.free_memory() // 16) // step + 1
    kernel = BoundKernel(
        gpu, steps_of(code, Launch(kernel=name, grid=grid, block=_THREADS, args=[Pointer("data")]))
    )
    with gpu.allocated(grid * step) as address:
        yield Timer(gpu, stream, partial(kernel, {"data": address}, stream))
