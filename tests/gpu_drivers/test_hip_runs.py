"""`kernelmatrix test` on our own HIP runtime."""

from support import hip_cards
from support.cli import MAX, SMOKE, kernelmatrix, results
from support.devices import MISBEHAVING, check_every_fault_is_caught_and_the_run_goes_on


def test_workers_spread_over_the_matching_gpus(tmp_path):
    log = tmp_path / "log"
    env = hip_cards.environment(f"gfx90a,{hip_cards.MI300},gfx1100,gfx942", HIP_CARDS_LOG=str(log))
    options = "--config", SMOKE, "--only", MAX, "--inputs", "uniform", "--out", tmp_path, "-j", 2
    done = kernelmatrix("test", "--device", "gpu", *options, cwd=tmp_path, env=env)
    assert f"ran on the {hip_cards.CARD}" in done.stdout
    assert {(row["status"], row["device"]) for row in results(tmp_path)} == {("passed", hip_cards.CARD)}
    assert any("_off" in row["problem"] for row in results(tmp_path))
    assert sorted(line.split()[1] for line in set(log.read_text().splitlines())) == ["1", "3"]


def test_a_radeon_runs_its_own_target(tmp_path):
    env = hip_cards.environment("gfx1036,gfx1201", HIP_CARDS_TARGET="gfx1201")
    options = (
        "--config",
        SMOKE,
        "--only",
        MAX,
        "--inputs",
        "uniform",
        "--no-derived",
        "--out",
        tmp_path,
        "-j",
        1,
    )
    kernelmatrix("test", "--target", "gfx1201", *options, cwd=tmp_path, env=env)
    assert {(row["status"], row["device"]) for row in results(tmp_path)} == {("passed", hip_cards.CARD)}


def test_every_fault_is_caught_and_the_run_goes_on_in_a_new_process(tmp_path):
    env = hip_cards.environment(KERNELMATRIX_GPU_TIMEOUT="0.05")
    assert check_every_fault_is_caught_and_the_run_goes_on(tmp_path, "gfx942", env) == hip_cards.CARD


def test_a_runtime_that_aborts_on_a_fault_costs_only_that_case(tmp_path):
    options = "--operation", MISBEHAVING, "--only", "*wild", "--only", "*none", "--problem", "n=9", "-j", 1
    env = hip_cards.environment(HIP_CARDS_ABORT="1")
    kernelmatrix("test", *options, "--out", tmp_path, cwd=tmp_path, env=env, expect=1)
    assert {row["instance"][-4:]: row["status"] for row in results(tmp_path)} == {
        "wild": "error",
        "none": "passed",
    }


def test_auto_does_not_hide_a_broken_runtime(tmp_path):
    env = hip_cards.environment(HIP_CARDS_BROKEN="1")
    done = kernelmatrix("test", "--config", SMOKE, cwd=tmp_path, env=env, expect=4)
    assert "hipErrorInsufficientDriver" in done.stderr
