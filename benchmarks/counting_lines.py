"""What --coverage costs a run, and how often it is wrong about random kernels."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from line_coverage.random_kernels import lines_of, source_of, truth_of

#: The rules were worked out on the first 100.
SEEDS = range(1000, 1200)


def timed(*options: str) -> tuple[float, float]:
    """Wall and CPU seconds."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    with tempfile.TemporaryDirectory() as out:
        command = [
            sys.executable,
            "-P",
            "-m",
            "kernelmatrix",
            "test",
            "--device=emulator",
            "--out",
            out,
            *options,
        ]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def slowdown(options: list[str]) -> None:
    subprocess.run([sys.executable, "-P", "-m", "kernelmatrix", "build", *options], stdout=subprocess.DEVNULL)
    # In turns, and the best of each, since a shared machine's speed drifts.
    rounds = [(*timed(*options), *timed(*options, "--coverage")) for _ in range(3)]
    print("wall seconds, without and with:", [f"{each[0]:.1f}, {each[2]:.1f}" for each in rounds])
    best = [min(column) for column in zip(*rounds, strict=True)]
    for name, without, with_it in zip(("wall", "CPU"), best[:2], best[2:], strict=True):
        print(f"{name}: {without:.1f} s without, {with_it:.1f} s with: {with_it / without - 1:+.0%}")


def accuracy() -> None:
    found: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for source in map(source_of, SEEDS):
            truth = truth_of(source)
            for file in (lines_of(source, target, Path(folder)) for target in ("gfx942", "gfx1100")):
                for line in truth.statements:
                    told = "no code" if line not in file.runs else "ran" if file.runs[line] else "never ran"
                    found["a line that ran" if line in truth.ran else "a line that never ran", told] += 1
                branching = {line for line, _ in file.branches}
                for line in truth.ways.keys() & truth.ran:
                    told = (
                        "one way"
                        if line in file.one_way_lines
                        else "both ways"
                        if line in branching
                        else "none"
                    )
                    found[
                        "an if that went both ways" if all(truth.ways[line]) else "an if that went one way",
                        told,
                    ] += 1
    for (real, told), times in sorted(found.items()):
        print(f"{real}, reported as {told}: {times:,}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options select the run's instances.")
    parser.add_argument("what", choices=["slowdown", "accuracy"])
    given, rest = parser.parse_known_args()
    slowdown(rest) if given.what == "slowdown" else accuracy()
