import tracemalloc

import numpy as np
import pytest

from kernelmatrix.reference import fill_uniform, numpy_dtype
from support.naive_pool import FORMATS

NAMES = (*FORMATS, "fp4", "int8", "int32")
SEVERAL_CHUNKS = 600_001


def values_of(filled, name):
    if name == "fp4":
        filled = np.stack([filled & 15, filled >> 4], axis=1).ravel().view(numpy_dtype(name))
    return filled.astype(float)


@pytest.mark.parametrize("name", NAMES)
def test_same_bytes_at_any_thread_count_and_length(name):
    whole = fill_uniform(SEVERAL_CHUNKS, name, threads=1).tobytes()
    for threads in (2, 3, 64, None):
        assert fill_uniform(SEVERAL_CHUNKS, name, threads=threads).tobytes() == whole
    for size in (0, 1, 2, 7, 131_072, 131_073, 300_001):
        part = fill_uniform(size, name)
        assert part.size == ((size + 1) // 2 if name == "fp4" else size)
        assert whole.startswith(part.tobytes())
    assert not whole.startswith(fill_uniform(100, name, seed=43).tobytes())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("a", "b"), [(-5, 5), (0.7, 3.3), (-2.9, -1.1), (2, 2), (-1e308, 1e308)])
def test_values_stay_in_range(name, a, b):
    values = values_of(fill_uniform(50_000, name, a, b), name)
    assert a <= values.min() <= values.max() <= b


@pytest.mark.parametrize("name", NAMES)
def test_values_are_uniform_and_independent(name):
    values = values_of(fill_uniform(SEVERAL_CHUNKS, name, -2, 2), name)
    # Steps of 1 for integers: five values, each as likely as the next.
    assert values.std() == pytest.approx(2**0.5 if "int" in name else 4 / 12**0.5, rel=0.03)
    assert abs(values.mean()) < 0.01
    for lag in (1, 1 << 17, 1 << 18):
        assert abs(np.corrcoef(values[:-lag], values[lag:])[0, 1]) < 0.01


def test_a_fill_needs_little_more_than_its_result():
    tracemalloc.start()
    filled = fill_uniform(1 << 24, "fp16", threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < filled.nbytes + (8 << 20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": -1}, "0 or more"),
        ({"seed": -1}, "0 or more"),
        ({"threads": 0}, "1 or more"),
        ({"a": 2, "b": 1}, "a <= b"),
        ({"b": np.inf}, "finite"),
        ({"a": 4.1, "b": 5.9}, "fp4 has no value in"),
        ({"a": 7, "b": 8}, "fp4 has no value in"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fill_uniform(**{"size": 4, "dtype": "fp4"} | arguments)
