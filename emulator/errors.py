"""What the emulator raises."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_ROLES = {
    "uninitialised": "first read by",
    "uninitialised-copy": "first read by",
    "missing-wait": "the load",
    "lds-race": "the earlier access",
    "global-race": "the earlier access",
    "output-race": "the earlier access",
    "load-beside-atomic": "the earlier access",
    "same-value": "the earlier access",
    "lds-in-flight": "the earlier access",
    "missing-fence": "the write",
    "wait-states": "too early",
    "inactive-lane": "the shuffle",
    "wave-size": "the shuffle",
    "barrier": "the other barrier",
}
#: Between a source line and each call that it was inlined into.
INLINED = ", inlined at "
_MAX_LINE, _SHOWN_CALLS = 200, 5


def innermost(place: str) -> str:
    """The line without the calls around it. Warnings of one check at one such line count as one."""
    return place.partition(INLINED)[0]


def _folded(source: str) -> str:
    """In a template library a line may have dozens of calls around it. The innermost and outermost matter."""
    if len(source) <= _MAX_LINE:
        return source
    first, *calls = source.split(INLINED)
    calls = list(dict.fromkeys(calls))
    if len(calls) > 2 * _SHOWN_CALLS:
        calls[_SHOWN_CALLS:-_SHOWN_CALLS] = ["..."]
    return "\n      inlined at ".join([first, *calls])


class BuildError(Exception):
    """The emulator's native library could not be built."""


class BadCodeObject(Exception):
    """The bytes are not a code object that the emulator can load."""


@dataclass(eq=False)
class Fault(Exception):
    """A kernel did something wrong, or something that the emulator cannot do. None means "does not apply"."""

    kind: str
    message: str
    kernel: str
    """Empty if a call to the device is at fault, such as a copy."""
    workgroup: tuple[int, int, int] | None = None
    wave: int | None = None
    lane: int | None = None
    address: int | None = None
    place: str | None = None
    """The address in words: which buffer, and where in it."""
    offset: int | None = None
    """The instruction's address, as llvm-objdump shows it."""
    instruction: str | None = None
    source: str | None = None
    """The instruction's file and line, followed by the calls that it was inlined into."""
    related: str | None = None
    """The other instruction that took part, as `_ROLES` lists."""
    calls: Mapping[str, str] = field(default_factory=dict)
    """In a HIP program: by their roles, the calls of the host that took part."""
    is_warning: bool = False
    later: tuple["Fault", ...] = ()
    """Of a launch that went on: its other reports."""
    finished: bool = False
    """The launch ran to its end in spite of its reports."""

    @property
    def location(self) -> str:
        """Its source line, or else its kernel and instruction. Empty if no instruction is at fault."""
        return self.source or (f"{self.kernel} at {self.offset:#x}" if self.instruction else "")

    def __str__(self) -> str:
        who = {"workgroup": self.workgroup, "wave": self.wave, "lane": self.lane}
        details = {
            "kernel": ", ".join([self.kernel, *(f"{k} {v}" for k, v in who.items() if v is not None)]),
            "address": self.place,
            "instruction": self.instruction and f"{self.instruction}  (at {self.offset:#x})",
            "source": self.source and _folded(self.source),
            _ROLES.get(self.kind, "see also"): self.related and _folded(self.related),
            **self.calls,
        }
        lines = (f"  {label}: {text}" for label, text in details.items() if text)
        return "\n".join([f"{self.kind}: {self.message}", *lines])
