"""From a profile of instructions to counts by source line, through the code objects' line tables."""

import gc
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._binaries.names import short_name
from kernelmatrix._coverage.function import Instruction, branches, proven_runs
from kernelmatrix._coverage.lines import Costs, Coverage, Occupancy, SourceFile
from kernelmatrix._coverage.profile import Profile
from kernelmatrix._emulator import native
from kernelmatrix._emulator.elf import Elf
from kernelmatrix._emulator.image import Image
from kernelmatrix._emulator.source import Located, Place, Stack
from kernelmatrix._native import emulator
from kernelmatrix._paths import KERNELS

#: Headers of the compiler, of HIP and of ours, and Triton's language. Their costs go to the line that calls them.
_NOT_THE_USERS = re.compile(
    r"^/usr/(include|lib)/|/lib/clang/|/hip/(amd_detail/|hip_\w+\.h)|/triton/language/|^"
    + re.escape(f"{KERNELS}/include/")
)
_NO_LINES = "some kernels have no line tables, and are left out: compile them with -gline-tables-only"
#: So many code objects stay read.
_KEPT = 64
_RUNS = [native.STEP.index(name) for name in ("busy_runs", "went_on", "left")]


class _Code(NamedTuple):
    image: Image
    located: Located
    #: The address and size of each, by symbol.
    functions: Mapping[str, tuple[int, int]]


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Line tables become millions of objects that stay in use, and searching them takes a tenth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_no_garbage_collection()
def coverage_of(profile: Profile, folders: Mapping[bytes, Sequence[Path]] | None = None) -> Coverage:
    """Each kernel of a code object counts, launched or not.

    Not so in a batch of instances, where only the launched ones do. `folders` has an entry for each batch: where
    the files lie that its line tables name.
    """
    coverage, folders = Coverage(), folders or {}
    for data, kernels in profile.kernels.items():
        code, files = _read(data), _Files(coverage, folders.get(data, ()))
        steps = np.zeros((len(code.image.memory) // 4 + 1, len(native.STEP)), np.uint64)
        for symbol, kernel in kernels.items():
            rows = kernel.steps()
            steps[rows[:, 0].astype(np.intp) // 4] += rows
            coverage.add_occupancy(
                f"{short_name(symbol)}@{code.image.elf.target}", occupancy_of(kernel.limits)
            )
        for symbol, (start, size) in code.functions.items():
            if size and (data not in folders or symbol in kernels or symbol not in code.image.metadata):
                has_lines = _count_function(code, start, size, steps, files)
                if symbol in kernels and not has_lines:
                    coverage.notes[_NO_LINES] = None
    return coverage


def occupancy_of(limits: Sequence[int]) -> Occupancy:
    return Occupancy(min(limits), limits[0], native.LIMITS[limits.index(min(limits))])


def read_ahead(data: bytes) -> None:
    """Does the slow half of `coverage_of` for a code object, for a process that waits for its workers anyway."""
    if _read.cache_info().currsize < _KEPT:
        _read(data)


@lru_cache(maxsize=_KEPT)
@_no_garbage_collection()
def _read(data: bytes) -> _Code:
    """The nox cells of a run share their code objects, and so do the instances of `bench`."""
    image = Image(Elf(data), 0)
    return _Code(image, image.source.locate_all(len(image.memory)), image.source.functions())


class _Files:
    def __init__(self, coverage: Coverage, folders: Sequence[Path]) -> None:
        self._coverage, self._folders = coverage, folders
        self._found: dict[tuple[str, str], SourceFile | None] = {}

    def of(self, place: Place) -> SourceFile | None:
        """None for a place that is not counted."""
        if (key := (place.file, place.folder)) not in self._found:
            self._found[key] = self._open(*key)
        return self._found[key] if place.line else None

    def _open(self, name: str, home: str) -> SourceFile | None:
        folders = *self._folders, Path(home), Path.cwd()
        tried = [os.path.normpath((folder / name).absolute()) for folder in folders]
        path = next(filter(os.path.isfile, tried), None)
        if _NOT_THE_USERS.search(path or tried[-2]):
            return None
        if not path or "\n" in path or not os.access(path, os.R_OK):
            self._coverage.notes[f"{name} is left out of the coverage, as it cannot be read"] = None
            return None
        if path not in self._coverage.files:
            text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
            self._coverage.files[path] = SourceFile(text=text)
        return self._coverage.files[path]


def _count_function(code: _Code, start: int, size: int, steps: NDArray[np.uint64], files: _Files) -> bool:
    """Returns whether it has line tables."""
    outline = emulator().device(code.image.elf.target).outline(code.image, start, size)
    index = {offset: at for at, (offset, *_) in enumerate(outline)}
    rows = steps[[offset // 4 for offset in index]]
    instructions, stacks = [], []
    for (offset, purpose, target, comparison), runs in zip(outline, rows[:, _RUNS].tolist(), strict=True):
        calls, place = code.located.calls.get(offset // 4, ()), code.located.places.get(offset // 4)
        stack = (*calls, place) if place else ()
        instructions.append(Instruction(purpose, index.get(target), index.get(comparison), stack, *runs))
        stacks.append(stack or calls)
    if not any(stacks):
        return False
    _count_runs(instructions, files)
    _count_costs(stacks, rows, code.image.wave_at(start), files)
    return True


def _count_runs(instructions: Sequence[Instruction], files: _Files) -> None:
    proven = list(proven_runs(instructions).items())
    for place, first_way, other_way in branches(instructions):
        if file := files.of(place):
            file.add_branch((place.line, place.column), first_way, other_way)
            proven.append((place, max(first_way, other_way)))
    by_line: dict[Place, int] = {}
    for place, times in proven:
        line = place._replace(column=0)
        by_line[line] = max(times, by_line.get(line, 0))
    for place, times in by_line.items():
        if file := files.of(place):
            file.runs[place.line] = file.runs.get(place.line, 0) + times


def _count_costs(stacks: Sequence[Stack], rows: NDArray[np.uint64], wave: int, files: _Files) -> None:
    """An instruction's costs go to its innermost line in the user's source, or else to the line before."""
    owners = {stack: next(filter(files.of, reversed(stack)), None) for stack in dict.fromkeys(stacks)}
    owner = next(filter(None, owners.values()), None)
    charged: dict[Place | None, list[int]] = {}
    for at in np.flatnonzero(rows[:, native.STEP.index("runs")]).tolist():
        owner = owners[stacks[at]] or owner
        charged.setdefault(owner, []).append(at)
    for place, members in charged.items():
        if place and (file := files.of(place)):
            file.costs.setdefault(place.line, Costs()).add(costs_of(rows[members], wave))


def costs_of(steps: NDArray[np.uint64], wave: int) -> Costs:
    _, runs, _, lanes, _, _, *memory = steps.sum(axis=0).tolist()
    return Costs(runs, lanes, runs * wave, *memory)
