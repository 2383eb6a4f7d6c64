"""Taking a folder for output: no other run is using it, and each file that will be replaced is one of ours."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kernelmatrix._base.errors import UsageError
from kernelmatrix._coverage.files import require_room_for_coverage
from kernelmatrix._results.folder import CASES, JUNIT, PAGE, RESULTS, RUN, SUMMARY

_LOCK = ".kernelmatrix.lock"
_HEAD = 4096

#: How each file that we write starts, in this release and in every earlier one.
REPORTS = {
    PAGE: r"\s*<!doctype html>.*<title>kernelmatrix: ",
    SUMMARY: r"## kernelmatrix: (Passed|Failed|Incomplete|Partial)",
    JUNIT: r'<\?xml[^>]*>\s*<testsuites name="kernelmatrix',
}
_RUN_FILES = {CASES: r"\Z|[^\n]+@\w+:", RESULTS: r"\Z|\{"}


class Busy(UsageError):
    """Another run holds the folder."""


@contextmanager
def claim_for_run(folder: Path, *, coverage: bool = False) -> Iterator[None]:
    if (folder / RUN).exists() and not _is_manifest(folder / RUN):
        raise _foreign(folder / RUN)
    for name in _RUN_FILES:
        if (folder / name).exists() and not (folder / RUN).exists():
            raise _foreign(folder / name)
    with claim(folder, REPORTS | _RUN_FILES, coverage=coverage):
        yield


@contextmanager
def claim(folder: Path, starts: Mapping[str, str], *, coverage: bool = False) -> Iterator[None]:
    """`starts` has a pattern for each file that will be written, beside those of --coverage."""
    from filelock import FileLock, Timeout  # slow to import, and `kernelmatrix run` often stores nothing

    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--out {folder}: is a file. Give a folder.")
    for name, start in starts.items():
        if (folder / name).exists() and not _starts_with(folder / name, start):
            raise _foreign(folder / name)
    if coverage:
        require_room_for_coverage(folder)
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise Busy(
            f"--out {folder}: another run is writing there. Wait for it, or give another folder."
        ) from None
    except OSError as error:
        raise UsageError(f"--out {folder}: {error.strerror}. Give a folder that can be written.") from None
    try:
        yield
    finally:
        lock.release()


def _foreign(path: Path) -> UsageError:
    return UsageError(
        f"--out {path.parent}: its {path.name} is not one that kernelmatrix wrote, and would be lost. "
        "Give another folder, or move that file."
    )


def _starts_with(path: Path, start: str) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(start, file.read(_HEAD), re.DOTALL))


def _is_manifest(path: Path) -> bool:
    try:
        keys = set(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False
    return "format_version" in keys and not keys.isdisjoint(("kernelmatrix", "parts"))
