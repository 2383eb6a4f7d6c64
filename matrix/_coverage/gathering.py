"""A run's coverage as it grows. What it needs is slow to import, so a run without --coverage never does."""

from collections.abc import Iterable

from kernelmatrix._base.progress import stage
from kernelmatrix._coverage.lines import Coverage
from kernelmatrix._model.results import Counts


class Gathering:
    def __init__(self, coverage: Coverage) -> None:
        from kernelmatrix._device.profile import Profile

        self.coverage, self._profile = coverage, Profile()

    def add_counts(self, counts: Iterable[Counts]) -> None:
        from kernelmatrix._coverage.sources import read_ahead

        for each in counts:
            self._profile.add(each)
            read_ahead(each.image)

    def by_line(self) -> Coverage:
        from kernelmatrix._coverage.sources import coverage_of

        with stage("counting lines"):
            self.coverage.add(coverage_of(self._profile))
        self._profile.kernels.clear()
        return self.coverage
