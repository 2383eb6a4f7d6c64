"""From a profile of instructions to counts by source line, through the code objects' line tables."""

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.paths import find_source, read_source
from kernelmatrix._code.amdgpu import Image
from kernelmatrix._code.elf import Symbol
from kernelmatrix._code.names import short_name
from kernelmatrix._code.source import Located, Place, Stack
from kernelmatrix._coverage.function import Instruction, branches, proven_runs
from kernelmatrix._coverage.lines import Costs, Coverage, Occupancy, SourceFile
from kernelmatrix._device.emulator.machine import emulator
from kernelmatrix._device.profile import LIMITS, STEP, KernelProfile, Profile
from kernelmatrix._model.findings import is_users

_NO_LINES = "some kernels have no line tables, and are left out: compile them with -gline-tables-only"
#: So many code objects stay read.
_KEPT = 64
_RUNS = [STEP.index(name) for name in ("busy_runs", "went_on", "left")]


class _Code(NamedTuple):
    image: Image
    located: Located
    size: int
    functions: Sequence[Symbol]


class _Charge(NamedTuple):
    """Instructions whose costs go to one line."""

    file: SourceFile
    line: int
    #: Their addresses / 4.
    words: Sequence[int]
    wave: int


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
def coverage_of(profile: Profile, by_instance: Mapping[str, Profile] | None = None) -> Coverage:
    """Each kernel of a code object counts, launched or not.

    Not so in a batch that we compiled, where only the launched ones do.
    """
    coverage, folders = Coverage(), profile.folders
    users: dict[bytes, dict[str, Profile]] = {}
    for instance, own in (by_instance or {}).items():
        for data in own.kernels:
            users.setdefault(data, {})[instance] = own
    for data, kernels in profile.kernels.items():
        charges: list[_Charge] = []
        code, files = _read(data), _Files(coverage, list(map(Path, folders.get(data, ()))))
        steps = np.zeros((code.size // 4 + 1, len(STEP)), np.uint64)
        for symbol, kernel in kernels.items():
            rows = kernel.steps()
            steps[rows[:, 0].astype(np.intp) // 4] += rows
            coverage.add_occupancy(f"{short_name(symbol)}@{code.image.target}", occupancy_of(kernel.limits))
        for symbol, *_, start, size in code.functions:
            if size and (data not in folders or symbol in kernels or symbol not in code.image.kernels):
                found = _count_function(code, start, size, steps, files)
                charges += found or ()
                if symbol in kernels and found is None:
                    coverage.notes[_NO_LINES] = None
        for file, line, words, wave in charges:
            file.costs.setdefault(line, Costs()).add(costs_of(steps[words], wave))
        _share_out(
            charges, {name: own.kernels[data] for name, own in users.get(data, {}).items()}, len(steps)
        )
    return coverage


def occupancy_of(limits: Sequence[int]) -> Occupancy:
    return Occupancy(min(limits), limits[0], LIMITS[limits.index(min(limits))])


def read_ahead(data: bytes) -> None:
    """Does the slow half of `coverage_of` for a code object, for a process that waits for its workers anyway."""
    if _read.cache_info().currsize < _KEPT:
        _read(data)


@lru_cache(maxsize=_KEPT)
@_no_garbage_collection()
def _read(data: bytes) -> _Code:
    """The nox cells of a run share their code objects, and so do the instances of `bench`."""
    image = Image(data)
    size = image.text.address + image.text.size
    return _Code(image, image.lines.locate_all(size), size, [s for s in image.symbols() if s.is_function])


class _Files:
    def __init__(self, coverage: Coverage, folders: Sequence[Path]) -> None:
        self._coverage, self._folders = coverage, folders
        self._found: dict[tuple[str, str], SourceFile | None] = {}

    def of(self, place: Place) -> SourceFile | None:
        """None for a place that is not counted. The costs in a header of others go to the line that calls it."""
        if (key := (place.file, place.folder)) not in self._found:
            self._found[key] = self._open(*key)
        return self._found[key] if place.line else None

    def _open(self, name: str, home: str) -> SourceFile | None:
        path = find_source(name, [*self._folders, home])
        if not is_users(path or os.path.normpath(Path(home, name).absolute())):
            return None
        if not path or "\n" in path:
            self._coverage.notes[f"{name} is left out of the coverage, as it cannot be read"] = None
            return None
        if path not in self._coverage.files:
            self._coverage.files[path] = SourceFile(text=read_source(path))
        return self._coverage.files[path]


def _count_function(
    code: _Code, start: int, size: int, steps: NDArray[np.uint64], files: _Files
) -> list[_Charge] | None:
    """Counts its runs, and says where its costs go. None if it has no line tables."""
    outline = emulator(code.image.target).outline(code.image, start, size)
    index = {offset: at for at, (offset, *_) in enumerate(outline)}
    words = [offset // 4 for offset in index]
    rows = steps[words]
    instructions, stacks = [], []
    for (offset, purpose, target, comparison), runs in zip(outline, rows[:, _RUNS].tolist(), strict=True):
        calls, place = code.located.calls.get(offset // 4, ()), code.located.places.get(offset // 4)
        stack = (*calls, place) if place else ()
        instructions.append(Instruction(purpose, index.get(target), index.get(comparison), stack, *runs))
        stacks.append(stack or calls)
    if not any(stacks):
        return None
    _count_runs(instructions, files)
    return [
        _Charge(file, place.line, [words[at] for at in members], code.image.wave_at(start))
        for place, members in _owners(stacks, rows, files).items()
        if place and (file := files.of(place))
    ]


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


def _owners(
    stacks: Sequence[Stack], rows: NDArray[np.uint64], files: _Files
) -> dict[Place | None, list[int]]:
    """An instruction's costs go to its innermost line in the user's source, or else to the line before."""
    owners = {stack: next(filter(files.of, reversed(stack)), None) for stack in dict.fromkeys(stacks)}
    owner = next(filter(None, owners.values()), None)
    charged: dict[Place | None, list[int]] = {}
    for at in np.flatnonzero(rows[:, STEP.index("runs")]).tolist():
        owner = owners[stacks[at]] or owner
        charged.setdefault(owner, []).append(at)
    return charged


def _share_out(
    charges: Sequence[_Charge], users: Mapping[str, Mapping[str, KernelProfile]], size: int
) -> None:
    """Gives each instance that ran kernels of one code object its share of the costs."""
    charge_at = np.full(size, -1)
    for at, charge in enumerate(charges):
        charge_at[charge.words] = at
    for instance, kernels in users.items():
        rows = np.concatenate([kernel.steps() for kernel in kernels.values()])
        owners = charge_at[rows[:, 0].astype(np.intp) // 4]
        for at in set(owners.tolist()) - {-1}:
            file, line, _, wave = charges[at]
            file.shares.setdefault((instance, line), Costs()).add(costs_of(rows[owners == at], wave))


def costs_of(steps: NDArray[np.uint64], wave: int) -> Costs:
    _, runs, _, lanes, _, _, *memory = steps.sum(axis=0).tolist()
    return Costs(runs, lanes, runs * wave, *memory)
