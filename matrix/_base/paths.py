"""Where the shipped files and the cache are, and the ways to write into the cache."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import platformdirs

from kernelmatrix._base.errors import Missing

CONFIGS = Path(str(files("kernelmatrix._configs")))
KERNELS = Path(str(files("kernelmatrix._kernels")))
EMULATOR_SOURCES = Path(str(files("kernelmatrix._emulator")))
#: On the PYTHONPATH of a run's programs, it gives PyTorch its device.
PYTHON_SITE = Path(__file__).parents[1] / "_torch/site"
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


@contextmanager
def building(lock: Path) -> Iterator[None]:
    """One process at a time makes a part of the cache."""
    from filelock import FileLock  # slow to import, and `kernelmatrix run` starts often

    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            yield
    except OSError as error:
        raise Missing(
            f"what kernelmatrix needs cannot be built in {lock.parent}: {error}. KERNELMATRIX_CACHE moves the cache."
        ) from None


def made_once(folder: Path, fill: Callable[[Path, Path], None]) -> Path:
    """`fill` gets an empty folder, which then takes that name, and another for scratch files."""
    if not folder.exists():
        import tempfile

        with building(Path(f"{folder}.lock")), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            if not folder.exists():
                (made := Path(scratch, "made")).mkdir()
                fill(made, Path(scratch))
                made.rename(folder)
    return folder
