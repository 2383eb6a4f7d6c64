"""The native libraries, from the cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from kernelmatrix._emulator import BuildError, Emulator
from kernelmatrix._emulator.build import find_hip_runtime
from kernelmatrix._errors import Missing
from kernelmatrix._paths import cache_root


def emulator() -> Emulator:
    return _emulator(cache_root())


def hip_runtime() -> Sequence[Path]:
    """The libraries to preload."""
    return _hip_runtime(cache_root())


@cache
def _emulator(cache_folder: Path) -> Emulator:
    with _building():
        return Emulator(cache_folder / "emulator")


@cache
def _hip_runtime(cache_folder: Path) -> Sequence[Path]:
    with _building():
        return find_hip_runtime(cache_folder / "emulator")


@contextmanager
def _building() -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        cure = " KERNELMATRIX_CACHE moves the cache." if isinstance(error.__cause__, OSError) else ""
        raise Missing(f"the emulator cannot be built: {error}.{cure}") from None
