"""What one case did on a device: its launches, and each cause of a finding once."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import EMULATOR, Counts, KernelUse, Outcome, Planned, Status, status_of

if TYPE_CHECKING:  # it needs NumPy, which `kernelmatrix run` starts without
    from kernelmatrix._device.profile import Profile

#: Of each check. A case with more has something wrong throughout.
_MAX_CAUSES = 100

_Method = TypeVar("_Method", bound=Callable[..., None])
_lock = threading.RLock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _event(method: _Method) -> _Method:
    """Any thread may call it, and `forward` hears of the call."""

    @wraps(method)
    def call(record: "Record", *arguments: Any) -> None:
        with _lock:
            if record.forward:
                record.forward(method.__name__, arguments)
            method(record, *arguments)

    return cast(_Method, call)


class Record:
    def __init__(self, checks: Checks, case: Planned) -> None:
        self.checks = checks
        #: It gets the text of each new finding and note as that comes, and whether it fails the case.
        self.tell: Callable[[str, bool], object] | None = None
        #: It repeats each event for the record of an enclosing run.
        self.forward: Callable[[str, tuple[Any, ...]], object] | None = None
        #: These two outlast a case. By its process and thread, the kernel of each launch that has not ended.
        self.running: dict[tuple[int, int], str] = {}
        self.notes: dict[str, None] = {}
        self.begin(case)

    def begin(self, case: Planned) -> None:
        with _lock:
            self.case, self.started, self.launches = case, time.monotonic(), 0
            #: What findings get from now on.
            self.input, self.during = case.inputs[0], ""
            #: The results of a launch may depend on the order of its workgroups.
            self.order_matters = False
            #: The instructions that its launches took, and why it ended if those were more than its budget.
            self.spent, self.too_large = 0, cast(Finding | None, None)
            #: What may have kept a program from launching anything.
            self.why_idle = ""
            #: By name, the cases that this one turned out to hold, such as an autotuner's configs.
            self.derived: dict[str, Outcome] = {}
            self._kernels: dict[tuple[str, str], tuple[KernelUse, int]] = {}
            self._programs: dict[str, str] = {}
            self._found: dict[Hashable, Finding] = {}
            #: For each cause, the number of the last launch that it came in.
            self._seen_in: dict[Hashable, int] = {}
            self._profile: Profile | None = None

    @property
    def findings(self) -> list[Finding]:
        return [finding for finding in list(self._found.values()) if not finding.warns]

    @property
    def fails(self) -> bool:
        return any(finding.fails for finding in self.findings)

    def label(self, finding: Finding) -> Finding:
        """As this run takes it."""
        warns = finding.warns and not self.checks.strict
        finding = replace(finding, input=self.input, warns=warns, during=finding.during or self.during)
        known = None if warns else finding.known or self.checks.known_reason(self.case, finding)
        return replace(finding, known=known) if known else finding

    def add(self, finding: Finding) -> None:
        self.keep(self.label(finding))

    @_event
    def keep(self, finding: Finding) -> None:
        """One that this run or an inner one has labelled."""
        self._add(finding)

    def _add(self, finding: Finding) -> None:
        if finding.check == "too-large":
            self.too_large = self.too_large or finding
            return
        key = cause_of(finding := self.label(finding))
        if earlier := self._found.get(key):
            if self._seen_in[key] != self.launches or not (finding.at and finding.at.instruction):
                self._found[key] = replace(earlier, times=earlier.times + 1)
        elif not self._has_enough_like(finding):
            self._found[key] = finding
            if self.tell and not finding.known:
                self.tell(f"warning: {finding.reason}" if finding.warns else finding.reason, finding.fails)
        self._seen_in[key] = self.launches

    def _has_enough_like(self, new: Finding) -> bool:
        kind = new.check, new.warns, new.known
        return (
            sum((each.check, each.warns, each.known) == kind for each in self._found.values()) >= _MAX_CAUSES
        )

    @_event
    def expect(self, findings: Sequence[Finding]) -> None:
        """Takes back the faults of one launch, which a test asked for. Nothing takes back an error."""
        expected = {cause_of(finding) for finding in findings if finding.fails and not finding.is_error}
        for key in expected:
            if (found := self._found.pop(key, None)) and found.times > 1:
                self._found[key] = replace(found, times=found.times - 1)
        for name, outcome in self.derived.items():
            left = [finding for finding in outcome.findings if cause_of(finding) not in expected]
            if len(left) < len(outcome.findings):
                self.derived[name] = replace(outcome, findings=left, status=status_of(left))

    @_event
    def start(self, thread: tuple[int, int], kernel: KernelUse) -> None:
        self.running[thread] = kernel.name
        self.launches += 1
        key = kernel.name, kernel.digest
        self._kernels[key] = kernel, self._kernels.get(key, (kernel, 0))[1] + 1

    def spend(self, instructions: int) -> None:
        self.spent += instructions

    def take_in(self, outcome: Outcome) -> None:
        """What the kernels of an inner run's case did. Its own verdict is for its caller to heed."""
        for kernel in (each for each in outcome.kernels for _ in range(each.launches)):
            self.start(thread := (os.getpid(), 0), kernel)
            self.end(thread)
        for finding in (each for each in (*outcome.findings, *outcome.warnings) if each.kernel):
            self.keep(finding)

    @_event
    def end(self, thread: tuple[int, int]) -> None:
        self.running.pop(thread, None)

    @_event
    def abandon(self, threads: Sequence[tuple[int, int]], check: str, message: str) -> None:
        """A launch that never ended is no pass."""
        for kernel in filter(None, [self.running.pop(thread, None) for thread in threads]):
            self._add(Finding(check=check, message=message, kernel=kernel, place=kernel))

    @_event
    def count(self, counts: Counts) -> None:
        from kernelmatrix._device.profile import Profile

        self._profile = self._profile or Profile()
        self._profile.add(counts)

    @_event
    def note(self, text: str) -> None:
        if text not in self.notes and self.tell:
            self.tell(f"note: {text}", False)
        self.notes[text] = None

    @_event
    def name_programs(self, digests: Mapping[str, str]) -> None:
        self._programs |= digests

    @_event
    def doubt_order(self) -> None:
        self.order_matters = True

    @_event
    def add_derived(self, name: str, outcome: Outcome) -> None:
        names = (f"{name} #{number}" if number > 1 else name for number in range(1, len(self.derived) + 2))
        self.derived[next(name for name in names if name not in self.derived)] = outcome

    def outcome(self, device: str, *own: Finding, skip: Finding | None = None, **fields: Any) -> Outcome:
        """`own` are a test's own findings, which tend to follow from the device's. `skip` says why it did not run.

        `fields` are more of the outcome's. They may give its `kernels`.
        """
        with _lock:
            if self.too_large:  # what it did after that follows from being stopped
                own, skip = (), self.too_large
            findings = [*self.findings, *map(self.label, own)]
            if skip and not findings and (skip := self.label(skip)).known:
                findings.append(skip)
            skip = None if findings else skip
            if "kernels" not in fields:
                fields["kernels"] = [
                    replace(kernel, launches=times) for kernel, times in self._kernels.values()
                ]
            return Outcome(
                status=Status.UNSUPPORTED if skip else status_of(findings),
                device=device,
                # What a test launched before it skipped itself has proved nothing.
                launches=0 if skip else self.launches,
                seconds=round(time.monotonic() - self.started, 5),
                reason=skip.message if skip else None,
                too_large=bool(skip and skip.check == "too-large"),
                findings=findings,
                warnings=[finding for finding in self._found.values() if finding.warns],
                programs=dict(self._programs),
                counts=list(self._profile.sums()) if self._profile else (),
                **fields,
            )

    def turn_over(self, case: Planned) -> Outcome:
        """Begins another case. No thread's finding falls between the two."""
        with _lock:
            outcome = self.program_outcome()
            self.begin(case)
            return outcome

    def program_outcome(self, *own: Finding, skipped: str | None = None) -> Outcome:
        """Of a program or a test, which brings its own launches and proves nothing without one."""
        skip = None
        if skipped:
            skip = Finding(check="skipped", message=skipped)
        elif not self.launches:
            why = f": {self.why_idle}" if self.why_idle else ""
            skip = Finding(check="no-kernel", message=f"it launched no kernel{why}")
        return self.outcome(EMULATOR if self.launches else "none", *own, skip=skip)


def cause_of(finding: Finding) -> Hashable:
    """Unrolled loops and templates repeat one pair of source lines. Without lines, the kernel stands for them."""
    lines = frozenset([finding.place or finding.message, finding.other.line if finding.other else ""])
    return finding.check, finding.warns, finding.known, "" if finding.warns else finding.input, lines
