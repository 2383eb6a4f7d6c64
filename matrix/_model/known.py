"""Known faults: failures that a checked-in file expects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from kernelmatrix._documents import closed, load_document
from kernelmatrix._model.checks import EMULATED, GPU_FAULT, NO_KERNEL, NO_VERDICT, SANITIZERS, STRICT, TIMEOUT
from kernelmatrix._model.results import Finding

_TEXT = {"type": "string", "pattern": r"\S"}
_GLOBS = {"if": {"type": "array"}, "then": {"items": _TEXT, "minItems": 1}, "else": _TEXT}
_FAULT = closed(
    {"instance": _GLOBS, "input": _GLOBS, "check": _GLOBS, "problem": _GLOBS, "reason": _TEXT},
    *("instance", "input", "reason"),
)
_SCHEMA = closed({"version": {"enum": [1]}, "faults": {"type": "array", "items": _FAULT}}, "faults")


@dataclass(frozen=True, kw_only=True)
class KnownFault:
    """Each field but `reason` holds globs, of which one must match."""

    instance: Sequence[str]
    input: Sequence[str]
    reason: str
    check: Sequence[str] = ("*",)
    problem: Sequence[str] = ("*",)

    def __post_init__(self) -> None:
        for name in ("instance", "input", "check", "problem"):
            globs = getattr(self, name)
            object.__setattr__(self, name, (globs,) if isinstance(globs, str) else tuple(globs))

    def covers(self, identifier: str) -> bool:
        return _any(self.instance, identifier) or _any(self.instance, identifier.partition("@")[0])

    def covers_case(self, problem: str, inputs: Iterable[str]) -> bool:
        return _any(self.problem, problem) and any(_any(self.input, name) for name in inputs)

    def expects(self, identifier: str, problem: str, finding: Finding) -> bool:
        return (
            self._names(finding.check)
            and self.covers_case(problem, [finding.input])
            and self.covers(identifier)
        )

    def _names(self, check: str) -> bool:
        if check == TIMEOUT:
            # A hang that cannot be proved ends as a time-out. So does a slow case, which `*` must not hide.
            return not {TIMEOUT, "endless-loop"}.isdisjoint(self.check)
        if check == NO_KERNEL:
            return NO_KERNEL in self.check
        return check not in NO_VERDICT and _any(self.check, check)

    def would_show(self, *, emulated: bool, sanitize: bool, strict: bool = False) -> bool:
        """Whether a run makes the checks that this entry may mean."""
        if not strict and any(glob != "*" and _any([glob], name) for glob in self.check for name in STRICT):
            return False
        if not emulated:
            return not any(_any(self.check, name) for name in (*SANITIZERS, *EMULATED))
        if not sanitize and any(_any(self.check, name) for name in SANITIZERS):
            return False
        return self.check != (GPU_FAULT,)

    def __str__(self) -> str:
        return f"{', '.join(self.instance)} on {', '.join(self.input)} ({self.reason})"


def load_known_faults(path: Path) -> list[KnownFault]:
    return [
        KnownFault(**fault) for fault in load_document(path, _SCHEMA, lambda _, text: text.strip())["faults"]
    ]


def known_reason(faults: Sequence[KnownFault], identifier: str, problem: str, finding: Finding) -> str | None:
    """Of the first entry that expects the finding."""
    return next((fault.reason for fault in faults if fault.expects(identifier, problem, finding)), None)


def _any(globs: Sequence[str], text: str) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)
