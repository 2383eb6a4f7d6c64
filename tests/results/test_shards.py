"""How a selection is split and sampled."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelmatrix._model.job import Slice
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._space.shard import split, weighed
from kernelmatrix._suites.base import cells_of, open_suite
from support.shared import ROOT, shared_folder

TARGETS = ["gfx90a", "gfx942", "gfx950"]


@pytest.fixture(scope="module")
def suite():
    return open_suite(Request(config=str(ROOT / "configs" / "default.json"), target=TARGETS))


@pytest.fixture(scope="module")
def loads(suite):
    return suite.loads()


def identifiers(loads):
    return sorted(load.identifier for load in loads)


def slowest_over_mean(shards):
    return max(shard.cost for shard in shards) * len(shards) / sum(shard.cost for shard in shards)


@pytest.mark.parametrize("count", [1, 7, 64])
def test_the_shards_are_the_whole_matrix_with_no_overlap(suite, loads, count):
    shards = split(weighed(loads, {}), count)
    assert identifiers(load for shard in shards for load in shard.loads) == sorted(suite.instances)
    cells = cells_of(suite, Slice(shard=(count, count)))
    assert sorted(name for cell in cells.values() for name in cell) == identifiers(shards[-1].loads)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    costs=st.lists(st.integers(1, 100) | st.integers(1, 10**9), min_size=1, max_size=60),
    count=st.integers(1, 70),
    random=st.randoms(),
)
def test_any_costs_give_full_shards_of_one_target(loads, costs, count, random):
    loads = [
        load._replace(cost=cost) for load, cost in zip(random.sample(loads, len(costs)), costs, strict=True)
    ]
    shards = split(loads, count)
    assert len(shards) == count
    assert identifiers(load for shard in shards for load in shard.loads) == identifiers(loads)
    assert sum(bool(shard.loads) for shard in shards) == min(count, len(loads))
    if count >= len({load.target for load in loads}):
        assert all(len({load.target for load in shard.loads}) <= 1 for shard in shards)


def test_cks_comprehensive_config_is_balanced_by_its_estimates():
    suite = open_suite(Request(config=str(shared_folder("ck") / "comprehensive_coverage_config.json")))
    assert slowest_over_mean(split(weighed(suite.loads(), {}), 8)) < 1.02


def test_durations_overrule_the_estimates_and_scale_the_rest(loads):
    slow = {load.identifier: 50.0 for load in loads if "_avg_" in load.identifier}
    measured = weighed(loads, slow)
    for load, estimate in zip(measured, weighed(loads, {}), strict=True):
        assert load.cost == 50_100_000 if load.identifier in slow else load.cost > estimate.cost
    assert slowest_over_mean(split(measured, 6)) < 1.02


def test_a_dearer_target_gets_more_shards(loads):
    loads = [load._replace(cost=6 if load.target == "gfx942" else 1) for load in loads]
    assert [shard.loads[0].target for shard in split(loads, 8)] == ["gfx90a", *["gfx942"] * 6, "gfx950"]


@pytest.mark.parametrize("only", [[], ["*_max_*", "*fp8*"], ["pool_fp16_2d_avg_noidx_nan_128x1_1x1_*"]])
def test_a_sample_holds_every_valid_pair_on_every_target(only):
    def pairs(**more):
        request = Request(
            config=str(ROOT / "configs" / "default.json"), target=TARGETS[:2], only=only, **more
        )
        instances = select(request).instances
        return len(instances), {
            (i.target, *pair) for i in instances for pair in combinations(i.values.items(), 2)
        }

    (everything, wanted), (sampled, covered) = pairs(), pairs(sample="pairwise")
    assert covered == wanted
    assert sampled <= max(2, everything / 4)
