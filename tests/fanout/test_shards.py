"""How a selection is split and sampled."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._space.shard import estimate_costs, split, take_shard
from support.shared import ROOT, shared_folder

TARGETS = ["gfx90a", "gfx942", "gfx950"]


@pytest.fixture(scope="module")
def selection():
    return select(Request(config=str(ROOT / "configs" / "default.json"), target=TARGETS))


def identifiers(instances):
    return sorted(instance.identifier for instance in instances)


def slowest_over_mean(shards):
    return max(shard.cost for shard in shards) * len(shards) / sum(shard.cost for shard in shards)


@pytest.mark.parametrize("count", [1, 7, 64])
def test_the_shards_are_the_whole_matrix_with_no_overlap(selection, count):
    shards = split(selection.instances, estimate_costs(selection, {}), count)
    assert identifiers(i for shard in shards for i in shard.instances) == identifiers(selection.instances)
    assert list(take_shard(selection, (count, count), {})) == shards[-1].instances


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    costs=st.lists(st.integers(1, 100) | st.integers(1, 10**9), min_size=1, max_size=60),
    count=st.integers(1, 70),
    random=st.randoms(),
)
def test_any_costs_give_full_shards_of_one_target(selection, costs, count, random):
    instances = random.sample(selection.instances, len(costs))
    shards = split(instances, costs, count)
    assert len(shards) == count
    assert identifiers(i for shard in shards for i in shard.instances) == identifiers(instances)
    assert sum(bool(shard.instances) for shard in shards) == min(count, len(instances))
    if count >= len({instance.target for instance in instances}):
        assert all(len({instance.target for instance in shard.instances}) <= 1 for shard in shards)


def test_cks_comprehensive_config_is_balanced_by_its_estimates():
    selection = select(Request(config=str(shared_folder("ck") / "comprehensive_coverage_config.json")))
    assert slowest_over_mean(split(selection.instances, estimate_costs(selection, {}), 8)) < 1.02


def test_durations_overrule_the_estimates_and_scale_the_rest(selection):
    estimated = estimate_costs(selection, {})
    slow = {i.identifier: 50.0 for i in selection.instances if i["reduce_op"] == "avg"}
    costs = estimate_costs(selection, slow)
    for instance, cost, estimate in zip(selection.instances, costs, estimated, strict=True):
        assert cost == 50_100_000 if instance.identifier in slow else cost > estimate
    assert slowest_over_mean(split(selection.instances, costs, 6)) < 1.02


def test_a_dearer_target_gets_more_shards(selection):
    costs = [6 if instance.target.name == "gfx942" else 1 for instance in selection.instances]
    targets = [shard.instances[0].target.name for shard in split(selection.instances, costs, 8)]
    assert targets == ["gfx90a", *["gfx942"] * 6, "gfx950"]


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
