"""Random kernels with a statement a line, and what really ran in them.

Each is built twice. One build is optimised as it stands. In the other every statement and condition leaves a mark in
memory, which no optimiser can move, so that one tells the truth.
"""

import random
from typing import NamedTuple

import numpy as np

from kernelmatrix._coverage.sources import coverage_of
from kernelmatrix._device.profile import Profile
from support.cdna import compile_hip, launch

_HEAD = "KERNEL k(const int* __restrict__ x, int* __restrict__ y, char* marks, int m, int n) {"
_MARKS = """\
#define RAN marks[3 * __LINE__] = 1;
#define IS(c) ((c) ? marks[3 * __LINE__ + 1] = 1 : (marks[3 * __LINE__ + 2] = 1, 0))
"""
_NO_MARKS = "#define RAN\n#define IS(c) c\n"
_X = np.random.default_rng(0).integers(0, 100, 4096, dtype=np.int32)


class Truth(NamedTuple):
    statements: set[int]
    ran: set[int]
    #: By line, whether an `if` has found its condition true, and whether false.
    ways: dict[int, tuple[bool, bool]]


def _condition(rng):
    value = rng.choice(
        ["m", "n", "t", f"x[t + {rng.randrange(999)}]", f"x[{rng.randrange(999)}]", "(a & 63)"]
    )
    return f"{value} {rng.choice('<>')} {rng.choice([-5, 20, 40, 60, 200]) + rng.randrange(4)}"


def _statements(rng, depth):
    for _ in range(rng.randint(1, 3)):
        kind, name, at = rng.random(), rng.choice("abc"), 64 * rng.randrange(60)
        if kind < 0.35 and depth < 3:
            yield f"RAN if (IS({_condition(rng)})) {{"
            yield from _statements(rng, depth + 1)
            if (ending := rng.random()) < 0.4:
                yield "} else {"
                yield from _statements(rng, depth + 1)
            elif ending < 0.5:
                yield "RAN return;"
            yield "}"
        elif kind < 0.45 and depth < 2:
            yield f"RAN for (int i = 0; i < {rng.choice(['n', 'm - 30', 't % 3'])}; ++i) {{"
            yield from _statements(rng, depth + 1)
            yield "}"
        elif kind < 0.7:
            yield f"RAN y[t + {at}] {rng.choice(['=', '+='])} {name} * {rng.randrange(3, 99)};"
        elif kind < 0.85:
            yield f"RAN {name} = x[(t ^ {name} & 63) + {at}];"
        else:
            yield f"RAN {name} = {rng.choice('abc')} * {rng.choice('abcm')} + {rng.randrange(99)};"


def source_of(seed):
    rng = random.Random(seed)
    body = [line for _ in range(3) for line in _statements(rng, 0)]
    start = "RAN int t = TID; unsigned a = x[t], b = x[t + 64], c = x[t + 128];"
    return "\n".join([_HEAD, start, *body, "RAN y[t + 4000] = a ^ b ^ c;", "}", ""])


def _run(prelude, source, target, **options):
    marks = np.zeros((source.count("\n") + 1, 3), np.uint8)
    image = compile_hip(f"{prelude}#line 1\n{source}", target)
    arrays = (_X, "read"), (np.zeros(4096, np.int32), "readwrite"), (marks, "readwrite")
    launch(image, *arrays, 30, 5, sanitize=False, **options)
    return image, marks


def truth_of(source):
    lines = dict(enumerate(source.splitlines(), 1))
    marks = _run(_MARKS, source, "gfx942")[1].astype(bool).tolist()
    statements = {number for number, line in lines.items() if "RAN" in line}
    ways = {number: tuple(marks[number][1:]) for number, line in lines.items() if "IS(" in line}
    return Truth(statements, {number for number in statements if marks[number][0]}, ways)


def lines_of(source, target, folder):
    launches, profile = [], Profile()
    _run(_NO_MARKS, source, target, profile=launches.append)
    (folder / "k.hip").write_text(source)
    (counts,) = launches
    profile.add(counts._replace(folders=(str(folder),)))
    return coverage_of(profile).files[str(folder / "k.hip")]
