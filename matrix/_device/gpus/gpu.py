"""Real GPUs: finding them, and one checked run for every vendor."""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from kernelmatrix._base.errors import Missing, UsageError
from kernelmatrix._base.memory import free_host_memory
from kernelmatrix._base.options import DEFAULT_TIMEOUT
from kernelmatrix._device.gpus.arena import Arena
from kernelmatrix._device.gpus.cuda import open_cuda
from kernelmatrix._device.gpus.driver import Arguments, Card, Driver, DriverError, Launcher
from kernelmatrix._device.gpus.hip import open_hip
from kernelmatrix._device.steps import Step, labelled, with_workspaces
from kernelmatrix._model.findings import KernelFault
from kernelmatrix._model.launch import Launches, Tensor, three_axes
from kernelmatrix._model.strides import Bytes
from kernelmatrix._model.targets import Target

#: Data moves through a pinned buffer of this size, so a small case is one copy each way.
STAGING_BYTES = 4 << 20
#: The host keeps the input, the reference with its bounds, and the output: about this many times the tensors.
_HOST_FACTOR = 8
_SPIN_SECONDS = 0.005
_MAX_BOUND = 16

VENDORS = {"nvidia": open_cuda, "amd": open_hip}


@cache
def gpus_of(vendor: str) -> Sequence["Gpu"]:
    """Raises Missing if the vendor's driver is there and its runtime fails."""
    driver = VENDORS[vendor]()
    return [Gpu(driver, card) for card in driver.cards] if driver else []


def find_gpu(target: Target, worker: int = 0) -> "Gpu | None":
    matching = [gpu for gpu in gpus_of(target.vendor) if gpu.card.target_name == target.name]
    return matching[worker % len(matching)] if matching else None


class _BoundStep(NamedTuple):
    launch: Launcher
    #: Its arguments, and for each address among them: its word, whose it is, and the bytes to add to it.
    words: Any
    slots: Sequence[tuple[int, str, int]]


class BoundKernel:
    """A case's launches with their packed arguments. Only the addresses change from call to call."""

    def __init__(self, gpu: "Gpu", steps: Sequence[Step]) -> None:
        self._driver, self._ordinal, self._lock = gpu.driver, gpu.card.ordinal, threading.Lock()
        self._steps = [_bind(gpu, step) for step in steps]

    def __call__(self, addresses: Mapping[str, int], stream: int = 0) -> None:
        """Enqueue all steps, and return at once. `addresses` has the workspaces' too."""
        previous = self._driver.enter(self._ordinal)
        try:
            with self._lock:
                for launch, words, slots in self._steps:
                    for slot, name, offset in slots:
                        words[slot] = addresses[name] + offset
                    launch(stream)
        except DriverError as error:
            raise _cannot_launch(error) from None
        finally:
            self._driver.leave(previous)


