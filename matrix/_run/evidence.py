"""What a run keeps beside its results when asked: coverage, and the arrays of failures."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kernelmatrix._build.builder import Build
from kernelmatrix._build.recipe import source_folders
from kernelmatrix._coverage.files import read_coverage, require_room_for_coverage, write_coverage
from kernelmatrix._coverage.lines import Coverage
from kernelmatrix._coverage.profile import Profile
from kernelmatrix._digests import digest_of
from kernelmatrix._model.case import Case
from kernelmatrix._model.launch import kernels_in
from kernelmatrix._model.results import Outcome
from kernelmatrix._paths import write_atomically
from kernelmatrix._progress import stage
from kernelmatrix._run.earlier import Start
from kernelmatrix._run.job import Job
from kernelmatrix._words import count

_FAILURES = "failures"
_OUR_ARRAYS = re.compile(r"[\w.-]+@\w+-[0-9a-f]{8}\.npz")


class Evidence:
    """It is made before the folders are cleared, since a run that is resumed adds to the coverage in them."""

    def __init__(self, job: Job, starts: Sequence[Start]) -> None:
        self._job = job
        self._folders = {each: start.portion.folder for start in starts for each in start.portion.instances}
        self._earlier: dict[Path, Coverage] = {}
        for start in starts:
            folder = start.portion.folder
            if not start.earlier:
                for path in filter(
                    lambda path: _OUR_ARRAYS.fullmatch(path.name), folder.glob(f"{_FAILURES}/*")
                ):
                    path.unlink()
            if job.coverage:
                require_room_for_coverage(folder)
                self._earlier[folder] = _earlier_coverage(job, start)
        self._profiles = {folder: Profile() for folder in self._earlier}
        self._built = Build()
        #: For each batch of instances, the folders of its source files.
        self._batches: dict[bytes, Sequence[Path]] = {}

    @contextmanager
    def gathering(self, built: Build) -> Iterator[None]:
        """The coverage is written after an interrupt too."""
        self._built = built
        try:
            yield
        finally:
            if self._job.coverage:
                self._write_coverage()

    def keep(self, case: Case, outcome: Outcome) -> str:
        """Returns the file that has the failure's arrays, if there is one."""
        folder = self._folders[case.instance]
        for image, symbol, launch in outcome.profiles:
            if not image:
                code = self._built.built[case.instance].code
                image = next(kernel.image for kernel in kernels_in(code) if kernel.symbol == symbol)
                if image not in self._batches:
                    self._add_batch(image, case)
            self._profiles[folder].add(image, symbol, launch)
        if not outcome.npz:
            return ""
        name = re.sub(r"[^\w.-]", "_", case.instance.name, flags=re.ASCII)[:150]
        path = folder / _FAILURES / f"{name}@{case.instance.target.name}-{digest_of(case.id)[:8]}.npz"
        write_atomically(path, outcome.npz)
        return str(path)

    def _add_batch(self, image: bytes, case: Case) -> None:
        from kernelmatrix._coverage.sources import read_ahead  # pyelftools is slow to import

        self._batches[image] = source_folders(case.instance)
        read_ahead(image)

    def _write_coverage(self) -> None:
        from kernelmatrix._coverage.sources import coverage_of

        with stage("counting lines", len(self._profiles)) as progress:
            for folder, profile in self._profiles.items():
                self._earlier[folder].add(coverage_of(profile, self._batches))
                write_coverage(folder, self._earlier[folder])
                progress.advance()


def _earlier_coverage(job: Job, start: Start) -> Coverage:
    """`--failed` may follow a change to the source, whose lines the old counts do not fit."""
    if start.kept and job.resume and (earlier := read_coverage([start.portion.folder])):
        return earlier
    note = f"it leaves out the {count(len(start.kept), 'case')} of an earlier run in {start.portion.folder}"
    return Coverage(notes={note: None} if start.kept else {})
