import math

import numpy as np
import pytest

from kernelmatrix._ops.pool.edges import edge_problems
from kernelmatrix._ops.pool.inputs import make_input
from support.naive_pool import windows


def edges(dims, block_m=128, block_n=1, vector=4, thread_tile_n=1):
    return edge_problems(
        dims=dims, block_m=block_m, block_n=block_n, thread_tile_m=vector, thread_tile_n=thread_tile_n
    )


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize(
    "tile", [(64, 1, 1, 1), (512, 2, 4, 2), (1024, 4, 16, 1), (2, 64, 2, 1), (1, 256, 1, 4)]
)
def test_the_edges_of_a_tile(dims, tile):
    block_m, block_n, vector, _ = tile
    problems = edges(dims, *tile)
    assert len(set(problems)) == len(problems) <= 30
    assert {len(p.size) for p in problems} == {dims}
    assert {0, block_m - 1, block_m, block_m + 1} <= {math.prod(p.output_shape) for p in problems}
    assert {1, 7, vector - 1, vector, vector + 1} - {0} <= {p.c for p in problems}
    assert {block_n - 1, block_n, block_n + 1} - {0} <= {p.taps for p in problems}
    assert {(1, 0), (0, 1)} <= {p.misalign for p in problems if p.c % vector == 0}

    step = next(p for p in reversed(problems) if (p.taps, p.c) == (block_n + 1, vector))
    x = make_input("winner", step, "fp32", 0).ravel()
    assert {int(np.argmax(x[offsets])) for offsets, _ in windows(step)} == set(range(step.taps))


def misreadings(problem):
    """Each way to ignore one field on one axis, or to take it from another axis."""
    axes = range(len(problem.size))

    def put(field, i, value):
        return {field: (*getattr(problem, field)[:i], value, *getattr(problem, field)[i + 1 :])}

    yield "count_include_pad", {"count_include_pad": True}
    yield "count_exclude_pad", {"count_include_pad": False}
    for i in axes:
        left, right = problem.pads[i]
        for field in ("window", "stride", "dilation"):
            yield f"no {field} {i}", put(field, i, 1)
        yield f"no left pad {i}", put("pads", i, (0, right))
        yield f"no right pad {i}", put("pads", i, (left, 0))
        yield f"left pad for right {i}", put("pads", i, (left, left))
        yield f"right pad for left {i}", put("pads", i, (right, right))
        yield f"overhang counted {i}", put("pads", i, (left, right if right < 0 else 99))
        for j in set(axes) - {i}:
            for field in ("size", "window", "stride", "dilation", "pads"):
                yield f"{field} {j} for {i}", put(field, i, getattr(problem, field)[j])
    left, right = problem.pads[-1]
    yield "negative pad ignored", put("pads", axes[-1], (left, max(right, 0)))


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("vectors", [True, False], ids=["vector path", "scalar path"])
def test_every_misread_field_changes_some_window(dims, vectors):
    shared = [p for p in edges(dims) if p in edges(dims, 256, 8, 2)]
    problems = [p for p in shared if (p.c % 16 == 0 and not any(p.misalign)) == vectors]
    unseen = {name for name, _ in misreadings(problems[0])}
    for problem in problems:
        # An empty window gives 0 whatever its divisor.
        right = [(offsets, offsets and divisor) for offsets, divisor in windows(problem)]
        for name, wrong in misreadings(problem):
            if name in unseen and any(
                (offsets, offsets and divisor) != want
                for (offsets, divisor), want in zip(windows(problem, **wrong), right, strict=True)
            ):
                unseen.remove(name)
    assert not unseen
