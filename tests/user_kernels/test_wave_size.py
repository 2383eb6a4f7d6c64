"""A kernel that takes 64 for the size of a wave fails on Radeon, and the report points to that."""

import json
import re
from itertools import cycle

import numpy as np
import pytest

import kernelmatrix
from support.ck import ck_toolchain

#: Each of 64 threads ends with the sum of their `v`, which is 0 or 1.
KERNEL = """\
template <class Config> __global__ void scale(const float* x, float* y, int n) {{
  __shared__ volatile float lds[64];
  const int t = threadIdx.x;
  float v = x[t];
  {}
  y[t] = v;
}}
"""
LINE, STORE = "scale.hip:5", "scale.hip:6"
SUMS = """
Scale.axes = (Axis("dtype", ["fp32"]), Axis("threads", [64], tile=True))
Scale.problems = (Size(n=64),)
Size.smaller = lambda _: ()
Scale.make_inputs = lambda *_: {"x": np.float32(np.arange(64) % 5 < 1 + np.arange(64) // 32)}
Scale.reference = lambda _, instance, problem, inputs: {"y": Expected(np.full(64, inputs["x"].sum()))}
"""
IN_EACH_WAVE = "for (int d = warpSize / 2; d; d /= 2) v += __shfl_xor(v, d);"
RIGHT = (
    f"{IN_EACH_WAVE} lds[t] = v; __syncthreads(); v = 0; for (int i = 0; i < 64; i += warpSize) v += lds[i];"
)
#: The code, the check that fails it, and whether the emulator can see the lane that is not there.
FAULTS = {
    "xor from 32": ("for (int d = 32; d; d /= 2) v += __shfl_xor(v, d);", "wrong-y", True),
    "down from 32": (
        "for (int d = 32; d; d /= 2) v += __shfl_down(v, d); v = __shfl(v, 0);",
        "wrong-y",
        True,
    ),
    "width 64": ("float s = 0; for (int i = 0; i < n; ++i) s += __shfl(v, i, 64); v = s;", "wrong-y", True),
    "the last lane is 63": (
        "for (int d = 1; d < warpSize; d *= 2) v += __shfl_up(v, d) * (t % warpSize >= d); v = __shfl(v, 63);",
        "wrong-y",
        True,
    ),
    "t / 64 and t % 64": (
        f"{IN_EACH_WAVE} if (t % 64 == 0) lds[t / 64] = v; __syncthreads(); v = lds[0];",
        "wrong-y",
        False,
    ),
    "a ballot of 64": ("v = __popcll(__ballot(v));", "wrong-y", False),
    "LDS without a barrier": (
        "for (int d = 32; d; d /= 2) { lds[t] = v; __syncwarp(); v += lds[t ^ d]; __syncwarp(); }",
        "lds-race",
        False,
    ),
}
REBUILT = "hint: the first case passes when compiled with -mwavefrontsize64"
ELSEWHERE = "these cases pass with 64 lanes in a wave (gfx942), and on no target with 32"


@pytest.fixture
def summing(project):
    project.append(SUMS)

    def with_code(code):
        project.write("scale.hip", KERNEL.format(code))
        return project

    return with_code


@pytest.mark.parametrize(("fault", "target"), [*zip(FAULTS, cycle(["gfx1100", "gfx1201"]))])
def test_a_run_on_radeon_alone_points_to_the_size_of_the_wave(summing, fault, target):
    code, check, is_seen = FAULTS[fault]
    project = summing(code)
    said = project.test("--target", target, expect=1)
    assert project.checks() == {check}
    assert REBUILT in said
    assert (f"hint: the first case also has a warning: wave-size at {STORE}" in said) == is_seen
    assert bool(re.search(f"the shuffle: .*{LINE}", said)) == is_seen


def test_with_hips_own_shuffles_the_evidence_comes_from_gfx1201(summing):
    ck_toolchain()
    project = summing(FAULTS["xor from 32"][0])
    project.edit("scale.py", '    name = "scale"', '    name, toolchain = "scale", "hip"')
    said = project.test("--target", "gfx1100", expect=1)
    assert "passes on gfx1201, but only when compiled with -mwavefrontsize64" in said


