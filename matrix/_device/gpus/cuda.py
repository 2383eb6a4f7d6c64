"""NVIDIA GPUs, through the CUDA driver API of the cuda-bindings package."""

import ctypes
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import Missing
from kernelmatrix._code.tables import parameters_of
from kernelmatrix._device.gpus.driver import NO_DEVICE, NOT_READY, Arguments, Card, DriverError, Launcher

_CONTROL_DEVICE = Path("/dev/nvidiactl")
#: A kernel must ask for dynamic shared memory over this.
_DEFAULT_LDS = 48 << 10


def open_cuda() -> "Cuda | None":
    """None without a driver or a GPU."""
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        if _CONTROL_DEVICE.exists():
            raise Missing(
                f"{_CONTROL_DEVICE} exists, but NVIDIA's driver library does not load: {error}"
            ) from None
        return None
    if library.cuInit(0) == NO_DEVICE:
        return None
    try:
        return Cuda(import_module("cuda.bindings.driver"))
    except ImportError:
        raise Missing(
            "NVIDIA's driver is installed, but cuda-bindings is not: pip install 'kernelmatrix[cuda]'"
        ) from None
    except (DriverError, RuntimeError) as error:
        raise Missing(f"NVIDIA's driver is installed, but does not work: {error}. Try nvidia-smi.") from None


def _ok(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise DriverError(result[0].name)
    return result[1] if len(result) > 1 else None


class Cuda:
    def __init__(self, api: Any) -> None:
        self._api = api
        _ok(api.cuInit(0))
        version = _ok(api.cuDriverGetVersion())
        self.version = f"CUDA {version // 1000}.{version % 1000 // 10}"
        self.cards: Sequence[Card] = [self._card(n) for n in range(_ok(api.cuDeviceGetCount()))]
        self._contexts: dict[int, int] = {}

    def _card(self, ordinal: int) -> Card:
        api, kinds = self._api, self._api.CUdevice_attribute
        device = _ok(api.cuDeviceGet(ordinal))
        major = _ok(api.cuDeviceGetAttribute(kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device))
        minor = _ok(api.cuDeviceGetAttribute(kinds.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
        name = _ok(api.cuDeviceGetName(256, device)).partition(b"\0")[0].decode()
        return Card(ordinal=ordinal, name=name, arch=f"sm_{major}{minor}")

    def enter(self, ordinal: int) -> bool:
        api = self._api
        if ordinal not in self._contexts:
            # The primary context is the one that PyTorch and CuPy allocate in.
            self._contexts[ordinal] = int(_ok(api.cuDevicePrimaryCtxRetain(_ok(api.cuDeviceGet(ordinal)))))
        failed, current = api.cuCtxGetCurrent()
        if not failed and int(current) == self._contexts[ordinal]:
            return False
        _ok(api.cuCtxPushCurrent(self._contexts[ordinal]))
        return True

    def leave(self, previous: bool) -> None:
        if previous:  # another context, or none, was current
            self._api.cuCtxPopCurrent()  # unchecked, so that it does not mask a kernel's fault

    def free_memory(self) -> int:
        return int(_ok(self._api.cuMemGetInfo()))

    def allocate(self, nbytes: int) -> int:
        return int(_ok(self._api.cuMemAlloc(nbytes)))

    def free(self, address: int) -> None:
        _ok(self._api.cuMemFree(address))

    def allocate_pinned(self, nbytes: int) -> int:
        return int(_ok(self._api.cuMemAllocHost(nbytes)))

    def copy(self, to: int, source: int, nbytes: int, stream: int) -> None:
        _ok(self._api.cuMemcpyAsync(to, source, nbytes, stream))

    def idle(self, stream: int) -> bool:
        result = self._api.cuStreamQuery(stream)
        if result[0] == NOT_READY:
            return False
        _ok(result)
        return True

    def load(self, image: bytes) -> Any:
        return _ok(self._api.cuModuleLoadData(image)), image

    def launcher(self, module: Any, symbol: str, shape: Sequence[int], arguments: Arguments) -> Launcher:
        api = self._api
        handle, image = module
        function = _ok(api.cuModuleGetFunction(handle, symbol.encode()))
        # The driver tells where the parameters end only by an error, which compute-sanitizer reports.
        if parameters := parameters_of(image, symbol):
            arguments.fit(parameters[-1].offset + parameters[-1].size)
        if shape[-1] > _DEFAULT_LDS:
            limit = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            _ok(api.cuFuncSetAttribute(function, limit, shape[-1]))
        # cuLaunchKernel would convert the shape and the stream at every call, which is a quarter of its time.
        config, extra, last_stream = api.CUlaunchConfig(), arguments.extra(end=0), 0
        config.gridDimX, config.gridDimY, config.gridDimZ = shape[:3]
        config.blockDimX, config.blockDimY, config.blockDimZ, config.sharedMemBytes = shape[3:]

        def launch(stream: int) -> None:
            nonlocal last_stream
            if stream != last_stream:
                config.hStream = last_stream = stream
            (status,) = api.cuLaunchKernelEx(config, function, 0, ctypes.addressof(extra))
            if status:
                raise DriverError(status.name)

        return launch

    def create_event(self) -> Any:
        return _ok(self._api.cuEventCreate(0))

    def record(self, event: Any, stream: int) -> None:
        _ok(self._api.cuEventRecord(event, stream))

    def milliseconds(self, start: Any, stop: Any) -> float:
        return float(_ok(self._api.cuEventElapsedTime(start, stop)))
