"""What one process's HIP runtime asks and tells. emulator/hip/messages.h lists the messages.

The device is in that process. This side reads code objects for it, and records what happens.
"""

import math
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from kernelmatrix._base.digests import named_digests
from kernelmatrix._base.paths import cache_root
from kernelmatrix._code.amdgpu import Image
from kernelmatrix._code.bundles import NoCodeForTarget, code_object_for
from kernelmatrix._code.elf import BadCodeObject
from kernelmatrix._code.names import short_name
from kernelmatrix._device.context import Context, kernel_use
from kernelmatrix._device.emulator.machine import emulator
from kernelmatrix._device.emulator.module import image_struct, kernel_struct
from kernelmatrix._device.hip.call_sites import Call
from kernelmatrix._model.findings import Finding, Site
from kernelmatrix._model.results import Counts, KernelUse

#: Of hipError_t.
_INVALID_IMAGE, _NO_BINARY_FOR_GPU = 200, 209
#: The libraries in these are the machine's, and no part of a program.
_SYSTEM = ("/usr/", "/lib", "/opt/rocm", f"{sys.base_prefix}/lib/", f"{sys.prefix}/lib/")
_numbering = threading.Lock()


class Programs:
    """What the processes of one case share: a forked child goes on with the numbers of its parent."""

    def __init__(self, context: Context, *, digests: bool) -> None:
        #: With `digests`, the record gets those of the programs' files.
        self.context, self.digests = context, digests
        self.images: list[Image] = []
        self.kernels: list[tuple[Image, str, KernelUse]] = []


