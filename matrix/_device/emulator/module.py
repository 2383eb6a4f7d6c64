"""A code object on the emulator, and one launch of its kernels."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from kernelmatrix._code.amdgpu import Image
from kernelmatrix._code.elf import BadCodeObject
from kernelmatrix._device.emulator.machine import Emulator, emulator
from kernelmatrix._model.findings import Finding

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Dim3 = tuple[int, int, int]
NO_BUDGET = 2**64 - 1

#: The hidden arguments that are not zero, in the order of KM_BLOCK_COUNT and the rest.
_HIDDEN = (
    *(f"hidden_{what}_{axis}" for what in ("block_count", "group_size", "remainder") for axis in "xyz"),
    *("hidden_grid_dims", "hidden_dynamic_lds_size", "hidden_shared_base", "hidden_private_base"),
    *("hidden_hostcall_buffer", "hidden_heap_v1", "hidden_multigrid_sync_arg", "hidden_printf_buffer"),
)
_ACCESS = ("read", "write", "readwrite")  # as km_access
_DESCRIPTOR_BYTES, _MAX_SCRATCH, _MAX_ARGUMENTS = 64, 128 << 10, 1 << 20


class Region(NamedTuple):
    """Memory for one launch, as km_region has it. regions.py makes them."""

    name: str
    address: int
    data: "NDArray[np.uint8]"
    access: Literal["read", "write", "readwrite"]
    is_workspace: bool = False
    known: "NDArray[np.uint8] | None" = None
    optional: "NDArray[np.uint8] | None" = None
    views_begin: int = 0
    views_end: int = 0
    in_views: "NDArray[np.uint8] | None" = None


class Packet(NamedTuple):
    """A launch that is ready to run: `grid` workgroups of `block` threads."""

    symbol: str
    grid: Dim3
    block: Dim3
    #: The explicit ones.
    arguments: bytes
    regions: Sequence[Region] = ()
    lds: int = 0
    cooperative: bool = False
    #: A later launch may write the rest of the outputs.
    more_follow: bool = False


class Ran(NamedTuple):
    findings: list[Finding]
    #: The launch ran to its end, whatever it found.
    finished: bool
    #: Counted only under a budget.
    instructions: int = 0


def image_struct(ffi: Any, image: Image, address: int) -> tuple[Any, Any, bytes, bytes]:
    """A km_image, and the segments, the memory and the formats that it points to."""
    memory, text = image.in_memory(address), image.text
    segments = ffi.new("km_segment[]", [(each.address, each.size, each.writable) for each in image.segments])
    end = text.address + min(text.size, text.file_size)
    fields = ffi.from_buffer("uint8_t[]", memory), len(memory), text.address, end, segments, len(segments)
    formats = image.printf_formats
    rest = image.sram_ecc, ffi.from_buffer(formats), len(formats)
    return ffi.new("km_image*", (*fields, *rest)), segments, memory, formats


def kernel_struct(ffi: Any, image: Image, symbol: str) -> Any:
    """A km_kernel without its module. The metadata is checked here, since the device trusts it."""
    if symbol not in image.kernels:
        raise BadCodeObject(f"the code object has no kernel {symbol}")
    info, descriptor = image.kernels[symbol], image.exported.get(f"{symbol}.kd")
    content = image.loaded_at(descriptor.address, _DESCRIPTOR_BYTES) if descriptor else b""
    if not descriptor or len(content) != _DESCRIPTOR_BYTES:
        raise BadCodeObject(f"the code object has no descriptor for {symbol}")
    scratch, total = int.from_bytes(content[4:8], "little"), info.argument_size
    if scratch > _MAX_SCRATCH or not 0 <= total <= _MAX_ARGUMENTS:
        raise BadCodeObject(f"{symbol} asks for {scratch} bytes of scratch and {total} of arguments")
    if not all(
        0 <= at <= at + size <= total for at, size, *_ in (*(info.parameters or ()), *info.hidden.values())
    ):
        raise BadCodeObject(f"an argument of {symbol} lies outside its {total} bytes of arguments")
    hidden = [info.hidden.get(kind, (0, 0))[:2] for kind in _HIDDEN]
    scalars = info.resources["scalar_registers"] % 2**32
    return ffi.new(
        "km_kernel*", (ffi.NULL, descriptor.address, total, info.max_threads, scalars, hidden, info.cluster)
    )


class Module:
    """It stays loaded, with its `__device__` variables, for as long as anything refers to it."""

    def __init__(self, data: bytes) -> None:
        self.image = Image(data)
        self.emulator = device = emulator(self.image.target)
        self._kernels: dict[str, Any] = {}
        #: By kernel, a size of its arguments that has been found right.
        self._fitting: dict[str, int] = {}
        with device.lock:
            while device.unused_modules:
                device.lib.km_unload(device.handle, device.unused_modules.pop())
            self.address: int = device.lib.km_module_address(device.handle)
            described = image_struct(device.ffi, self.image, self.address)
            self.handle = device.lib.km_load(device.handle, described[0])
        if not self.handle:
            raise BadCodeObject("the code object's segments overlap, or the host has no memory for them")
        weakref.finalize(self, device.unused_modules.append, self.handle).atexit = False

    def kernel(self, symbol: str) -> Any:
        if symbol not in self._kernels:
            self._kernels[symbol] = kernel_struct(self.emulator.ffi, self.image, symbol)
            self._kernels[symbol].module = self.handle
        return self._kernels[symbol]

    @property
    def variables(self) -> list[bytes]:
        """What its writable segments hold now."""
        device, contents = self.emulator, []
        for segment in (each for each in self.image.segments if each.writable):
            content = device.ffi.new("uint8_t[]", segment.size)
            device.lib.km_read(device.handle, content, self.address + segment.address, segment.size)
            contents.append(bytes(content))
        return contents

    @variables.setter
    def variables(self, contents: Sequence[bytes]) -> None:
        for segment, content in zip(
            (each for each in self.image.segments if each.writable), contents, strict=True
        ):
            self.emulator.lib.km_write(
                self.emulator.handle, self.address + segment.address, content, len(content)
            )

    def launch(
        self,
        packet: Packet,
        flags: int,
        time_limit: float = math.inf,
        accepts: Callable[[Finding], bool] | None = None,
        budget: int = NO_BUDGET,
    ) -> Ran:
        """It changes the regions in place. What a signal's handler raises meanwhile ends it, and is raised here."""
        device, ffi, lib = self.emulator, self.emulator.ffi, self.emulator.lib
        kernel = self.kernel(packet.symbol)
        if misfit := self._misfit(packet):
            return Ran([Finding.named("bad-launch", misfit)], False)
        flags |= lib.KM_COOPERATIVE if packet.cooperative else 0
        flags |= lib.KM_MORE_FOLLOW if packet.more_follow else 0
        regions = ffi.new("km_region[]", [_region_fields(device, region) for region in packet.regions])
        shape = _shape_fields(packet.grid, packet.block, packet.lds)
        memory = ffi.from_buffer(packet.arguments), regions, len(packet.arguments), len(regions)
        with device.lock:
            hooks = _hooks(device)
            fields = *shape, time_limit, budget, *memory, flags, lib.KM_USUAL_STACK
            request = ffi.new("km_launch*", (*fields, *hooks.arm(self, packet, accepts)))
            started = 0 if budget == NO_BUDGET else device.instructions()
            status = lib.km_run(device.handle, kernel, request)
            spent = 0 if budget == NO_BUDGET else device.instructions() - started
            hooks.disarm()
            if status == lib.KM_OK:
                return Ran([], True, spent)
            findings = [device.finding(report, packet.symbol, self.image) for report in device.reports()]
        return Ran(findings, status == lib.KM_REPORTED, spent)

    def _misfit(self, packet: Packet) -> str | None:
        """A caller may leave out a struct's tail padding, or add some."""
        if self._fitting.get(packet.symbol) == len(packet.arguments):
            return None
        info = self.image.kernels[packet.symbol]
        taken, last = max(((at + size, size) for at, size, *_ in info.parameters or ()), default=(0, 0))
        if taken - (7 if last > 8 else 0) <= len(packet.arguments) <= taken + -taken % 8:
            self._fitting[packet.symbol] = len(packet.arguments)
            return None
        why = ", since its metadata lists no .args" if info.parameters is None and info.argument_size else ""
        return f"{len(packet.arguments)} bytes of arguments; the kernel takes {taken}{why}"


