"""Clang 18, the base of ROCm 6.2 and 6.3, out of the ziglang 0.13.0 wheel; and code object version 4."""

import os

import pytest

from support.cli import MAX, SMOKE, kernelmatrix, results
from support.shared import ROOT

ZIG = ROOT / ".nox/clang18/ziglang/zig"

BF16 = """
template <class Config> __global__ void scale(const float* x, float* y, int n) {
  const __hip_bfloat16 a = x[0], b = x[1];
  const float all[] = {
      km::bf16((x[0] + x[1]) / 2), __float2bfloat16((x[0] + x[1]) / 2), (a + b) * __hip_bfloat16(0.5f),
      __hfma(a, 0.5f, b / __hip_bfloat16(2)), __hip_bfloat16(x[2] + 1e-9), __int2bfloat16_rn(x[3]), km::bf16(x[2]),
      km::bf16(x[4]), km::bf16(__int_as_float(n + 0x7f800000))};
  if (threadIdx.x < n) y[threadIdx.x] = all[threadIdx.x];
}
"""
RIGHT = """
Scale.problems = (Size(n=9),)
Scale.make_inputs = lambda *_: {"x": np.float32([4.8125, 0.37109375, 1 + 2**-8, 259, 3.4e38])}
Scale.reference = lambda *_: {"y": Expected(np.float32([2.59375] * 4 + [1 + 2**-7, 260, 1, np.inf, np.nan]))}
"""


@pytest.fixture
def rocm_6_2(tmp_path):
    if not ZIG.exists():
        assert os.environ.get("CI") != "true", "CI installs clang 18"
        pytest.skip("clang 18 is absent: pip install --no-deps --target .nox/clang18 ziglang==0.13.0")
    folder = tmp_path / "rocm/llvm/bin"
    folder.mkdir(parents=True)
    for name in ("clang", "ld.lld"):
        (folder / name).write_text(f'#!/bin/sh\nexec "{ZIG}" {name} "$@"\n')
        (folder / name).chmod(0o755)
    return {"ROCM_PATH": str(tmp_path / "rocm")}


def test_bf16_rounds_to_nearest_even_under_both_compilers(project, rocm_6_2):
    project.write("scale.hip", BF16)
    project.append(RIGHT)
    project.test("--only", "*_64", "--target", "gfx90a,gfx942,gfx950")
    assert "note" not in project.test_apart("--only", "*_64", "--target", "gfx90a,gfx942", env=rocm_6_2)


def test_the_shipped_bf16_average_passes_under_clang_18(tmp_path, rocm_6_2):
    assert "ROCm clang, clang version 18" in kernelmatrix("doctor", cwd=tmp_path, env=rocm_6_2).stdout
    kernelmatrix(
        "test",
        "--only",
        "pool_bf16_2d_avg_noidx_nan_128x1_1x1_128x1_2x1",
        "-j",
        1,
        cwd=tmp_path,
        env=rocm_6_2,
    )
    assert any("ties" in row["inputs"] for row in results(tmp_path / "kernelmatrix-results"))


def test_a_rocm_that_lacks_the_target_gives_way_to_ziglang(tmp_path, rocm_6_2):
    options = "--config", SMOKE, "--only", MAX, "--target", "gfx950"
    said = kernelmatrix("build", *options, cwd=tmp_path, env=rocm_6_2).stdout
    assert "cannot compile for gfx950, so ziglang's clang compiles for it" in said


@pytest.mark.parametrize(
    "flags", [[], ["--cflag=-mcode-object-version=4"], ["--cflag=-mcode-object-version=6"]]
)
def test_griddim_is_right_in_every_code_object_version(project, flags):
    project.factor("gridDim.x * 100 + gridDim.y * 10 + gridDim.z - 430")
    project.edit("scale.hip", "  for", "  if (blockIdx.x + blockIdx.y + blockIdx.z == 0) for")
    project.edit("scale.py", "grid=1", "grid=(4, 3, 2)")
    project.test(*flags)
