"""Known faults: failures that a checked-in file expects."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from kernelmatrix._documents import closed, load_document
from kernelmatrix._model.results import Finding, Result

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

    def covers(self, identifier: str) -> bool:
        return _any(self.instance, identifier) or _any(self.instance, identifier.partition("@")[0])

    def expects(self, identifier: str, problem: str, finding: Finding) -> bool:
        return (
            _any(self.input, finding.input)
            and _any(self.check, finding.check)
            and _any(self.problem, problem)
            and self.covers(identifier)
        )

    def __str__(self) -> str:
        return f"{', '.join(self.instance)} on {', '.join(self.input)} ({self.reason})"


def load_known_faults(path: Path) -> list[KnownFault]:
    faults = load_document(path, _SCHEMA, lambda _, text: text.strip())["faults"]
    return [
        KnownFault(
            reason=fault.pop("reason"),
            **{k: (v,) if isinstance(v, str) else tuple(v) for k, v in fault.items()},
        )
        for fault in faults
    ]


def unmatched(faults: Sequence[KnownFault], results: Iterable[Result]) -> list[KnownFault]:
    """The entries that expect none of these results' findings."""
    left = list(faults)
    for result in results:
        for finding in result.findings:
            left = [fault for fault in left if not fault.expects(result.identifier, result.problem, finding)]
    return left


def _any(globs: Sequence[str], text: str) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)
