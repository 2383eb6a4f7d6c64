"""What sharding costs, and how even the shards are: CPU time of each planned job beside the unsharded run.

    python benchmarks/sharding.py --config comprehensive_coverage_config.json

Options other than --shards go to `plan` and `test`. Every run starts with an empty kernel cache and the
emulator already built. The merged results must equal the unsharded run's.
"""

import argparse
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any


def kernelmatrix(*arguments: object, cache: Path) -> tuple[str, float]:
    """What it printed, and the CPU seconds of it and its children."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "kernelmatrix", *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | {"KERNELMATRIX_CACHE": str(cache)}, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{shlex.join(command)} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def verdicts(folder: Path) -> list[dict[str, Any]]:
    rows = map(json.loads, (folder / "results.jsonl").read_bytes().splitlines())
    return sorted((row | {"seconds": 0} for row in rows), key=lambda row: str(row["id"]))


def measure(work: Path, shards: int, selection: list[str]) -> None:
    warm = work / "warm"
    smoke = Path(__file__).resolve().parents[1] / "configs" / "smoke.json"
    kernelmatrix(
        "test", "--config", smoke, "--no-derived", "--device", "emulator", "--out", work / "smoke", cache=warm
    )

    def test(*arguments: object) -> float:
        shutil.rmtree(warm / "kernels", ignore_errors=True)
        return kernelmatrix(*arguments, "-j", 1, cache=warm)[1]

    whole = test("test", *selection, "--device", "emulator", "--out", work / "whole")
    print(f"unsharded: {whole:.1f} CPU-seconds", flush=True)
    plan, _ = kernelmatrix("plan", "--jobs", shards, *selection, "--out", work / "shards", cache=warm)
    seconds = []
    for job in json.loads(plan)["jobs"]:
        seconds.append(test(*shlex.split(job["command"])[1:]))
        print(
            f"shard {job['shard']}: {seconds[-1]:.1f} CPU-seconds, {job['instances']} instances", flush=True
        )
    kernelmatrix("merge", work / "shards", "--out", work / "merged", cache=warm)
    merged = verdicts(work / "merged")
    if merged != verdicts(work / "whole"):
        raise SystemExit("the merged results differ from the unsharded run's")
    print(f"the {len(merged):,} merged results equal the unsharded run's")
    print(f"slowest shard: {max(seconds) / fmean(seconds) - 1:.1%} over the mean")
    print(f"all shards: {sum(seconds):.1f} CPU-seconds, {sum(seconds) / whole:.2f} times the unsharded run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--shards", type=int, default=8)
    options, selection = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as work:
        measure(Path(work), options.shards, selection)


if __name__ == "__main__":
    main()
