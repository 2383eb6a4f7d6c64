"""AMD GPUs, through the module API of the HIP runtime (ROCm 5, 6 and 7). It has not run on AMD hardware."""

import ctypes
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ctypes import POINTER, byref, c_char, c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import Missing
from kernelmatrix._code.amdgpu import Image
from kernelmatrix._code.elf import BadCodeObject
from kernelmatrix._device.gpus.driver import NO_DEVICE, NOT_READY, Arguments, Card, DriverError, Launcher
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._rocm.folder import rocm_root

_KFD = Path("/dev/kfd")
_TOPOLOGY = Path("/sys/class/kfd/kfd/topology/nodes")
_HIDING = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_MEMCPY_DEFAULT, _LAUNCH_PARAM_END = 4, 3


class _Properties(ctypes.Structure):
    """hipDeviceProp_t up to ROCm 5. ROCm 6 changed that struct and keeps this one as hipDeviceProp_tR0000."""

    _fields_ = (
        ("name", c_char * 256),
        ("_", c_char * 140),
        ("gcnArchName", c_char * 256),
        ("__", c_char * 140),
    )


#: Each returns a hipError_t.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "hipGetDeviceCount": (POINTER(c_int),),
    "hipRuntimeGetVersion": (POINTER(c_int),),
    "hipGetDeviceProperties": (POINTER(_Properties), c_int),
    "hipGetDevice": (POINTER(c_int),),
    "hipSetDevice": (c_int,),
    "hipMemGetInfo": (POINTER(c_size_t), POINTER(c_size_t)),
    "hipMalloc": (POINTER(c_void_p), c_size_t),
    "hipFree": (c_void_p,),
    "hipHostMalloc": (POINTER(c_void_p), c_size_t, c_uint),
    "hipMemcpyAsync": (c_void_p, c_void_p, c_size_t, c_int, c_void_p),
    "hipStreamQuery": (c_void_p,),
    "hipModuleLoadData": (POINTER(c_void_p), c_void_p),
    "hipModuleGetFunction": (POINTER(c_void_p), c_void_p, c_char_p),
    "hipModuleLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)),
    "hipEventCreate": (POINTER(c_void_p),),
    "hipEventRecord": (c_void_p, c_void_p),
    "hipEventElapsedTime": (POINTER(c_float), c_void_p, c_void_p),
}


def open_hip() -> "Hip | None":
    """None without a GPU. ROCm on a machine that only compiles is no fault, nor is a Radeon without ROCm."""
    trouble = "libamdhip64.so does not load. Install ROCm, or set ROCM_PATH"
    for name in _libraries():
        try:
            if hasattr(library := ctypes.CDLL(name), "kernelmatrix_link_library"):
                continue
            hip = Hip(library)
        except OSError:
            continue
        except (DriverError, AttributeError) as error:
            raise Missing(f"the HIP runtime {name} does not work: {error}. Try rocminfo.") from None
        if hip.cards:
            return hip
        trouble = f"the HIP runtime finds none. Try rocminfo, and check that you may open {_KFD}"
        break
    if (known := _instincts_of_the_kernel()) and not any(name in os.environ for name in _HIDING):
        raise Missing(f"the amdgpu driver has a {known[0]} GPU, but {trouble}.")
    return None


def _libraries() -> Iterator[str]:
    # PyTorch brings its own copy, and a second runtime would know neither its memory nor its streams.
    with suppress(OSError):
        yield from re.findall(r"/.*/libamdhip64[.-].*", os.fsdecode(Path("/proc/self/maps").read_bytes()))[:1]
    names = [f"libamdhip64.so{version}" for version in ("", ".7", ".6", ".5")]
    yield from (str(rocm_root() / "lib" / name) for name in names)
    yield from names


def _instincts_of_the_kernel() -> list[str]:
    """The Instinct targets among the GPUs that Linux lists. A Radeon may be there only to drive a screen.

    A container sees the list even when it has no GPU.
    """
    names = []
    for node in _TOPOLOGY.glob("*/properties") if _KFD.exists() else ():
        with suppress(OSError):
            for major, minor, step in re.findall(r"gfx_target_version (\d+)(\d\d)(\d\d)", node.read_text()):
                names.append(f"gfx{major}{int(minor):x}{int(step):x}")
    return [name for name in names if name in TARGETS and name.startswith("gfx9")]


