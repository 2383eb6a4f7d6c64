"""Where the shipped files and the cache are, and the one way to write into the cache."""

import os
import uuid
from importlib.resources import files
from pathlib import Path

import platformdirs

CONFIGS = Path(str(files("kernelmatrix._configs")))
KERNELS = Path(str(files("kernelmatrix._kernels")))
EMULATOR_SOURCES = Path(str(files("kernelmatrix._emulator")))
#: For results.
DEFAULT_FOLDER = "kernelmatrix-results"


def cache_root() -> Path:
    return Path(
        os.environ.get("KERNELMATRIX_CACHE") or platformdirs.user_cache_dir("kernelmatrix")
    ).absolute()


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees the old file or the whole new one, whatever kills the writer."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
