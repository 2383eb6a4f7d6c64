"""The only code that loads a code object, gives it memory, launches it and records what came of that."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from kernelmatrix._base.digests import named_digests
from kernelmatrix._base.errors import Missing
from kernelmatrix._base.options import DEFAULT_TIMEOUT
from kernelmatrix._code.amdgpu import Image
from kernelmatrix._code.elf import BadCodeObject
from kernelmatrix._code.names import short_name
from kernelmatrix._device.emulator.machine import emulator
from kernelmatrix._device.emulator.module import NO_BUDGET, Module, Packet, Ran
from kernelmatrix._device.record import Record
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding, KernelFault, is_users
from kernelmatrix._model.results import EMULATOR, Counts, KernelUse, Planned
from kernelmatrix._model.targets import Target

if TYPE_CHECKING:  # these need NumPy, which `kernelmatrix run` starts without
    from kernelmatrix._device.gpus.gpu import Gpu
    from kernelmatrix._device.steps import Prepared, Step
    from kernelmatrix._model.launch import Kernel, Launches, Tensor

#: What a user may ask to run on.
DEVICE_CHOICES = ("auto", "gpu", EMULATOR)
#: Of a case on the emulator.
MAX_BYTES, MAX_WORK = 1 << 28, 1 << 31
_IN_REVERSE = "With workgroups in reverse order and only 8 resident"
_PAST_AN_ARRAY = "an index lies outside its array, in the build with clang's bounds checks"
_KEPT_MODULES = 64


@dataclass(eq=False)
class Loaded:
    module: Module
    #: The files that it was compiled from, with their digests.
    sources: Mapping[str, str]
    #: Where the files lie that its line tables name, if we compiled it.
    folders: tuple[str, ...]
    kernels: dict[str, KernelUse] = field(default_factory=dict)


def open_context(
    target: Target, choice: str = "auto", checks: Checks | None = None, worker: int = 0
) -> "Context":
    """`auto` takes a matching GPU, else the emulator. Workers are spread over the matching GPUs."""
    from kernelmatrix._device.gpus.gpu import find_gpu

    if choice != EMULATOR and (gpu := find_gpu(target, worker)):
        return Context(target.name, checks, gpu=gpu)
    if target.vendor != "amd":
        raise Missing(
            f"{target.name} needs its GPU, {'as' if choice == EMULATOR else 'and none was found:'} the emulator "
            f"runs AMD targets only. `kernelmatrix build --target {target.name}` compiles without one."
        )
    if choice == "gpu":
        raise Missing(f"no {target.name} GPU was found. `--device emulator` runs the same code without one.")
    return Context(target.name, checks)


class Context:
    """A device under one value of Checks. Without `gpu`, that is the emulator.

    With --strict it runs each launch a second time from the same memory, with workgroups in reverse order, and
    then keeps the first results. Where the second differ, or where it cannot go back, `orders` repeats the case.
    """

    #: That of the run which this process is a part of, such as `pytest --km-target`.
    active: ClassVar["Context | None"] = None

    def __init__(
        self, target: str, checks: Checks | None = None, case: Planned | None = None, gpu: "Gpu | None" = None
    ) -> None:
        self.target, self.checks, self.gpu = target, checks or Checks(), gpu
        self.name = gpu.name if gpu else EMULATOR
        self.record = Record(self.checks, case or Planned("", target))
        #: Workgroups run in reverse order, and in that alone.
        self.reversed = False
        #: In seconds, for a launch or, where `deadline` is set, for a case.
        self.time_limit = self.checks.timeout or (gpu.default_timeout if gpu else DEFAULT_TIMEOUT)
        self.deadline: float | None = None
        #: The counts of --coverage reach the record only at `take_counts`.
        self.sums_counts = False
        #: Results name the files below it from there.
        self.root = Path.cwd()
        self._loaded = weakref.WeakValueDictionary[bytes, Loaded]()
        self._recent = deque[Loaded](maxlen=_KEPT_MODULES)
        self._last: Prepared | None = None

    @property
    def is_lost(self) -> bool:
        """A fault has left this process without its GPU."""
        return bool(self.gpu and self.gpu.lost)

    @property
    def budget_left(self) -> int:
        return NO_BUDGET if self.checks.budget is None else max(self.checks.budget - self.record.spent, 0)

    def prepare(self) -> None:
        """Does the slow set-up that processes share. A GPU that is full or taken ends the run here."""
        _ = self.gpu.free_memory() if self.gpu else emulator(self.target)

    def too_large(self, nbytes: int, work: int) -> str | None:
        """Why a case with tensors of `nbytes` and `work` element operations cannot run here."""
        if self.gpu:
            return self.gpu.too_large(nbytes)
        if nbytes > MAX_BYTES:
            return f"its tensors take {nbytes:,} bytes, over the emulator's limit of {MAX_BYTES:,}"
        if work > MAX_WORK:
            return f"it takes {work:,} element operations, over the emulator's limit of {MAX_WORK:,}"
        return None

    def orders(self, has_failed: Callable[[], bool]) -> Iterator[None]:
        """The caller runs its case once for each."""
        self.record.order_matters = False
        yield
        if self.needs_reverse() and not has_failed():
            self.turn(reverse=True)
            try:
                yield
            finally:
                self.turn(reverse=False)

    def needs_reverse(self) -> bool:
        return self.checks.strict and self.record.order_matters and not self.reversed

    def turn(self, *, reverse: bool) -> None:
        self.reversed, self.record.during = reverse, _IN_REVERSE if reverse else ""

    def flags(self, *, reverse: bool) -> int:
        lib = emulator(self.target).lib
        flags: int = lib.KM_SANITIZE if self.checks.sanitize else 0
        if reverse:
            return flags | int(lib.KM_REVERSED | lib.KM_FEW_RESIDENT)
        return flags | int(lib.KM_PROFILE) if self.checks.coverage else flags

    def load(
        self, image: bytes, sources: Iterable[Path] | None = None, folders: tuple[str, ...] = ()
    ) -> Loaded:
        """Equal bytes give the same module, for as long as the caller holds it. It has the files of `sources`."""
        if not (loaded := self._loaded.get(image)):
            module = Module(image)
            digests = self._sources_of(module.image) if sources is None else named_digests(sources, self.root)
            loaded = self._loaded[image] = Loaded(module, digests, folders)
            self._recent.append(loaded)
        return loaded

    def _sources_of(self, image: Image) -> dict[str, str]:
        """By its line tables, which are read only to tell whether a known fault could show."""
        wanted = any(fault.source for fault in self.checks.known_faults)
        return dict.fromkeys(filter(is_users, image.lines.files()) if wanted else (), "")

    def run(
        self, kernels: "Sequence[Kernel]", launches: "Launches", tensors: "Mapping[str, Tensor]"
    ) -> list[Finding]:
        """Each launch in turn, on host arrays, as `launch` does one. Arguments that do not fit raise unrecorded."""
        __tracebackhide__ = True
        prepared, found = self._last, []  # another thread may replace it
        if not (prepared and prepared.kernels is kernels and prepared.launches is launches):
            from kernelmatrix._device.steps import Prepared

            self._last = prepared = Prepared(kernels, launches)
        tensors = prepared.with_workspaces(tensors)
        if self.gpu:
            return self._run_on_gpu(self.gpu, prepared.steps, launches, tensors)
        for step, packet in prepared.packets(tensors):
            try:
                loaded, bounded = self.load(step.kernel.image), step.kernel.bounded
                found += self.launch(
                    loaded, packet, label=step.label, bounded=self.load(bounded) if bounded else None
                )
            except BadCodeObject as error:
                self.conclude(
                    Ran([Finding(check="bad-code-object", message=str(error), during=step.label)], False)
                )
        return found

    def launch(
        self,
        loaded: Loaded,
        packet: Packet,
        *,
        label: str = "",
        bounded: Loaded | None = None,
    ) -> list[Finding]:
        """Returns its warnings and its known faults. Raises KernelFault if it has another, or did not end."""
        __tracebackhide__ = True
        module, record, thread = loaded.module, self.record, (os.getpid(), threading.get_ident())
        if packet.symbol not in loaded.kernels:
            module.kernel(packet.symbol)  # it raises for a damaged one
            loaded.kernels[packet.symbol] = kernel_use(module.image, packet.symbol, loaded.sources)
        with module.emulator.lock:
            record.start(thread, loaded.kernels[packet.symbol])
            try:
                if self.checks.strict and not self.reversed:
                    ran = self._run_strictly(loaded, packet, bounded)
                else:
                    ran = self._run_once(loaded, packet, self.flags(reverse=self.reversed))
            except BaseException as error:
                why = f"the kernel was still running when {type(error).__name__} stopped it"
                self.record.abandon([thread], "unfinished", why)
                raise
            try:
                return self.conclude(ran, label)
            finally:
                record.end(thread)

    def halt(self) -> None:
        """Ends the launch that another thread is in."""
        device = emulator(self.target)
        device.halted = True
        with device.lock:
            device.halted = False

    def take_counts(self) -> None:
        if self.checks.coverage and not self.gpu:
            emulator(self.target).hand_over_counts()

    def _run_once(self, loaded: Loaded, packet: Packet, flags: int) -> Ran:
        module = loaded.module
        left = self.deadline - time.monotonic() if self.deadline else self.time_limit
        if counts := flags & module.emulator.lib.KM_PROFILE:
            module.emulator.count_for(
                (loaded, packet.symbol, packet.block, packet.lds),
                lambda steps, limits: self.record.count(
                    Counts(module.image.data, packet.symbol, steps, limits, loaded.folders)
                ),
            )
        accepts = (lambda found: bool(self.record.label(found).known)) if self.checks.known_faults else None
        ran = module.launch(packet, flags, max(left, 1e-3), accepts, self.budget_left)
        self.record.spend(ran.instructions)
        if counts and not self.sums_counts:
            module.emulator.hand_over_counts()
        return ran._replace(findings=list(map(self.with_cure, ran.findings))) if ran.findings else ran

    def _run_strictly(self, loaded: Loaded, packet: Packet, bounded: Loaded | None) -> Ran:
        from kernelmatrix._device.regions import Snapshot

        module, usual = loaded.module, self.flags(reverse=False)
        if "hidden_heap_v1" in module.image.kernels[packet.symbol].hidden:  # nothing undoes a malloc()
            self.record.doubt_order()
            return self._run_once(loaded, packet, usual)
        before = Snapshot(module, packet.regions, whole=bool(self.checks.known_faults))
        ran = self._run_once(loaded, packet, usual)
        if self._stops_caller(ran):
            return ran
        results, quiet = before.rewind(), module.emulator.lib.KM_QUIET
        try:
            again = self._run_once(loaded, packet, self.flags(reverse=True) | quiet)
            more = [replace(finding, during=_IN_REVERSE) for finding in again.findings]
            if Snapshot.differ(results, before.rewind()):
                self.record.doubt_order()
            if bounded:
                traps = [f for f in self._run_once(bounded, packet, quiet).findings if f.check == "trap"]
                more += [replace(trap, check="array-bounds", message=_PAST_AN_ARRAY) for trap in traps]
        finally:
            before.rewind()
            before.restore(results)
        # Like a warning, these fail the case and let it go on, so that it finds all that it would by default.
        return Ran([*ran.findings, *(replace(finding, warns=True) for finding in more)], True)

    def _run_on_gpu(
        self, gpu: "Gpu", steps: "list[Step]", launches: "Launches", tensors: "Mapping[str, Tensor]"
    ) -> list[Finding]:
        # Without --timeout, a GPU keeps its own shorter limit for a launch.
        left = max(self.deadline - time.monotonic(), 1e-3) if self.deadline and self.checks.timeout else None
        thread = os.getpid(), threading.get_ident()
        for step in steps:
            self.record.start(thread, KernelUse(name=short_name(step.kernel.symbol), resources={}))
            try:
                gpu.run(step, launches, tensors, left)
            except KernelFault as fault:
                finding = Finding(check=fault.check, message=str(fault))
                self.conclude(Ran([self.with_cure(finding) if left else finding], False), step.label)
            finally:
                self.record.end(thread)
        return []

    def with_cure(self, finding: Finding) -> Finding:
        if finding.check == "too-large":
            budget = f"{self.checks.prefix}budget {self.checks.budget}"
            return replace(finding, message=f"it is too large for {budget}, in {finding.kernel}")
        if finding.check != "timeout":
            return finding
        what = "the case" if self.deadline else "the launch"
        return replace(finding, message=self.checks.out_of_time(what, self.time_limit))

    def _stops_caller(self, ran: Ran) -> Finding | None:
        """The first fault that is not known, or else the one that ended the launch."""
        faults = [self.record.label(finding) for finding in ran.findings if not finding.warns]
        return next(
            (fault for fault in faults if fault.fails), None if ran.finished or not faults else faults[-1]
        )

    def conclude(self, ran: Ran, label: str = "") -> list[Finding]:
        """Records what a launch found, and then raises as `launch` does."""
        __tracebackhide__ = True
        if not ran.findings:
            return []
        stages = ((finding.during or self.record.during, label) for finding in ran.findings)
        labelled = [
            replace(f, during=": ".join(filter(None, s))) for f, s in zip(ran.findings, stages, strict=True)
        ]
        findings = list(map(self.record.label, labelled))
        for finding in findings:
            self.record.add(finding)
        if fault := self.fault_of(Ran(labelled, ran.finished)):
            raise fault
        return findings

    def fault_of(self, ran: Ran) -> KernelFault | None:
        """What the caller of a launch is to raise, once the record has its findings."""
        if not (first := self._stops_caller(ran)):
            return None
        fault = KernelFault(first.check, first.reason)
        fault._findings = list(map(self.record.label, ran.findings))
        for check, place in dict.fromkeys((f.check, f.place) for f in fault._findings if f.warns):
            fault.add_note(f"  the launch also has a warning: {check} at {place}")
        fault.add_note(f"  ran on: the {self.name} for {self.target}")
        return fault


def kernel_use(image: Image, symbol: str, sources: Mapping[str, str]) -> KernelUse:
    resources = image.kernels[symbol].resources
    return KernelUse(name=short_name(symbol), resources=resources, digest=image.digest[:16], sources=sources)
