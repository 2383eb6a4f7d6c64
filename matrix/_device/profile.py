"""What each instruction did, summed over any number of launches."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._model.results import Counts

#: The words of a km_step, and of km_wave_limits.
STEP = (
    *("offset", "runs", "busy_runs", "lanes", "went_on", "left"),
    *("load_transactions", "store_transactions", "ideal_transactions", "bank_conflicts", "scratch_accesses"),
)
LIMITS = ("wave slots", "registers", "scalar registers", "LDS", "workgroup size")
#: So many launches are summed at a time.
_BATCH = 16


@dataclass
class KernelProfile:
    _launches: list[bytes] = field(default_factory=list)
    #: Of its launch with the fewest waves.
    limits: tuple[int, ...] = ()

    def add(self, launch: Counts) -> None:
        self._launches.append(launch.steps)
        if not self.limits or min(launch.limits) < min(self.limits):
            self.limits = tuple(launch.limits)
        if len(self._launches) > _BATCH:
            self._launches = [self.steps().tobytes()]

    def steps(self) -> NDArray[np.uint64]:
        """A row for each instruction, with the columns of STEP."""
        rows = np.frombuffer(b"".join(self._launches), np.uint64).reshape(-1, len(STEP))
        if len(self._launches) < 2:
            return rows
        sums: NDArray[np.uint64]
        offsets = rows[: len(rows) // len(self._launches), 0]
        # Launches of one kernel often reach the same instructions in the same order.
        if rows[:, 0].tobytes() == offsets.tobytes() * len(self._launches):
            sums = rows.reshape(len(self._launches), len(offsets), -1).sum(axis=0)
        else:
            rows = rows.take(rows[:, 0].argsort(kind="stable"), axis=0)
            starts = np.flatnonzero(np.diff(rows[:, 0], prepend=~rows[:1, 0]))
            offsets, sums = rows[starts, 0], np.add.reduceat(rows, starts)
        sums[:, 0] = offsets
        return sums


class Profile:
    def __init__(self) -> None:
        #: By code object and symbol.
        self.kernels: dict[bytes, dict[str, KernelProfile]] = {}
        #: For each code object that we compiled, the folders from which its line tables name files.
        self.folders: dict[bytes, tuple[str, ...]] = {}

    def add(self, counts: Counts) -> None:
        self.kernels.setdefault(counts.image, {}).setdefault(counts.symbol, KernelProfile()).add(counts)
        if counts.folders:
            self.folders[counts.image] = counts.folders

    def sums(self) -> Iterator[Counts]:
        for image, kernels in self.kernels.items():
            for symbol, kernel in kernels.items():
                yield Counts(
                    image, symbol, kernel.steps().tobytes(), kernel.limits, self.folders.get(image, ())
                )
