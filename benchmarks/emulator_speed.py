"""Wave-instructions a CPU-second on the shipped pooling kernels, and the fixed cost of a launch.

With --tinygrad, the emulator of a tinygrad v0.13.0 checkout runs the same code objects on the same inputs.
"""

import argparse
import ctypes
import importlib
import os
import statistics
import struct
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kernelmatrix._build.builder import build
from kernelmatrix._device.emulator.module import Module, Packet, Region
from kernelmatrix._device.steps import steps_of
from kernelmatrix._model.launch import DEFAULT_KERNEL, Kernel, three_axes
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix.operation import Instance
from kernelmatrix.reference._compare import find_mismatch, poison

KERNELS = (
    "pool_fp32_2d_avg_noidx_nonan_128x1_1x1_128x1_2x1",
    "pool_fp32_2d_max_idx_nan_128x1_2x1_64x1_1x1",
    "pool_fp16_2d_max_noidx_nonan_512x1_1x1_512x1_8x1",
    "pool_fp16_2d_max_idx_nan_1024x2_4x1_256x2_4x2",
    "pool_bf16_2d_min_noidx_nonan_16x8_1x1_16x8_2x1",
    "pool_fp8_2d_avg_noidx_nonan_128x4_1x4_128x1_2x1",
)
PROBLEM, TINY_PROBLEM = "n1_c64_i32x32_k3_s2_p1", "n1_c8_i2x2_k2"


@dataclass
class Workload:
    instance: Instance
    code: Kernel
    problem: str

    def __post_init__(self) -> None:
        operation, problem = self.instance.operation, PoolProblem.parse(self.problem)
        self.launch = operation.launch(self.instance, problem)
        self.grid, self.block = three_axes(self.launch.grid), three_axes(self.launch.block)
        inputs = operation.make_inputs("uniform", self.instance, problem, 1)
        self.expected = operation.reference(self.instance, problem, inputs)
        self.arrays = {**inputs, **{name: poison(expected) for name, expected in self.expected.items()}}
        self.regions = [
            Region(
                name,
                (0x70 + n) << 40,
                array.reshape(-1).view(np.uint8),
                "read" if name in inputs else "write",
            )
            for n, (name, array) in enumerate(self.arrays.items())
        ]
        self.arguments = steps_of([self.code], self.launch)[0].arguments
        self.kernarg = self.arguments.at({region.name: region.address for region in self.regions})
        self.loaded = Module(self.code.image)

    def run(self, sanitize: bool) -> int:
        """Returns how many instructions of whole waves ran."""
        packet = Packet(self.code.symbol, self.grid, self.block, self.kernarg, self.regions, self.launch.lds)
        lib, handle = self.loaded.emulator.lib, self.loaded.emulator.handle
        started = lib.km_clock(handle)
        assert not self.loaded.launch(packet, lib.KM_SANITIZE * sanitize).findings
        return lib.km_clock(handle) - started

    def take_verdict(self) -> bool:
        """Whether the outputs are right. They are poisoned again for the next run."""
        right = not any(
            find_mismatch(self.arrays[name], expected) for name, expected in self.expected.items()
        )
        for name, expected in self.expected.items():
            self.arrays[name][...] = poison(expected)
        return right


def cpu_seconds(run: Callable[[], object], budget: float) -> float:
    """The median CPU time of one call, among those that fit the budget."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < budget:
        start = time.thread_time()
        run()
        times.append(time.thread_time() - start)
    return statistics.median(times)


def tinygrad_runner(work: Workload) -> Callable[[], object]:
    """tinygrad's emulator takes host addresses, and of the descriptor only rsrc2."""
    emu = importlib.import_module("test.mockgpu.amd.emu")
    memory = bytearray(work.loaded.image.in_memory(0))
    descriptor = work.loaded.image.exported[f"{work.code.symbol}.kd"].address
    entry, rsrc2 = struct.unpack_from("<16xq28xI", memory, descriptor)
    rsrc2 |= (64 << 10) // 512 << 15  # LDS, which the runtime fills in
    image = (ctypes.c_char * len(memory)).from_buffer(memory)
    addresses = {name: array.ctypes.data for name, array in work.arrays.items()}
    kernarg = ctypes.create_string_buffer(work.arguments.at(addresses), 4096)
    start = descriptor + entry
    return lambda: emu.run_asm(
        ctypes.addressof(image) + start,
        len(memory) - start,
        *work.grid,
        *work.block,
        ctypes.addressof(kernarg),
        rsrc2=rsrc2,
        arch="cdna",
    )


def peer_rate(work: Workload, instructions: int, budget: float) -> str:
    try:
        seconds = cpu_seconds(tinygrad_runner(work), budget)
    except Exception as error:
        return f"fails: {str(error).splitlines()[0][:100]}"
    return f"{instructions / seconds / 1e6:.2f}" + ("" if work.take_verdict() else " (wrong result)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tinygrad", type=Path, help="a checkout of tinygrad, with its test/ folder")
    parser.add_argument("--seconds", type=float, default=0.5, help="CPU time for each figure")
    options = parser.parse_args()
    if options.tinygrad:
        sys.path.insert(0, os.fspath(options.tinygrad))

    instances = select(Request(target=["gfx942"], only=KERNELS)).instances
    built = build(dict.fromkeys(instances, (DEFAULT_KERNEL,)), jobs=1).built
    print(f"million wave-instructions a CPU-second, on {PROBLEM}\n{'':50} plain  sanitized  tinygrad")
    total, seconds = 0, np.zeros(2)
    for instance in instances:
        work = Workload(instance, built[instance].kernels[0], PROBLEM)
        count = work.run(sanitize=True)
        assert work.take_verdict(), instance.name
        peer = peer_rate(work, count, options.seconds) if options.tinygrad else "not run"
        times = [cpu_seconds(partial(work.run, sanitize), options.seconds) for sanitize in (False, True)]
        print(f"{instance.name:50} {count / times[0] / 1e6:5.1f} {count / times[1] / 1e6:10.1f}  {peer}")
        total, seconds = total + count, seconds + times
    print(f"{'all':50} {total / seconds[0] / 1e6:5.1f} {total / seconds[1] / 1e6:10.1f}")

    tiny = Workload(instances[0], built[instances[0]].kernels[0], TINY_PROBLEM)
    launch = cpu_seconds(partial(tiny.run, True), options.seconds)
    print(f"a sanitized launch of {tiny.run(True)} instructions: {launch * 1e6:.0f} microseconds")
    load = cpu_seconds(partial(Module, tiny.code.image), options.seconds)
    print(f"loading a code object of {len(tiny.loaded.image.kernels)} kernels: {load * 1e6:.0f} microseconds")


if __name__ == "__main__":
    main()
