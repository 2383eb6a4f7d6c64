"""The half of fake_hip.c that keeps device memory and runs the emulator, and the way to build and use it.

Settings: FAKE_HIP_GPUS lists the cards' architectures; FAKE_HIP_BROKEN fails the runtime; FAKE_HIP_ABORTS
aborts on a memory fault, as ROCm does; FAKE_HIP_LOG names a file for a line a launch. Its clock charges a
nanosecond an instruction, so that timing has something to rank.
"""

import ctypes
import os
import shutil
import struct
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from kernelmatrix import _emulator
from kernelmatrix._paths import cache_root

CARD = "Test card"
MI300 = "gfx942:sramecc+:xnack-"
MEMORY = 24 << 20

#: Device memory by address, and each launch's card, symbol and stream.
memory = {}
launches = []
_handles = [None]


@cache
def _rocm():
    import pytest

    if not shutil.which("cc") or not Path("/usr/include/hip/hip_runtime_api.h").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs cc and HIP's headers (libamdhip64-dev)")
    root = tempfile.TemporaryDirectory()
    Path(root.name, "lib").mkdir()
    source, library = Path(__file__).with_suffix(".c"), Path(root.name, "lib", "libamdhip64.so")
    # Bound to itself, it keeps its own functions in a process that has loaded the real runtime too.
    flags = [
        "-shared",
        "-fPIC",
        "-Wl,-Bsymbolic",
        "-D__HIP_PLATFORM_AMD__",
        "-Werror=incompatible-pointer-types",
    ]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    return root


def environment(gpus=MI300, **settings):
    """For a process that should see these cards."""
    return {
        "ROCM_PATH": _rocm().name,
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "FAKE_HIP_GPUS": gpus,
    } | settings


@contextmanager
def installed(monkeypatch, gpus=MI300):
    """This process sees the cards for a while, and no other GPU. Gives them."""
    from kernelmatrix._devices import gpu, hip

    library = ctypes.CDLL(f"{_rocm().name}/lib/libamdhip64.so")
    monkeypatch.setenv("FAKE_HIP_GPUS", gpus)
    monkeypatch.setitem(gpu.VENDORS, "amd", lambda: hip.Hip(library))
    monkeypatch.setitem(gpu.VENDORS, "nvidia", lambda: None)
    gpu.gpus_of.cache_clear()
    try:
        yield gpu.gpus_of("amd")
    finally:
        gpu.gpus_of.cache_clear()
        library.reset()
        memory.clear()
        launches.clear()


def serve(reply, name, card, *arguments):
    (ctypes.c_size_t * 2).from_address(reply)[:] = globals()[f"_{name}"](card, *arguments)


def _handle(thing):
    _handles.append(thing)
    return 0, len(_handles) - 1


def _free_memory(card):
    return 0, MEMORY - sum(block.size for block in memory.values())


def _allocate(card, size):
    if size > _free_memory(card)[1]:
        return 1, 0
    block = np.full(size + 256, 0xCD, np.uint8)
    block = block[-block.ctypes.data % 256 :][:size]
    memory[block.ctypes.data] = block
    return 0, block.ctypes.data


def _free(card, address):
    del memory[address]
    return 0, 0


@cache
def _machine():
    return _emulator.Emulator(cache_root() / "emulator")


def _load(card, address):
    """Like HIP, it learns the image's size from the ELF header."""
    header = ctypes.string_at(address, 64)
    if not header.startswith(b"\x7fELF"):
        return 1, 0
    sections, size, count = struct.unpack_from("<40xQ10xHH", header)
    code = _machine().load(ctypes.string_at(address, sections + size * count))
    return _handle(code) if os.environ["FAKE_HIP_GPUS"].split(",")[card].startswith(code.target) else (1, 0)


def _function(card, module, name):
    symbol = ctypes.string_at(name).decode()
    return _handle((_handles[module], symbol)) if symbol in _handles[module].kernels else (1, 0)


def _launch(card, function, grid, block, lds, stream, arguments, size):
    code, symbol = _handles[function]
    launches.append((card, symbol, stream))
    if log := os.environ.get("FAKE_HIP_LOG"):
        with Path(log).open("a") as file:
            print(os.getpid(), card, file=file)
    regions = [_emulator.Region("memory", address, data, "readwrite") for address, data in memory.items()]
    kernarg = ctypes.string_at(arguments, size)
    try:
        counts = code.launch(
            symbol, grid, block, kernarg, regions, dynamic_lds=lds, sanitize=False, time_limit=1
        )
    except _emulator.Fault as fault:
        return {"bad-launch": 1, "timeout": 3}.get(fault.kind, 2), 0
    return 0, counts.instructions