def _bind(gpu: "Gpu", step: Step) -> _BoundStep:
    launch, kernel, packed, label = step
    arguments = Arguments(packed.data)
    shape = (*three_axes(launch.grid), *three_axes(launch.block), launch.lds)
    with labelled(label):
        try:
            if not all(0 <= number < 2**32 for number in shape):
                raise DriverError(f"its grid, block and LDS {shape} do not fit 32 bits")
            with gpu.current():
                launcher = gpu.driver.launcher(gpu.module(kernel.image), kernel.symbol, shape, arguments)
        except DriverError as error:
            raise _cannot_launch(error) from None
    slots = [(place // 8, name, offset) for place, name, offset in packed.slots]
    return _BoundStep(launcher, arguments.words, slots)


def _cannot_launch(error: DriverError) -> KernelFault:
    return KernelFault("bad-launch", f"the kernel cannot be launched: {error}")


class Gpu:
    def __init__(self, driver: Driver, card: Card) -> None:
        self.driver, self.card, self.name = driver, card, card.name
        self._timeout = _timeout_setting()
        self.default_timeout = max(DEFAULT_TIMEOUT, 2 * self._timeout)
        self._modules: dict[bytes, Any] = {}
        self._bound: dict[int, tuple[Step, BoundKernel]] = {}
        self._events: list[tuple[Any, Any]] = []
        self._lock = threading.RLock()
        #: The fault after which this process has no GPU any more.
        self.lost: KernelFault | None = None

    @contextmanager
    def current(self) -> Iterator[None]:
        previous = self.driver.enter(self.card.ordinal)
        try:
            yield
        finally:
            self.driver.leave(previous)

    def free_memory(self) -> int:
        try:
            with self.current():
                return self.driver.free_memory()
        except DriverError as error:
            raise Missing(f"the {self.name} cannot be used: {error}.") from None

    def too_large(self, nbytes: int) -> str | None:
        if nbytes <= STAGING_BYTES:
            return None
        if nbytes > 0.95 * self.free_memory():
            return f"its tensors take {nbytes:,} bytes, more than is free on the {self.name}"
        if nbytes * _HOST_FACTOR > free_host_memory():
            return f"its tensors take {nbytes:,} bytes, and the host lacks {_HOST_FACTOR} times that to check them"
        return None

    def module(self, image: bytes) -> Any:
        if image not in self._modules:
            try:
                self._modules[image] = self.driver.load(image)
            except DriverError as error:
                raise KernelFault(
                    "bad-code-object", f"the {self.name} refuses the code object: {error}"
                ) from None
        return self._modules[image]

    def run(
        self, step: Step, launches: Launches, tensors: Mapping[str, Tensor], time_limit: float | None
    ) -> None:
        """One of the launches. Everything comes back after it, so that a stray write is laid to the right one."""
        self._require_alive()
        if id(step) not in self._bound:  # the inputs of one case come in a row, with the same steps
            if len(self._bound) > _MAX_BOUND:
                self._bound.clear()
            self._bound[id(step)] = step, BoundKernel(self, [step._replace(label="")])
        with self.holding(launches, tensors) as addresses:
            self._bound[id(step)][1](addresses)
            if time_limit:
                self._wait(0, time_limit)

    def _require_alive(self) -> None:
        if self.lost:
            raise KernelFault(self.lost.check, f"this process has lost its GPU: {self.lost}")

    @contextmanager
    def holding(self, launches: Launches, tensors: Mapping[str, Tensor]) -> Iterator[Mapping[str, int]]:
        """The tensors' addresses on the GPU. Afterwards outputs come back, and guards and inputs are checked."""
        self._require_alive()
        arena = Arena(launches, with_workspaces(launches, tensors))
        with self._lock, self.current(), self._memory(arena.size) as base:
            pinned, staging = self._staging
            for start in range(0, arena.size, STAGING_BYTES):
                if start:
                    self.wait()
                window = staging[: arena.size - start]
                arena.fill(window, start)
                self.driver.copy(base + start, pinned, window.size, 0)
            try:
                yield {name: base + offset for name, offset in arena.offsets.items()}
            except KernelFault:
                if not self.lost:
                    self.wait()  # the staging buffer is still being read
                raise
            for start, window in self.read(base, arena.size):
                arena.take_back(window, start)

    def read(self, address: int, nbytes: int, stream: int = 0) -> Iterator[tuple[int, Bytes]]:
        """Device memory, a window at a time, once the stream has finished."""
        with self._lock, self.current():
            pinned, staging = self._staging
            for start in range(0, nbytes, STAGING_BYTES):
                window = staging[: nbytes - start]
                with self._faults():
                    self.driver.copy(pinned, address + start, window.size, stream)
                self.wait(stream, 1 + nbytes / 2**30)
                yield start, window

    def wait(self, stream: int = 0, patience: float = 1) -> None:
        """Until the stream has finished. A blocking call could not give up on a kernel that never ends."""
        self._wait(stream, self._timeout * patience)

    def _wait(self, stream: int, limit: float) -> None:
        started = time.monotonic()
        with self.current(), self._faults():
            while not self.driver.idle(stream):
                waited = time.monotonic() - started
                if waited > limit:
                    cure = "--timeout or KERNELMATRIX_GPU_TIMEOUT gives it more"
                    raise self._lose("timeout", f"the kernel did not end in {limit:.3g} seconds; {cure}")
                if waited > _SPIN_SECONDS:
                    time.sleep(min(waited / 16, 0.05))

    def time(
        self,
        launch: Callable[[], object],
        stream: int = 0,
        *,
        repeats: int = 1,
        before: Callable[[], object] | None = None,
    ) -> list[float]:
        """The seconds between device events around each call of `launch`. `before` runs outside them."""
        with self._lock, self.current():
            while len(self._events) < repeats:
                self._events.append((self.driver.create_event(), self.driver.create_event()))
            with self._faults():
                for start, stop in self._events[:repeats]:
                    if before:
                        before()
                    self.driver.record(start, stream)
                    launch()
                    self.driver.record(stop, stream)
            self.wait(stream, repeats)
            return [self.driver.milliseconds(*pair) / 1000 for pair in self._events[:repeats]]

    @contextmanager
    def allocated(self, nbytes: int) -> Iterator[int]:
        with self.current():
            try:
                address = self.driver.allocate(nbytes)
            except DriverError as error:
                raise DriverError(f"cannot allocate {nbytes:,} bytes on the {self.name}: {error}") from None
            try:
                yield address
            finally:
                if not self.lost:  # freeing waits for the GPU, which a lost one may never answer
                    self.driver.free(address)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        """A kernel's fault shows in whichever call comes next."""
        try:
            yield
        except DriverError as error:
            raise self._lose("gpu-fault", f"the kernel faulted on the {self.name}: {error}") from None

    def _lose(self, check: str, reason: str) -> KernelFault:
        self.lost = KernelFault(check, reason)
        return self.lost

    @cached_property
    def _staging(self) -> tuple[int, Bytes]:
        address = self.driver.allocate_pinned(STAGING_BYTES)
        return address, np.ctypeslib.as_array((ctypes.c_uint8 * STAGING_BYTES).from_address(address))

    @cached_property
    def _small_arena(self) -> int:
        return self.driver.allocate(STAGING_BYTES)

    def _memory(self, nbytes: int) -> AbstractContextManager[int]:
        return nullcontext(self._small_arena) if nbytes <= STAGING_BYTES else self.allocated(nbytes)


def _timeout_setting() -> float:
    text = os.environ.get("KERNELMATRIX_GPU_TIMEOUT") or "30"
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise UsageError(f'KERNELMATRIX_GPU_TIMEOUT: "{text}" is not a number of seconds over 0.')
