"""Coverage in a results folder: lines.json has all of it, and lcov.info what other tools read."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.paths import write_atomically
from kernelmatrix._coverage.lines import Coverage

LINES, LCOV = "lines.json", "lcov.info"
_FORMAT_VERSION = 1
_LCOV_START = "TN:kernelmatrix"
#: What tells each from a user's own file of that name, which is not to be touched.
_MARKS = {LINES: re.compile(rb'"kernelmatrix_lines"\s*:'), LCOV: re.compile(rf"\A{_LCOV_START}\n".encode())}


def _is_ours(path: Path) -> bool:
    return path.is_file() and bool(_MARKS[path.name].search(path.read_bytes()))


def require_room_for_coverage(folder: Path) -> None:
    for path in (folder / name for name in _MARKS):
        if path.exists() and not _is_ours(path):
            raise UsageError(
                f"--out {folder}: its {path.name} is not one that kernelmatrix wrote, and would be lost. "
                "Give another folder, or move that file."
            )


def remove_coverage(folder: Path) -> None:
    for path in filter(_is_ours, (folder / name for name in _MARKS)):
        path.unlink()


def write_coverage(folder: Path, coverage: Coverage) -> None:
    require_room_for_coverage(folder)
    record = {"kernelmatrix_lines": _FORMAT_VERSION, **coverage.to_json()}
    write_atomically(folder / LINES, json.dumps(record).encode())
    write_lcov(folder, coverage)


def write_lcov(folder: Path, coverage: Coverage) -> None:
    require_room_for_coverage(folder)
    write_atomically(
        folder / LCOV, "".join(f"{line}\n" for line in _lcov(coverage)).encode(errors="surrogateescape")
    )


def read_coverage(folders: Sequence[Path]) -> Coverage | None:
    """The sum of the folders'. None if no run was asked for it."""
    coverage, lacking = Coverage(), []
    for folder in folders:
        if not _is_ours(path := folder / LINES):
            lacking.append(folder)
            continue
        try:
            record = json.loads(path.read_bytes())
            if (found := record["kernelmatrix_lines"]) == _FORMAT_VERSION:
                coverage.add(Coverage.from_json(record))
            else:
                coverage.notes[f"{path} has format {found}, of a later kernelmatrix, and is left out"] = None
        except (ValueError, KeyError, TypeError, AttributeError):
            coverage.notes[f"{path} is damaged, and is left out"] = None
    coverage.notes |= {f"{folder} has no coverage, so its cases are not counted": None for folder in lacking}
    return None if len(lacking) == len(folders) else coverage


def _lcov(coverage: Coverage) -> Iterator[str]:
    """The format is in the manual of geninfo. A line with no machine code of its own has no DA."""
    yield _LCOV_START
    for path, file in sorted(coverage.files.items()):
        if not file.runs:
            continue
        yield f"SF:{path}"
        blocks: dict[int, int] = {}
        for (line, _), ways in sorted(file.branches.items()):
            block = blocks[line] = blocks.get(line, -1) + 1
            yield from (
                f"BRDA:{line},{block},{way},{times if any(ways) else '-'}" for way, times in enumerate(ways)
            )
        yield f"BRF:{2 * len(file.branches)}"
        yield f"BRH:{sum(bool(times) for ways in file.branches.values() for times in ways)}"
        yield from (f"DA:{line},{runs}" for line, runs in sorted(file.runs.items()))
        yield f"LF:{len(file.runs)}"
        yield f"LH:{len(file.runs) - len(file.missed_lines)}"
        yield "end_of_record"
