"""What a ROCm build has in `torch._C`. PyTorch's own `torch.cuda` then runs on top of it, unchanged."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kernelmatrix._device.hip.embedded import Embedded
from kernelmatrix._rocm.folder import TARGET_VARIABLE
from kernelmatrix._torch import extensions, gpu_operations, streams, tensors
from kernelmatrix._torch.library import check, native, torch

#: By its name in PyTorch, a property's number in hipDeviceAttribute_t.
_ATTRIBUTES = {
    "major": 23,
    "minor": 61,
    "multi_processor_count": 63,
    "warp_size": 87,
    "L2_cache_size": 19,
    "max_threads_per_block": 56,
    "max_threads_per_multi_processor": 57,
    "regs_per_multiprocessor": 72,
    "shared_memory_per_block": 74,
    "shared_memory_per_block_optin": 75,
    "shared_memory_per_multiprocessor": 76,
    "clock_rate": 5,
    "memory_clock_rate": 60,
    "memory_bus_width": 59,
    "pci_bus_id": 67,
}
#: With no cache of memory, one GPU and no clock, these have nothing to do.
_IDLE = (
    *("_cuda_emptyCache", "_host_emptyCache", "_accelerator_emptyCache", "_cuda_ipc_collect", "_cuda_sleep"),
    *("_cuda_resetAccumulatedMemoryStats", "_accelerator_resetAccumulatedStats", "_cuda_setMemoryFraction"),
    *("_cuda_clearCublasWorkspaces", "_cuda_cudaCachingAllocator_enable", "_set_cached_tensors_enabled"),
)


class DeviceProperties(SimpleNamespace):
    pass


def bind(module: Any) -> None:
    """Of `torch._C`."""
    native.km_torch_register()
    native.km_torch_bytes.restype = ctypes.c_int64
    answers = {
        **dict.fromkeys(_IDLE),
        "_cuda_getDevice": 0,
        "_cuda_get_sync_debug_mode": 0,
        "_cuda_isInBadFork": False,
        "_cuda_canDeviceAccessPeer": False,
        "_cuda_hasPrimaryContext": True,
        "_accelerator_isAllocatorInitialized": True,
        "_cuda_getAllocatorBackend": "native",
        "_cuda_tunableop_is_enabled": False,
        "_cuda_cudaCachingAllocator_is_enabled": False,
        "_cuda_getArchFlags": _target(),
    }
    functions: dict[str, Callable[..., Any]] = {
        **{name: _answering(answer) for name, answer in answers.items()},
        **dict.fromkeys(
            ("_cuda_setDevice", "_cuda_exchangeDevice", "_cuda_maybeExchangeDevice"), _exchange_device
        ),
        **dict.fromkeys(("_cuda_memoryStats", "_accelerator_getDeviceStats"), _memory_statistics),
        **dict.fromkeys(("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats"), _forget_peak),
        "_accelerator_getMemoryInfo": _memory_info,
        "_cuda_init": _initialise,
        "_cuda_getDeviceCount": _device_count,
        "_cuda_synchronize": lambda: check(native.hipDeviceSynchronize()),
        **streams.FUNCTIONS,
    }
    vars(module).update({name: _named(name, function) for name, function in functions.items()})
    vars(module).update(
        streams.classes(module), _has_cuda=True, _has_cudnn=False, _CudaDeviceProperties=DeviceProperties
    )
    # Dynamo imports it for CUDA graph trees, which are off.
    module._cuda_CUDAAllocator_AllocatorState = object
    module._cudart = SimpleNamespace(
        cudaMemGetInfo=_memory_info,
        cudaProfilerStart=lambda: 0,
        cudaProfilerStop=lambda: 0,
        cudaError=SimpleNamespace(success=0),
    )
    module._nvtx = SimpleNamespace(
        **dict.fromkeys(("rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA"), _answering(0))
    )
    module._dynamo.guards._empty_strided_cuda = lambda size, stride, dtype: torch.empty_strided(
        size, stride, dtype=dtype, device="cuda"
    )


def complete(module: Any) -> None:
    """Of `torch`."""
    _add_storages()
    gpu_operations.register()
    Embedded.name_memory, Embedded.tidy = tensors.element_of_a_variable, streams.abandon_captures
    extensions.offer_files(Path(module.__path__[0]))


def _target() -> str:
    return os.environ[TARGET_VARIABLE]


def _answering(answer: object) -> Callable[..., Any]:
    return lambda *_, **__: answer


def _named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo has a table of these, in which each must be an object of its own."""

    def named(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return function(*args, **kwargs)

    named.__name__, named.__qualname__, named.__module__ = name, name, "torch._C"
    return named


def _device_count() -> int:
    """HIP_VISIBLE_DEVICES and its like may hide the one."""
    return int(not native.hipGetDeviceCount(ctypes.byref(ctypes.c_int())))


def _initialise() -> None:
    if not _device_count():
        raise RuntimeError("No HIP GPUs are available")
    generator = torch.Generator("cuda:0")
    generator.seed()
    native.km_torch_set_default_generator(ctypes.c_void_p(generator._cdata))
    torch.cuda.default_generators = (generator,)
    properties = _properties()
    torch.cuda._get_device_properties = lambda device: properties


def _properties() -> DeviceProperties:
    def attribute(number: int) -> int:
        check(native.hipDeviceGetAttribute(ctypes.byref(value := ctypes.c_int()), number, 0))
        return value.value

    check(native.hipDeviceGetName(name := ctypes.create_string_buffer(256), len(name), 0))
    return DeviceProperties(
        name=name.value.decode(),
        gcnArchName=_target(),
        total_memory=_memory_info()[1],
        uuid="00000000-0000-0000-0000-000000000000",
        **dict.fromkeys(("is_integrated", "is_multi_gpu_board", "pci_device_id", "pci_domain_id"), 0),
        **{name: attribute(number) for name, number in _ATTRIBUTES.items()},
    )


def _exchange_device(device: int) -> int:
    if device > 0:
        raise RuntimeError(
            f"HIP error: invalid device ordinal. The emulator has one GPU, and no cuda:{device}"
        )
    return max(device, -1)


def _memory_info(device: int = 0) -> tuple[int, int]:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    check(native.hipMemGetInfo(ctypes.byref(free), ctypes.byref(total)))
    return free.value, total.value


def _memory_statistics(device: int) -> dict[str, Any]:
    figures = {"current": native.km_torch_bytes(False), "peak": native.km_torch_bytes(True)}
    return {f"{kind}_bytes": {"all": figures} for kind in ("allocated", "active", "reserved", "requested")}


def _forget_peak(device: int) -> None:
    native.km_torch_forget_most_bytes()


def _add_storages() -> None:
    """PyTorch makes and resizes a bare storage without its dispatcher."""
    base = torch._C.StorageBase

    def new(cls: Any, *args: Any, **kwargs: Any) -> Any:
        if (device := kwargs.get("device")) is None or torch.device(device).type != "cuda":
            return base.__new__(cls, *args, **kwargs)
        with torch.utils._python_dispatch._disable_current_modes():
            make = torch.empty if not args or isinstance(args[0], int) else torch.tensor
            return make(*args or [0], dtype=torch.uint8, device=device).untyped_storage()

    def resize(storage: Any, size: int) -> Any:
        if storage.device.type != "cuda":
            return base.resize_(storage, size)
        if not native.km_torch_resize_storage(ctypes.c_void_p(storage._cdata), ctypes.c_size_t(size)) & 1:
            raise RuntimeError(f"this storage cannot be resized to {size} bytes")
        return storage

    torch.UntypedStorage.__new__, torch.UntypedStorage.resize_ = staticmethod(new), resize
