"""This checkout beside an earlier commit, with every check on. They take turns, and the best time of each counts."""

import argparse
import os
import re
import runpy
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from programs import compile_program

from matrix import ROOT, measure, whole_run

HERE = Path(__file__).parent
SIX = ("saxpy", "sgemm", "stencil", "histogram", "nbody", "softmax")
CK_TESTS = ("test_ck_tile_pooling", "test_ck_tile_reduce2d")


@dataclass(frozen=True)
class Release:
    root: Path
    python: str
    #: It holds the cache and the results.
    folder: Path

    def output(self, *words: object) -> str:
        env = os.environ | {"KERNELMATRIX_CACHE": str(self.folder / "cache")}
        done = subprocess.run([self.python, *map(str, words)], cwd=self.folder, env=env, capture_output=True)
        if done.returncode:
            raise SystemExit(f"{words} failed:\n{(done.stdout + done.stderr).decode()[-3000:]}")
        return done.stdout.decode()


def release_at(root: Path, folder: Path) -> Release:
    folder.mkdir()
    return Release(root, runpy.run_path(str(root / "tools/environment.py"))["environment"]("test"), folder)


def compare(title: str, seconds: Callable[[Release], float], pair: list[Release], rounds: int) -> list[float]:
    before, now = map(min, zip(*([seconds(each) for each in pair] for _ in range(rounds)), strict=True))
    print(f"{title}: {before:.3g} s before, {now:.3g} s now, {before / now:.2f} times as fast", flush=True)
    return [before, now]


def everyday_kernels(pair: list[Release], rounds: int) -> None:
    program, answers = compile_program("everyday", pair[0].folder), dict[str, list[str]]()

    def seconds(name: str, release: Release) -> float:
        taken, *answer = release.output("-m", "kernelmatrix", "run", "--", program, name).split()
        if answers.setdefault(name, answer) != answer:
            raise SystemExit(f"{name} gave {answer}, and before that {answers[name]}")
        return float(taken)

    names = re.findall(r'is\("(\w+)"\)', (HERE / "everyday.hip").read_text())
    times = {name: compare(name, partial(seconds, name), pair, rounds) for name in names}
    for title, group in (("the six", SIX), ("the others", [name for name in names if name not in SIX])):
        rates = [[int(answers[name][1]) / 1e6 / times[name][side] for name in group] for side in (0, 1)]
        before, now = map(geometric_mean, rates)
        print(
            f"{title}: {before:.1f} million wave-instructions a second before, {now:.1f} now "
            f"({min(rates[1]):.0f} to {max(rates[1]):.0f}), {now / before:.2f} times as fast"
        )


def first_builds(release: Release) -> float:
    """Of the emulator and the HIP runtime, with one start of a program that needs no more."""
    with tempfile.TemporaryDirectory() as cache:
        command = [release.python, "-m", "kernelmatrix", "run", "--", compile_program("probe", Path(cache))]
        return measure([*command, "1", "1", "0"], Path(cache), release.folder)[0]


def triton_product(release: Release) -> float:
    words = "-m", "pytest", "-s", "-c", os.devnull, "-pno:cacheprovider", "--km-target", "gfx950"
    return float(re.findall(r"seconds: (\S+)", release.output(*words, HERE / "triton_product.py"))[0])


def empty_launch(release: Release) -> float:
    return float(release.output(HERE / "launch_timer.py"))


def ck_test(program: Path, release: Release) -> float:
    command = [release.python, "-m", "kernelmatrix", "run", "--", str(program)]
    return measure(command, release.folder / "cache", release.folder)[0]


def from_an_empty_cache(words: list[str], release: Release) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return whole_run(f"  {release.folder.name}", words, Path(cache), release.python, release.root)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="022e3a4 or a later one")
    parser.add_argument("--config", type=Path, help="a config to run beside the default matrix")
    parser.add_argument("--ck-build", type=Path, help=f"a build of CK with {' and '.join(CK_TESTS)}")
    parser.add_argument("--rounds", type=int, default=3, help="of all but the default matrix, which has one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, rounds = Path(name), options.rounds
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder / "clone"], check=True)
        subprocess.run(["git", "-C", folder / "clone", "checkout", "--quiet", options.commit], check=True)
        pair = [release_at(folder / "clone", folder / "before"), release_at(ROOT, folder / "now")]
        everyday_kernels(pair, rounds)
        compare("a Triton fp16 product of 1024 cubed on gfx950", triton_product, pair, rounds)
        compare("an empty launch from Python", empty_launch, pair, rounds)
        for test in CK_TESTS if options.ck_build else ():
            compare(test, partial(ck_test, options.ck_build.resolve() / "bin" / test), pair, rounds)
        compare("the first builds", first_builds, pair, rounds)
        compare("the default matrix", partial(from_an_empty_cache, []), pair, 1)
        if options.config:
            words = ["--config", str(options.config.resolve())]
            compare(options.config.name, partial(from_an_empty_cache, words), pair, rounds)


if __name__ == "__main__":
    main()
