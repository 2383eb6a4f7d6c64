"""Times pickled launches on whichever kernelmatrix this Python has. beside_release.py runs it.

It prints each launch's CPU seconds and instructions as JSON.
"""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np

from kernelmatrix._emulator import Emulator, Region
from kernelmatrix._paths import cache_root


def time_launch(emulator: Emulator, launch: dict) -> dict[str, float]:
    code = emulator.load(launch["image"])
    regions = [Region(*region) for region in launch["regions"]]
    for n in range(launch.get("allocations", 0)):
        # A release without lasting memory is handed every allocation in each launch.
        if hasattr(code, "device"):
            code.device.allocate(256, f"allocation {n}")
        else:
            regions.append(
                Region(f"allocation {n}", (0x70 << 40) + (n << 20), np.zeros(256, np.uint8), "read")
            )
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.5:
        started = time.thread_time()
        counts = code.launch(*launch["arguments"], regions, dynamic_lds=launch.get("lds", 0), sanitize=True)
        times.append(time.thread_time() - started)
    if "product" in launch:
        np.testing.assert_allclose(regions[-1].data.view(np.float32), launch["product"], atol=1e-3)
    return {
        "seconds": min(times),
        "instructions": getattr(counts, "instructions", counts),
    }  # as in the first release


if __name__ == "__main__":
    emulator = Emulator(cache_root() / "emulator")
    launches = pickle.loads(Path(sys.argv[1]).read_bytes())
    print(json.dumps({name: time_launch(emulator, launch) for name, launch in launches.items()}))
