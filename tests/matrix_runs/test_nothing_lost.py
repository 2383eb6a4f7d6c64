"""Kills, Ctrl-C, a full disk and dead workers."""

import json
import os
import random
import resource
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from support.cli import COMMAND, MAX, SMOKE, kernelmatrix, patched_kernel, results, verdicts

RUN = ["test", "--config", str(SMOKE), "-j", "1", "--out", "out"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    kernelmatrix(*RUN, cwd=folder)
    return verdicts(folder / "out")


def finished(folder):
    path = folder / "out/results.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def start_and_wait(folder, lines, *more, **options):
    run = subprocess.Popen(
        [*COMMAND, *RUN, *more], cwd=folder, start_new_session=True, stdout=subprocess.DEVNULL, **options
    )
    while finished(folder) < lines and run.poll() is None:
        time.sleep(0.002)
    return run


def test_twenty_kills_end_with_the_results_of_a_clean_run(tmp_path, clean):
    rng = random.Random(5)
    for _ in range(20):
        before = finished(tmp_path)
        # Half of the kills fall at any moment of the start-up, half among the cases.
        early = rng.random() < 0.5
        run = start_and_wait(tmp_path, 0 if early else before + rng.randint(1, 6), "--resume")
        time.sleep(rng.random() if early else 0)
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        run.wait()
        assert finished(tmp_path) >= before
    kernelmatrix(*RUN, "--resume", cwd=tmp_path)
    assert verdicts(tmp_path / "out") == clean


def test_resume_after_ctrl_c_runs_only_the_rest(tmp_path, clean):
    default_handler = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    run = start_and_wait(tmp_path, 3, stderr=subprocess.PIPE, text=True, preexec_fn=default_handler)
    os.killpg(run.pid, signal.SIGINT)
    errors = run.communicate()[1]
    assert (run.returncode, "Traceback" in errors) == (130, False), errors
    before = results(tmp_path / "out")
    assert 3 <= len(before) < len(clean)
    kernelmatrix("test", "--resume", "--out", "out", cwd=tmp_path)
    assert all(row in results(tmp_path / "out") for row in before)
    assert verdicts(tmp_path / "out") == clean


def test_resume_after_a_full_disk(tmp_path, clean):
    run = start_and_wait(tmp_path, 3, stderr=subprocess.PIPE, text=True)
    room = (tmp_path / "out/results.jsonl").stat().st_size + 1000
    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (room, room))
    assert "File too large" in run.communicate()[1]
    assert run.returncode == 1
    assert 0 < finished(tmp_path) < len(clean)
    kernelmatrix(*RUN, "--resume", cwd=tmp_path)
    assert verdicts(tmp_path / "out") == clean


def test_resume_keeps_the_resources_of_instances_that_had_finished(tmp_path):
    for _ in range(2):
        kernelmatrix(*RUN, "--only", MAX, "--no-derived", "--resume", cwd=tmp_path)
        (instance,) = json.loads((tmp_path / "out/run.json").read_bytes())["instances"].values()
        assert instance["resources"]["registers"] > 0


def test_resume_refuses_another_seed(tmp_path, cli):
    arguments = "test", "--only", MAX, "--problem", "n4096_c64_i512x512_k2", "--out", tmp_path
    cli(*arguments, expect=3)
    assert "holds a run with another seed" in cli(*arguments, "--resume", "--seed", 7, expect=2)


DYING = """
import json
import os
from pathlib import Path
from kernelmatrix._ops.pool.operation import Pool

class Dying(Pool):
    def launch(self, instance, problem):
        if instance.name == "%s" and problem.taps == 4096 and Path("armed").exists():
            os.kill(os.getpid(), 9)
        return super().launch(instance, problem)

operation = Dying()
"""


def test_a_dead_worker_costs_one_case_and_failed_runs_it_again(tmp_path, clean):
    (tmp_path / "dying.py").write_text(DYING % MAX)
    (tmp_path / "armed").touch()
    kernelmatrix(*RUN, "--operation", "dying.py", "-j", 2, cwd=tmp_path, expect=1)
    before = results(tmp_path / "out")
    (lost,) = [row for row in before if row["status"] != "passed"]
    assert (lost["status"], lost["instance"], len(before)) == ("error", MAX, len(clean))
    assert "crashed" in lost["reason"]
    (tmp_path / "armed").unlink()
    kernelmatrix("test", "--failed", "--out", "out", cwd=tmp_path)
    assert verdicts(tmp_path / "out") == clean
    assert [row["id"] for row in results(tmp_path / "out") if row not in before] == [lost["id"]]
    assert (
        "no selected case failed"
        in kernelmatrix("test", "--failed", "--out", "out", cwd=tmp_path, expect=3).stderr
    )


def test_failed_after_a_fix_keeps_no_pass_of_the_old_source(tmp_path):
    kernel = patched_kernel(tmp_path, "reduce.hpp", "value += tap;", "value -= tap;")
    kernelmatrix(*RUN, "--kernel", kernel, "--no-derived", cwd=tmp_path, expect=1)
    failures = {row["id"] for row in results(tmp_path / "out") if row["status"] == "failed"}
    patched_kernel(tmp_path)
    assert "only the last failures" in kernelmatrix("test", "--failed", "--out", "out", cwd=tmp_path).stdout
    assert {row["id"]: row["status"] for row in results(tmp_path / "out")} == dict.fromkeys(
        failures, "passed"
    )
