"""What `--suite` and `--ctest` share: each case is a program, and many run side by side."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from kernelmatrix._base.digests import digest_of_file
from kernelmatrix._device.context import Context
from kernelmatrix._device.family import Family
from kernelmatrix._device.hip.server import Server
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import Outcome, Planned, Result
from kernelmatrix._suites.program.reads import Reads

_Case = TypeVar("_Case")
#: Returns whether to go on.
_Receiver = Callable[[_Case, Outcome], bool]


class ProgramCases:
    """Those of one target. `root` is what their files are named from."""

    def __init__(self, target: str, checks: Checks, root: Path) -> None:
        #: It has no case of its own.
        self.settings = Context(target, checks)
        self.settings.root = root
        self.reads = Reads(root)
        self._contexts: dict[str, Context] = {}
        self._notes: dict[str, None] = {}

    @property
    def notes(self) -> list[str]:
        return [*self._notes, *(note for each in self._contexts.values() for note in each.record.notes)]

    def context_of(self, case: str) -> Context:
        """By its id. The server's threads ask too."""
        if case not in self._contexts:
            context = Context(self.settings.target, self.settings.checks, Planned.parse(case))
            context.root = self.settings.root
            context.turn(reverse=self.settings.reversed)
            self._contexts.setdefault(case, context)
        return self._contexts[case]

    def forget(self, case: str) -> None:
        """Once no other case needs its record."""
        self._notes |= self._contexts.pop(case).record.notes

    @contextmanager
    def served(self) -> Iterator[tuple[Family, Server]]:
        """The caller starts the server."""
        with Family(self.settings, self.context_of) as family:
            server = family.serve_hip(digests=True)
            server.libraries.add_log_of_reads()
            yield family, server

    def environment(self, server: Server, given: Mapping[str, str]) -> dict[str, str]:
        return server.environment(given) | self.reads.variables

    def run_in_each_order(
        self,
        cases: Sequence[_Case],
        context_of: Callable[[_Case], Context],
        run_all: Callable[[Sequence[_Case], _Receiver[_Case]], bool],
        receive: _Receiver[_Case],
    ) -> bool:
        """With --strict, those that pass run again. Returns whether `receive` wants to go on."""
        again = []

        def after_first(case: _Case, outcome: Outcome) -> bool:
            if context_of(case).needs_reverse() and not outcome.bad and not outcome.too_large:
                again.append(case)
                return True
            return receive(case, outcome)

        if not run_all(cases, after_first):
            return False
        for context in (self.settings, *self._contexts.values()):
            context.turn(reverse=True)
        return not again or run_all(again, receive)

    def failure(self, why: str, last_lines: Sequence[str], command: Sequence[str], folder: Path) -> Finding:
        """Of a program that has failed by its own rules."""
        again = shlex.join(["kernelmatrix", "run", "--target", self.settings.target, "--", *command])
        whole = f"  all of its output: cd {shlex.quote(str(folder))} && {again}"
        tail = [*(f"  | {line}" for line in last_lines), whole] if last_lines else []
        return Finding(check="program-failed", message="\n".join([why, *tail]))


def with_other_programs(results: Sequence[Result], root: Path) -> set[str]:
    """The instances whose results name a program that is no longer what it was."""
    return {
        result.identifier
        for result in results
        if any(digest_of_file(root / name) != digest for name, digest in result.programs.items())
    }
