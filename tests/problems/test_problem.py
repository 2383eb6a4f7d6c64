import json
import math
import shlex

import numpy as np
import pytest

from kernelmatrix._ops.pool.expect import window_of
from kernelmatrix._ops.pool.problem import PoolProblem, default_problems, from_ck, to_ck
from support.naive_pool import random_problem
from support.shared import shared_folder

EVERYTHING = "n2_c32_i16x12_k3x2_s2x1_d1x2_p1x0:-1_ceil_nopad_off1:0"


def test_the_text_names_every_field():
    assert PoolProblem.parse(EVERYTHING) == PoolProblem(
        n=2,
        c=32,
        size=(16, 12),
        window=(3, 2),
        stride=(2, 1),
        dilation=(1, 2),
        pads=((1, 1), (0, -1)),
        ceil_mode=True,
        count_include_pad=False,
        misalign=(1, 0),
    )
    assert str(PoolProblem.parse(EVERYTHING)) == shlex.quote(EVERYTHING)


def test_text_and_ck_entries_parse_back():
    rng = np.random.default_rng(0)
    for problem in (*default_problems(), *(random_problem(rng) for _ in range(200))):
        assert PoolProblem.parse(str(problem)) == problem
        assert from_ck(to_ck(problem), len(problem.size)) == problem


def test_the_text_as_people_type_it():
    assert str(PoolProblem.parse(" C3 N1  I4X4x4 K2_p1\n")) == "n1_c3_i4x4x4_k2x2x2_p1x1x1"


def test_ck_entries_come_back_unchanged():
    config = json.loads((shared_folder("ck") / "simple_test_config.json").read_text())
    for dims in (2, 3):
        for entry in config["test_params"][f"problem_sizes_{dims}d"]:
            assert to_ck(from_ck(entry, dims)) == entry


def test_ck_defaults_and_missing_keys():
    entry = {"N": 1, "C": 2.0, "H": 5, "W": 6, "Y": 2, "X": 3}
    assert str(from_ck(entry, 2)) == "n1_c2_i5x6_k2x3"
    with pytest.raises(ValueError, match="lacks D, Z"):
        from_ck(entry, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not part of a pooling problem"),
        ("n1_c1_i4x4_k2_q1", '"q1" is not part'),
        ("n1_c1_i4x4_k2.5", '"k2.5" is not part'),
        ("n1_c1_i4x4_k2_k3", '"k" is given twice'),
        ("n1_i4x4", "lacks c and k"),
        ("n1_c1_i4_k2", "2 or 3 spatial axes, not 1"),
        ("n1_c1_i4x4_k2x2x2", "window is given for 3 axes"),
        ("n1_c0_i4x4_k2", "C is 0"),
        ("n1_c1_i4x4_k2_s1x0", "the stride on W is 0"),
        ("n1_c1_i4x4_k2_p-1:0", "the left pad on H is -1"),
        ("n1_c1_i4x4_k2x3_d1x2", "spans 5 on W, more than the padded input's 4"),
        (f"n{2**40 + 1}_c1_i4x4_k2", "over the limit"),
    ],
)
def test_bad_problems_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        PoolProblem.parse(text)


@pytest.mark.parametrize(
    ("fails", "smallest"),
    [
        (lambda p: True, "n1_c1_i1x1_k1x1"),
        (lambda p: p.c % 4 and p.c > 4, "n1_c5_i1x1_k1x1"),
        (lambda p: p.taps >= 3 and p.misalign[0], "n1_c1_i1x3_k1x3_off1:0"),
        (lambda p: p.n > 1 and math.prod(p.out) > 6, "n2_c1_i1x7_k1x1"),
    ],
)
def test_shrinking_reaches_a_smallest_problem(fails, smallest):
    problem = PoolProblem.parse("n4_c67_i30x40_k3x5_s2x3_d2x2_p1:2x2:-1_ceil_nopad_off1:1")
    for _ in range(40):
        problem = next(filter(fails, problem.smaller()), problem)
    assert str(problem) == smallest


def test_a_window_shows_padding_and_overhang():
    problem = PoolProblem.parse("n1_c1_i2x3_k2x4_s1x2_p1:0x1_ceil")
    x = np.arange(6, dtype=np.float16).reshape(problem.input_shape)
    assert window_of(problem, x, (0, 0, 1, 0)) == [["pad", "pad", "pad", "-"], ["1.0", "2.0", "pad", "-"]]


def test_a_large_window_is_cut():
    problem = PoolProblem.parse("n1_c1_i64x64_k64")
    rows = window_of(problem, np.arange(4096).reshape(problem.input_shape), (0, 0, 0, 0))
    assert (len(rows), rows[4]) == (9, ["..."] * 9)
    assert rows[-1] == ["4032", "4033", "4034", "4035", "...", "4092", "4093", "4094", "4095"]
