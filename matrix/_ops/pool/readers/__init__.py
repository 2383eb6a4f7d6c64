"""Pooling problems from the files that people already have."""

from pathlib import Path

from kernelmatrix._base.errors import UsageError
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.readers.onnx_model import read_model
from kernelmatrix._ops.pool.readers.text import read_text

MAX_PROBLEMS = 100_000


def read_problems(path: Path) -> list[PoolProblem]:
    """The distinct problems of a file, in its order."""
    problems: dict[PoolProblem, None] = {}
    for problem in read_model(path) if path.suffix.lower() == ".onnx" else read_text(path):
        problems[problem] = None
        if len(problems) > MAX_PROBLEMS:
            raise UsageError(f"{path}: holds more than {MAX_PROBLEMS:,} problems, the limit. Split the file.")
    if not problems:
        raise UsageError(
            f"{path}: holds no pooling problem. Give problem text, benchdnn shapes, "
            "`MIOpenDriver pool` lines, oneDNN's verbose lines, or an ONNX model with pooling nodes."
        )
    return list(problems)
