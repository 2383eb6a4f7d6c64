"""The compiled kernels give the results that docs/pooling.md asks for."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from kernelmatrix._base.cards import LEADS
from kernelmatrix._device.context import Context
from kernelmatrix._device.profile import STEP
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops.pool.inputs import make_input
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix.reference import numpy_dtype
from support.pool_kernels import POOL, check, chosen, compiled, device_for, execute, named
from support.shared import ROOT

CASES = json.loads((ROOT / "tests" / "data" / "pooling_cases.json").read_text())
#: Valid for both wave sizes: one thread to a window, and a window split across lanes and waves.
TILES = ["128x1_1x1_128x1_2x1", "16x64_1x2_16x32_4x2"]


def case_problem(case):
    n, *size, c = case["shape"]
    given = {key: value for key, value in case["args"].items() if key not in ("op", "propagate_nan")}
    given |= {key: tuple(given[key]) for key in ("window", "stride", "dilation")}
    return PoolProblem(n=n, c=c, size=tuple(size), **given | {"pads": tuple(map(tuple, given["pads"]))})


def case_instances(case, target):
    traits = {"op": case["args"]["op"], "index": "index" in case, "nan": case["args"]["propagate_nan"]}
    best, *_ = chosen(case_problem(case), target, case["dtype"], **traits)
    stem = "_".join(best.name.split("_")[:6])
    return [best, *(named(f"{stem}_{tile}", target) for tile in TILES)]


@pytest.fixture(scope="module", params=["gfx942", "sm90"])
def case_kernels(request):
    device_for(request.param)
    return request.param, compiled({i for case in CASES for i in case_instances(case, request.param)})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["fault"])
def test_faults_of_public_kernels_are_not_ours(case, case_kernels):
    target, codes = case_kernels
    x = np.resize(np.array(case["input"], float), case["shape"]).astype(numpy_dtype(case["dtype"]))
    for instance in case_instances(case, target):
        outputs = {"y": np.full(case["output_shape"], 77, x.dtype)}
        if "index" in case:
            outputs["index"] = np.full(case["output_shape"], -77, np.int32)
        execute(instance, codes[instance], case_problem(case), x, outputs)
        np.testing.assert_array_equal(outputs["y"].ravel(), np.array(case["output"], float), instance.name)
        if "index" in case:
            assert outputs["index"].ravel().tolist() == case["index"], instance.name


@pytest.mark.parametrize("target", dict.fromkeys(LEADS.values()))
def test_every_pair_of_8_bit_floats_is_reduced_and_rounded_rightly(target):
    device_for(target)
    problem = PoolProblem.parse("n256_c256_i1x2_k1x2")
    codes = np.stack(np.meshgrid(*[np.arange(256, dtype=np.uint8)] * 2), axis=1)[:, None]
    instances = [
        instance
        for dtype in ("fp8", "bf8")
        for op in ("sum", "avg", "max")
        # CDNA's variants convert as the plain kernel does, and Hopper's have paired conversions of their own.
        for tile in (
            ["128x1_1x1_128x1_2x1"] + ["128x1_1x1_128x1_4x1_patch1x1_k1x2_s1x1"] * (target == "sm90")
        )
        for instance in [named(f"pool_{dtype}_2d_{op}_noidx_nonan_{tile}", target)]
    ]
    for instance, code in compiled(instances).items():
        check(instance, code, problem, codes.view(numpy_dtype(instance.number_format)))


@pytest.mark.parametrize("target", dict.fromkeys(LEADS.values()))
def test_each_kind_of_variant_on_the_problems_of_its_kind(target):
    device_for(target)
    kinds = [
        ("n2_c6_i9x9_k3_s2_p1", "bf16", "max", True, False),
        ("n1_c4_i5x6x5_k2x3x2_d1x1x2_p1", "fp32", "avg", False, True),
        ("n1_c3_i6x8_k3_p1", "fp16", "avg", False, True),
        ("n1_c17_i6x8_k3_p1", "fp16", "min", False, False),
        ("n1_c3_i12x12_k9_p4", "fp32", "max", False, True),
        ("n1_c8_i1x40_k1x9_p0x4", "fp16", "sum", False, True),
        ("n2_c4_i64x64_k64", "fp8", "max", True, True),
        ("n2_c8_i64x64_k64", "fp8", "max", True, True),
        ("n5_c3_i16x16_k16", "fp16", "max", True, True),
        ("n2_c2_i30x30_k12_s11_p3", "fp64", "avg", False, True),
    ]
    given = {}
    for text, *traits in kinds:
        problem = PoolProblem.parse(text)
        given[chosen(problem, target, *traits)[0]] = problem
    names = [re.sub(r"_[^c].*?(?=_|$)|[\dx]", "", instance["variant"]) for instance in given]
    assert names == ["patch", "patch", *["patch_c"] * 3, "patch", "global", "global", "global_c", "split"]
    for instance, code in compiled(given).items():
        for problem in (given[instance], *POOL.derived_problems(instance)):
            for name in ("mixed", "winner"):
                check(instance, code, problem, make_input(name, problem, instance.number_format, 0))


@pytest.mark.parametrize("target", ["gfx942", "sm90"])
def test_a_patch_divides_within_the_tolerance_by_every_count_of_rows_and_columns(target):
    device_for(target)
    problem = PoolProblem.parse("n8_c4_i15x15_k15_p14_nopad")
    wave = TARGETS[target].wave
    instance = named(f"pool_fp32_2d_avg_noidx_nan_{wave}x1_1x1_{wave}x1_1x1_patch1x1_k15x15_s1x1", target)
    # Sums of whole numbers are exact, so all the error is the division's.
    x = np.random.default_rng(0).integers(0, 1000, problem.input_shape).astype(np.float32)
    check(instance, compiled([instance])[instance], problem, x)


def test_aligned_data_moves_in_vectors_and_other_data_is_still_right():
    narrow, wide = (named(f"pool_fp16_2d_max_noidx_nan_512x1_1x1_512x1_{width}x1") for width in (1, 8))
    codes = compiled([narrow, wide])
    aligned = PoolProblem.parse("n1_c64_i16x16_k2_s2")

    def accesses(instance, problem):
        device = Context("gfx942", Checks(coverage=True))
        check(instance, codes[instance], problem, make_input("uniform", problem, "fp16", 0), device)
        (counts,) = device.record.outcome(device.name).counts
        steps = dict(zip(STEP, np.frombuffer(counts.steps, np.uint64).reshape(-1, len(STEP)).T, strict=True))
        return tuple(
            steps["busy_runs"][steps[f"{kind}_transactions"] > 0].sum() for kind in ("load", "store")
        )

    waves = 8 * 8 * 64 // 64
    assert accesses(narrow, aligned) == (4 * waves, waves)
    assert accesses(wide, aligned) == (4 * waves // 8, waves // 8)
    for misalign in ((1, 0), (0, 4)):
        assert accesses(wide, replace(aligned, misalign=misalign)) == (4 * waves, waves)


@pytest.mark.parametrize("tile", [*TILES, "256x2_1x1_256x2_4x2_split"])
def test_offsets_past_2_to_the_32(tile):
    # Only the pages that the windows touch are ever allocated.
    problem = PoolProblem.parse("n3_c4_i20000x20000_k2_s19998")
    x = np.zeros(problem.input_shape, np.uint8)
    want = np.arange(1, 49, dtype=np.uint8).reshape(problem.output_shape)
    x[:, 1::19998, 1::19998] = want
    instance = named(f"pool_fp8_2d_max_noidx_nan_{tile}")
    y = np.zeros_like(want)
    execute(
        instance,
        compiled([instance])[instance],
        problem,
        x,
        {"y": y},
        Context("gfx942", Checks(sanitize=False)),
    )
    assert x.size > 2**32
    np.testing.assert_array_equal(y, want)


@pytest.mark.parametrize("target", dict.fromkeys(LEADS.values()))
def test_workgroups_that_share_a_window_through_a_workspace(target):
    device_for(target)
    kinds = [
        ("n2_c8_i40x40_k40", "fp16", "avg", False, "_w3"),
        ("n2_c8_i40x40_k40", "fp8", "max", True, "_w70"),
        ("n5_c3_i16x16_k16", "fp16", "max", True, "_w2"),
        ("n2_c2_i30x30_k12_s11_p3", "fp64", "max", True, "_w4"),
    ]
    given = {}
    for text, dtype, op, index, suffix in kinds:
        problem = PoolProblem.parse(text)
        given[named(chosen(problem, target, dtype, op, index)[0].name + suffix, target)] = problem
    for instance, code in compiled(given).items():
        for problem in (given[instance], *POOL.derived_problems(instance)[:12]):
            for name in ("mixed", "winner"):
                check(instance, code, problem, POOL.make_inputs(name, instance, problem, 1)["x"])
