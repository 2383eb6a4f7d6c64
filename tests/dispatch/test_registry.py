import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import kernelmatrix
from kernelmatrix import Registry
from support.cli import MAX, SMOKE

A, B = f"{MAX}@gfx942", f"{MAX}@gfx90a"


def identifiers(kernels):
    return [kernel.identifier for kernel in kernels]


def test_the_package_imports_nothing_heavy_until_it_is_asked():
    code = "import sys, kernelmatrix as k; assert 'numpy' not in sys.modules; k.reference.pool; k.pool; k.__version__"
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
    assert not hasattr(kernelmatrix, "Registy")


def test_named_registries_are_isolated_from_the_global_one():
    mine, other = Registry("mine"), Registry("global")
    assert mine.register_kernel(A)
    assert Registry.instance() is Registry.instance()
    assert (len(mine), len(other), Registry.instance().lookup(A)) == (1, 0, None)


def test_a_higher_priority_keeps_its_place_and_an_equal_one_is_replaced():
    registry, sources = Registry(), [Registry(), Registry()]
    for source in sources:
        source.register_kernel(A)
    first, second = (source.lookup(A) for source in sources)
    assert registry.register_kernel(first, priority=1) and registry.register_kernel(B)
    assert not registry.register_kernel(second, priority=0)
    assert registry.lookup(A) is first
    assert registry.register_kernel(second, priority=1)
    assert registry.lookup(A) is second
    assert identifiers(registry) == [A, B]


def test_kernels_that_differ_never_share_an_identifier():
    registry = Registry()
    taken = registry.register_config(target=["gfx90a", "gfx942", "sm90"])
    keys = {(kernel.target.name, *sorted(kernel.values.items())) for kernel in registry}
    assert taken == len(registry) == len(keys) > 1200
    for kernel in list(registry)[::97]:
        again = Registry()
        again.register_kernel(kernel.identifier)
        assert dict(again.lookup(kernel.identifier).values) == dict(kernel.values)


def test_filter_merge_clear_and_export():
    registry, other = Registry("mine"), Registry()
    assert other.register_config(SMOKE, only="*_max_idx_*", priority=2) == len(other) >= 2
    registry.register_kernel(A, priority=5)
    registry.register_kernel(B)
    assert registry.merge(other) == len(other) - 1
    assert identifiers(registry.filter(lambda kernel: kernel.target.name == "gfx90a")) == [B]
    exported = json.loads(registry.export_json())
    assert (exported["format"], exported["name"]) == (1, "mine")
    assert [kernel["priority"] for kernel in exported["kernels"][:3]] == [5, 0, 2]
    assert [kernel["identifier"] for kernel in exported["kernels"]] == identifiers(registry)
    assert exported["kernels"][0]["values"]["thread_tile_m"] == 2
    registry.clear()
    assert (len(registry), registry.lookup(A), bool(len(other))) == (0, None, True)


def test_the_highest_priority_wins_among_threads():
    class Yielding(dict):
        def get(self, *arguments):
            found = super().get(*arguments)
            time.sleep(0.002)
            return found

    registry = Registry()
    registry._entries = Yielding()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda priority: registry.register_kernel(A, priority), range(16, 0, -1)))
    assert json.loads(registry.export_json())["kernels"][0]["priority"] == 16


@pytest.mark.parametrize(
    ("identifier", "words"),
    [
        (MAX, "NAME@TARGET"),
        (f"{MAX}@gfx943", "The nearest of its family is gfx942"),
        (f"{MAX.replace('max', 'avg')}@gfx942", "is rejected: .*max"),
        ("pool_fp16@gfx942", "matches none"),
    ],
)
def test_a_bad_identifier_is_refused_with_its_cause(identifier, words):
    with pytest.raises(ValueError, match=words):
        Registry().register_kernel(identifier)
