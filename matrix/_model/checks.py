"""Which checks a run makes. Every way in has one value of Checks, and hands it to its Context."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.options import option_words
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.known import KnownFault, load_known_faults
from kernelmatrix._model.results import Planned


@dataclass(frozen=True, kw_only=True)
class Checks:
    sanitize: bool = True
    strict: bool = False
    coverage: bool = False
    #: In seconds. None leaves it to the way in.
    timeout: float | None = None
    #: The most instructions of whole waves for a case.
    budget: int | None = None
    known_faults: tuple[KnownFault, ...] = ()
    #: How the options start, for messages and for commands that repeat a case.
    prefix: str = field(default="--", compare=False)

    @classmethod
    def from_options(cls, options: Mapping[str, Any], prefix: str = "--") -> Self:
        """Of those that `add_check_options` declares."""

        def given(name: str) -> Any:
            return options.get(f"{prefix[2:]}{name}".replace("-", "_"))

        if given("strict") and given("no-sanitize"):
            raise UsageError(
                f"{prefix}strict needs the emulator's sanitizers: leave out {prefix}no-sanitize."
            )
        if options.get("device") == "gpu" and (
            name := next(filter(given, ("strict", "coverage", "budget")), None)
        ):
            raise UsageError(f"--{name} needs the emulator: leave out --device gpu.")
        return cls(
            sanitize=not given("no-sanitize"),
            strict=bool(given("strict")),
            coverage=bool(given("coverage")),
            timeout=given("timeout"),
            budget=given("budget"),
            known_faults=load_known_faults(Path(given("known-faults"))) if given("known-faults") else (),
            prefix=prefix,
        )

    def arguments(self) -> list[str]:
        """The options with which a finding shows again."""
        options = {"strict": self.strict, "no_sanitize": not self.sanitize}
        return option_words({**options, "budget": self.budget, "timeout": self.timeout}, self.prefix)

    def known_reason(self, case: Planned, finding: Finding) -> str | None:
        """Of the first entry that expects the finding."""
        expecting = (
            each for each in self.known_faults if each.expects(case.identifier, case.problem, finding)
        )
        return next((fault.reason for fault in expecting), None)

    def out_of_time(self, what: str, seconds: float) -> str:
        return f"{what} did not end in {seconds:g} seconds. {self.prefix}timeout gives it more"