def test_right_code_has_no_warning_with_either_size(summing):
    rotation = "v = __shfl(v, t + 1);"  # the last lane asks for lane 32, and means lane 0
    project = summing(rotation + RIGHT)
    for flags in ([], ["--cflag=-mwavefrontsize64"]):
        project.test("--target", "gfx1100,gfx1201", "--strict", *flags)
        assert project.statuses() == {"passed": 2}


def test_a_merge_says_that_only_the_waves_of_32_fail(summing):
    project = summing(FAULTS["a ballot of 64"][0])
    project.test("--target", "gfx942", "--out", "parts/wide")
    project.test("--target", "gfx1100,gfx1201", "--out", "parts/narrow", expect=1)
    said = project.run("merge", "parts", "--out", "all", expect=1)
    assert REBUILT in said
    for text in (said, project.read("all/summary.md"), project.read("all/report.html")):
        assert ELSEWHERE in text


@pytest.mark.parametrize("flags", [[], ["--cflag=-mwavefrontsize64"]])
def test_a_fault_of_one_target_is_not_put_down_to_its_wave(summing, flags):
    project = summing(f"{RIGHT}\n#ifdef __gfx1201__\nv += 1;\n#endif")
    targets = "gfx942,gfx1201" if flags else "gfx942,gfx1100,gfx1201"
    assert "hint" not in project.test("--target", targets, *flags, expect=1)


def test_the_flag_sets_the_wave_of_the_gate_the_launch_and_the_config(project):
    project.factor("2 + (Config::wave != warpSize) + (blockDim.x != warpSize)")
    project.edit("scale.hip", "Config::threads", "warpSize")
    project.edit("scale.py", 'block=instance["threads"]', "block=instance.target.wave")
    project.edit("scale.py", "[64, 128]", "[32, 64]")
    project.append(
        'Scale.rules = (Rule("one-wave", ("target", "threads"), lambda t, n: None if n == t.wave else "no"),)'
    )
    wide, narrow = "--cflag=-mwavefrontsize64", "--cflag=-mno-wavefrontsize64"
    for flags, lanes in (([wide], 64), ([wide, narrow], 32)):
        project.test("--target", "gfx1100", *flags)
        assert {row["instance"] for row in project.results()} == {f"scale_fp32_{lanes}"}
        assert [gate["wave"] for gate in json.loads(project.read("out/run.json"))["gate"]] == [lanes]


ACROSS = """
__global__ void gather(const int* source, int* got, unsigned long long active) {
  if (active >> threadIdx.x & 1) got[threadIdx.x] = __shfl(int(threadIdx.x), source[threadIdx.x]);
}
"""


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_a_shuffle_crosses_the_halves_of_a_wave_of_64_whichever_lanes_are_on(target, tmp_path):
    (tmp_path / "k.hip").write_text(ACROSS)
    module = kernelmatrix.compile(
        tmp_path / "k.hip", target=target, flags=["-mwavefrontsize64"], device="emulator"
    )
    rng = np.random.default_rng(0)
    for share in (1, 0.5, 0.1):
        (on,) = np.nonzero(rng.random(64) < share)
        source, got = rng.choice(on, 64).astype(np.int32), np.full(64, -1, np.int32)
        module["gather"][1, 64](source, got, sum(1 << lane for lane in on.tolist()))
        assert got[on].tolist() == source[on].tolist()


def test_a_launch_from_python_warns_at_the_line(tmp_path):
    (tmp_path / "scale.hip").write_text(KERNEL.format(FAULTS["xor from 32"][0]))
    kernel = kernelmatrix.compile(tmp_path / "scale.hip", target="gfx1201", device="emulator")["scale<void>"]
    x = np.ones(64, np.float32)
    with pytest.warns(kernelmatrix.KernelWarning, match=f"(?s)wave-size.*{LINE}"):
        kernel[1, 64](x, x.copy(), 64)
    with pytest.raises(kernelmatrix.KernelFault, match=r"(?s)out-of-bounds.*also has a warning: wave-size"):
        kernel[1, 64](x, x[:5].copy(), 64)
