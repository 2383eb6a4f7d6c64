"""The kernels in a compiled batch, with the registers and memory that each takes."""

import re
from collections.abc import Mapping

from kernelmatrix._code.amdgpu import Image
from kernelmatrix.operation import Target

#: `registers` (vector, a lane), `scalar_registers`, `lds` and `scratch` (bytes), and `spills` (registers).
Resources = Mapping[str, int]


def read_resources(target: Target, image: bytes, log: str = "") -> dict[str, Resources]:
    """By symbol. AMD's objects carry the figures; for NVIDIA's, ptxas prints them."""
    if target.vendor == "amd":
        return {symbol: kernel.resources for symbol, kernel in Image(image).kernels.items()}
    return {
        report.partition("'")[0]: {
            "registers": _figure("registers", report),
            "lds": _figure("bytes smem", report),
            "scratch": _figure("bytes stack frame", report),
            "spills": _figure("bytes spill stores", report) // 4,
        }
        for report in log.split("Compiling entry function '")[1:]
    }


def _figure(unit: str, report: str) -> int:
    found = re.search(rf"(\d+) {unit}", report)
    return int(found[1]) if found else 0
