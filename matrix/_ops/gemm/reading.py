"""GEMM problems from the command lines of ckProfiler, rocblas-bench and hipblaslt-bench, in logs and scripts.

Only the sizes count: the types and layouts are the instances', and a batch is one product.
"""

import re
from pathlib import Path

from kernelmatrix._base.documents import read_bytes
from kernelmatrix._base.errors import UsageError
from kernelmatrix._ops.gemm.problem import GemmProblem

_PROGRAM = re.compile(r"\b(ckProfiler|rocblas-bench|hipblaslt-bench)(?:\.exe)?\s+(.*)")
#: By ckProfiler's operation, whether its fourteenth argument splits K. The eighth to the tenth are the sizes.
_PROFILED = {"gemm": False, "gemm_universal": True, "gemm_splitk": True}
#: Of both benchmarks, for each size.
_DEFAULT_SIZE = "128"


def read_commands(path: Path) -> list[GemmProblem] | None:
    """None if the file has no such line. Those for other operations are passed over."""
    text = read_bytes(path).decode("utf-8-sig", "replace")
    problems, has_commands, joined = [], False, ""
    for number, line in enumerate(text.splitlines(), 1):
        if (joined := f"{joined} {line.partition('#')[0].strip()}").endswith("\\"):
            joined = joined.removesuffix("\\")
            continue
        found, joined = _PROGRAM.search(joined), ""
        if not found:
            continue
        has_commands, words = True, found[2].replace("=", " ").split()
        try:
            if sizes := (_profiled if found[1] == "ckProfiler" else _benched)(words):
                problems.append(GemmProblem(**{name: _number(name, word) for name, word in sizes.items()}))
        except ValueError as error:
            raise UsageError(f"{path}: line {number}: {error}") from None
    return problems if has_commands else None


def _profiled(words: list[str]) -> dict[str, str] | None:
    if not words or words[0] not in _PROFILED:
        return None
    if len(words) < (needed := 14 if _PROFILED[words[0]] else 13):
        raise ValueError(
            f"ckProfiler {words[0]} takes {needed} arguments or more, and this has {len(words)}."
        )
    # A split of 0 or less has ckProfiler try many.
    splits = _PROFILED[words[0]] and not re.fullmatch(r"0|-\d+", words[13])
    return {"m": words[7], "n": words[8], "k": words[9], "split_k": words[13] if splits else "1"}


def _benched(words: list[str]) -> dict[str, str] | None:
    given = dict(zip(words, [*words[1:], ""], strict=True))
    if not re.search("gemm(?!t)|matmul", given.get("-f") or given.get("--function") or "gemm"):
        return None
    if not given.keys().isdisjoint(("--yaml", "--data")):
        raise ValueError("its sizes are in another file. Give the lines that the library logs.")
    return {name: given.get(f"-{name}", given.get(f"--size{name}", _DEFAULT_SIZE)) for name in "mnk"}


def _number(name: str, word: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", word):
        raise ValueError(f'{name} is "{word:.40}", and not a number.')
    return int(word)
