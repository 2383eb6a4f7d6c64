"""Taking a folder for output: no other run is using it, and each file that will be replaced is one of ours."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kernelmatrix._errors import UsageError
from kernelmatrix._report.folder import CASES, JUNIT, PAGE, RESULTS, RUN, SUMMARY

_LOCK = ".kernelmatrix.lock"
_HEAD_BYTES = 4096

#: How each file that we write starts, in this release and in every earlier one.
REPORTS = {
    PAGE: rb"\s*<!doctype html>.*<title>kernelmatrix: ",
    SUMMARY: rb"## kernelmatrix: (Passed|Failed|Incomplete|Partial)",
    JUNIT: rb'<\?xml[^>]*>\s*<testsuites name="kernelmatrix',
}
_RUN_FILES = {CASES: rb"\Z|[^\n]+@\w+:", RESULTS: rb"\Z|\{"}


class Busy(UsageError):
    """Another run holds the folder."""


@contextmanager
def claim_for_run(folder: Path) -> Iterator[None]:
    if (folder / RUN).exists() and not _is_manifest(folder / RUN):
        raise _foreign(folder / RUN)
    for name in _RUN_FILES:
        if (folder / name).exists() and not (folder / RUN).exists():
            raise _foreign(folder / name)
    with claim(folder, REPORTS | _RUN_FILES):
        yield


@contextmanager
def claim(folder: Path, starts: Mapping[str, bytes]) -> Iterator[None]:
    """`starts` has a pattern for each file that will be written."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--out {folder}: is a file. Give a folder.")
    for name, start in starts.items():
        if (folder / name).exists() and not _starts_with(folder / name, start):
            raise _foreign(folder / name)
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


def _starts_with(path: Path, start: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(start, file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf"), re.DOTALL))


def _is_manifest(path: Path) -> bool:
    try:
        keys = set(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False
    return "format_version" in keys and not keys.isdisjoint(("kernelmatrix", "parts"))
