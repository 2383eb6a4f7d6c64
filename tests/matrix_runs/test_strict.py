"""Warnings, and what --strict makes of them and adds."""

import json

import pytest

from support.cli import kernelmatrix, results

OPERATION = """
from dataclasses import dataclass
import numpy as np
from kernelmatrix.operation import Axis, Launch, Operation, Pointer, Problem
from kernelmatrix.reference import Expected

@dataclass(frozen=True, kw_only=True)
class Size(Problem):
    rows: int

class Copy(Operation[Size]):
    name = "copy"
    source = "copy.hip"
    axes = (Axis("dtype", ["fp32"]),)
    problems = (Size(rows=16),)
    inputs = ("uniform",)

    def make_inputs(self, name, instance, p, seed):
        return {"x": np.arange(p.rows * 64, dtype=np.float32), "done": np.zeros(p.rows, np.int32)}

    def launch(self, instance, p):
        return Launch(grid=p.rows, block=64, args=(Pointer("x"), Pointer("y"), Pointer("done")))

    def reference(self, instance, p, inputs):
        return {"y": Expected(inputs["x"]), "done": Expected(np.ones(p.rows, np.int32))}

operation = Copy()
"""
KERNEL = """\
template <class Config>
__global__ void copy(const float* x, float* y, int* done) {
  __shared__ float tile[2][FAULT == 3 ? 60 : 64];
  const int at = blockIdx.x * 64 + threadIdx.x;
  if (FAULT == 1 && at % 64 == 0) y[0] = 0;
  while (FAULT == 2 && blockIdx.x && !__hip_atomic_load(done + blockIdx.x - 1, __ATOMIC_ACQUIRE, 4)) {}
  if (threadIdx.x < 60) tile[1][threadIdx.x] = 0;
  tile[blockIdx.y][threadIdx.x] = x[at];
  __syncthreads();
  y[at] = tile[blockIdx.y][threadIdx.x];
  if (threadIdx.x == 0) __hip_atomic_store(done + blockIdx.x, 1, __ATOMIC_RELEASE, 4);
}
"""
SAME_VALUE, IN_ORDER, PAST_AN_ARRAY = 1, 2, 3


@pytest.fixture
def run(tmp_path):
    (tmp_path / "copy_op.py").write_text(OPERATION)
    (tmp_path / "copy.hip").write_text(KERNEL)

    def run(fault, *more, expect):
        options = ("--operation", "copy_op.py", f"--cflag=-DFAULT={fault}", "--out", "out", "-j", 1)
        done = kernelmatrix("test", *options, *more, cwd=tmp_path, expect=expect)
        return done.stdout + done.stderr, results(tmp_path / "out")[0]

    return run


def test_a_right_kernel_passes_it(run):
    assert run(0, "--strict", expect=0)[1]["status"] == "passed"


@pytest.mark.parametrize(
    ("fault", "check", "line"),
    [(SAME_VALUE, "same-value", 5), (IN_ORDER, "endless-loop", 6), (PAST_AN_ARRAY, "array-bounds", 8)],
)
def test_what_only_it_fails(run, fault, check, line):
    run(fault, expect=0)
    _, result = run(fault, "--strict", expect=1)
    assert {finding["check"] for finding in result["findings"]} == {check}
    assert f"source: copy.hip:{line}" in result["reason"]
    assert "--strict" in result["repro"]


def test_a_warning_is_shown_and_a_known_fault_can_name_it(run, tmp_path):
    entry = {"instance": "*", "input": "*", "check": "same-value", "reason": "meant"}
    (tmp_path / "known.json").write_text(json.dumps({"version": 1, "faults": [entry]}))
    said, result = run(SAME_VALUE, "--known-faults", "known.json", expect=0)
    assert "same-value at copy.hip:5" in said
    assert (result["status"], [each["check"] for each in result["warnings"]]) == ("passed", ["same-value"])
    assert run(SAME_VALUE, "--known-faults", "known.json", "--strict", expect=0)[1]["status"] == "xfailed"


@pytest.mark.parametrize("other", [("--no-sanitize",), ("--device", "gpu")])
def test_it_needs_the_sanitizers(other, tmp_path):
    assert "--strict needs" in kernelmatrix("test", "--strict", *other, cwd=tmp_path, expect=2).stderr


def test_a_mask_of_32_bits_is_refused(run, tmp_path):
    (tmp_path / "copy.hip").write_text(KERNEL.replace("x[at]", "__shfl_xor_sync(FAULT, x[at], 0)"))
    assert "must have 64 bits" in run("0u", expect=1)[0]
    run("0ull", expect=0)