class Hip:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        library.hipGetErrorName.argtypes, library.hipGetErrorName.restype = (c_int,), c_char_p
        self._functions = {}
        for name, parameters in _SIGNATURES.items():
            # The suffix, where the library has it, pins the layout of ROCm 5.
            self._functions[name] = getattr(library, f"{name}R0000", None) or getattr(library, name)
            self._functions[name].argtypes = parameters
        found = c_int()
        self._call("hipGetDeviceCount", byref(found), unless=NO_DEVICE)
        self.cards: Sequence[Card] = [self._card(ordinal) for ordinal in range(found.value)]
        version = self._get(c_int, "hipRuntimeGetVersion") if self.cards else 0
        self.version = f"HIP {version // 10**7}.{version // 10**5 % 100}"

    def _call(self, name: str, *arguments: object, unless: int = 0) -> int:
        status: int = self._functions[name](*arguments)
        if status and status != unless:
            raise DriverError(f"{self._library.hipGetErrorName(status).decode()} from {name}")
        return status

    def _get(self, kind: Any, name: str, *arguments: object) -> Any:
        """What a call writes through its first parameter."""
        result = kind()
        self._call(name, byref(result), *arguments)
        return getattr(result, "value", result)

    def _card(self, ordinal: int) -> Card:
        properties = self._get(_Properties, "hipGetDeviceProperties", ordinal)
        arch = properties.gcnArchName.decode()
        return Card(
            ordinal=ordinal, name=properties.name.decode(errors="replace") or f"AMD {arch}", arch=arch
        )

    def enter(self, ordinal: int) -> int:
        previous: int = self._get(c_int, "hipGetDevice")
        self._call("hipSetDevice", ordinal)
        return previous

    def leave(self, previous: int) -> None:
        self._functions["hipSetDevice"](previous)  # unchecked, so that it does not mask a kernel's fault

    def free_memory(self) -> int:
        return int(self._get(c_size_t, "hipMemGetInfo", byref(c_size_t())))

    def allocate(self, nbytes: int) -> int:
        return int(self._get(c_void_p, "hipMalloc", nbytes))

    def free(self, address: int) -> None:
        self._call("hipFree", address)

    def allocate_pinned(self, nbytes: int) -> int:
        return int(self._get(c_void_p, "hipHostMalloc", nbytes, 0))

    def copy(self, to: int, source: int, nbytes: int, stream: int) -> None:
        self._call("hipMemcpyAsync", to, source, nbytes, _MEMCPY_DEFAULT, stream)

    def idle(self, stream: int) -> bool:
        return not self._call("hipStreamQuery", stream, unless=NOT_READY)

    def load(self, image: bytes) -> Any:
        try:
            kernels = Image(image).kernels  # HIP is not told the image's size, and trusts its headers
        except BadCodeObject as error:
            raise DriverError(str(error)) from None
        return self._get(c_void_p, "hipModuleLoadData", image), kernels

    def launcher(self, module: Any, symbol: str, shape: Sequence[int], arguments: Arguments) -> Launcher:
        handle, kernels = module
        function = self._get(c_void_p, "hipModuleGetFunction", handle, symbol.encode())
        # HIP reads as many bytes as the metadata lists, whatever size it is told.
        if listed := kernels[symbol].parameters:
            arguments.fit(max(each.offset + each.size for each in listed))
        extra = arguments.extra(end=_LAUNCH_PARAM_END)

        def launch(stream: int) -> None:
            self._call("hipModuleLaunchKernel", function, *shape, stream, None, extra)

        return launch

    def create_event(self) -> Any:
        return self._get(c_void_p, "hipEventCreate")

    def record(self, event: Any, stream: int) -> None:
        self._call("hipEventRecord", event, stream)

    def milliseconds(self, start: Any, stop: Any) -> float:
        return float(self._get(c_float, "hipEventElapsedTime", start, stop))
