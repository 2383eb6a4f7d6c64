"""Triton's driver for AMD, with the emulator in the place of the HIP runtime."""

from importlib import import_module
from typing import Any

from kernelmatrix._suites.pytest.torch_cuda.mode import GPU
from kernelmatrix._suites.pytest.torch_cuda.runtime import registers_of, threads_of
from kernelmatrix._suites.pytest.torch_cuda.storages import torch
from kernelmatrix._suites.pytest.triton.launcher import Function, Launcher, load

triton: Any = import_module("triton")
_amd: Any = import_module("triton.backends.amd.driver")

_MAX_THREADS = 1024


class _Utils:
    def __init__(self, target: str, card: Any) -> None:
        self._target, self._card = target, card

    def get_device_properties(self, device: int) -> dict[str, Any]:
        card = self._card
        return {
            "arch": self._target,
            "warpSize": card.wave_lanes,
            "max_shared_mem": card.lds_bytes,
            "max_num_regs": registers_of(card),
            "multiprocessor_count": card.compute_units,
            "max_threads_per_sm": threads_of(card),
            "cooperativeLaunch": 1,
            # The emulator has no model of time.
            **dict.fromkeys(("sm_clock_rate", "mem_clock_rate", "mem_bus_width"), 1),
        }

    def load_binary(
        self, name: str, image: bytes, lds: int, device: int
    ) -> tuple[Any, Function, int, int, int]:
        """The module and the function, then its registers, spilled words and most threads."""
        function = load(self._target, name, image)
        used = function.loaded.module.image.kernels[name].resources
        return function.loaded, function, used["registers"], used["scratch"] // 4, _MAX_THREADS

    def unload_module(self, module: object) -> None:
        """It is unloaded once nothing refers to it."""


class Driver(_amd.HIPDriver):  # type: ignore[misc]
    def __init__(self, target: str, card: Any) -> None:
        self.utils, self.launcher_cls = _Utils(target, card), Launcher
        self.get_device_capability = torch.cuda.get_device_capability
        self.set_current_device = torch.cuda.set_device

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return GPU

    def get_empty_cache_for_benchmark(self) -> Any:
        return torch.zeros(1, device=GPU)


def install(target: str, card: Any) -> None:
    drivers = triton.runtime.driver
    drivers._default = Driver(target, card)
    drivers.reset_active()
    _cache_by_file()


def _cache_by_file() -> None:
    """Triton's key ignores the file, so a kernel that was moved or copied would report the lines of the old one."""
    function = triton.runtime.jit.JITCallable
    usual = function.cache_key.fget
    function.cache_key = property(lambda self: f"{usual(self)}-{self.fn.__code__.co_filename!a}")
