"""Show the cache, or prune it. Whatever is removed is built again when it is next needed.

examples:
  kernelmatrix cache
  kernelmatrix cache --prune --days 7 --max-mib 500
  kernelmatrix cache --clear
"""

import argparse
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kernelmatrix._base.errors import Exit
from kernelmatrix._base.paths import cache_root
from kernelmatrix._cli.options import positive

_PARTS = {
    "kernels": "code objects",
    "suites": "what the commands of --suite have built",
    "emulator": "the emulator",
    "rocm": "what serves as ROCm",
    "torch": "PyTorch's device",
}
#: An entry of these is a tree, all of which is ours.
_TREES = ("suites", "rocm", "torch")
#: Only what matches these is ever removed: KERNELMATRIX_CACHE may name a folder that holds other things.
_FOLDERS = {
    "kernels": re.compile(r"\d+-[0-9a-f]{32}"),
    "emulator": re.compile(r"[0-9a-f]{24}"),
    "suites": re.compile(r"[0-9a-f]{32}"),
    "torch": re.compile(r"[0-9a-f]{24}"),
    "rocm": re.compile(r"[0-9a-f]{24}|hip-[0-9a-f]{12}-\d+"),
}
_FILES = re.compile(
    r"[0-9a-f]{64}\.co|[0-9a-f]{32}\.entry|\.[0-9a-f]{32}\.partial|[0-9a-f]{24}\.(so|py|rtc)|lock"
)
_DAY = 86400


class _Entry(NamedTuple):
    used: float
    size: int
    path: Path
    files: list[Path]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group().add_argument
    action(
        "--prune", action="store_true", help="remove the code objects of sources that were not used lately"
    )
    action(
        "--clear",
        action="store_true",
        help="remove all of it",
    )
    parser.add_argument("--days", type=positive, default=30, help="what --prune calls lately; default: 30")
    parser.add_argument("--max-mib", type=positive, help="--prune also removes the oldest down to this size")


def run(options: argparse.Namespace) -> Exit:
    root = cache_root()
    if options.prune or options.clear:
        if options.clear:
            doomed = [entry for part in _PARTS for entry in _entries(root / part)]
        else:
            doomed = _outdated(
                [*_entries(root / "kernels"), *_entries(root / "suites")], options.days, options.max_mib
            )
        for entry in doomed:
            for file in entry.files:
                file.unlink(missing_ok=True)
            if entry.path.parent.name in _TREES:
                shutil.rmtree(entry.path)
            with suppress(OSError):  # it holds something else too
                entry.path.rmdir()
        print(f"removed {_mib(doomed)}")
    print(root)
    for part, meaning in _PARTS.items():
        print(f"  {part:9}{_mib(_entries(root / part)):>14}  {meaning}")
    return Exit.PASSED


def _outdated(entries: list[_Entry], days: int, max_mib: int | None) -> list[_Entry]:
    outdated, total = [], 0
    for entry in sorted(entries, reverse=True):
        total += entry.size
        if entry.used < time.time() - days * _DAY or (max_mib and total > max_mib << 20):
            outdated.append(entry)
    return outdated


def _entries(part: Path) -> list[_Entry]:
    entries = []
    for path in part.glob("*/"):
        if _FOLDERS[part.name].fullmatch(path.name) and path.is_dir() and not path.is_symlink():
            with suppress(FileNotFoundError):  # another command may remove it meanwhile
                files = [file for file in path.iterdir() if _FILES.fullmatch(file.name) and file.is_file()]
                if part.name in _TREES:
                    files = [Path(parent, name) for parent, _, names in os.walk(path) for name in names]
                entries.append(
                    _Entry(path.stat().st_mtime, sum(file.lstat().st_size for file in files), path, files)
                )
    return entries


def _mib(entries: list[_Entry]) -> str:
    return f"{sum(entry.size for entry in entries) / 2**20:,.1f} MiB"
