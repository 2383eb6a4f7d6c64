"""What a check found. It stays structured until `reason` puts it into words."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from glob import escape
from pathlib import PurePath
from typing import Any, Self

from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._base.paths import KERNELS
from kernelmatrix._code.names import signature_of
from kernelmatrix._model.check_table import Kind, check_named

#: A program or a test brings its own sizes and data. These stand where a case has its problem and its input.
PROGRAM_PROBLEM, PROGRAM_INPUT = "whole", "program"
#: Between a source line and each call that it was inlined into.
INLINED = ", inlined at "

#: Headers of the compiler, of HIP and of ours, and Triton's language.
_NOT_THE_USERS = re.compile(
    r"^/usr/(include|lib)/|/lib/clang/|(^|/)hip/(amd_detail/|hip_\w+\.h)|/triton/language/"
    rf"|^({re.escape(str(KERNELS))}/)?include/(kernelmatrix|hip)/"
)
_MAX_LINE, _SHOWN_CALLS = 200, 5


def is_users(path: str) -> bool:
    return not _NOT_THE_USERS.search(path)


@dataclass(frozen=True, kw_only=True, slots=True)
class Site:
    """An instruction, or a call of the host."""

    #: "file:line", and then each call around it. Empty without line tables.
    source: Sequence[str] = ()
    instruction: str = ""
    #: The instruction's address, as llvm-objdump shows it.
    offset: int | None = None

    @property
    def lines(self) -> Sequence[str]:
        """Without those in headers that the user did not write, unless there are no others."""
        return [line for line in self.source if is_users(line)] or self.source

    @property
    def line(self) -> str:
        return next(iter(self.lines), "")

    def source_in_words(self) -> str:
        """In a template library a line may have dozens of calls around it. The innermost and outermost matter."""
        if len(text := INLINED.join(self.lines)) <= _MAX_LINE:
            return text
        calls = list(dict.fromkeys(self.lines[1:]))
        if len(calls) > 2 * _SHOWN_CALLS:
            calls[_SHOWN_CALLS:-_SHOWN_CALLS] = ["..."]
        return "\n      inlined at ".join([self.line, *calls])

    def instruction_in_words(self) -> str:
        return self.instruction and f"{self.instruction}  (at {self.offset:#x})"


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    """None and the empty text mean "does not apply"."""

    input: str = PROGRAM_INPUT
    #: A name from the table of checks.
    check: str
    message: str
    #: It is often a fault and sometimes meant, so it fails only with --strict.
    warns: bool = False
    #: Such as "launch 2 of 3".
    during: str = ""
    #: As C++ spells it.
    kernel: str = ""
    workgroup: tuple[int, int, int] | None = None
    wave: int | None = None
    lane: int | None = None
    address: int | None = None
    #: The address in words: which buffer, and where in it.
    memory: str = ""
    at: Site | None = None
    #: The other instruction that took part.
    other: Site | None = None
    #: By label, such as the calls of the host that took part.
    details: Mapping[str, str] = field(default_factory=dict)
    #: What tells its cause from others: its source line, or else its kernel or its call.
    place: str = ""
    #: The inputs behind the first wrong element, as rows of text.
    window: Sequence[Sequence[str]] = ()
    #: The command that repeats it.
    repro: str = ""
    #: The reason from the known-faults file, if an entry there accepts this.
    known: str | None = None
    #: In how many launches or calls it came.
    times: int = 1

    @classmethod
    def named(cls, check: str, message: str) -> Self:
        """One that has no place, and whose words still start with its check."""
        return cls(check=check, message=f"{check}: {message}")

    @property
    def is_error(self) -> bool:
        return check_named(self.check).kind is Kind.ERROR

    @property
    def fails(self) -> bool:
        return not (self.warns or self.known)

    @property
    def lines(self) -> list[str]:
        """Each "file:line" that it names."""
        return [line for site in (self.at, self.other) if site for line in site.lines]

    @property
    def reason(self) -> str:
        at, other = self.at or Site(), self.other or Site()
        who = {"workgroup": self.workgroup, "wave": self.wave, "lane": self.lane}
        details = {
            "kernel": ", ".join([self.kernel, *(f"{k} {v}" for k, v in who.items() if v is not None)]),
            "source": at.instruction and (at.source_in_words() or "unknown: compile with -gline-tables-only"),
            "instruction": at.instruction_in_words(),
            "address": self.memory,
            check_named(self.check).other: ", ".join(
                filter(None, [other.source_in_words(), other.instruction_in_words()])
            ),
            **self.details,
            "seen": f"{self.times:,} times" if self.times > 1 else "",
            "to accept it": self.entry() if self.fails and (self.kernel or at.source) else "",
        }
        lines = [f"  {label}: {text}" for label, text in details.items() if text]
        head = self.during, self.check if self.place or self.address is not None else "", self.message
        return "\n".join([": ".join(filter(None, head)), *lines])

    def entry(self, instance: str = "*") -> str:
        """Of a known-faults file, which would accept it. Empty for an error, which none does."""
        if self.at and self.at.line:
            where = {"source": escape(PurePath(self.at.line).name)}
        elif self.kernel:
            where = {"kernel": escape(signature_of(self.kernel).name)}
        else:
            where = {"instance": escape(instance), "input": self.input}
        return "" if self.is_error else json.dumps({"check": self.check, **where, "reason": "..."})


class KernelFault(KernelMatrixError):
    """The kernel misbehaved. `check` names what caught it."""

    __module__ = "kernelmatrix"  # as a failing test shows it
    #: Of its launch, as the record has them. Empty until a Context has recorded it.
    _findings: Sequence[Finding] = ()

    def __init__(self, check: str, reason: str) -> None:
        super().__init__(reason)
        self.check = check

    def __reduce__(self) -> tuple[Any, ...]:
        """A pool of processes hands it to the parent."""
        return KernelFault, (self.check, str(self)), vars(self)
