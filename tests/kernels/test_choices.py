"""The variants' gate, the problems that they support, and the heuristic."""

import math
import random
import shutil
import struct

import pytest

from kernelmatrix._build.builder import build
from kernelmatrix._code.tables import kernel_digests
from kernelmatrix._model.request import Request
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops import select
from kernelmatrix._ops.pool import launch
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES
from kernelmatrix._space.config import load_config
from kernelmatrix._space.gate import gate, reasons
from support.pool_kernels import POOL, chosen, compiled, named
from support.shared import ROOT

PATCH = "pool_fp16_2d_max_idx_nan_256x1_1x1_256x1_4x1_"


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        (PATCH + "patch1x1x1_k2x2x2_s2x2x2", "does not give 2 numbers"),
        (PATCH + "patch12x12_k4x4_s4x4", "covers 2304 inputs a thread"),
        (PATCH + "patch4x1_k2x2_s90x1", "covers 272 inputs on an axis"),
        (PATCH + "patch1x3_k2x2_s2x2_c3_l0", "gives no output_index"),
        (PATCH.replace("idx", "noidx") + "patch1x2_k2x2_s2x2_c3_l0", "= 8 elements a row"),
        (PATCH.replace("idx", "noidx") + "patch8x1_k3x3_s1x1_c999_l1", "covers 5010 inputs a thread"),
        ("pool_fp16_2d_max_idx_nan_256x2_1x1_256x2_4x2_patch1x1_k2x2_s2x2", "block_n must be 1"),
        ("pool_fp16_2d_max_idx_nan_512x1_1x1_256x1_4x1_global", "512x1 = 512 must equal"),
        ("pool_fp16_2d_max_idx_nan_256x32_1x1_256x32_4x32_split", "32 loads in flight"),
        ("pool_fp16_2d_max_idx_nan_256x8_1x1_256x8_4x8_global_c3", "24 loads in flight"),
        ("pool_fp16_2d_max_idx_nan_512x1_1x1_512x1_8x1_global_c104", "53248 bytes of LDS"),
        ("pool_fp16_2d_max_idx_nan_512x16_1x16_512x1_8x1_split", "65536 bytes of LDS"),
    ],
)
def test_the_gate_says_why_a_variant_is_rejected(name, reason):
    (found,) = reasons(named(name))
    assert reason in found


@pytest.mark.parametrize(
    ("variant", "fits", "misfits"),
    [
        (
            "patch2x1_k3x3_s2x2",
            "c8_i9x9_k3_s2_p2_off4:8",
            ["c8_i9x9_k3", "c8_i9x9_k3_s2_d2", "c6_i9x9_k3_s2", "c8_i9x9_k3_s2_off2:0", "c8_i9x9_k3_s2_p3:0"],
        ),
        (
            "patch1x3_k2x2_s2x2_c3_l0",
            "c3_i4x8_k2_s2",
            ["c1_i4x8_k2_s2", "c3_i4x12_k2_s2", "c3_i4x9_k2_s2", "c3_i4x8_k2_s2_p0x1:0"],
        ),
        ("global", "c8_i5x7_k5x7", ["c8_i5x7_k5x6", "c8_i5x7_k5x7_p1", "c6_i5x7_k5x7"]),
        ("patch1x1_k3x3_s1x1_c17_l1", "c17_i5x8_k3_p1", ["c17_i5x6_k3_p1", "c17_i5x8_k3", "c18_i5x8_k3_p1"]),
        (
            "global_c3",
            "c3_i2x6_k2x6",
            ["c3_i2x5_k2x5", "c6_i2x6_k2x6", "c3_i2x6_k2x2", "c3_i2x6_k2x6_off2:0"],
        ),
        ("split", "c8_i9x9_k2_d2_p5", ["c6_i9x9_k2", "c8_i9x9x9_k2", "c8_i40000x40000_k2"]),
    ],
)
def test_a_variant_supports_only_problems_of_its_kind(variant, fits, misfits):
    instance = named(PATCH.replace("idx", "noidx") + variant)
    applies = [POOL.applies(instance, PoolProblem.parse(f"n1_{text}")) for text in (fits, *misfits)]
    assert applies == [True] + [False] * len(misfits)


def fast_instances(target):
    config = load_config(ROOT / "configs" / "fast.json", POOL)
    return [*gate(POOL, config.blocks, TARGETS[target]).accepted()]


