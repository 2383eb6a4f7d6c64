"""Known faults: findings that a checked-in file accepts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from kernelmatrix._base.documents import closed, load_document
from kernelmatrix._code.names import short_name, signature_of
from kernelmatrix._model.check_table import CHECKS, Kind, Needs, check_named
from kernelmatrix._model.findings import Finding

_GLOBBED = ("instance", "input", "check", "problem", "source", "kernel")
_TEXT = {"type": "string", "pattern": r"\S"}
_GLOBS = {"if": {"type": "array"}, "then": {"items": _TEXT, "minItems": 1}, "else": _TEXT}
_LAUNCHES_NOTHING = {"required": ["check"], "properties": {"check": {"const": "no-kernel"}}}
_FAULT = {
    **closed({**dict.fromkeys(_GLOBBED, _GLOBS), "reason": _TEXT}, "reason"),
    # An entry that names no place must say how far it reaches.
    "if": {"anyOf": [{"required": ["source"]}, {"required": ["kernel"]}, _LAUNCHES_NOTHING]},
    "else": {"required": ["instance", "input"]},
}
_SCHEMA = closed({"version": {"enum": [1]}, "faults": {"type": "array", "items": _FAULT}}, "faults")


@dataclass(frozen=True, kw_only=True)
class KnownFault:
    """Each field but `reason` holds globs, of which one must match. The last two hold none unless they are given."""

    instance: tuple[str, ...] = ("*",)
    input: tuple[str, ...] = ("*",)
    reason: str
    check: tuple[str, ...] = ("*",)
    problem: tuple[str, ...] = ("*",)
    source: tuple[str, ...] = ()
    kernel: tuple[str, ...] = ()

    def covers(self, identifier: str) -> bool:
        return _any(self.instance, [identifier, identifier.partition("@")[0]])

    def covers_case(self, problem: str, inputs: Iterable[str]) -> bool:
        return _any(self.problem, [problem]) and _any(self.input, inputs)

    def covers_kernel(self, name: str, files: Iterable[str], lines: Sequence[str]) -> bool:
        """Whether a kernel that was compiled from these files, or has these lines, could give the finding."""
        in_files = [glob.rpartition(":")[0] or glob for glob in self.source]
        return self._names_kernel(name) and (self.names_line(lines) or _any(in_files, _with_ends(files)))

    def names_line(self, lines: Sequence[str]) -> bool:
        files = (line.rpartition(":")[0] for line in lines)
        return not self.source or _any(self.source, _with_ends([*lines, *files]))

    def expects(self, identifier: str, problem: str, finding: Finding) -> bool:
        lines = [line for site in (finding.at, finding.other) if site for line in site.source]
        return (
            self.names_check(finding.check)
            and self.covers_case(problem, [finding.input])
            and self.covers(identifier)
            and self._names_kernel(finding.kernel)
            and self.names_line(lines)
        )

    def names_check(self, check: str) -> bool:
        kind = check_named(check).kind
        if check == "timeout":
            # A hang that cannot be proved ends as a time-out. So does a slow case, which `*` must not hide.
            return not {"timeout", "endless-loop"}.isdisjoint(self.check)
        return (
            check in self.check if kind is Kind.SKIP else kind is not Kind.ERROR and _any(self.check, [check])
        )

    def _names_kernel(self, name: str) -> bool:
        """As a symbol, or with or without its parameters, its template's arguments and its namespaces."""
        if not self.kernel:
            return True
        bare = signature_of(name).name
        plain = bare.partition("<")[0]
        return bool(
            name and _any([*map(short_name, self.kernel)], [name, bare, plain, plain.rpartition("::")[2]])
        )

    def would_show(self, *, emulated: bool, sanitize: bool, strict: bool) -> bool:
        """Whether a run makes the checks that this entry may mean."""
        meant = {check.needs for name, check in CHECKS.items() if _any(self.check, [name])}
        if Needs.STRICT in meant and not strict and "*" not in self.check:
            return False
        if not emulated:
            return not self.source and meant.isdisjoint([Needs.EMULATOR, Needs.SANITIZERS])
        return meant != {Needs.GPU} and (sanitize or Needs.SANITIZERS not in meant)

    def __str__(self) -> str:
        places = ", ".join([*self.source, *self.kernel])
        return f"{places or ' on '.join(map(', '.join, (self.instance, self.input)))} ({self.reason})"


def load_known_faults(path: Path) -> tuple[KnownFault, ...]:
    entries = load_document(path, _SCHEMA, lambda _, text: text.strip())["faults"]
    return tuple(
        KnownFault(
            reason=entry.pop("reason"),
            **{key: (globs,) if isinstance(globs, str) else tuple(globs) for key, globs in entry.items()},
        )
        for entry in entries
    )


def _any(globs: Sequence[str], texts: Iterable[str]) -> bool:
    return any(fnmatchcase(text, glob) for text in texts for glob in globs)


def _with_ends(paths: Iterable[str]) -> Iterator[str]:
    """`a/b/k.hip` is `./a/b/k.hip`, `b/k.hip` and `k.hip` too, so that an entry holds in any checkout."""
    for path in paths:
        parts = f"./{path}".split("/")
        yield from ("/".join(parts[at:]) for at in range(len(parts)))
