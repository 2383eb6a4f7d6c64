"""Two launches and whole runs, in this checkout and in an earlier commit, with sanitizers on."""

import argparse
import json
import os
import runpy
import subprocess
import tempfile
from pathlib import Path

from launch_timer import K, M, N

from matrix import ROOT, whole_run

ROUNDS = 5


def time_launches(python: str, cache: Path) -> dict[str, float]:
    command = [python, Path(__file__).with_name("launch_timer.py")]
    return json.loads(subprocess.check_output(command, env=os.environ | {"KERNELMATRIX_CACHE": str(cache)}))


def check_out(commit: str, folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="022e3a4 or a later one")
    parser.add_argument("--config", help="a config to run beside the default matrix")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        roots = {options.commit: check_out(options.commit, folder / "release"), "this checkout": ROOT}
        pythons = {
            label: runpy.run_path(str(root / "tools/environment.py"))["environment"]()
            for label, root in roots.items()
        }
        # In turns, and the best of each, since a shared machine's speed drifts.
        rounds = [
            {label: time_launches(python, folder / label / "rates") for label, python in pythons.items()}
            for _ in range(ROUNDS)
        ]
        for label in roots:
            gemm, empty = (min(each[label][kernel] for each in rounds) for kernel in ("gemm", "empty"))
            rate = 2 * M * N * K / gemm / 1e9
            print(
                f"{label}: {rate:.1f} GFLOP/s in fp16 MFMA, {empty * 1e6:.0f} us for an empty launch",
                flush=True,
            )
        configs = {"the config": ["--config", str(Path(options.config).resolve())]} if options.config else {}
        for title, words in ({"default matrix": []} | configs).items():
            for label, root in roots.items():
                whole_run(
                    f"{label}, {title}, empty cache", words, folder / label / title, pythons[label], root
                )


if __name__ == "__main__":
    main()
