"""A run's coverage as it grows. What it needs is slow to import, so a run without --coverage never does."""

from collections import defaultdict
from collections.abc import Iterable

from kernelmatrix._base.progress import stage
from kernelmatrix._coverage.lines import Coverage
from kernelmatrix._model.results import Counts

#: The costs of so many instances or tests are also kept apart.
_KEPT_APART = 2_000


class Gathering:
    def __init__(self, coverage: Coverage) -> None:
        from kernelmatrix._device.profile import Profile

        self.coverage, self._profile = coverage, Profile()
        self._by_instance: dict[str, Profile] = defaultdict(Profile)

    def add_counts(self, counts: Iterable[Counts], instance: str) -> None:
        from kernelmatrix._coverage.sources import read_ahead

        for each in counts:
            self._profile.add(each)
            if instance in self._by_instance or len(self._by_instance) < _KEPT_APART:
                self._by_instance[instance].add(each)
            read_ahead(each.image)

    def by_line(self) -> Coverage:
        from kernelmatrix._coverage.sources import coverage_of

        with stage("counting lines"):
            self.coverage.add(coverage_of(self._profile, self._by_instance))
        self._profile.kernels.clear()
        self._by_instance.clear()
        return self.coverage
