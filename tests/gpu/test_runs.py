"""The commands on a real GPU."""

import json

from support.cli import MAX, SMOKE, kernelmatrix, results
from support.devices import check_every_fault_is_caught_and_the_run_goes_on


def test_the_smoke_matrix_passes(gpu, tmp_path):
    kernelmatrix(
        "test", "--target", gpu.card.arch, "--config", SMOKE, "-j", 4, "--out", tmp_path, cwd=tmp_path
    )
    rows = [row for row in results(tmp_path) if "only the emulator leaves it" not in row.get("reason", "")]
    assert {(row["status"], row["device"]) for row in rows} == {("passed", gpu.name)}


def test_every_fault_is_caught_and_the_run_goes_on_in_a_new_process(gpu, tmp_path):
    env = {"KERNELMATRIX_GPU_TIMEOUT": "1"}
    assert check_every_fault_is_caught_and_the_run_goes_on(tmp_path, gpu.card.arch, env) == gpu.name


def test_bench_and_tune_time_the_same_instances(gpu, tmp_path):
    options = (
        "--target",
        gpu.card.arch,
        "--config",
        SMOKE,
        "--only",
        MAX,
        "--problem",
        "n8_c64_i112x112_k2_s2",
    )
    env = {"KERNELMATRIX_CACHE": str(tmp_path / "cache")}
    kernelmatrix("bench", *options, "--candidates", "--out", tmp_path, cwd=tmp_path, env=env)
    rows = json.loads((tmp_path / "bench.json").read_text())["rows"]
    assert len(rows) > 1 and all(row["floor_ratio"] > 0.5 for row in rows)
    kernelmatrix("tune", *options, cwd=tmp_path, env=env)
    (source,) = json.loads((tmp_path / "cache" / "tuning.json").read_text())["sources"].values()
    assert [set(names) for names in source["rankings"].values()] == [{row["instance"] for row in rows}]
