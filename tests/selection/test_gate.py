import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelmatrix._model.request import Request
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops import select
from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._ops.pool.tile import TILE_AXES, geometry
from kernelmatrix._space.gate import gate, reasons
from support.shared import shared_folder


def test_cks_comprehensive_config_gives_cks_names_in_cks_order(cli):
    ck = shared_folder("ck")
    expected = [
        line.split("|")[0] for line in (ck / "comprehensive_fp16_kernel_list.txt").read_text().split()
    ]
    assert (
        cli("list", "--config", ck / "comprehensive_coverage_config.json", "--dtype", "fp16").split()
        == expected
    )


@pytest.mark.parametrize(
    ("name", "target", "instances", "cases"),
    [
        ("comprehensive_coverage_config", "gfx942", 1008, 7560),
        ("comprehensive_coverage_config", "sm90", 1728, 12960),
        ("simple_test_config", "gfx90a", 2, 6),
        ("default_config", "gfx950", 2, 2 * sum(len(problem.size) == 2 for problem in Pool.problems)),
    ],
)
def test_counts_of_cks_configs(name, target, instances, cases):
    selection = select(Request(config=str(shared_folder("ck") / f"{name}.json"), target=[target]))
    assert len(selection.instances) == instances
    assert sum(not case.derived for i in selection.instances for case in selection.cases(i)) == cases


def test_an_empty_config_has_cks_defaults(cli, tmp_path):
    (tmp_path / "empty.json").write_text("{}")
    assert len(cli("list", "--config", tmp_path / "empty.json", "--dtype", "fp32").split()) == 160


@pytest.mark.parametrize("target", TARGETS)
def test_the_default_config_covers_what_a_tile_can_be(target):
    selection = select(Request(operation=["pool"], target=[target]))
    plain = [instance for instance in selection.instances if instance["variant"] == "plain"]
    assert len(plain) >= 400
    assert len({instance.operation.tile_name(instance.values) for instance in plain}) >= 8
    assert {instance["dtype"] for instance in plain} == {"fp16", "bf16", "fp32", "fp8"}
    assert {instance["thread_tile_m"] for instance in plain} == {1, 2, 4, 8, 16}
    for axis in ("warp_m", "warp_n", "thread_tile_n"):
        assert any(instance[axis] > 1 for instance in plain)
    assert any(geometry(instance.values, instance.target).lanes_n > 1 for instance in plain)
    assert all(
        any(not case.derived for case in selection.cases(instance)) for instance in selection.instances
    )
    problems = {str(case.problem) for case in selection.cases(plain[0]) if not case.derived}
    assert problems >= {"n1_c1_i1x1_k1x1", "n2_c16_i64x64_k64x64", "n2_c32_i30x30_k2x2_s2x2_p1x1"}


def valid(wave, bm, bn, wm, wn, wtm, wtn, ttm, ttn):
    """The rules for a tile of fp32, straight from their statement."""
    if not all(value in (1, 2, 4, 8, 16, 32, 64, 128, 256) for value in (bm, bn, wm, wn, wtm, wtn, ttm, ttn)):
        return False
    scale = (wtm * wtn) / (ttm * ttn) / wave
    sm, sn, unscaled = (scale, 1, wtn / ttn) if wtm / ttm > wtn / ttn else (1, scale, wtm / ttm)
    divides = wtm % ttm == wtn % ttn == scale % 1 == bm * sm % (wm * wtm) == bn * sn % (wn * wtn) == 0
    return divides and wave * wm * wn <= 1024 and ttm * 4 <= 16 and unscaled <= wave


def axis_values(*likely):
    return st.lists(st.sampled_from([*likely, *likely, 0, -1, 3, 256]), min_size=1, max_size=3, unique=True)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.tuples(*[axis_values(1, 64, 128)] * 2, *[axis_values(1, 2, 8)] * 2, *[axis_values(1, 64, 128)] * 2),
    st.tuples(*[axis_values(1, 2, 8)] * 2),
    st.sampled_from(list(TARGETS)),
)
def test_the_gate_agrees_with_the_rules_one_tile_at_a_time(outer, thread_tile, target):
    pool, names = Pool(), [axis.name for axis in TILE_AXES]
    block = {axis.name: tuple(axis.default[:1]) for axis in pool.axes} | {"dtype": ("fp32",)}
    block |= zip(names, map(tuple, outer + thread_tile), strict=True)
    space = gate(pool, [block], TARGETS[target])
    accepted = [tuple(instance[name] for name in names) for instance in space.accepted()]
    assert accepted == [tile for tile in product(*outer, *thread_tile) if valid(TARGETS[target].wave, *tile)]
    assert all(reasons(instance) for instance in space.rejected())


def test_a_rejected_combination_keeps_every_reason(cli):
    name = "pool_fp32_2d_avg_idx_nan_1024x1_1x1_1024x1_16x1"
    (row,) = json.loads(cli("list", "--rejected", "--json", "--only", name))
    assert row == {
        "name": name,
        "target": "gfx942",
        "dtype": "fp32",
        "reasons": [
            "thread_tile_m 16 x 4 bytes (fp32) = 64 bytes, over the 16-byte vector load",
            "output_index needs reduce_op max, not avg",
        ],
    }


def test_the_wave_size_comes_from_the_target(cli):
    name = "pool_fp16_2d_max_idx_nan_64x1_1x1_64x1_2x1"
    assert "REJECTED whole-waves: warp tile 64x1 / thread tile 2x1 = 32 threads" in cli("explain", name)
    assert reasons(select_one(name, "sm90")) == []


def select_one(name, target):
    from kernelmatrix._model.operation import make_instance

    return make_instance(Pool(), TARGETS[target], Pool().parse_name(name))


def test_every_name_parses_back():
    for instance in select(Request(operation=["pool"])).instances:
        assert instance.operation.parse_name(instance.name) == instance.values
