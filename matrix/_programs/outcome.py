"""One outcome, from what a program says of itself and what the emulator saw."""

import signal
from dataclasses import dataclass

from kernelmatrix._model.checks import PROGRAM_FAILED
from kernelmatrix._model.results import EMULATOR, Finding, Outcome, Status, status_of
from kernelmatrix._programs.record import PROGRAM_INPUT, Record

NO_KERNEL_RAN = "it launched no kernel"


@dataclass(frozen=True, kw_only=True)
class OwnVerdict:
    """A program's own. With neither `failure` nor `skip`, it says that it passed."""

    failure: str | None = None
    check: str = PROGRAM_FAILED
    skip: str | None = None


def describe_ending(status: int) -> str:
    if status >= 0:
        return f"it exited with status {status}"
    return f"it was ended by signal {-status} ({signal.strsignal(-status)})"


def why_nothing_ran(record: Record) -> str:
    return f"{NO_KERNEL_RAN}: {record.why_idle}" if record.why_idle else NO_KERNEL_RAN


def outcome_of(record: Record, own: OwnVerdict, seconds: float) -> Outcome:
    """The emulator's reports come first, since the program's own failure tends to follow from them."""
    findings = record.findings
    if own.failure:
        findings.append(Finding(input=PROGRAM_INPUT, check=own.check, reason=own.failure))
    reason = None if findings else own.skip or (None if record.launches else why_nothing_ran(record))
    return Outcome(
        status=Status.UNSUPPORTED if reason else status_of(findings),
        device=EMULATOR if record.launches else "none",
        # What a test launched before it skipped itself has proved nothing.
        launches=0 if reason else record.launches,
        seconds=round(seconds, 5),
        reason=reason,
        findings=findings,
        warnings=record.warnings,
        kernels=record.kernels(),
    )
