"""The lines that oneDNN prints under ONEDNN_VERBOSE=1, or DNNL_VERBOSE=1 in older releases."""

import re
from collections.abc import Iterator
from functools import lru_cache

from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.readers import benchdnn

MARK = re.compile("(?:onednn|dnnl|mkldnn)_verbose,", re.IGNORECASE)
# Releases differ in the fields before the primitive's kind: a format version, a time stamp, the engine.
_POOLING = re.compile(r"(?:[^,]*,){0,3}?(?:exec|create(?::\w*cache\w*)?),(?:[^,]*,)?pooling(?:_v2)?,")
_ALGORITHM_AND_SHAPE = re.compile(r",\s*alg:(\w+)\s*,\s*(mb\w+)\s*(?:,|$)")


def parse_line(line: str) -> Iterator[PoolProblem]:
    """The pooling primitives of a line; the others, and the log's header, give nothing."""
    for entry in MARK.split(line.lower())[1:]:
        if _POOLING.match(entry):
            if not (found := _ALGORITHM_AND_SHAPE.search(entry)):
                raise ValueError(
                    "a pooling line of oneDNN needs `alg:` and then a shape such as mb1ic64_ih56oh28kh2sh2. "
                    "Is the line cut short?"
                )
            yield from _problems(*found.groups())


@lru_cache(maxsize=4096)  # a log repeats a network's few shapes at every step
def _problems(algorithm: str, shape: str) -> list[PoolProblem]:
    options = benchdnn.Options()
    options.set("--alg", algorithm)
    return list(benchdnn.parse_shape(shape, options))
