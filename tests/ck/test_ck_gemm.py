"""CK's GEMM tile engine: its matrix against its own builder's, and its kernels on the emulator."""

import json
import subprocess
import sys

import numpy as np
import pytest

import kernelmatrix
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._ops.gemm.problem import GemmProblem
from support import cli
from support.ck import ck_include
from support.shared import ROOT

DEFAULT = "tile_engine/ops/gemm/configs/default_config.json"
TESTS = "test/ck_tile/gemm_tile_engine/configs"
SMALL = "64x64x32_2x2x1_32x32x16"
PADDED = f"gemm_fp16_rcr_compv3_cshuffle_intrawave_True_True_True_True_{SMALL}"
FAULTY = f"gemm_fp16_rcr_compv4_default_intrawave_False_False_False_False_{SMALL}"


def names(config, target, dtype, layout):
    request = Request(operation=["gemm"], config=str(config), target=[target], dtype=[dtype])
    return [instance.name for instance in select(request).instances if instance["layout"] == layout]


@pytest.mark.parametrize(
    ("config", "target", "dtype", "layout", "count"),
    [
        (DEFAULT, "gfx942", "fp16", "rcr", 1168),
        (DEFAULT, "gfx90a", "fp8", "rcr", 1376),
        (DEFAULT, "gfx942", "fp8", "rcr", 3584),
        (DEFAULT, "gfx950", "fp8", "rcr", 4608),
        (DEFAULT, "gfx1201", "fp16", "ccr", None),
        (DEFAULT, "gfx950", "bf8", "crr", None),
        (DEFAULT, "gfx90a", "bf16", "ccr", None),
        (f"{TESTS}/comprehensive_coverage_config.json", "gfx942", "fp16", "rrr", None),
        (f"{TESTS}/large_datatype_config.json", "gfx942", "bf16", "crr", 1),
        (f"{TESTS}/padding_coverage_config.json", "gfx950", "fp16", "rcr", 1),
    ],
)
def test_the_names_are_those_of_cks_builder_in_its_order(tmp_path, config, target, dtype, layout, count):
    ck = ck_include().parent
    options = "--gpu_target", target, "--datatype", dtype, "--layout", layout, "--config_json", ck / config
    builder = ck / "tile_engine/ops/gemm/gemm_instance_builder.py"
    subprocess.run(
        [sys.executable, "-B", builder, "--working_path", tmp_path, "--list_kernels", *options], check=True
    )
    theirs = [line.partition("|")[0] for line in (tmp_path / "gemm_kernel_list.txt").read_text().splitlines()]
    assert names(ck / config, target, dtype, layout) == theirs
    assert len(theirs) == (count or len(theirs)) > 0


def test_without_a_config_it_is_cks_default():
    assert names("", "gfx942", "fp8", "rrr") == names(ck_include().parent / DEFAULT, "gfx942", "fp8", "rrr")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("64x64x32", "256x256x64", "65,536 bytes of LDS, over 32,768"),
        ("2x2x1", "2x1x1", "the warps are 2x1x1"),
        ("32x32x16", "32x32x32", "has no warp tile 32x32x32"),
        ("64x64x32", "96x64x32", "tile_m 96 is not a multiple of warp_m 2 x warp_tile_m 32"),
        ("64x64x32", "64x64x96", "takes 12 lanes, which do not divide 64"),
        ("intrawave", "interwave", "compv3 has no interwave scheduler"),
    ],
)
def test_a_rejection_has_its_numbers(cli, old, new, reason):
    assert reason in cli("explain", "--operation", "gemm", PADDED.replace(old, new))


@pytest.mark.parametrize(
    ("target", "shape", "reason"),
    [
        ("gfx1100", "2x4x1_16x16x16", "gfx950, gfx1201, not for gfx1100"),
        ("gfx1201", "2x2x1_16x16x16", "the warps are 2x2x1, not one of 1x8x1"),
        ("gfx1201", "2x4x1_16x16x32", "bf16 on gfx1201 has no warp tile 16x16x32"),
    ],
)
def test_a_radeon_has_rules_of_its_own(cli, target, shape, reason):
    name = PADDED.replace("fp16", "bf16").replace("2x2x1_32x32x16", shape)
    assert reason in cli("explain", "--operation", "gemm", "--target", target, name)


