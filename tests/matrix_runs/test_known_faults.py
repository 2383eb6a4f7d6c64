import json

import pytest

from support import hip_cards
from support.cli import MAX, SMOKE, kernelmatrix, patched_kernel, results

DROPS_NAN = {"instance": "pool_*_max_*_nan_*", "input": ["*nan*", "mixed"], "reason": "NaN is dropped"}
STALE = {"instance": "pool_*_avg_*", "input": "inf", "reason": "mended long ago"}


@pytest.fixture
def run(tmp_path):
    kernel = patched_kernel(
        tmp_path, "reduce.hpp", "if constexpr (Config::propagate_nan)", "if constexpr (false)"
    )

    def run(faults, *more, expect):
        (tmp_path / "known.json").write_text(json.dumps({"version": 1, "faults": faults}))
        arguments = (
            "--config",
            SMOKE,
            "--kernel",
            kernel,
            "--known-faults",
            "known.json",
            "--out",
            "out",
            "-j",
            1,
        )
        done = kernelmatrix("test", *arguments, *more, cwd=tmp_path, expect=expect)
        return done.stdout + done.stderr

    return run


def test_expected_failures_are_xfailed_with_their_reason(run, tmp_path):
    assert "known: NaN is dropped" in run([DROPS_NAN], expect=0)
    rows = results(tmp_path / "out")
    assert {row["status"] for row in rows} == {"passed", "xfailed"}
    assert all(
        "NaN is dropped" in row["reason"] and row["repro"] for row in rows if row["status"] == "xfailed"
    )


def test_an_expected_failure_does_not_hide_another_input(run, tmp_path):
    run([DROPS_NAN | {"input": ["nan", "mixed"]}], "--only", MAX, expect=1)
    assert {row["input"] for row in results(tmp_path / "out") if row["status"] == "failed"} == {"many_nans"}


def test_a_stale_entry_fails_only_a_whole_run(run):
    assert "STALE known fault, which matches no failure: pool_*_avg_* on inf" in run(
        [DROPS_NAN, STALE], expect=1
    )
    assert "STALE" not in run([DROPS_NAN, STALE], "--only", MAX, expect=0)
    assert "STALE" not in run([DROPS_NAN, STALE], "--cell", "fp16-avg-2d", expect=0)


def test_an_entry_needs_a_reason(run):
    assert 'known.json: faults[0]: "reason" is missing' in run([{"instance": "*", "input": "*"}], expect=2)


TWO_OUTPUTS = """
template <class Config> __global__ void scale(const float* x, float* y, float* z, int n) {
  for (int i = threadIdx.x; i < n; i += Config::threads) { %s }
}
"""
HANGS_ON_ZEROS = """
Scale.inputs, Scale.problems = ("zeros", "ones"), (Size(n=5),)
Scale.make_inputs = lambda self, name, instance, problem, seed: {"x": np.full(problem.n, name == "ones", "f4")}
"""


@pytest.mark.parametrize(
    ("check", "body"),
    [("wrong-y", "y[i] = 1; z[i] = %s;"), ("output-unwritten", "if (i) y[i] = x[i] * 2; z[i] = %s;")],
)
def test_an_expected_check_hides_no_other_output(project, check, body):
    project.edit("scale.py", 'Pointer("y"),', 'Pointer("y"), Pointer("z"),')
    project.edit("scale.py", "* 2)}", '* 2), "z": Expected(inputs["x"])}')
    project.write("scale.hip", TWO_OUTPUTS % body % "x[i]")
    project.test(*project.known_faults({"check": check}))
    project.write("scale.hip", TWO_OUTPUTS % body % "7")
    project.test(*project.known_faults({"check": check}), expect=1)
    assert project.checks() == {check, "wrong-z"}


@pytest.mark.parametrize(
    ("loop", "check"),
    [("", "endless-loop"), ("*(volatile float*)y = ++n;", "timeout")],
    ids=["proved", "timed out"],
)
def test_an_expected_hang_hides_no_other_input(project, loop, check):
    project.append(HANGS_ON_ZEROS)
    options = (
        *project.known_faults({"input": "zeros", "check": "endless-loop"}),
        "--only",
        "*_64",
        "--timeout",
        1,
    )
    for factor, status, checks in (("2", 0, {check}), ("3", 1, {check, "wrong-y"})):
        project.factor(factor)
        project.edit("scale.hip", "  for", f"  while (*(const volatile float*)x == 0) {{ {loop} }}\n  for")
        project.test(*options, expect=status)
        assert project.checks() == checks


def test_a_lost_gpu_hides_no_other_input(project):
    project.append(HANGS_ON_ZEROS)
    project.factor("x[0] ? 3 : x[1 << 28]")
    options = (
        *project.known_faults({"input": "zeros", "check": "gpu-fault"}),
        "--only",
        "*_64",
        "--device",
        "gpu",
    )
    project.test_apart(*options, env=hip_cards.environment(), expect=1)
    assert project.checks() == {"gpu-fault", "wrong-y"}


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ({"instance": "*@gfx950"}, []),
        ({"problem": "n=77"}, []),
        ({"check": "lds-race"}, ["--no-sanitize"]),
        ({}, ["--no-sanitize"]),
        ({"check": "gpu-fault"}, []),
    ],
)
def test_a_run_that_an_entry_could_not_apply_to_does_not_call_it_stale(project, fault, options):
    assert "no case of this run could show" in project.test(*project.known_faults(fault), *options)


def test_the_terminal_the_page_and_a_merge_agree_on_a_stale_entry(project):
    assert "STALE" in project.test(*project.known_faults({"check": "lds-race"}), expect=1)
    assert "kernelmatrix: Failed" in project.read("out/report.html")
    assert "STALE" in project.run("merge", "out", "--out", "merged", expect=1)
