"""What became of a case, as a worker reports it and as a line of results.jsonl."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Self

from kernelmatrix._model.checks import NO_VERDICT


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

    def to_json(self) -> dict[str, Any]:
        record = {
            name: value for name in self.__dataclass_fields__ if (value := getattr(self, name)) not in _ABSENT
        }
        if self.findings:
            record["findings"] = [
                {field.name: value for field in fields(finding) if (value := getattr(finding, field.name))}
                for finding in self.findings
            ]
        return record

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """Keys from a later release are passed over."""
        known = {name: record[name] for name in cls.__dataclass_fields__ if name in record}
        known["status"] = Status(known["status"])
        if "findings" in known:
            names = Finding.__dataclass_fields__.keys()
            known["findings"] = [
                Finding(**{k: found[k] for k in found.keys() & names}) for found in known["findings"]
            ]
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

    @property
    def identifier(self) -> str:
        return f"{self.instance}@{self.target}"

    @property
    def bad(self) -> bool:
        return self.status in (Status.FAILED, Status.ERROR)


_ABSENT: tuple[object, ...] = (None, (), [])