def test_a_problem_prints_without_its_defaults():
    for text in (
        "m=1,n=2,k=3",
        "m=1,n=2,k=3,split_k=12",
        "m=1,n=2,k=3,gap=10",
        "m=1,n=2,k=3,split_k=2,gap=1",
    ):
        assert str(GemmProblem.parse(text)) == text


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    tile = {"tile_m": 64, "tile_n": 64, "tile_k": 32, "warp_m": 2, "warp_n": 2}
    tile |= {"warp_tile_m": 32, "warp_tile_n": 32, "warp_tile_k": 16}
    document = {
        "tile_config": {axis: {"values": [value]} for axis, value in tile.items()},
        "trait_config": {f"pad_{axis}": {"values": [False, True]} for axis in "mnk"},
        "test_params": {"problem_sizes": [{"m": 72, "n": 104, "k": 56, "split_k": 1}]},
    }
    path = tmp_path_factory.mktemp("gemm") / "small.json"
    path.write_text(json.dumps(document))
    return path


@pytest.fixture(scope="module")
def rows(config):
    options = "--operation", "gemm", "--kernel", "ck", "--ck-include", ck_include(), "--config", config
    more = "--only", PADDED, "--only", FAULTY, "--known-faults", ROOT / "configs/ck_gemm_known_faults.json"
    cli.kernelmatrix("test", *options, *more, "-j", 1, "--out", "out", cwd=config.parent)
    return {(row["instance"], row["problem"]): row for row in cli.results(config.parent / "out")}


def test_every_edge_of_a_padded_instance_passes(rows):
    own = {problem: row["status"] for (name, problem), row in rows.items() if name == PADDED}
    assert set(own.values()) == {"passed"}
    assert {
        "m=72,n=104,k=56",
        "m=1,n=8,k=8",
        "m=64,n=128,k=96,split_k=3",
        "m=128,n=64,k=64,gap=16",
    } < own.keys()


def test_three_tiles_of_k_show_compv4s_fault_and_what_ck_refuses_is_unsupported(rows):
    others = {
        problem: row for (name, problem), row in rows.items() if name == FAULTY and row["status"] != "passed"
    }
    assert {problem: row["status"] for problem, row in others.items()} == {
        "m=64,n=64,k=96": "xfailed",
        "m=72,n=104,k=56": "unsupported",
    }
    assert "k 56 is not a multiple of 32, and pad_k is off" in others["m=72,n=104,k=56"]["reason"]


def test_the_dispatcher_selects_runs_and_validates(rows, config):
    registry = kernelmatrix.Registry()
    options = {"operation": "gemm", "ck_include": ck_include(), "dtype": "fp16"}
    registry.register_config(config, only=[FAULTY, PADDED.replace("rcr", "rrr")], **options)
    registry.register_config(config, only=PADDED, **options)
    dispatcher, problem = kernelmatrix.Dispatcher(registry, device="emulator"), "m=9,n=16,k=64,split_k=2"
    assert dispatcher.select_kernel("m=64,n=64,k=64", layout="rcr").name == FAULTY
    assert dispatcher.select_kernel(problem, layout="rcr").name == PADDED

    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, shape).astype("f2") for shape in ((9, 64), (64, 16)))
    tensors = {"a": a, "b": np.asfortranarray(b), "c": np.full((9, 16), np.nan, "f2")}
    assert dispatcher.run(problem, tensors).kernel.name == PADDED  # by the strides of b
    np.testing.assert_array_equal(tensors["c"], a @ b)
    assert dispatcher.validate(problem, tensors)
    tensors["c"][8, 15] += 1
    assert not dispatcher.validate(problem, tensors)
    with pytest.raises(LookupError, match=r"takes a with the strides \(64, 1\)"):
        dispatcher.run(problem, tensors | {"a": np.asfortranarray(a)})
