"""Composable Kernel's own PoolKernel, compiled from its headers and run on the emulator."""

import json
import re

import numpy as np
import pytest

from kernelmatrix._build.builder import build_one
from kernelmatrix._device.context import Context
from kernelmatrix._model.launch import Tensor
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._ops.pool.problem import PoolProblem
from support.ck import ck_include
from support.cli import kernelmatrix, results
from support.shared import ROOT, shared_folder

TILE = "128x1_1x1_128x1_2x1"
#: Every 2-D instance of one tile, and a 3-D one.
SLICE = f"pool_fp32_2d_*_{TILE}", f"pool_fp32_3d_max_idx_nonan_{TILE}"


def run_ck(folder, config, *arguments, expect):
    options = "--kernel", "ck", "--ck-include", ck_include(), "--config", shared_folder("ck") / config
    done = kernelmatrix("test", *options, *arguments, "-j", 1, "--out", "out", cwd=folder, expect=expect)
    return results(folder / "out"), done.stdout


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """The slice on every input, with the checked-in known faults."""
    options = *(f"--only={glob}" for glob in SLICE), "--known-faults", ROOT / "configs/ck_known_faults.json"
    return run_ck(tmp_path_factory.mktemp("ck"), "comprehensive_coverage_config.json", *options, expect=0)


def test_the_simple_config_passes_on_uniform_inputs(tmp_path):
    options = "--target", "gfx90a,gfx942", "--inputs", "uniform"
    rows, _ = run_ck(tmp_path, "simple_test_config.json", *options, expect=0)
    own = [row for row in rows if not row.get("derived")]
    assert [row["status"] for row in own] == ["passed"] * 12
    others = {(row["status"], row["reason"]) for row in rows if row["status"] != "passed"}
    assert others == {("unsupported", "CK's PoolKernel has no ceil mode")}


def test_every_case_of_the_slice_executes(expected):
    rows, _ = expected
    own = [row for row in rows if not row.get("derived")]
    assert len(own) == 6 * 12 + 3
    assert {(row["status"], row["device"]) for row in own} == {
        ("passed", "emulator"),
        ("xfailed", "emulator"),
    }


def test_hostile_inputs_show_each_fault_in_a_group_of_its_own(expected, tmp_path):
    _, printed = run_ck(tmp_path, "comprehensive_coverage_config.json", "--only", SLICE[0], expect=1)
    groups = [block for block in printed.split("\n\n") if block.startswith("FAILED")]
    for signs in (
        ("propagate_nan=true", "expected nan"),
        ("got -3.4028234663852886e+38, expected -inf",),
        ("wrong-index", "got 0,"),
        ("1 case of 1 instance: wrong-y on average",),
    ):
        assert any(all(sign in group for sign in signs) for group in groups), signs
    assert not any("expected nan" in group and "expected -inf" in group for group in groups)


def test_each_known_fault_has_its_group(expected):
    _, printed = expected
    groups = {reason: headline for headline, reason in re.findall(r"XFAILED (.*)\n  known: (.*)", printed)}
    faults = json.loads((ROOT / "configs/ck_known_faults.json").read_text())["faults"]
    assert groups.keys() == {fault["reason"] for fault in faults}
    assert "propagate_nan=true" in groups[faults[0]["reason"]]


def test_avg_is_judged_as_a_sum_but_for_one_case(expected):
    rows = [row for row in expected[0] if "_avg_" in row["instance"] and row["status"] != "unsupported"]
    assert [row["input"] for row in rows if row["status"] != "passed"] == ["average"]


@pytest.mark.parametrize(
    ("traits", "window", "value", "index"),
    [
        ("max_idx_nan", [1, np.nan, 3, 2], 3, 2),
        ("max_idx_nan", [-np.inf] * 4, np.finfo(np.float32).min, 0),
        ("avg_noidx_nan", [1, 2, 3, 4], 10, -7),
    ],
)
def test_what_ck_makes_of_a_window(expected, traits, window, value, index):
    config = shared_folder("ck") / "comprehensive_coverage_config.json"
    request = Request(
        kernel="ck", ck_include=str(ck_include()), config=str(config), only=[f"pool_fp32_2d_{traits}_{TILE}"]
    )
    (instance,) = select(request).instances
    y, chosen = np.zeros(1, np.float32), np.full(1, -7, np.int32)
    tensors = {"x": Tensor(np.float32(window), "read"), "y": Tensor(y, "write")}
    if instance["output_index"]:
        tensors["index"] = Tensor(chosen, "write")
    launch = instance.operation.launch(instance, PoolProblem.parse("n1_c1_i2x2_k2"))
    Context(instance.target.name).run(build_one(instance).kernels, launch, tensors)
    assert (y[0], chosen[0]) == (value, index)