def test_the_fast_matrix_has_the_same_variants_on_every_target_and_problems_for_each():
    kinds = []
    for target in TARGETS:
        instances = fast_instances(target)
        kinds.append(sorted((i["variant"], i["dtype"], i["reduce_op"]) for i in instances))
        one_of_each = {(i["variant"], i["thread_tile_m"], i["block_n"]): i for i in instances}
        assert min(len(POOL.derived_problems(i)) for i in one_of_each.values()) >= 4
    assert kinds[0] and all(each == kinds[0] for each in kinds)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_hoppers_own_paths_compile():
    problems = {"n1_c16_i8x8_k2_s2": "max", "n1_c3_i8x8_k3_p1": "avg", "n1_c16_i512x512_k512": "sum"}
    problems["n8_c64_i256x256_k256"] = "sum"
    instances = [
        chosen(PoolProblem.parse(text), "sm90", dtype, op)[0]
        for text, op in problems.items()
        for dtype in ("bf16", "fp8")
    ]
    assert [instance["variant"][:8] for instance in instances[4::2]] == ["global_w", "global_x"]
    assert len(compiled(instances)) == 8


def any_problem(rng):
    while True:
        dims = rng.choice((2, 3))
        size = tuple(rng.choice((1, 2, 7, 16, 35, 112, 1000)) for _ in range(dims))
        window, stride, dilation = (
            tuple(rng.choice(values) for _ in range(dims))
            for values in ((1, 2, 3, 3, 5, 13, 112), (1, 1, 2, 2, 3, 100), (1, 1, 1, 1, 2))
        )
        pads = tuple((rng.choice((0, 0, 1, 12)), rng.choice((-1, 0, 0, 1))) for _ in range(dims))
        geometry = {"window": window, "stride": stride, "dilation": dilation, "pads": pads}
        try:
            return PoolProblem(
                n=rng.choice((0, 1, 3, 256)),
                c=rng.choice((1, 2, 3, 7, 30, 64, 288, 2048)),
                size=size,
                misalign=rng.choice(((0, 0), (0, 0), (1, 0), (4, 2))),
                **({"window": size} if rng.random() < 0.2 else geometry),
            )
        except ValueError:
            continue


def test_candidates_pass_the_gate_support_the_problem_and_end_plain():
    rng = random.Random(0)
    for _ in range(400):
        problem, op = any_problem(rng), rng.choice(("max", "min", "avg", "sum"))
        index = op == "max" and rng.random() < 0.5
        found = chosen(problem, rng.choice([*TARGETS]), rng.choice([*ELEMENT_BYTES]), op, index)
        assert [instance["variant"] == "plain" for instance in found] == [False] * (len(found) - 1) + [True]
        assert len(set(found)) == len(found) <= 20
        for instance in found:
            assert not reasons(instance), (str(problem), instance.name)
            assert POOL.applies(instance, problem), (str(problem), instance.name)
            assert POOL.parse_name(instance.name) == instance.values


def test_both_divisions_by_multiplication_are_exact():
    rng = random.Random(0)
    for _ in range(2000):
        divisor = rng.randrange(1, 2 ** rng.randrange(1, 32))
        _, multiplier, shift = struct.unpack("<3I", launch._radix(divisor))
        assert multiplier < 2**32
        small, large = (rng.randrange(limit // 2, limit) // divisor * divisor for limit in (2**31, 2**50))
        for less in (0, 1):
            assert small < less or (small - less) * multiplier >> shift == (small - less) // divisor
            assert math.floor((large - less) * launch._per(divisor)) == (large - less) // divisor


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("n4294967311_c1_i1x1_k1", "N is 4294967311"),
        ("n1_c4294967311_i1x1_k1", "C is 4294967311"),
        ("n1_c1_i1x2147483647_k1_p0x1", "W with its pads"),
        ("n1048576_c1048576_i1x1_k1", "workgroups"),
    ],
)
def test_sizes_past_the_arguments_are_unsupported(text, reason):
    instance = named("pool_fp16_2d_avg_noidx_nan_128x1_1x1_128x1_2x1")
    assert reason in POOL.unsupported(instance, PoolProblem.parse(text))


def test_instances_that_the_plain_kernel_cannot_tell_apart_share_it():
    names = ["avg_noidx_nan_128x1_1x1_64x1_1x1", "avg_noidx_nonan_128x1_1x1_128x1_1x1"]
    names += ["max_noidx_nan_128x1_1x1_64x1_1x1", "max_noidx_nonan_128x1_1x1_64x1_1x1"]
    code = compiled([named(f"pool_fp16_2d_{name}") for name in names])
    first, twin, *others = (kernel.symbol for (kernel,) in code.values())
    assert first == twin and len({first, *others}) == 3


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_shared_kernel_has_the_code_that_the_instance_would_have_alone(target):
    everything = select(Request(operation=["pool"], target=[target])).instances
    by_tile = {
        POOL.tile_name(each.values): each for each in random.Random(5).sample(everything, len(everything))
    }
    plain = [each for each in by_tile.values() if each["variant"] == "plain"]
    built = build(dict.fromkeys(plain, ("", "pool<Config>")), jobs=1).built
    assert len(built) > 5
    for shared, own in (each.kernels for each in built.values()):
        digests = kernel_digests(own.image, [shared.symbol, own.symbol])
        assert len(digests) == 2 and digests[shared.symbol] == digests[own.symbol], own.symbol
