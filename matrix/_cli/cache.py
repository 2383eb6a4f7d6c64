"""Show the cache, or prune it. Whatever is removed is built again when it is next needed.

examples:
  kernelmatrix cache
  kernelmatrix cache --prune --days 7 --max-mib 500
  kernelmatrix cache --clear
"""

import argparse
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kernelmatrix._cli.options import positive
from kernelmatrix._errors import Exit
from kernelmatrix._paths import cache_root

#: Only these are ever removed: KERNELMATRIX_CACHE may name a folder that holds other things, tuning tables too.
_PARTS = {"kernels": "code objects", "emulator": "the emulator"}
_DAY = 86400


class _Entry(NamedTuple):
    used: float
    size: int
    path: Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group().add_argument
    action(
        "--prune", action="store_true", help="remove the code objects of sources that were not used lately"
    )
    action("--clear", action="store_true", help="remove all code objects and the emulator's builds")
    parser.add_argument("--days", type=positive, default=30, help="what --prune calls lately; default: 30")
    parser.add_argument("--max-mib", type=positive, help="--prune also removes the oldest down to this size")


def run(options: argparse.Namespace) -> Exit:
    root = cache_root()
    if options.prune or options.clear:
        if options.clear:
            doomed = _entries(root / "kernels") + _entries(root / "emulator")
        else:
            doomed = _outdated(_entries(root / "kernels"), options.days, options.max_mib)
        for entry in doomed:
            if entry.path.is_dir():
                shutil.rmtree(entry.path, ignore_errors=True)
            else:
                entry.path.unlink(missing_ok=True)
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


def _entries(folder: Path) -> list[_Entry]:
    entries = []
    for path in folder.glob("*"):
        with suppress(FileNotFoundError):  # a build beside us may remove its files
            size = sum(file.lstat().st_size for file in (path, *path.rglob("*")) if not file.is_dir())
            entries.append(_Entry(path.lstat().st_mtime, size, path))
    return entries


def _mib(entries: list[_Entry]) -> str:
    return f"{sum(entry.size for entry in entries) / 2**20:,.1f} MiB"
