"""Prints the least CPU-seconds of an empty launch through `kernelmatrix.compile`. beside_release.py runs it."""

import tempfile
import time
import timeit
from pathlib import Path

import kernelmatrix

LAUNCHES = 1000

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "empty.hip")).write_text("__global__ void empty() {}\n")
        launch = kernelmatrix.compile(source, device="emulator")["empty"][1, 64]
        print(min(timeit.repeat(launch, timer=time.thread_time, number=LAUNCHES)) / LAUNCHES)
