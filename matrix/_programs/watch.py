"""Under `pytest --km-target`: the options, and the record of the test that is running."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from kernelmatrix._coverage.profile import Profile
from kernelmatrix._errors import KernelMatrixError
from kernelmatrix._model.results import Outcome
from kernelmatrix._programs.record import Record


class NoVerdict(KernelMatrixError):
    """The launch did not end, for a reason that says nothing about the kernel."""


@dataclass(kw_only=True)
class Watch:
    #: None without the plugin.
    active: ClassVar["Watch | None"] = None

    target: str
    strict: bool
    #: The seconds that a launch may take.
    timeout: float
    #: How many of an autotuner's configs to run. None means all.
    sample: int | None
    #: Globs for the kernels whose configs may give different results.
    uncompared: Sequence[str]
    #: With --km-coverage, that of all tests in this process.
    profile: Profile | None = None
    #: The code objects of `kernelmatrix.compile`, with the folders of their source files.
    batches: dict[bytes, Sequence[Path]] = field(default_factory=dict)

    record: Record = field(init=False)
    #: By name, what became of each autotuned config in this test.
    configs: dict[str, Outcome] = field(init=False)

    #: Of the whole run so far, since a module's import may give one.
    notes: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.start_test()

    def start_test(self) -> None:
        self.record, self.configs = Record(self.target, strict=self.strict), {}

    def add_note(self, note: str) -> None:
        self.notes[note] = None

    @contextmanager
    def apart(self) -> Iterator[Record]:
        """Meanwhile launches go to a record of their own."""
        tests, self.record = self.record, Record(self.target, strict=self.strict)
        try:
            yield self.record
        finally:
            self.record = tests
