"""The shipped suites, on CK's own builders and drivers."""

import pytest

from support.ck import ck_include
from support.cli import kernelmatrix, results

TRAITS = "cshuffle_intrawave_False_False_False_False_64x64x64_2x2x1_32x32x16"


@pytest.mark.parametrize(
    ("suite", "name"),
    [
        ("ck-gemm", f"gemm_fp16_rcr_mem_{TRAITS}"),
        (
            "ck-gemm-preshuffle",
            f"gemm_preshuffle_fp16_rcr_preshufflev2_{TRAITS.replace('intrawave', 'default')}",
        ),
    ],
)
def test_it_lists_a_config_by_cks_names(tmp_path, suite, name):
    engine = suite.removeprefix("ck-").replace("-", "_")
    config = ck_include().parent / f"tile_engine/ops/{engine}/configs/default_config.json"
    listed = kernelmatrix(
        "list", "--suite", suite, "--ck-include", ck_include(), "--config", config, cwd=tmp_path
    ).stdout
    assert name.rpartition("_64x")[0] in {line.rpartition("_64x64x64")[0] for line in listed.split()}


def test_multi_d_gemm_has_compv4s_fault(tmp_path):
    options = "--suite", "ck-gemm-multi-d", "--ck-include", ck_include(), "--only", f"*_rcrr_compv4_{TRAITS}"
    kernelmatrix("test", *options, "-j", 1, "--out", "out", cwd=tmp_path, expect=1)
    statuses = {row["problem"]: row["status"] for row in results(tmp_path / "out")}
    assert [problem for problem in statuses if statuses[problem] == "failed"] == ["m=64,n=64,k=192,split_k=1"]
    assert list(statuses.values()).count("passed") == 8


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "needs --ck-include"),
        (("--ck-include", "none"), "there is no none"),
        (("--ck-include", "."), "no tile_engine"),
    ],
)
def test_it_says_what_it_lacks(tmp_path, options, words):
    assert words in kernelmatrix("list", "--suite", "ck-gemm", *options, cwd=tmp_path, expect=None).stderr
