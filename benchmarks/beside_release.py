"""The emulator's speed and two whole runs, in this checkout and in an earlier commit, with sanitizers on."""

import argparse
import json
import os
import pickle
import runpy
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from emulator_speed import KERNELS, PROBLEM, Workload

from kernelmatrix._build.builder import build
from kernelmatrix._build.units import Unit
from kernelmatrix._emulator import Emulator
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._paths import KERNELS as KERNEL_FOLDER
from kernelmatrix._paths import cache_root
from matrix import ROOT, whole_run

HERE = Path(__file__).parent
M, N, K = 256, 256, 1024
ROUNDS = 5


def compile_gemm(folder: Path) -> bytes:
    zig, include = (sys.executable, "-m", "ziglang"), KERNEL_FOLDER / "include"
    hip = (
        "-x",
        "hip",
        "--cuda-device-only",
        "-nogpuinc",
        "-nogpulib",
        "--offload-arch=gfx942",
        "-O3",
        "-std=c++20",
    )
    headers = "-nostdinc", f"-I{include}", f"-isystem{include / 'hip/std'}"
    assemble = "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-c"
    for command in (
        ("clang", *hip, *headers, "-S", HERE.resolve() / "gemm.hip", "-o", "gemm.s"),
        ("clang", *assemble, "gemm.s"),
        ("ld.lld", "-shared", "gemm.o", "-o", "gemm.co"),
    ):
        subprocess.run([*zig, *command], cwd=folder, check=True)
    return (folder / "gemm.co").read_bytes()


def launches(folder: Path) -> dict[str, dict]:
    """Plain data, which any release can unpickle."""
    image, rng = compile_gemm(folder), np.random.default_rng(1)
    a, b = (rng.uniform(-1, 1, (lines, K)).astype(np.float16) for lines in (M, N))
    arrays = {"a": a, "b": b, "c": np.zeros((M, N), np.float32)}
    regions = [
        (name, (0x70 + n) << 40, array.reshape(-1).view(np.uint8), "write" if name == "c" else "read")
        for n, (name, array) in enumerate(arrays.items())
    ]
    kernarg = struct.pack("<3Q2i", *(region[1] for region in regions), N, K)
    found = {
        "gemm": {
            "image": image,
            "arguments": ("gemm", (N // 128, M // 128, 1), (256, 1, 1), kernarg),
            "regions": regions,
            "product": (a.astype(np.float64) @ b.astype(np.float64).T).ravel(),
        },
        "empty": {
            "image": image,
            "arguments": ("empty", (1, 1, 1), (64, 1, 1), b""),
            "regions": [],
            "allocations": 1000,
        },
    }
    emulator, instances = (
        Emulator(cache_root() / "emulator"),
        select(Request(target=["gfx942"], only=KERNELS)).instances,
    )
    for instance, built in build(map(Unit, instances), jobs=1).built.items():
        work = Workload(emulator, instance, built.code, PROBLEM)
        found[instance.name] = {
            "image": built.code.image,
            "arguments": (built.code.symbol, work.grid, work.block, work.kernarg),
            "regions": [(r.name, r.address, r.data, r.access) for r in work.regions],
            "lds": work.launch.lds,
        }
    return found


def time_launches(python: str, pickled: Path, cache: Path) -> dict[str, dict]:
    command = [python, HERE / "launch_timer.py", pickled]
    return json.loads(subprocess.check_output(command, env=os.environ | {"KERNELMATRIX_CACHE": str(cache)}))


def rates(rounds: list[dict[str, dict]]) -> str:
    times = {
        name: min((each[name] for each in rounds), key=lambda time: time["seconds"]) for name in rounds[0]
    }
    gemm, empty = times.pop("gemm")["seconds"], times.pop("empty")["seconds"]
    instructions, seconds = (sum(each[key] for each in times.values()) for key in ("instructions", "seconds"))
    return (
        f"{2 * M * N * K / gemm / 1e9:.1f} GFLOP/s in fp16 MFMA, "
        f"{instructions / seconds / 1e6:.0f} million wave-instructions/s in pooling, "
        f"{empty * 1e6:.0f} us for an empty launch with 1,000 allocations"
    )


def check_out(commit: str, folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    # 731a71e builds for the host's own CPU, and crashes clang on those with this extension.
    if "avx512vl" in Path("/proc/cpuinfo").read_text():
        script = folder / "emulator/build.py"
        script.write_text(script.read_text().replace('"-march=native"', '"-march=native", "-mno-avx512vl"'))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--config", help="CK's comprehensive_coverage_config.json; without it, no whole runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "launches").write_bytes(pickle.dumps(launches(folder)))
        roots = {options.commit: check_out(options.commit, folder / "release"), "this checkout": ROOT}
        pythons = {
            label: runpy.run_path(str(root / "tools/environment.py"))["environment"]()
            for label, root in roots.items()
        }
        # In turns, and the best of each, since a shared machine's speed drifts.
        rounds = [
            {
                label: time_launches(python, folder / "launches", folder / label / "rates")
                for label, python in pythons.items()
            }
            for _ in range(ROUNDS)
        ]
        for label in roots:
            print(f"{label}: {rates([each[label] for each in rounds])}", flush=True)
        if options.config:
            comprehensive = ["--config", str(Path(options.config).resolve())]
            for title, words in ("comprehensive config", comprehensive), ("default matrix", []):
                for label, root in roots.items():
                    whole_run(
                        f"{label}, {title}, empty cache", words, folder / label / title, pythons[label], root
                    )


if __name__ == "__main__":
    main()
