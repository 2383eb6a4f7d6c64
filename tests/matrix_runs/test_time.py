"""Never silent, never unbounded."""

import pytest

from kernelmatrix._base import progress
from kernelmatrix._suites.operations import shrinking
from support import hip_cards

ONE = "--only", "*_64", "--problem", "n=5", "--out", "out"


def test_one_long_launch_shows_lines_and_ends_at_the_timeout(project, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.1)
    project.edit("scale.hip", "  for", "  if (blockIdx.x + blockIdx.y == 0) for")
    project.edit("scale.py", "grid=1", "grid=(60000, 60000)")
    assert "checking: 0 of 1, " in project.test(*ONE, "--timeout", 1, expect=1)
    (row,) = project.results()
    assert (row["status"], "--timeout gives it more" in row["reason"]) == ("error", True)


def test_the_timeout_holds_on_a_gpu(project):
    project.edit("scale.hip", "  for", "  while (*(const volatile float*)x) {}\n  for")
    env = hip_cards.environment(KERNELMATRIX_GPU_TIMEOUT="1000")
    project.test_apart(*ONE, "--device", "gpu", "--timeout", 1, env=env, expect=1)
    (row,) = project.results()
    assert (row["status"], "1 seconds. --timeout gives it more" in row["reason"]) == ("error", True)


def test_the_timeout_holds_for_a_reference_that_never_gives_python_a_turn(project):
    project.append("right = Scale.reference")
    project.append(
        "Scale.reference = lambda s, i, p, x: sum(range(10**12)) if p.n == 5 else right(s, i, p, x)"
    )
    project.test_apart("--only", "*_64", "--timeout", 1, expect=1)
    assert (project.statuses(), project.checks()) == ({"error": 1, "passed": 1}, {"timeout"})


@pytest.mark.parametrize("value", ["0", "-1", "nan", "inf", "1m"])
def test_a_timeout_is_a_number_of_seconds(project, value):
    assert "not a number of seconds" in project.test(f"--timeout={value}", expect=2)


def test_shrinking_has_a_budget_and_starts_after_the_report_is_written(project, monkeypatch):
    monkeypatch.setattr(shrinking, "SECONDS_FOR_SHRINKING", 0.5)
    project.factor("3")
    project.append("""
import shutil, time
right = Scale.reference
def stuck(self, instance, problem, inputs):
    if problem.n != 5:
        shutil.copy("out/summary.md", "seen.md")
        time.sleep(1000)
    return right(self, instance, problem, inputs)
Scale.reference = stuck
""")
    assert "smallest when the time for shrinking ran out: n=5" in project.test(*ONE, expect=1)
    assert project.read("seen.md").startswith("## kernelmatrix: Failed")
