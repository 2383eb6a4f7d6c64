"""A results folder: run.json says what was planned, cases.txt lists it, and results.jsonl grows as cases end."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from kernelmatrix._errors import UsageError
from kernelmatrix._model.results import Result
from kernelmatrix._paths import write_atomically

FORMAT_VERSION = 1
RUN, CASES, RESULTS = "run.json", "cases.txt", "results.jsonl"
#: The `sample` of a run that holds only the last failures.
FAILURES_ONLY = "failed"

#: The content of run.json. docs/results.md describes it.
Run = dict[str, Any]


def read_run(folder: Path) -> Run:
    path = folder / RUN
    try:
        run = json.loads(path.read_bytes())
        found = run["format_version"]
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Give the --out folder of a run.") from None
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{path}: damaged, or not written by kernelmatrix.") from None
    if found != FORMAT_VERSION:
        raise UsageError(f"{path}: format {found} is from a later kernelmatrix. Upgrade to read it.")
    return dict(run)


def write_run(folder: Path, run: Mapping[str, Any]) -> None:
    # A key a line: with `indent`, json falls back on an encoder that takes seconds for a large matrix.
    items = {"format_version": FORMAT_VERSION, **run}.items()
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in items)
    write_atomically(folder / RUN, f"{{\n{lines}\n}}\n".encode())


def read_planned(folder: Path) -> list[str]:
    path = folder / CASES
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def read_results(folder: Path) -> Iterator[Result]:
    """A line that a kill or a full disk cut off is no result. Its case shows as planned and not run."""
    path = folder / RESULTS
    if not path.exists():
        return
    with path.open("rb") as lines:
        for line in lines:
            try:
                yield Result.from_json(json.loads(line))
            except (ValueError, KeyError, TypeError):
                continue


def find_folders(root: Path) -> list[Path]:
    """`root` if it holds a run, else the runs below it, such as the cells of a nox session."""
    return [root] if (root / RUN).exists() else sorted(path.parent for path in root.rglob(RUN))


def read_durations(root: Path) -> dict[str, float]:
    """The seconds that each instance took in an earlier run."""
    seconds: dict[str, float] = defaultdict(float)
    for folder in find_folders(root):
        read_run(folder)
        for result in read_results(folder):
            seconds[result.identifier] += result.seconds
    if not seconds:
        raise UsageError(f"--durations {root}: holds no results. Give the --out folder of a run or a merge.")
    return dict(seconds)


def result_line(result: Result) -> bytes:
    return json.dumps({"id": result.id, **result.to_json()}).encode() + b"\n"


class Journal:
    """Starts a folder with the results that are kept, and appends each new one at once."""

    def __init__(self, folder: Path, run: Run, planned: Iterable[str], kept: Iterable[Result]) -> None:
        # In this order, a kill between two steps never leaves another run's results under this run's name.
        write_atomically(folder / RESULTS, b"".join(map(result_line, kept)))
        write_atomically(folder / CASES, "".join(f"{case}\n" for case in planned).encode())
        write_run(folder, run)
        self._file = (folder / RESULTS).open("ab")

    def append(self, result: Result) -> None:
        self._file.write(result_line(result))
        self._file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
