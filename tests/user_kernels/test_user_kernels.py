"""Three differently written kernels pass at each level of optimisation, and fail where a fault is planted."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.cli import MAX, SMOKE, kernelmatrix, results
from support.shared import ROOT

SOURCES = Path(__file__).with_name("sources")
KERNELS = {
    path.stem: path
    for path in (ROOT / "examples/my_pool.hip", SOURCES / "shared_tree.hip", SOURCES / "half_shuffles.hip")
}
LEVELS = {"-O1": "gfx90a", "-O2": "gfx950", "-O3": "gfx942"}
FOUR_WAVES = "64x32_2x2_32x16_4x2"
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")


@pytest.fixture
def config(tmp_path):
    """Each reduction, flag and dimension at least once. The problems are the derived ones."""
    document = json.loads(SMOKE.read_text())
    document["test_params"] = {"problems": ["n2_c8_i9x9_k3_s2_p1"]}
    document["trait_config"] |= {"reduce_op": {"values": ["max"]}, "output_index": {"values": [True]}}
    tile = document["include"][0]
    document["include"] = [
        tile | {"propagate_nan": False},
        tile | {"reduce_op": "avg", "output_index": False},
        {"reduce_op": "min", "output_index": False, "pooling_dim": "3d"},
    ]
    (tmp_path / "config.json").write_text(json.dumps(document))
    return tmp_path / "config.json"


def planted(folder, kernel, old, new):
    """A copy of the kernel with one change, and the line of that change."""
    shutil.copy(SOURCES / "taps.hpp", folder)
    text = KERNELS[kernel].read_text()
    assert text.count(old) == 1
    (folder / "faulty.hip").write_text(text.replace(old, new))
    return folder / "faulty.hip", text[: text.index(old)].count("\n") + 1


def first_finding(folder, *arguments):
    kernelmatrix("test", *arguments, "-j", 1, "--out", "out", cwd=folder, expect=1)
    (row,) = results(folder / "out")
    assert row["status"] == "failed"
    return row["findings"][0]


@pytest.mark.parametrize(
    ("kernel", "level", "target"),
    [
        *((kernel, *build) for kernel in KERNELS for build in LEVELS.items()),
        ("shared_tree", "-O2", "gfx1100"),
        ("half_shuffles", "-O3", "gfx1201"),
    ],
)
def test_a_kernel_passes(kernel, level, target, config, tmp_path):
    options = "--kernel", KERNELS[kernel], f"--cflag={level}", "--target", target
    kernelmatrix("test", *options, "--config", config, "-j", 1, "--out", "out", cwd=tmp_path)
    rows = results(tmp_path / "out")
    assert {row["status"] for row in rows} == {"passed"}
    assert len({row["instance"] for row in rows}) == 4


@pytest.mark.parametrize("level", LEVELS)
def test_a_write_past_the_end_is_found_at_its_line(level, tmp_path):
    store = "static_cast<T*>(args.y)[output] ="
    kernel, line = planted(tmp_path, "my_pool", store, store.replace("output", "output + 1"))
    options = "--only", MAX, "--problem", "n1_c3_i4x4_k2_s2", f"--cflag={level}"
    finding = first_finding(tmp_path, "--kernel", kernel, "--config", SMOKE, *options)
    assert finding["check"] == "out-of-bounds"
    assert f"faulty.hip:{line}" in finding["reason"]


@pytest.mark.parametrize("level", LEVELS)
def test_a_missing_barrier_is_found_at_the_lines_that_race(level, tmp_path):
    kernel, line = planted(tmp_path, "shared_tree", "__syncthreads();  // the parts are written", "")
    options = "--only", f"*_avg_*_{FOUR_WAVES}", "--problem", "n1_c8_i8x8_k8", f"--cflag={level}"
    finding = first_finding(tmp_path, "--kernel", kernel, "--config", SMOKE, *options)
    assert finding["check"] == "lds-race"
    lines = {int(number) for number in re.findall(r"faulty\.hip:(\d+)", finding["reason"])}
    assert lines == {line - 2, line + 2}  # the write before the barrier, and the read after it


@pytest.mark.parametrize("level", LEVELS)
def test_a_wrong_divisor_is_found_at_the_first_window_in_the_padding(level, tmp_path):
    kernel, _ = planted(tmp_path, "half_shuffles", "args.count_include_pad ? padded : inside", "inside")
    options = "--only", f"*_avg_*_{FOUR_WAVES}", "--problem", "n1_c2_i4x5_k2_s2_p0x0:1", f"--cflag={level}"
    finding = first_finding(tmp_path, "--kernel", kernel, "--config", SMOKE, *options)
    assert finding["reason"].startswith("4 of 12 elements of y differ; the first, at [0, 0, 2, 0]")


def test_the_example_takes_every_dtype(tmp_path):
    options = "--only", "*_2d_avg_noidx_nan_128x1_1x1_128x1_2x1", "--dtype", "bf16,fp32,fp64,fp8,bf8"
    (tmp_path / "defaults.json").write_text("{}")
    options += "--config", "defaults.json", "--problem", "n2_c8_i9x9_k3_s2_p1"
    kernelmatrix("test", "--kernel", KERNELS["my_pool"], *options, "-j", 1, "--out", "out", cwd=tmp_path)
    assert len({row["instance"].split("_")[1] for row in results(tmp_path / "out")}) == 5


def test_an_included_file_is_in_the_cache_key(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELMATRIX_CACHE", str(tmp_path / "cache"))
    (headers := tmp_path / "headers").mkdir()
    kernel, header = (
        shutil.copy(KERNELS["shared_tree"], tmp_path),
        Path(shutil.copy(SOURCES / "taps.hpp", headers)),
    )
    build = "build", "--config", SMOKE, "--only", MAX, "--kernel", kernel, f"--cflag=-I{headers}"
    assert "1 compiled" in cli(*build)
    assert "1 cached" in cli(*build)
    header.write_text(header.read_text().replace("noinline", "always_inline"))
    assert "1 compiled" in cli(*build)


def test_the_stand_ins_agree_with_numpy(tmp_path):
    options = "--target", "gfx90a,gfx942,gfx950,gfx1100,gfx1201", "--operation", SOURCES / "stand_ins.py"
    kernelmatrix("test", *options, "-j", 1, "--out", "out", cwd=tmp_path)
    assert [row["status"] for row in results(tmp_path / "out")] == ["passed"] * 5


@needs_nvcc
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_compiles_for_sm90(kernel, cli):
    cli("build", "--target", "sm90", "--config", SMOKE, "--only", MAX, "--kernel", KERNELS[kernel])


@needs_nvcc
def test_the_stand_ins_compile_for_sm90(cli):
    cli("build", "--target", "sm90", "--operation", SOURCES / "stand_ins.py")
