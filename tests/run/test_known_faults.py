import json

import pytest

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
    assert "mended long ago" in run([DROPS_NAN, STALE], "--cell", "fp16-avg-2d", expect=1)


def test_an_entry_needs_a_reason(run):
    assert 'known.json: faults[0]: "reason" is missing' in run([{"instance": "*", "input": "*"}], expect=2)
