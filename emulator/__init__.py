"""An AMD GPU (CDNA or RDNA) that runs linked code objects and watches every access."""

from kernelmatrix._emulator.device import Device
from kernelmatrix._emulator.elf import KernelInfo, read_kernels
from kernelmatrix._emulator.errors import BadCodeObject, BuildError, Fault
from kernelmatrix._emulator.machine import CodeObject, Emulator, Region, bitmap
from kernelmatrix._emulator.native import Card
from kernelmatrix._emulator.profiles import LaunchProfile

__all__ = [
    "BadCodeObject",
    "BuildError",
    "Card",
    "CodeObject",
    "Device",
    "Emulator",
    "Fault",
    "KernelInfo",
    "LaunchProfile",
    "Region",
    "bitmap",
    "read_kernels",
]