class Conversation:
    """`read_memory` gives so many bytes at an address of the process, which waits for an answer meanwhile."""

    def __init__(self, programs: Programs, process: int, read_memory: Callable[[int, int], bytes]) -> None:
        self._programs, self._context = programs, programs.context
        self._device = device = emulator(self._context.target)
        self._ffi, self._lib, self._process, self._read = device.ffi, device.lib, process, read_memory
        #: By number, the launches that HIP refused, and whose error the program has not read.
        self._refusals: dict[int, Finding] = {}
        self._refused = 0
        self._findings: dict[object, Finding] = {}

    def settle(self) -> None:
        """At the end of the process, or of one of its cases."""
        while self._refusals:
            refusal = self._refusals.pop(min(self._refusals))
            message = f"{refusal.message}. It never ran, and the program did not read the error"
            self._context.record.add(replace(refusal, warns=False, message=message))
        self._findings.clear()

    def answer(self, topic: int, question: bytes) -> bytes | None:
        lib, context = self._lib, self._context
        record = context.record
        match topic:
            case lib.KM_LAUNCHING:
                running = self._unpack("km_running", question)[0]
                record.start(
                    self._launcher(running.queue, starts=True), self._programs.kernels[running.kernel][2]
                )
                if not record.order_matters:
                    record.doubt_order()  # the memory is in that process, so nothing here can rewind it
            case lib.KM_LAUNCHED:
                running, profile = self._unpack("km_running", question)
                self._count(running.kernel, profile)
                record.spend(running.instructions)
                record.end(self._launcher(running.queue, starts=False))
            case lib.KM_ERROR_READ:
                if refusal := self._refusals.pop(self._number(question)[0], None):
                    record.add(refusal)
            case lib.KM_TIMED:
                record.note("the times of events come from emulating: they are not GPU time")
            case lib.KM_HELLO:
                return self._pack("km_hello", self._limits(), self._device.card[0])
            case lib.KM_LOAD | lib.KM_SURVEY:
                return self._load(self._unpack("km_bundle", question)[0], only_look=topic == lib.KM_SURVEY)
            case lib.KM_SYMBOL | lib.KM_KERNEL:
                number, text = self._number(question)
                image, name = self._programs.images[number], text.decode(errors="replace")
                if topic == lib.KM_KERNEL:
                    return self._describe(image, name)
                symbol = image.exported.get(name)
                return self._pack("km_segment", symbol.address, symbol.size) if symbol else b""
            case lib.KM_ACCEPTS:
                return self._pack("km_subject", bool(record.label(self._finding(question)).known))
            case lib.KM_REFUSED:
                return self._refuse(question)
            case lib.KM_REPORT:
                self._report(context.with_cure(self._finding(question)))
                return b""
        return None

    def _launcher(self, queue: int, *, starts: bool) -> tuple[int, int]:
        """What the record knows a launch by."""
        return self._process, queue

    def _limits(self) -> tuple[int, bool, float, int]:
        """A test's time is limited for each launch, and a program's as a whole."""
        context = self._context
        seconds = context.time_limit if context.checks.prefix == "--km-" else math.inf
        return (
            context.flags(reverse=context.reversed),
            bool(context.checks.known_faults),
            seconds,
            context.budget_left,
        )

    def _report(self, finding: Finding) -> None:
        self._context.record.add(finding)

    def _sources(self, image: Image) -> dict[str, str]:
        """A program is known by its own files."""
        return {}

    def _load(self, bundle: Any, *, only_look: bool) -> bytes:
        record, target = self._context.record, self._context.target
        try:
            read = partial(self._read_memory, bundle.start, bundle.most_bytes)
            image = code_object_for(target, read, xnack=bundle.has_xnack)
            if only_look:
                return b""
            described, segments, *data = image_struct(self._ffi, image, bundle.module_address)
        except NoCodeForTarget as error:
            check, code, others = "no-code", _NO_BINARY_FOR_GPU, ", ".join(error.others) or "the host"
            why = f"the program has no code for {target}, only for {others}. "
            own = [name for name in error.others if name.startswith(f"{target}:")]
            cure = f"Set HSA_XNACK={int('xnack+' in own[0])}" if own else "Give another --target"
            why += f"{cure}, or compile with --offload-arch={target}"
        except BadCodeObject as error:
            check, code, why = "bad-code-object", _INVALID_IMAGE, str(error)
        else:
            if self._programs.digests:
                record.name_programs(named_digests(self._files(bundle.start), self._context.root))
            self._programs.images.append(image)
            head = self._pack(
                "km_loaded", 0, self._programs.images.index(image), len(image.kernels), described[0]
            )
            return b"".join([head, self._ffi.buffer(segments), *data])
        if only_look:
            record.why_idle = why
        else:
            record.add(Finding.named(check, why))
        return self._pack("km_loaded", code)

    def _files(self, bundle: int) -> Iterator[Path]:
        """The program, its own libraries, and the file that the bundle lies in."""
        maps = os.fsdecode(Path(f"/proc/{self._process}/maps").read_bytes())
        for low, high, modes, path in re.findall(r"(?m)^(\w+)-(\w+) (\S+) \S+ \S+ \d+ +(/.*)", maps):
            is_own = "x" in modes and not path.startswith((*_SYSTEM, f"{cache_root().resolve()}/"))
            if (is_own or int(low, 16) <= bundle < int(high, 16)) and Path(path).is_file():
                yield Path(path)

    def _describe(self, image: Image, symbol: str) -> bytes:
        try:
            if symbol not in image.kernels:
                return b""
            kernel, info = kernel_struct(self._ffi, image, symbol), image.kernels[symbol]
        except BadCodeObject as error:
            self._context.record.add(Finding.named("bad-code-object", str(error)))
            return b""
        entry = (
            image,
            symbol,
            replace(kernel_use(image, symbol, self._sources(image)), lines=self._named_lines(image, symbol)),
        )
        with _numbering:
            number = len(self._programs.kernels)
            self._programs.kernels.append(entry)
        figures = (info.resources[name] % 2**32 for name in ("registers", "lds", "scratch"))
        head = self._pack("km_function", kernel[0], number, *figures, info.wave, info.whole_workgroups)
        return head + b"".join(self._pack("km_parameter", *each[:2]) for each in info.parameters or ())

    def _named_lines(self, image: Image, symbol: str) -> list[str]:
        if not (faults := [fault for fault in self._context.checks.known_faults if fault.source]):
            return []
        code = image.exported.get(symbol)
        lines = image.lines.within(code.address, code.size) if code else ()
        return [line for line in lines if any(fault.names_line([line]) for fault in faults)]

    def _count(self, number: int, profile: bytes) -> None:
        if profile:
            (image, symbol, _) = self._programs.kernels[number]
            (limits, steps) = self._unpack("km_wave_limits", profile)
            if steps:
                self._context.record.count(Counts(image.data, symbol, steps, self._device.limits_of(limits)))

    def _refuse(self, question: bytes) -> bytes:
        told, calls = self._unpack("km_told", question)
        if told.returns_error and _call(calls.partition(b"\0")[0]).uses_result():
            self._context.record.add(self._finding(question))
            return b""
        self._refused += 1
        self._refusals[self._refused] = self._finding(question)
        return self._pack("km_subject", self._refused)

    def _finding(self, question: bytes) -> Finding:
        """A loop may give one report a million times, so each is put into words once."""
        told, rest = self._unpack("km_told", question)
        report, texts = told.report, rest.split(b"\0")[:4]
        places = told.kernel, report.offset, told.other_kernel, report.related
        key = self._ffi.string(report.kind), places, texts[0], texts[3]
        if key not in self._findings:
            self._findings[key] = self._in_words(told, *map(_call, texts))
        return self._findings[key]

    def _in_words(self, told: Any, call: Call, allocation: Call, free: Call, other: Call) -> Finding:
        """`other` is the earlier call, if two streams took part."""
        report, (image, symbol) = told.report, self._kernel(told.kernel)
        names = {report.near.tag: f"memory from {allocation.function}", report.near.freed_by: free.function}
        finding = self._device.finding(report, symbol, image, {t: n for t, n in names.items() if t >= 0})
        details = {"launched by" if symbol else "called by": str(call)}
        if other.function:
            other_image, other_symbol = self._kernel(told.other_kernel)
            site = self._device.site(other_image, report.related) or Site(source=other.source)
            finding = replace(finding, other=site)
            details |= {"the earlier kernel": short_name(other_symbol), "the earlier call": str(other)}
        details |= {"allocated by": str(allocation), "freed by": str(free)}
        finding = replace(finding, details={label: text for label, text in details.items() if text})
        if finding.at:
            return finding
        at = Site(source=call.source)  # the host's call is at fault
        return replace(finding, at=at, place=at.line or str(call).partition("\n")[0])

    def _kernel(self, number: int) -> tuple[Image | None, str]:
        return self._programs.kernels[number][:2] if number >= 0 else (None, "")

    def _read_memory(self, start: int, available: int, offset: int, size: int) -> bytes:
        size = min(size, available - offset, 2**63 - start - offset)
        return self._read(start + offset, size) if size > 0 else b""

    def _pack(self, kind: str, *fields: object) -> bytes:
        return bytes(self._ffi.buffer(self._ffi.new(f"{kind}*", fields)))

    def _unpack(self, kind: str, data: bytes) -> tuple[Any, bytes]:
        """The struct, and what follows it."""
        return self._ffi.from_buffer(f"{kind}*", data), data[self._ffi.sizeof(kind) :]

    def _number(self, question: bytes) -> tuple[int, bytes]:
        subject, rest = self._unpack("km_subject", question)
        return subject.number, rest


@lru_cache(maxsize=1024)
def _call(text: bytes) -> Call:
    return Call(os.fsdecode(text))
