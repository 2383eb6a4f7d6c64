"""The one table of checks. `wrong-OUTPUT`, which has a name for each output, is a fault that any device shows."""

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    #: The case fails.
    FAULT = auto()
    #: The same, and the launch cannot go on.
    STOP = auto()
    #: It proves nothing about the kernel.
    ERROR = auto()
    #: The case did not run. It becomes a finding only where a known fault spells it out.
    SKIP = auto()


class Needs(Enum):
    """What a run must have for the check to fail it."""

    NOTHING = auto()
    GPU = auto()
    #: A GPU shows these only in part, or under another name.
    EMULATOR = auto()
    SANITIZERS = auto()
    #: Without it, the check only warns or is not made.
    STRICT = auto()


class Check(NamedTuple):
    kind: Kind = Kind.FAULT
    needs: Needs = Needs.NOTHING
    #: What a report calls the other instruction that took part.
    other: str = "see also"
    #: It is slow to find, so an instance is given up after a few.
    hangs: bool = False


_EARLIER = "the earlier access"
_ERROR = Check(Kind.ERROR)

CHECKS = {
    "out-of-bounds": Check(needs=Needs.EMULATOR),
    "use-after-free": Check(needs=Needs.EMULATOR),
    "bad-free": Check(needs=Needs.EMULATOR),
    "misaligned-atomic": Check(needs=Needs.EMULATOR),
    "input-written": Check(),
    "bad-launch": Check(Kind.STOP),
    "trap": Check(Kind.STOP, Needs.EMULATOR),
    "endless-loop": Check(Kind.STOP, Needs.EMULATOR, hangs=True),
    "gpu-fault": Check(Kind.STOP, Needs.GPU),
    "output-unwritten": Check(needs=Needs.SANITIZERS),
    "output-race": Check(needs=Needs.SANITIZERS, other=_EARLIER),
    "uninitialised": Check(needs=Needs.SANITIZERS, other="first read by"),
    "lds-race": Check(needs=Needs.SANITIZERS, other=_EARLIER),
    "global-race": Check(needs=Needs.SANITIZERS, other=_EARLIER),
    "stream-race": Check(needs=Needs.SANITIZERS, other=_EARLIER),
    "missing-wait": Check(needs=Needs.SANITIZERS, other="the load"),
    "missing-fence": Check(needs=Needs.SANITIZERS, other="the write"),
    "barrier": Check(needs=Needs.SANITIZERS, other="the other barrier", hangs=True),
    "lds-in-flight": Check(needs=Needs.STRICT, other=_EARLIER),
    "skipped-barrier": Check(needs=Needs.STRICT),
    "wait-states": Check(needs=Needs.STRICT, other="too early"),
    "inactive-lane": Check(needs=Needs.STRICT, other="the shuffle"),
    "wave-size": Check(needs=Needs.STRICT, other="the shuffle"),
    "buffer-range": Check(needs=Needs.STRICT),
    "outside-view": Check(needs=Needs.STRICT),
    "same-value": Check(needs=Needs.STRICT, other=_EARLIER),
    "load-beside-atomic": Check(needs=Needs.STRICT, other=_EARLIER),
    "uninitialised-copy": Check(needs=Needs.STRICT, other="first read by"),
    "capture-escape": Check(needs=Needs.STRICT, other="the write"),
    "order-unknown": Check(needs=Needs.STRICT),
    "refused-launch": Check(needs=Needs.STRICT),
    "array-bounds": Check(needs=Needs.STRICT),
    **dict.fromkeys(("configs-differ", "program-failed", "test-failed"), Check()),
    "timeout": Check(Kind.ERROR, hangs=True),
    **dict.fromkeys(("unfinished", "host-memory", "host-limit", "compile", "exception", "worker"), _ERROR),
    **dict.fromkeys(("given-up", "nothing-checked", "not-started", "fixture", "no-code"), _ERROR),
    **dict.fromkeys(("unknown-instruction", "unsupported-mode", "unsupported-call"), _ERROR),
    **dict.fromkeys(("bad-code-object", "bad-host-call"), _ERROR),
    "no-kernel": Check(Kind.SKIP),
    "skipped": Check(Kind.SKIP),
    "too-large": Check(Kind.SKIP, Needs.EMULATOR),
}


def check_named(name: str) -> Check:
    return CHECKS.get(name, Check())
