"""A tiny project of a user's: two instances that double a vector, with two problems each."""

import io
import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout

from kernelmatrix._cli import main
from kernelmatrix._model.results import Outcome
from kernelmatrix._suites.operations.assignment import pack, unpack
from kernelmatrix._suites.operations.worker import Worker
from support.cli import kernelmatrix, results

KERNEL = """\
template <class Config> __global__ void scale(const float* x, float* y, int n) {
  for (int i = threadIdx.x; i < n; i += Config::threads) y[i] = x[i] * 2;
}
"""
OPERATION = """\
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernelmatrix.operation import *
from kernelmatrix.reference import Expected


@dataclass(frozen=True, kw_only=True)
class Size(Problem):
    n: int


class Scale(Operation):
    name = "scale"
    source = Path("scale.hip")
    axes = (Axis("dtype", ["fp32"]), Axis("threads", [64, 128], tile=True))
    problems = (Size(n=5), Size(n=200))

    def make_inputs(self, name, instance, problem, seed):
        return {"x": np.random.default_rng(seed).uniform(-5, 5, problem.n).astype("f4")}

    def launch(self, instance, problem):
        args = Pointer("x"), Pointer("y"), np.int32(problem.n)
        return Launch(grid=1, block=instance["threads"], args=args)

    def reference(self, instance, problem, inputs):
        return {"y": Expected(inputs["x"] * 2)}


operation = Scale()
"""
OPTIONS = "--operation", "scale.py", "--device", "emulator", "-j", "1"


def check_in_this_process(assignment, receive, *, jobs, remotes):
    """Stands in for xdist alone, whose start takes ten times as long as these runs."""
    sent = unpack(pack(assignment), remote=False)
    worker = Worker(sent, 0)
    for case, received in zip(assignment.cases, sent.cases, strict=True):
        if not receive(case, Outcome.from_text(worker.check(received).as_text())):
            return


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.write("scale.hip", KERNEL)
        self.write("scale.py", OPERATION)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def read(self, name):
        return (self.folder / name).read_text()

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def append(self, text, name="scale.py"):
        self.write(name, f"{self.read(name)}{text}\n")

    def factor(self, expression, before=""):
        """What the kernel multiplies by."""
        self.write("scale.hip", f"{before}\n{KERNEL.replace('* 2', f'* ({expression})')}")

    def known_faults(self, *faults):
        entries = [{"instance": "*", "input": "*", "reason": "known"} | fault for fault in faults]
        self.write("known.json", json.dumps({"faults": entries}))
        return "--known-faults", "known.json"

    def command(self, *arguments):
        """In this process. Returns the exit status, and what was printed."""
        with redirect_stdout(said := io.StringIO()), redirect_stderr(said):
            try:
                status = main(list(map(str, arguments)))
            except SystemExit as stop:
                status = stop.code
        return status, said.getvalue()

    def run(self, *arguments, expect=0):
        status, said = self.command(*arguments)
        assert status == expect, said
        return said

    def test(self, *arguments, expect=0):
        return self.run(
            "test", *OPTIONS, *(() if "--out" in arguments else ("--out", "out")), *arguments, expect=expect
        )

    def test_apart(self, *arguments, **more):
        """In a process of its own, with real workers."""
        done = kernelmatrix("test", *OPTIONS, "--out", "out", *arguments, cwd=self.folder, **more)
        return done.stdout + done.stderr

    def nox(self, *arguments, expect=0, env=None):
        if not (self.folder / "noxfile.py").exists():
            self.write(
                "noxfile.py", f"from kernelmatrix.nox import declare_sessions\ndeclare_sessions{OPTIONS}\n"
            )
        done = subprocess.run(
            [sys.executable, "-m", "nox", *arguments],
            cwd=self.folder,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == expect, done.stdout
        assert "Traceback" not in done.stdout
        return done.stdout

    def results(self, out="out"):
        return results(self.folder / out)

    def statuses(self, out="out"):
        return Counter(row["status"] for row in self.results(out))

    def checks(self, out="out"):
        return {finding["check"] for row in self.results(out) for finding in row.get("findings", ())}

    def snapshot(self, out):
        return {path: path.read_bytes() for path in (self.folder / out).rglob("*") if path.is_file()}
