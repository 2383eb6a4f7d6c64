import numpy as np
import pytest

from kernelmatrix import Dispatcher, Registry, reference
from kernelmatrix._dispatch.tuning import rivals
from support import hip_cards
from support.cli import MAX, SMOKE
from support.devices import MISBEHAVING
from support.gpu_tensors import GpuTensor

PROBLEM = "n2_c8_i6x6_k2_s2"
INDEXED = f"{MAX}@gfx942"
FIRST = INDEXED.replace("idx", "noidx")
SECOND = "pool_fp16_2d_max_noidx_nan_64x32_2x2_32x16_4x2@gfx942"
DEEP = FIRST.replace("2d", "3d")
AVERAGE = FIRST.replace("max", "avg")


@pytest.fixture
def dispatcher():
    registry = Registry("test")
    for identifier in (DEEP, FIRST, SECOND, AVERAGE, INDEXED):
        registry.register_kernel(identifier)
    return Dispatcher(registry, device="emulator")


@pytest.fixture
def tensors():
    x = reference.fill_uniform(2 * 6 * 6 * 8, "fp16").reshape(2, 6, 6, 8)
    return {"x": x, "y": np.zeros((2, 3, 3, 8), np.float16)}


def test_it_uses_the_global_registry_unless_given_one_even_an_empty_one():
    try:
        Registry.instance().register_kernel(FIRST)
        assert Dispatcher().select_kernel(PROBLEM).identifier == FIRST
        assert Dispatcher(Registry()).select_kernel(PROBLEM) is None
    finally:
        Registry.instance().clear()


@pytest.mark.parametrize(
    ("problem", "axes", "chosen"),
    [
        (PROBLEM, {}, FIRST),
        (PROBLEM, {"reduce_op": "avg", "target": "gfx942:xnack-"}, AVERAGE),
        (PROBLEM, {"output_index": True}, INDEXED),
        ("n1_c1_i2x2x2_k2", {}, DEEP),
        (PROBLEM, {"dtype": "fp32"}, None),
        (PROBLEM, {"target": "gfx950"}, None),
        ("n4096_c1024_i32x32_k2", {"output_index": True}, None),
        ("n1_c1_i2x2_k3", {}, None),
        ("", {}, None),
    ],
)
def test_first_fit_goes_by_registration_order(dispatcher, problem, axes, chosen):
    assert {getattr(dispatcher.select_kernel(problem, **axes), "identifier", None) for _ in range(3)} == {
        chosen
    }


@pytest.mark.parametrize(
    ("ranking", "chosen"),
    [([SECOND, FIRST], SECOND), (["unknown", DEEP, SECOND], SECOND), ([], FIRST), (["unknown", DEEP], FIRST)],
)
def test_a_heuristic_ranks_and_a_useless_one_falls_back(dispatcher, ranking, chosen):
    dispatcher.strategy = lambda problem: ranking if problem.c == 8 else 1 / 0
    assert dispatcher.select_kernel(PROBLEM).identifier == chosen
    dispatcher.strategy = "first_fit"
    assert dispatcher.select_kernel(PROBLEM).identifier == FIRST


def test_tuned_without_a_table_takes_the_built_in_heuristic(dispatcher):
    dispatcher.strategy = "tuned"
    first = dispatcher.select_kernel(PROBLEM)
    assert first.identifier == FIRST
    best, *others = rivals(first, first.operation._parse_problem(PROBLEM))
    for kernel in (*others, best):
        dispatcher.registry.register_kernel(kernel)
    assert dispatcher.select_kernel(PROBLEM) == best


def test_explain_gives_every_kernel_its_reason(dispatcher):
    assert dispatcher.explain(PROBLEM, reduce_op="max", output_index=False) == {
        DEEP: "it is specialised for problems of another kind",
        FIRST: "chosen: the first fit",
        SECOND: f"supports the problem, but {FIRST} is the first fit",
        AVERAGE: "its reduce_op is avg, not max",
        INDEXED: "its output_index is True, not False",
    }
    assert "more than the padded input" in dispatcher.explain("n1_c1_i2x2_k3")[FIRST]