class _Hooks:
    """What the emulator calls back during a launch. Python runs its handlers of signals in any of them."""

    def __init__(self, device: Emulator) -> None:
        self._device = device
        self._launch: tuple[Module, Packet, Any] | None = None
        self._raised: BaseException | None = None

        def hook(kind: str, function: Callable[..., bool], on_error: bool) -> Any:
            return device.ffi.callback(f"bool(*)({kind})", function, error=on_error, onerror=self._keep)

        self._should_stop = hook("void", lambda: device.halted, True)
        self._accepts = hook("km_report*", self._ask_about, False)

    def arm(self, module: Module, packet: Packet, accepts: object) -> tuple[Any, Any]:
        self._launch, null = (module, packet, accepts), self._device.ffi.NULL
        return self._should_stop, self._accepts if accepts else null

    def disarm(self) -> None:
        raised, self._launch, self._raised = self._raised, None, None
        if raised:
            raise raised

    def _keep(self, _: object, raised: BaseException, __: object) -> None:
        self._raised = raised

    def _ask_about(self, report: Any) -> bool:
        assert self._launch
        module, packet, accepts = self._launch
        return bool(accepts(self._device.finding(report, packet.symbol, module.image)))


_hooks = cache(_Hooks)


def _region_fields(device: Emulator, region: Region) -> tuple[object, ...]:
    name, address, data, access, is_workspace, known, optional, begin, end, in_views = region
    pointer, null = device.ffi.from_buffer, device.ffi.NULL
    memory = address, data.size, pointer("uint8_t[]", data), device.tag(name)
    fields = *memory, _ACCESS.index(access), access != "write", is_workspace
    if known is None and optional is None and not end:  # the rest stays zero
        return fields
    maps = [null if bits is None else pointer("uint64_t[]", bits) for bits in (known, optional, in_views)]
    return *fields, maps[0], maps[1], begin, end, maps[2]


@lru_cache(maxsize=64)
def _shape_fields(grid: Dim3, block: Dim3, lds: int) -> tuple[object, ...]:
    threads = [_as_word(groups * size) for groups, size in zip(grid, block, strict=True)]
    return threads, list(map(_as_word, block)), _as_word(lds)


def _as_word(size: int) -> int:
    """A size that is negative or huge stays so, and the device refuses it."""
    return size if 0 <= size < 2**63 else min(max(size, -(2**63)), 2**63 - 1) % 2**64
