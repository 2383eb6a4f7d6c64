"""Times two launches through `kernelmatrix.compile`, on whichever release this Python has.

beside_release.py runs it, and reads the least CPU seconds of each as JSON.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import kernelmatrix

M, N, K = 256, 256, 1024


def least_seconds(launch: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.5:
        started = time.thread_time()
        launch()
        times.append(time.thread_time() - started)
    return min(times)


if __name__ == "__main__":
    module = kernelmatrix.compile(Path(__file__).with_name("gemm.hip"), device="emulator")
    rng, c = np.random.default_rng(1), np.zeros((M, N), np.float32)
    a, b = (rng.uniform(-1, 1, (lines, K)).astype(np.float16) for lines in (M, N))
    gemm, empty = module["gemm"][(N // 128, M // 128), 256], module["empty"][1, 64]
    seconds = {"gemm": least_seconds(lambda: gemm(a, b, c, N, K)), "empty": least_seconds(empty)}
    np.testing.assert_allclose(c, a.astype(np.float64) @ b.astype(np.float64).T, atol=1e-3)
    print(json.dumps(seconds))