def test_misspellings_are_named(dispatcher):
    with pytest.raises(ValueError, match='Did you mean "reduce_op"'):
        dispatcher.select_kernel(PROBLEM, reduceop="max")
    with pytest.raises(ValueError, match='Did you mean "tuned"'):
        dispatcher.strategy = "tune"
    with pytest.raises(ValueError, match='Did you mean "gpu"'):
        Dispatcher(device="GPU")


def test_run_fills_the_outputs_and_validate_judges_them(dispatcher, tensors):
    assert not dispatcher.validate(PROBLEM, tensors)
    seconds = dispatcher.run(PROBLEM, tensors)
    assert seconds > 0 and (seconds.device, seconds.kernel.identifier) == ("emulator", FIRST)
    np.testing.assert_array_equal(tensors["y"], reference.pool(tensors["x"], window=2))
    assert dispatcher.validate(PROBLEM, tensors)
    assert not dispatcher.validate(PROBLEM, tensors, reduce_op="avg")
    assert dispatcher.run_explicit(AVERAGE, PROBLEM, tensors).kernel.identifier == AVERAGE
    assert dispatcher.validate(PROBLEM, tensors, reduce_op="avg")


def test_the_tensors_narrow_the_choice(dispatcher, tensors):
    tensors["index"] = np.zeros(tensors["y"].shape, np.int32)
    assert dispatcher.run(PROBLEM, tensors).kernel.identifier == INDEXED


def test_without_a_fitting_kernel_nothing_runs(dispatcher, tensors):
    with pytest.raises(LookupError, match="it is empty"):
        Dispatcher(Registry()).run(PROBLEM, tensors)
    with pytest.raises(LookupError, match=r"takes x as fp16 of shape \(3, 6, 6, 8\)"):
        dispatcher.run(PROBLEM.replace("n2", "n3"), tensors)
    with pytest.raises(LookupError, match="has no kernel pool_x"):
        dispatcher.run_explicit("pool_x", PROBLEM, tensors)
    with pytest.raises(ValueError, match="another kind"):
        dispatcher.run_explicit(DEEP, PROBLEM, tensors)
    with pytest.raises(ValueError, match="y is not contiguous"):
        dispatcher.run(PROBLEM, tensors | {"y": tensors["y"].swapaxes(1, 2)})
    assert not tensors["y"].any()


def test_validate_runs_the_kernel_of_any_operation():
    registry = Registry()
    registry.register_config(operation=MISBEHAVING)
    dispatcher = Dispatcher(registry, device="emulator")
    assert dispatcher.validate("n=9,off=1", fault="none")
    assert not dispatcher.validate("n=9,off=1", fault="aligned")


def test_on_a_gpu_it_takes_arrays_and_tensors_and_times_with_events(monkeypatch, tensors):
    registry = Registry()
    registry.register_config(SMOKE, target=["gfx90a", "gfx942"], only=FIRST.partition("@")[0])
    dispatcher = Dispatcher(registry)
    with hip_cards.installed(monkeypatch):
        on_gpu = {name: GpuTensor.of(array) for name, array in tensors.items()}
        assert not dispatcher.validate(PROBLEM, on_gpu)
        times = dispatcher.run(PROBLEM, on_gpu), dispatcher.run(PROBLEM, tensors, target="gfx942")
        assert times[0] == pytest.approx(times[1]) and 0 < times[0] < 1e-5
        assert {(each.device, each.kernel.identifier) for each in times} == {(hip_cards.CARD, FIRST)}
        assert dispatcher.validate(PROBLEM, on_gpu) and dispatcher.validate(PROBLEM, tensors)
        with pytest.raises(LookupError, match="x lies 3 elements past"):
            dispatcher.run(PROBLEM, on_gpu | {"x": GpuTensor.of(tensors["x"], off=3)})
        with pytest.raises(ValueError, match="all on one GPU"):
            dispatcher.run(PROBLEM, on_gpu | {"x": tensors["x"]})
