"""The main job's figures: the default matrix on three targets, compiling, listing and the gate."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import islice, product
from pathlib import Path

from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._space.config import load_config
from kernelmatrix._space.gate import gate, reasons

ROOT = Path(__file__).resolve().parents[1]
NOX = [sys.executable, "-m", "nox"]
KERNELMATRIX = [sys.executable, "-m", "kernelmatrix"]


def measure(command: list[str], cache: Path, root: Path = ROOT) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds, and the MiB of the largest process."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        env = os.environ | {"KERNELMATRIX_CACHE": str(cache)}
        child = subprocess.Popen(command, cwd=root, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read()[-3000:]}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def whole_run(
    label: str,
    options: list[str],
    cache: Path,
    python: str = sys.executable,
    root: Path = ROOT,
    target: str = "gfx942",
) -> float:
    with tempfile.TemporaryDirectory() as out:
        wall, cpu, mib = measure(
            [python, "-m", "nox", "-s", f"test-{target}", "--", *options, "--out", out], cache, root
        )
        rows = (json.loads(line) for path in Path(out).glob("*/results.jsonl") for line in path.open())
        passed = Counter(row["derived"] for row in rows if row["status"] == "passed")
    print(
        f"{label}: {wall:.0f} s, {cpu:.0f} CPU-s, {mib:.0f} MiB in the largest process; "
        f"{passed[False]:,} cases and {passed[True]:,} derived passed on the emulator",
        flush=True,
    )
    return wall


def compiling(label: str, options: list[str], cache: Path) -> None:
    names = subprocess.check_output([*KERNELMATRIX, "list", *options], text=True).split()
    cpu = measure([*KERNELMATRIX, "build", *options], cache)[1]
    print(f"compiling {label}: {cpu / len(names):.3f} CPU-s an instance, over {len(names):,}", flush=True)


def gating(folder: Path) -> None:
    powers = {"values": [1, 2, 4, 8, 16]}
    sizes = {"values": [16, 32, 64, 128, 256]}
    tile = {"block_m": sizes, "block_n": powers, "warp_tile_m": sizes, "warp_tile_n": powers}
    tile |= {"warp_m": {"values": [1, 2, 4]}, "warp_n": {"values": [1, 2, 4]}}
    tile |= {"thread_tile_m": {"values": [1, 4]}, "thread_tile_n": {"values": [1, 2]}}
    (path := folder / "million.json").write_text(json.dumps({"tile_config": tile}))
    pool, target = Pool(), TARGETS["gfx942"]
    started = time.perf_counter()
    blocks = load_config(path, pool).blocks
    space = gate(pool, blocks, target)
    instances = sum(1 for _ in space.accepted())
    seconds = time.perf_counter() - started
    print(f"gate: {space.combinations:,} combinations to {instances:,} named instances in {seconds:.2f} s")
    started = time.perf_counter()
    sample = list(islice(product(*blocks[0].values()), 0, None, 23))
    for row in sample:
        reasons(make_instance(pool, target, dict(zip(blocks[0], row, strict=True))))
    each = (time.perf_counter() - started) / len(sample)
    print(
        f"  peer, the same rules on one combination at a time: {each * space.combinations:.0f} s (from {len(sample):,})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="Composable Kernel's comprehensive_coverage_config.json")
    parser.add_argument("--ck-include", help="also compile CK's own kernel, as the peer")
    parser.add_argument(
        "--skip-runs", action="store_true", help="leave out the whole runs, which take minutes"
    )
    options = parser.parse_args()
    config = ["--config", str(Path(options.config).resolve())]
    print(f"{len(os.sched_getaffinity(0))} cores", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gating(folder)
        print(f"warm nox -l: {min(measure([*NOX, '-l'], folder)[0] for _ in range(3)):.2f} s", flush=True)
        compiling("our kernel", [*config, "--dtype", "fp16"], folder / "ours")
        if options.ck_include:
            peer = ["--kernel", "ck", "--ck-include", options.ck_include, "--only", "pool_fp16_*_128x1_1x1_*"]
            compiling("CK's kernel", [*config, *peer], folder / "peer")
        if not options.skip_runs:
            for target in ("gfx942", "gfx1100", "gfx1201"):
                whole_run(f"the default matrix on {target}, empty cache", [], folder / target, target=target)


if __name__ == "__main__":
    main()
