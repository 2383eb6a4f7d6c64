"""A case as every suite plans it, and what became of it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self
from urllib.parse import quote

import msgspec

from kernelmatrix._model.findings import PROGRAM_INPUT, PROGRAM_PROBLEM, Finding

#: The device of a result that no GPU gave.
EMULATOR = "emulator"
#: Among the `reads` of an outcome, this says that they are not all known, and why.
UNKNOWN_READS = ""


def device_kind(name: str) -> str:
    return EMULATOR if name == EMULATOR else "gpu"


class Planned(NamedTuple):
    instance: str
    target: str
    problem: str = PROGRAM_PROBLEM
    inputs: tuple[str, ...] = (PROGRAM_INPUT,)
    derived: bool = False

    @property
    def identifier(self) -> str:
        return f"{self.instance}@{self.target}"

    @property
    def id(self) -> str:
        return f"{self.instance}@{self.target}:{self.problem}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """From an id. The name of a test may have colons, but no @."""
        instance, _, rest = text.partition("@")
        target, _, problem = rest.partition(":")
        return cls(instance, target, problem)


def instance_name(name: str) -> str:
    """A program's or test's name, with what would break a case's id written as in a URL."""
    return re.sub(
        r"[@\x00-\x1f\x7f\x85\u2028\u2029\udc80-\udcff]", lambda found: quote(os.fsencode(found[0])), name
    )


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    XFAILED = "xfailed"


@dataclass(frozen=True, kw_only=True, slots=True)
class KernelUse:
    """A kernel that a case launched."""

    name: str
    launches: int = 1
    resources: Mapping[str, int]
    #: Of the instructions in its code object.
    digest: str = ""
    #: The files that it was compiled from, as far as they are known, each with its digest or the empty text.
    sources: Mapping[str, str] = field(default_factory=dict)
    #: In a program, whose headers other programs may use more of: those of its lines that a known fault names.
    lines: Sequence[str] = ()


class Counts(NamedTuple):
    """What each instruction of a kernel did."""

    image: bytes
    symbol: str
    #: A km_step for each instruction that was reached.
    steps: bytes
    #: A km_wave_limits.
    limits: tuple[int, ...]
    #: For an image that we compiled, the folders from which its line tables name files.
    folders: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    status: Status
    #: `emulator`, the GPU's name, or `none` where nothing could run.
    device: str = "none"
    #: How often a kernel ran. An empty batch passes with none, and so proves nothing about its instance.
    launches: int = 0
    seconds: float = 0.0
    reason: str | None = None
    #: It is unsupported only because it is too large for this machine.
    too_large: bool = False
    findings: Sequence[Finding] = ()
    #: The inputs that were left when a finding ended the case.
    untried: Sequence[str] = ()
    warnings: Sequence[Finding] = ()
    kernels: Sequence[KernelUse] = ()
    #: The programs and libraries that brought its kernels, each with its digest.
    programs: Mapping[str, str] = field(default_factory=dict)
    #: Of a pass: the other files that it rests on, each with its digest, and digests of all the rest.
    reads: Mapping[str, str] = field(default_factory=dict)
    basis: Sequence[str] = ()
    #: What is unusual about a case that failed, for grouping.
    facts: Sequence[str] = ()
    #: These are not in its line of results.jsonl. From the folders, its findings name their files.
    folders: Sequence[str] = ()
    counts: Sequence[Counts] = ()
    npz: bytes | None = None

    @property
    def bad(self) -> bool:
        return self.status in (Status.FAILED, Status.ERROR)

    def as_text(self) -> str:
        """For pytest-xdist, which sends only the plainest values."""
        return json.dumps(msgspec.to_builtins(self))

    @classmethod
    def from_text(cls, text: str) -> Self:
        return msgspec.convert(json.loads(text), cls)


def status_of(findings: Sequence[Finding]) -> Status:
    unexpected = [finding for finding in findings if not finding.known]
    if unexpected:
        return Status.ERROR if any(finding.is_error for finding in unexpected) else Status.FAILED
    return Status.XFAILED if findings else Status.PASSED


@dataclass(frozen=True, kw_only=True, slots=True)
class Result(Outcome):
    """A line of results.jsonl."""

    id: str
    instance: str
    target: str
    problem: str
    derived: bool = False
    inputs: Sequence[str] = ()
    #: Unless it passed: the input that showed it, beside `reason`, and the command that repeats it.
    input: str | None = None
    repro: str | None = None
    #: With --save-failures, the .npz file.
    arrays: str | None = None
    #: With --reuse: it did not run again, and is from the run in that folder.
    reused: bool = False
    reused_from: str | None = None

    @property
    def identifier(self) -> str:
        return f"{self.instance}@{self.target}"
