"""What a program's processes did on the emulator: their launches, and each cause of a report once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kernelmatrix._binaries.names import short_name
from kernelmatrix._emulator import Fault, KernelInfo, native
from kernelmatrix._emulator.errors import innermost
from kernelmatrix._emulator.image import Image
from kernelmatrix._model.results import Finding, KernelUse
from kernelmatrix._native import emulator
from kernelmatrix._programs.names import CallSites

if TYPE_CHECKING:  # it needs NumPy, which `kernelmatrix run` starts without
    from kernelmatrix._coverage.profile import Profile

#: A program brings its own sizes and data. These stand where a case has its problem and its input.
PROGRAM_PROBLEM, PROGRAM_INPUT = "whole", "program"

#: Of each check. A program with more has something wrong throughout.
_MAX_CAUSES = 100


@dataclass(frozen=True, kw_only=True)
class LoadedKernel:
    symbol: str
    image: Image
    info: KernelInfo


class Record:
    """`tell` gets the text of each report and note as it comes. With `strict`, a warning is a finding."""

    def __init__(
        self,
        target: str,
        tell: Callable[[str], object] = lambda text: None,
        *,
        strict: bool = False,
        profile: "Profile | None" = None,
    ) -> None:
        #: With --coverage.
        self.profile = profile
        self.target, self._tell, self.strict = target, tell, strict
        self.notes: list[str] = []
        #: What may have kept the program from launching anything.
        self.why_idle: str | None = None
        #: By symbol: several processes and source files may each have a copy.
        self._kernels: dict[str, KernelInfo] = {}
        self._launches: dict[str, int] = {}
        self._findings: dict[Hashable, Finding] = {}
        self._warnings: dict[Hashable, Finding] = {}
        #: For each cause, the key of the finding or warning that stands for it.
        self._causes: dict[Hashable, Hashable] = {}
        self._sites = CallSites()

    @property
    def launches(self) -> int:
        return sum(self._launches.values())

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    @property
    def warnings(self) -> list[Finding]:
        return list(self._warnings.values())

    @property
    def kernel_count(self) -> int:
        return len(self._kernels)

    def kernels(self) -> list[KernelUse]:
        return [
            KernelUse(name=short_name(symbol), launches=self._launches[symbol], resources=info.resources)
            for symbol, info in self._kernels.items()
        ]

    def add_launch(self, symbol: str, info: KernelInfo) -> None:
        self._kernels.setdefault(symbol, info)
        self._launches[symbol] = self._launches.get(symbol, 0) + 1

    def add_note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
            self._tell(f"note: {note}")

    def add_error(self, check: str, message: str) -> None:
        if (check, message) not in self._findings:
            self._findings[check, message] = Finding(
                input=PROGRAM_INPUT, check=check, reason=f"{check}: {message}"
            )
            self._tell(f"{check}: {message}")

    def add_fault(self, fault: Fault) -> None:
        """Of a launch in this process."""
        key = fault.kind, innermost(fault.location)
        self._count(self._keep(key, fault, fault.location), key)

    def _keep(self, key: Hashable, fault: Fault, place: str) -> dict[Hashable, Finding]:
        """Returns the findings or the warnings, whichever has it."""
        only_warns = fault.is_warning and not self.strict
        found = self._warnings if only_warns else self._findings
        if key not in found:
            found[key] = Finding(
                input=PROGRAM_INPUT, check=fault.kind, reason=str(fault), place=place, times=0
            )
            self._tell(f"{'warning: ' if only_warns else ''}{fault}")
        return found

    @staticmethod
    def _count(found: dict[Hashable, Finding], key: Hashable) -> None:
        found[key] = replace(found[key], times=found[key].times + 1)

    def add_report(self, report: native.Report, kernel: LoadedKernel | None, calls: Sequence[str]) -> None:
        """`calls` are the one that is reported, and those that allocated and freed its memory."""
        only_warns = report.is_warning and not self.strict
        found, check = self._warnings if only_warns else self._findings, report.kind.decode()
        # The host's call matters only where no instruction is at fault.
        # A library copies through one function from many places, so for a warning that function is enough.
        call = tuple(calls[0].split("\n")[: 2 if report.is_warning else None])
        where = (report.offset, report.related) if report.offset >= 0 else call
        cause = check, kernel and kernel.symbol, where
        if cause not in self._causes:
            if sum(finding.check == check for finding in found.values()) >= _MAX_CAUSES:
                return
            fault = self._in_words(report, kernel, calls)
            place = fault.location or fault.calls.get("called by", "").partition("\n")[0]
            self._causes[cause] = cause
            if report.is_warning and kernel:
                # Unrolled loops and templates repeat one source line. Without lines, the kernel stands for it.
                place = fault.source or fault.kernel
                self._causes[cause] = check, innermost(place)
            self._keep(self._causes[cause], fault, place)
        self._count(found, self._causes[cause])

    def _in_words(self, report: native.Report, kernel: LoadedKernel | None, calls: Sequence[str]) -> Fault:
        _, allocator, freer = (call.partition("\n")[0] for call in calls)
        names = {report.near.tag: f"memory from {allocator}", report.near.freed_by: freer, **native.OWN_TAGS}
        device = emulator().device(self.target)
        fault = device.fault(
            report, short_name(kernel.symbol) if kernel else "", kernel.image if kernel else None, names
        )
        roles = "launched by" if kernel else "called by", "allocated by", "freed by"
        fault.calls = {
            role: self._sites.describe(call) for role, call in zip(roles, calls, strict=True) if call
        }
        if fault.instruction and not fault.source:
            fault.calls = {"source": "unknown: compile with -gline-tables-only", **fault.calls}
        return fault
