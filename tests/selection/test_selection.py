import json

import pytest

from support.cli import MAX, SMOKE, kernelmatrix


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--target", "gfx924"], 2, "The nearest of its family is gfx942"),
        (["--dtype", "f16"], 2, '--dtype: "f16" is not fp16'),
        (["--inputs", "uniform,nans"], 2, '--inputs: "nans" is not'),
        (["--operation", "pol"], 2, 'Did you mean "pool"?'),
        (["--problem", "n1_c1_i2x2_k3"], 2, "--problem: the window spans 3"),
        (["--shard", "0/2"], 2, "is not I/N"),
        (["--shard", "3/2"], 2, "is not I/N"),
        (["--only", MAX[:-1]], 3, f'Did you mean "{MAX}"?'),
        (["--only", "*_avg_idx_*"], 3, "output_index needs reduce_op max, not avg"),
        (["--dtype", "fp32"], 3, "the config has no dtype fp32"),
        (["--problem", "n1_c1_i2x2x2_k1"], 3, "none of the given problems and inputs applies"),
        (["--cell", "fp16-min-2d"], 3, "no cell fp16-min-2d"),
    ],
)
def test_a_selection_that_is_wrong_or_empty_says_why(cli, tmp_path, arguments, status, message):
    assert message in cli("test", "--config", SMOKE, "--out", tmp_path, *arguments, expect=status)


def test_targets_and_dtypes_repeat(cli):
    arguments = "--target", "gfx90a", "--target", "SM_90", "--dtype", "fp8", "--dtype", "BF16"
    rows = json.loads(cli("list", "--json", "--operation", "pool", *arguments))
    assert {(row["target"], row["dtype"]) for row in rows} == {
        (t, d) for t in ("gfx90a", "sm90") for d in ("fp8", "bf16")
    }


def test_a_config_limits_its_targets(cli, tmp_path):
    config = tmp_path / "one.json"
    config.write_text('{"targets": ["GFX950"]}')
    assert {row["target"] for row in json.loads(cli("list", "--json", "--config", config))} == {"gfx950"}
    assert "is for gfx950, not for gfx942" in cli("list", "--config", config, "--target", "gfx942", expect=3)


def test_dtype_picks_where_the_config_names_none(cli, tmp_path):
    (tmp_path / "ck.json").write_text("{}")
    assert {
        name[:9] for name in cli("list", "--config", tmp_path / "ck.json", "--dtype", "bf16").split()
    } == {"pool_bf16"}


def test_the_environment_gives_the_config(cli, monkeypatch):
    explicit = cli("list", "--config", SMOKE)
    monkeypatch.setenv("KERNELMATRIX_CONFIG", str(SMOKE))
    assert cli("list") == explicit


def test_explain_shows_rules_launch_registers_and_assembly(cli):
    printed = cli("explain", "pool_fp16_2d_max_idx_nan_128x4_1x4_128x1_2x1@gfx950")
    assert "ok       vector-width: dtype fp16, thread_tile_m 2" in printed
    assert "workgroups of 256x1x1 threads" in printed
    assert "registers" in printed
    assert " 0 bytes of LDS" not in printed
    assert "s_barrier" in printed


def test_text_that_the_locale_lacks_is_still_printed(tmp_path):
    arguments = "test", "--only", MAX, "--problem", "n4096_c64_i512x512_k2", "--out", "résultats"
    done = kernelmatrix(*arguments, cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"}, expect=3)
    assert "r\\xe9sultats" in done.stdout
