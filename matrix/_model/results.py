"""What became of a case, as a worker reports it and as a line of results.jsonl."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from typing import Any, Self

from kernelmatrix._model.checks import NO_VERDICT

#: The device of a result that no GPU gave.
EMULATOR = "emulator"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    XFAILED = "xfailed"


@dataclass(frozen=True, kw_only=True, slots=True)
class Finding:
    """How one input failed."""

    input: str
    #: What caught it: `wrong-OUTPUT`, or a name from checks.py.
    check: str
    reason: str
    #: The inputs behind the first wrong element, as rows of text.
    window: Sequence[Sequence[str]] = ()
    #: The command that repeats it.
    repro: str = ""
    #: The reason from the known-faults file, if an entry there expects this.
    known: str | None = None
    #: The source line, or else the instruction or the call, where that tells causes apart.
    place: str = ""
    #: In how many launches or calls it came.
    times: int = 1

    def to_json(self) -> dict[str, Any]:
        record = {field.name: value for field in fields(self) if (value := getattr(self, field.name))}
        if self.times == 1:
            del record["times"]
        return record


@dataclass(frozen=True, kw_only=True, slots=True)
class KernelUse:
    """A kernel that a program launched."""

    name: str
    launches: int
    resources: Mapping[str, int]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def status_of(findings: Sequence[Finding]) -> Status:
    unexpected = [finding.check for finding in findings if not finding.known]
    if any(check in NO_VERDICT for check in unexpected):
        return Status.ERROR
    if unexpected:
        return Status.FAILED
    return Status.XFAILED if findings else Status.PASSED


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    status: Status
    #: `emulator`, the GPU's name, or `none` where nothing could run.
    device: str = "none"
    #: How often the kernel ran. An empty batch passes with none, and so proves nothing about its instance.
    launches: int = 0
    seconds: float = 0.0
    reason: str | None = None
    findings: Sequence[Finding] = ()
    #: The inputs that were left when a finding ended the case.
    untried: Sequence[str] = ()
    #: What is often a fault, and fails nothing.
    warnings: Sequence[Finding] = ()
    kernels: Sequence[KernelUse] = ()
    #: These two are stored apart. The first has a code object, a symbol and a LaunchProfile for each kernel. The code
    #: object is empty where it is the instance's own.
    profiles: Sequence[tuple[bytes, str, Any]] = ()
    npz: bytes | None = None

    def to_json(self) -> dict[str, Any]:
        names = (name for name in self.__dataclass_fields__ if name not in _STORED_APART)
        record = {name: value for name in names if (value := getattr(self, name)) not in _ABSENT}
        for name in _LISTS.keys() & record.keys():
            record[name] = [item.to_json() for item in record[name]]
        return record

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """Keys from a later release are passed over."""
        known = {name: record[name] for name in cls.__dataclass_fields__ if name in record}
        known["status"] = Status(known["status"])
        for name in _LISTS.keys() & known.keys():
            kind = _LISTS[name]
            names = kind.__dataclass_fields__.keys()
            known[name] = [kind(**{key: item[key] for key in item.keys() & names}) for item in known[name]]
        return cls(**known)


@dataclass(frozen=True, kw_only=True, slots=True)
class Result(Outcome):
    id: str
    instance: str
    target: str
    problem: str
    derived: bool = False
    inputs: Sequence[str] = ()
    #: Unless it passed: the input that showed it, beside `reason`, and the command that repeats it.
    input: str | None = None
    repro: str | None = None
    #: What is unusual about a case that failed, for grouping.
    facts: Sequence[str] = ()
    #: With --save-failures, the .npz file.
    arrays: str | None = None

    @property
    def identifier(self) -> str:
        return f"{self.instance}@{self.target}"

    @property
    def bad(self) -> bool:
        return self.status in (Status.FAILED, Status.ERROR)


def result_of(outcome: Outcome, case: Mapping[str, Any], repro: Callable[[str], str]) -> Result:
    """`case` has the fields that name it. `repro` gives the command that repeats an input."""
    result = Result(
        id="{instance}@{target}:{problem}".format_map(case),
        **case,
        **{name: getattr(outcome, name) for name in Outcome.__dataclass_fields__.keys() - _STORED_APART},
    )
    if outcome.status is Status.PASSED:
        return result
    if not outcome.findings:
        return replace(result, input=result.inputs[0], repro=repro(result.inputs[0]))
    first = next((finding for finding in outcome.findings if not finding.known), outcome.findings[0])
    reason = f"{first.reason} (known: {first.known})" if first.known else first.reason
    return replace(result, input=first.input, reason=reason, repro=first.repro)


_LISTS: Mapping[str, Any] = {"findings": Finding, "warnings": Finding, "kernels": KernelUse}
_STORED_APART = {"profiles", "npz"}
_ABSENT: tuple[object, ...] = (None, (), [])
