"""The emulator, and the code objects loaded into it."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from kernelmatrix._emulator import native
from kernelmatrix._emulator.build import find_library
from kernelmatrix._emulator.device import Device
from kernelmatrix._emulator.elf import Elf
from kernelmatrix._emulator.errors import BadCodeObject, Fault
from kernelmatrix._emulator.image import Image
from kernelmatrix._emulator.kernel import Kernel
from kernelmatrix._emulator.profiles import Receiver

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Dim3 = tuple[int, int, int]

#: The device keeps those in between for itself.
_OWN_ADDRESSES, _LAST_ADDRESS = range(0x1000_0000_0000, 0x4000_0000_0000), 1 << 48


class Region(NamedTuple):
    """A buffer for one launch. Every byte of a "write" region must be written, unless it is `optional`.

    The last three are as in km_region, and `bitmap` makes them.
    """

    name: str
    address: int
    data: "NDArray[np.uint8]"
    access: Literal["read", "write", "readwrite"]
    is_workspace: bool = False
    known: "NDArray[np.uint8] | None" = None
    optional: "NDArray[np.uint8] | None" = None
    gaps: "NDArray[np.uint8] | None" = None


def bitmap(size: int, flags: "NDArray[np.bool_] | None" = None) -> "NDArray[np.uint8]":
    """A bit for each of `size` bytes."""
    import numpy as np

    bits = np.zeros(8 * (size // 64 + 2), np.uint8)
    if flags is not None:
        bits[: -(-size // 8)] = np.packbits(flags, bitorder="little")
    return bits


class Emulator:
    def __init__(self, cache: Path) -> None:
        self._library = native.open_library(find_library(cache))
        self._devices: dict[str, Device] = {}

    def device(self, target: str) -> Device:
        """There is one for each target."""
        return self._devices.get(target) or self._devices.setdefault(target, Device(self._library, target))

    def load(self, image: bytes) -> "CodeObject":
        return CodeObject(self, bytes(image))

    def disassemble(self, code: bytes, target: str, wave: int = 32) -> list[tuple[int, int, str]]:
        """Each instruction's offset, size and text. What the emulator cannot run shows as `.long`."""
        return list(self.device(target).disassemble(code, wave))

    def opcodes(self, target: str) -> list[tuple[str, int, str]]:
        """The encoding, number and mnemonic of each opcode that runs on the target."""
        return list(self.device(target).opcodes())


