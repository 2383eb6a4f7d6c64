"""Other people's files that tests fetch from package indexes, once, into a cache of their own."""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import platformdirs
import pytest
from filelock import FileLock

from kernelmatrix._base.errors import Missing


def cached(name, fill):
    """The folder that `fill(folder, scratch)` makes."""
    folder = platformdirs.user_cache_path("kernelmatrix-tests", ensure_exists=True) / name
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.exists():
            made = Path(scratch, "made")
            made.mkdir()
            fill(made, Path(scratch))
            made.rename(folder)
    return folder


def run_fetcher(*command):
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except FileNotFoundError:
        raise Missing(f"{command[0]} is absent") from None
    if done.returncode:
        raise Missing(f"cannot download {command[-1]}: {done.stderr.strip()}")
    return done.stdout


def unpack_wheel(requirement, sha256, parts, folder, scratch):
    """Puts each of the wheel's folders in `parts` under its name there. The wheel is never installed."""
    options = "--no-deps", "--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_28_x86_64"
    run_fetcher(sys.executable, "-m", "pip", "download", *options, "--dest", scratch, requirement)
    (wheel,) = scratch.glob("*.whl")
    assert hashlib.sha256(wheel.read_bytes()).hexdigest() == sha256, f"{wheel.name} has changed"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(scratch, [n for n in archive.namelist() if n.startswith(tuple(parts.values()))])
    for name, inside in parts.items():
        (scratch / inside).rename(folder / name)


def required(find):
    """Where it cannot be had, the test is skipped, or fails in CI."""
    try:
        return find()
    except Missing as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
