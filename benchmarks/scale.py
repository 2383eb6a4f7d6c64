"""Planning 100,000 instances, merging a million results, and opening the page for 100,000.

    python benchmarks/scale.py

The instances, cases and run.json are real. The results are made up, with one in 50 failing, since running
a million cases takes hours. The page needs playwright, and Chromium on PATH.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import count
from pathlib import Path

from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.job import Job, Slice
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import Outcome, Planned, Result, Status
from kernelmatrix._results.writer import Results, result_of
from kernelmatrix._run.flow import plan_folders
from kernelmatrix._suites.base import Suite, open_suite

SHARDS = 8
FAILS_EVERY = 50
RESOURCES = {"registers": 40, "scalar_registers": 60, "lds": 1024, "scratch": 0, "spills": 0}


def timed(*command: object, expect: int = 0) -> tuple[str, str]:
    """What a command says on stderr, and what it cost."""
    started = time.perf_counter()
    words = [sys.executable, *map(str, command)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.read() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expect or "Traceback" in said:
        raise SystemExit(said)
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return said.strip(), f"{wall:.1f} s, {cpu:.1f} CPU-seconds, {usage.ru_maxrss / 1024:,.0f} MiB"


def write_config(path: Path, block_m: list[int], block_n: list[int], dtypes: list[str]) -> Path:
    tiles = {"block_m": block_m, "block_n": block_n, "warp_m": [1, 2, 4], "warp_n": [1, 2]}
    tiles |= {
        "warp_tile_m": [32, 64, 128],
        "warp_tile_n": [1, 2, 4],
        "thread_tile_m": [1, 2],
        "thread_tile_n": [1, 2],
    }
    config = {
        "datatypes": dtypes,
        "tile_config": {axis: {"values": values} for axis, values in tiles.items()},
    }
    path.write_text(json.dumps(config))
    return path


def made_up(suite: Suite, case: Planned, number: int) -> Result:
    outcome = Outcome(status=Status.PASSED, device="emulator", launches=len(case.inputs), seconds=0.00321)
    if not number % FAILS_EVERY:
        message = f"{number % 997} of 4,096 elements of y differ; the first: got 1.5, expected 2.5"
        finding = Finding(
            input=case.inputs[0], check="wrong-y", message=message, window=[["1.5", "pad", "2.5"]] * 3
        )
        outcome = replace(outcome, status=Status.FAILED, findings=[finding], facts=["a stride over 1"])
    return result_of(case, outcome, lambda name: suite.repeat(case, name, "emulator"))


def write_shards(config: Path, root: Path) -> int:
    """In another process: a child's peak memory counts from that of its parent."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_write_shards, config, root).result()


def _write_shards(config: Path, root: Path) -> int:
    numbers = count()
    for index in range(1, SHARDS + 1):
        job = Job(
            request=Request(config=str(config)), slice=Slice(shard=(index, SHARDS)), out=root / str(index), jobs=1,
            seed=42, device="emulator", checks=Checks(), options={},
        )  # fmt: skip
        with redirect_stdout(io.StringIO()):
            (start,) = plan_folders(job, suite := open_suite(job.request))
        entries = {name: replace(e, resources=RESOURCES) for name, e in start.manifest.instances.items()}
        kept = {case.id: made_up(suite, case, next(numbers)) for case in start.planned}
        with Results([job.out], None, coverage=False) as results:
            results.begin([replace(start, manifest=replace(start.manifest, instances=entries), kept=kept)])
            results.conclude()
    return next(numbers)


def seconds_to_open(*pages: Path) -> Iterator[float]:
    """From the start of navigation until a frame is painted after the script has drawn."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome")
        )
        for path in pages:
            page = browser.new_page()
            page.goto(path.as_uri())
            painted = (
                "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
            )
            yield page.evaluate(painted) / 1000


def measure(work: Path) -> None:
    every = ["fp16", "bf16", "fp32", "fp64", "fp8", "bf8"]
    large = write_config(work / "large.json", [128, 256, 512, 1024], [1, 2, 4, 8], every)
    for more in ([], ["--sample", "pairwise"]):
        print(
            *timed("-m", "kernelmatrix", "plan", "--jobs", 256, "--config", large, *more),
            sep=": ",
            flush=True,
        )

    config = write_config(work / "million.json", [128, 256, 512], [2, 4, 8], every[:4])
    size = write_shards(config, work / "million")
    _, cost = timed("-m", "kernelmatrix", "merge", work / "million", "--out", work / "merged", expect=1)
    print(f"merge: {size:,} results in {SHARDS} shards, with reports: {cost}", flush=True)
    parse = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
    print(
        "  beside json.loads of those lines alone:", timed("-c", parse, work / "merged" / "results.jsonl")[1]
    )

    size = write_shards(write_config(work / "page.json", [256], [4], every[:3]), work / "page")
    timed("-m", "kernelmatrix", "merge", work / "page", "--out", work / "shown", expect=1)
    (work / "empty.html").write_text("<!doctype html>")
    empty, page, largest = seconds_to_open(
        work / "empty.html", *(work / n / "report.html" for n in ("shown", "merged"))
    )
    print(f"page: {size:,} results open in {page:.2f} s, the merge above in {largest:.2f} s")
    print(f"  beside an empty page: {empty:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder))