class CodeObject:
    """A code object on its target's device. Its `__device__` variables last from one launch to the next."""

    def __init__(self, emulator: Emulator, image: bytes) -> None:
        elf = Elf(image)
        self.target = elf.target
        self.device = device = emulator.device(self.target)
        self._prepared: dict[str, Kernel] = {}
        with device.lock:
            while device.unused_modules:
                device.library.km_unload(device.handle, device.unused_modules.pop())
            self.address: int = device.library.km_module_address(device.handle)
            self._image = Image(elf, self.address)
            self._module: int = device.library.km_load(device.handle, self._image.packed())
        if not self._module:
            raise BadCodeObject("the code object's segments overlap, or the host has no memory for them")
        self.kernels = tuple(self._image.metadata)
        weakref.finalize(self, device.unused_modules.append, self._module).atexit = False

    def launch(
        self,
        kernel: str,
        grid: Dim3,
        block: Dim3,
        kernarg: bytes,
        regions: Sequence[Region] = (),
        *,
        dynamic_lds: int = 0,
        sanitize: bool = True,
        go_on: bool = False,
        cooperative: bool = False,
        reordered: bool = False,
        more_follow: bool = False,
        spare_reads: bool = False,
        time_limit: float = math.inf,
        warn: Callable[[Fault], object] = lambda warning: None,
        profile: Receiver | None = None,
    ) -> int:
        """Runs `grid` workgroups of `block` threads, changing the regions in place, or raises Fault.

        It returns how many instructions of whole waves ran. `profile` is told what each did, after a fault too.
        `kernarg` holds the explicit arguments. With `go_on` a sanitizer's report does not end the launch.
        With `reordered` the last workgroup starts first, and only 8 are resident. After `time_limit` seconds
        the Fault is `timeout`. With `more_follow` outputs may stay unwritten. `warn` gets each warning.
        With `spare_reads`, a load that follows a store of its workgroup is a race only if its value is used.
        """
        prepared, device = self._kernel(kernel), self.device
        prepared.check_arguments(kernarg)
        _check_regions(regions)
        packed = b"".join([_pack(region, device.tag(region.name)) for region in regions])
        flags = native.PROFILE if profile else 0
        flags |= native.SANITIZE if sanitize else 0
        flags |= native.GO_ON if go_on else 0
        flags |= native.COOPERATIVE if cooperative else 0
        flags |= native.REVERSED | native.FEW_RESIDENT if reordered else 0
        flags |= native.MORE_FOLLOW if more_follow else 0
        flags |= native.SPARE_READS if spare_reads else 0
        kernarg = bytes(kernarg)
        sizes = (grid[0] * block[0], grid[1] * block[1], grid[2] * block[2], *block, dynamic_lds)
        launch = native.LAUNCH.pack(
            *map(_as_word, sizes),
            time_limit,
            native.address_of(kernarg),
            native.address_of(packed),
            len(kernarg),
            len(regions),
            flags,
        )
        with device.lock:
            if profile:
                device.profiles.before_launch((self, kernel, block, dynamic_lds), profile)
            started = device.library.km_clock(device.handle)
            status = device.library.km_run(device.handle, prepared.packed, launch)
            instructions: int = device.library.km_clock(device.handle) - started
            if profile:
                device.profiles.after_launch()
            if status == native.OK:
                return instructions
            reports = [device.fault(report, kernel, self._image) for report in device.reports()]
        for report in reports:
            if report.is_warning:
                warn(report)
        if all(report.is_warning for report in reports) and status == native.REPORTED:
            return instructions
        first, *later = (report for report in reports if not report.is_warning)
        first.later, first.finished = tuple(later), status == native.REPORTED
        raise first

    def occupancy(self, kernel: str, threads: int, dynamic_lds: int = 0) -> int:
        """How many workgroups a compute unit can hold."""
        device = self.device
        return int(
            device.library.km_occupancy(device.handle, self._kernel(kernel).packed, threads, dynamic_lds)
        )

    def instructions(self) -> Iterator[str]:
        return (text for _, _, text in self.device.disassemble(self._image.text, self._image.wave_at(0)))

    def executed(self) -> list[tuple[int, str]]:
        """The address and text of each instruction that any launch so far has reached."""
        lines, offset = [], -4
        while (offset := self.device.library.km_next_executed(self._module, offset + 4)) >= 0:
            lines.append((offset, self.device.instruction(self._image, offset)))
        return lines

    def _kernel(self, name: str) -> Kernel:
        if name not in self._prepared:
            self._prepared[name] = self._image.kernel(name, self._module)
        return self._prepared[name]


def _check_regions(regions: Sequence[Region]) -> None:
    end = 1
    for region in sorted(regions, key=lambda region: (region.address, region.data.size)):
        data = region.data
        if data.dtype.char != "B" or data.ndim != 1 or not data.flags.c_contiguous:
            raise ValueError(f"the data of {region.name} is not a contiguous 1-D uint8 array")
        if region.access != "read" and not data.flags.writeable:
            raise ValueError(f"{region.name} is to be written, but its array is read-only")
        if not end <= region.address <= _LAST_ADDRESS - data.size or region.address in _OWN_ADDRESSES:
            raise ValueError(
                f"{region.name} overlaps another region, or lies outside the addresses for buffers"
            )
        end = region.address + data.size


def _pack(region: Region, tag: int) -> bytes:
    _, address, data, access, is_workspace, *bitmaps = region
    return native.REGION.pack(
        address,
        data.size,
        data.ctypes.data,
        tag,
        native.ACCESS[access],
        access != "write",
        is_workspace,
        *[0 if bits is None else bits.ctypes.data for bits in bitmaps],
    )


def _as_word(size: int) -> int:
    """A size that is negative or huge stays so, and the device refuses it."""
    return size if 0 <= size < 2**63 else min(max(size, -(2**63)), 2**63 - 1) % 2**64
