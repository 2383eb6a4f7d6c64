"""Planning 10,000 instances and deciding what to reuse, for an operation and for a suite.

    python benchmarks/reuse.py CK/include

The instances, their cases and what a pass rests on are real. The passes are made up, since compiling and running
them takes days. The operation is CK's GEMM. The suite's instances each read CK's headers, and build nothing.
"""

import io
import json
import os
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from scale import timed

from kernelmatrix._model.checks import Checks
from kernelmatrix._model.job import Job, Slice
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import Outcome, Status
from kernelmatrix._results.writer import Results, result_of
from kernelmatrix._run.flow import plan_folders
from kernelmatrix._run.reuse import Reuse
from kernelmatrix._suites.base import open_suite


def write_passes(request: Request, out: Path) -> str:
    job = Job(
        request=request, slice=Slice(), out=out, jobs=2, seed=42, device="auto", checks=Checks(), options={}
    )
    with redirect_stdout(io.StringIO()):
        (start,) = plan_folders(job, suite := open_suite(request))
        if request.suite:
            suite.digest([], start.planned)
        reuse, passed = Reuse(job, suite), Outcome(status=Status.PASSED, device="emulator", launches=1)
        kept = {case.id: result_of(case, reuse.with_basis(case, passed), str) for case in start.planned}
        with Results([out], None, coverage=False) as results:
            results.begin([replace(start, kept=kept)])
            results.conclude()
    return f"{len(suite.instances):,} instances, {len(kept):,} cases"


def write_suite(folder: Path, include: Path) -> Path:
    """Its build tells of the headers as clang does."""
    (folder / "headers").write_text("".join(f"{path}\n" for path in include.glob("ck_tile/**/*.hpp")))
    suite = {
        "version": 1,
        "name": "made_up",
        "axes": {axis: list(range(10)) for axis in "abcd"},
        "problems": [{"n": f"{{{n} * a + 1}}", "m": n} for n in range(10)],
        "build": [
            "sh",
            "-c",
            'cat headers >"$CC_PRINT_HEADERS_FILE"; echo $0 >$1/driver',
            "{instance}",
            "{out}",
        ],
        "sources": ["headers"],
        "run": ["{out}/driver", "{m}", "{n}"],
    }
    (folder / "suite.json").write_text(json.dumps(suite))
    return folder / "suite.json"


def measure(work: Path, include: Path) -> None:
    os.environ["KERNELMATRIX_CACHE"] = str(work / "cache")
    requests = {
        "CK's GEMM": Request(operation=["gemm"], ck_include=str(include), dtype=["fp8"]),
        "a suite": Request(suite=str(write_suite(work, include))),
    }
    for number, (name, request) in enumerate(requests.items()):
        size, earlier = write_passes(request, work / str(number)), work / str(number)
        _, cost = timed(
            "-m", "kernelmatrix", "test", *request.arguments(), "--reuse", earlier, "--out", work / "new"
        )
        print(f"{name}, {size}, all reused, with the reports: {cost}")
        parse = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
        print(
            "  beside json.loads of its results:",
            timed("-c", parse, earlier / "results.jsonl")[1],
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), Path(sys.argv[1]).absolute())
