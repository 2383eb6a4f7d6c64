"""Where the shipped files and the cache are, and the ways to write into the cache."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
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


def cuda_tool(name: str) -> str | None:
    toolkit = Path(os.environ.get("CUDA_PATH") or "/usr/local/cuda")
    return shutil.which(name) or shutil.which(name, path=toolkit / "bin")


def short_path(path: str | Path) -> str:
    """From the current folder, if it lies below that."""
    return str(Path(path).relative_to(Path.cwd()) if Path(path).is_relative_to(Path.cwd()) else path)


def find_source(name: str, folders: Iterable[str | Path]) -> str | None:
    """The absolute path of a file that line tables name from one of these folders, or from the current one."""
    paths = (os.path.normpath(Path(folder, name).absolute()) for folder in (*folders, "."))
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)), None)  # noqa: PTH113


def read_source(path: str) -> str:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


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
