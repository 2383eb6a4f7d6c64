"""What --kernel ck says when it cannot run. Nothing here compiles."""

import json

import pytest

from kernelmatrix._base.errors import Missing
from kernelmatrix._build.toolchains import find_hip_toolchain
from kernelmatrix._model.targets import TARGETS
from support.ck import ck_toolchain
from support.cli import MAX, SMOKE, results
from support.shared import shared_folder


@pytest.fixture
def checkout(tmp_path):
    for name in ("ops/pooling.hpp", "core/utility/reduce_operator.hpp"):
        header = tmp_path / "ck/include/ck_tile" / name
        header.parent.mkdir(parents=True)
        header.write_text("struct Max {}; struct Minus {};")
    return tmp_path / "ck"


@pytest.fixture
def find(monkeypatch, tmp_path):
    """Looks for the HIP toolchain with a ROCm that holds only the given files."""
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))

    def find(*files):
        for path in (tmp_path / name for name in files):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("#!/bin/sh\necho clang version 22.0.0\n")
            path.chmod(0o755)
        return find_hip_toolchain.__wrapped__(TARGETS["gfx942"])

    return find


def test_without_libstdcxx_it_says_what_to_install(find, monkeypatch):
    monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", "+-nostdinc++")
    with pytest.raises(Missing, match=r"apt install g\+\+"):
        find()


def test_an_installed_rocm_comes_before_ours(find, tmp_path):
    ck_toolchain()
    assert find("rocm/llvm/bin/clang", "rocm/llvm/bin/ld.lld").name == "ziglang's clang"
    toolchain = find("rocm/include/hip/hip_runtime.h")
    assert toolchain.compiler == [str(tmp_path / "rocm/llvm/bin/clang")]
    assert f"--rocm-path={tmp_path / 'rocm'}" in toolchain.flags


@pytest.mark.parametrize("include", [(), ("--ck-include", "nowhere")])
def test_missing_headers_exit_4(cli, tmp_path, include):
    printed = cli("test", "--kernel", "ck", *include, "--config", SMOKE, "--out", tmp_path, expect=4)
    assert "give its include folder as --ck-include DIR" in printed


def test_sm90_is_rejected(cli):
    assert "compiles for AMD GPUs" in cli(
        "build", "--kernel", "ck", "--target", "sm90", "--only", MAX, expect=3
    )


@pytest.mark.parametrize(
    ("traits", "problem", "reason"),
    [
        ("min_noidx", "n1_c4_i4x4_k2", "no ReduceOp::Min"),
        ("max_idx", "n1_c4_i5x5_k2_s2_ceil", "no ceil mode"),
        ("avg_noidx", "n1_c4_i4x4_k2_p1_nopad", "no count_include_pad"),
        ("max_noidx", "n1_c4_i4x4_k2_s4294967296", "does not fit CK's 32-bit index_t"),
    ],
)
def test_what_ck_cannot_express_is_unsupported_and_not_green(
    cli, checkout, tmp_path, traits, problem, reason
):
    ck_toolchain()
    options = "--only", MAX.replace("max_idx", traits), "--problem", problem, "--out", tmp_path
    cli("test", "--kernel", "ck", "--ck-include", checkout, *options, expect=3)
    (row,) = results(tmp_path)
    assert row["status"] == "unsupported"
    assert reason in row["reason"]


def test_only_takes_a_ck_target_name(cli):
    target = "test_pooling_tile_engine_fp16_simple_test_config_max_true_false_2d_128x1_1x1_128x1_2x1"
    listed = cli(
        "list", "--json", "--config", shared_folder("ck") / "simple_test_config.json", "--only", target
    )
    assert [row["name"] for row in json.loads(listed)] == ["pool_fp16_2d_max_idx_nonan_128x1_1x1_128x1_2x1"]
