"""A Python process answers its own HIP runtime, with no socket between the two.

A report then reaches the record at once, and can name the line of Python and the tensor behind it.
"""

import atexit
import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any, ClassVar

from kernelmatrix._base.digests import named_digests
from kernelmatrix._code.amdgpu import Image
from kernelmatrix._device.context import Context
from kernelmatrix._device.emulator.module import Ran
from kernelmatrix._device.hip.conversation import Conversation, Programs
from kernelmatrix._device.journal import enclosing_context
from kernelmatrix._model.findings import Finding, KernelFault, Site, is_users

#: Their frames lie between a user's line and the runtime.
_NOT_THE_CALLER = ("kernelmatrix.", "torch.", "triton.", "cupy.", "contextlib", "ctypes")


class _Thread(threading.local):
    #: Of `launching`: what puts a finding into the caller's terms, and what the launch is to raise.
    refine: Callable[[Finding], Finding] | None = None
    fault: KernelFault | None = None
    #: Of the launch that is ending.
    found: tuple[Finding, ...] = ()
    #: The runtime copies it once the callback has returned.
    answer: Any = None


class Embedded(Conversation):
    """With `outlives_errors`, the process has more cases to run, and so a library must not see an error to exit on.

    The fault of a kernel is then a KernelFault as soon as Python is back, and a call into an absent library returns.
    """

    active: ClassVar["Embedded | None"] = None
    #: Gives a finding's address in terms of what the frame's variables hold, if it can.
    name_memory: ClassVar[Callable[[Finding, FrameType], str | None]] = lambda finding, frame: None
    #: Undoes what a case may have left half done.
    tidy: ClassVar[Callable[[], None]] = lambda: None

    def __init__(self, context: Context, *, outlives_errors: bool) -> None:
        super().__init__(Programs(context, digests=False), os.getpid(), ctypes.string_at)
        self.context, self.ffi, self.lib, self.runtime = context, self._ffi, self._lib, self._ffi.dlopen(None)
        self._thread, self._launchers = _Thread(), dict[int, tuple[int, int]]()
        self._has_started, self._outlives_errors = False, outlives_errors
        converse = "const char*(uint32_t, const char*, uint32_t, uint64_t*)"
        self._embedder = (
            self.ffi.callback(converse, self._converse, onerror=self._raise_later),
            self.ffi.callback(
                "bool(void)", lambda: self._device.halted, error=True, onerror=self._raise_later
            ),
            outlives_errors,
        )
        if self.runtime.km_embed(self.ffi.new("km_embedder*", self._embedder)):
            Embedded.active = self
            atexit.register(self.runtime.km_embed, self.ffi.NULL)
            atexit.register(self.settle)

    def start_afresh(self) -> None:
        """Between two cases: all that was queued is done, and a fault no longer sticks."""
        if self._has_started:
            Embedded.tidy()
            ctypes.CDLL(None).hipDeviceSynchronize()
            self.runtime.km_clear_fault()
            ctypes.CDLL(None).hipGetLastError()
        self.settle()

    @contextmanager
    def launching(self, refine: Callable[[Finding], Finding]) -> Iterator[None]:
        """Round a launch whose caller knows more of it. A fault is raised here, and does not stick."""
        __tracebackhide__ = True
        thread = self._thread
        self._findings.clear()
        thread.refine = refine
        try:
            yield
        finally:
            fault, thread.fault, thread.refine = thread.fault, None, None
            if fault:
                raise fault

    def _converse(self, topic: int, question: Any, size: int, answer_size: Any) -> Any:
        self._has_started = True
        answer = self.answer(topic, text := self.ffi.buffer(question, size)[:])
        if topic == self.lib.KM_LAUNCHED and self._thread.found:
            answer = self._end_launch(self._unpack("km_running", text)[0].was_stopped)
        if topic == self.lib.KM_LAUNCHING:
            answer = self._pack("km_limits", *self._limits())
        self._thread.answer = self.ffi.from_buffer((answer or b"") + b"\0")
        answer_size[0] = len(answer or b"")
        return self._thread.answer

    def _end_launch(self, was_stopped: bool) -> bytes:
        thread = self._thread
        fault, thread.found = self.context.fault_of(Ran(list(thread.found), not was_stopped)), ()
        if not (fault and (thread.refine or self._outlives_errors)):
            return b""
        if thread.refine:
            thread.fault = fault
        elif threading.current_thread() is threading.main_thread():  # Python can raise it in no other
            self._raise_later(None, fault, None)
        return b"taken over"

    def _raise_later(self, kind: object, error: BaseException, traceback: object) -> None:
        """Such as a KeyboardInterrupt, which cannot pass through the runtime."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(error))
        self.runtime.km_raise_later(self.ffi.cast("void*", id(error)))

    def _launcher(self, queue: int, *, starts: bool) -> tuple[int, int]:
        """The thread that started it, unless that has another running."""
        if not starts:
            return self._launchers.pop(queue, (os.getpid(), queue))
        thread = os.getpid(), threading.get_ident()
        self._launchers[queue] = (os.getpid(), queue) if thread in self._launchers.values() else thread
        return self._launchers[queue]

    def _sources(self, image: Image) -> dict[str, str]:
        files = [Path(name) for name in image.lines.files() if is_users(name) and Path(name).is_file()]
        return named_digests(files, self.context.root)

    def _report(self, finding: Finding) -> None:
        if self._thread.refine:
            finding = self._thread.refine(finding)
        elif frame := _users_frame():
            line = f"{frame.f_code.co_filename}:{frame.f_lineno}"
            finding = replace(
                finding,
                memory=Embedded.name_memory(finding, frame) or finding.memory,
                details={**finding.details, "called at": line},
            )
            if finding.at and not finding.at.instruction:
                finding = replace(finding, at=Site(source=[line]), place=line)
        self._thread.found += (finding,) if finding.kernel else ()
        super()._report(finding)


def embed() -> Embedded | None:
    """None where the process has used the socket already, or belongs to no run."""
    if not Embedded.active and hasattr(ctypes.CDLL(None), "km_embed") and (context := enclosing_context()):
        Embedded(context, outlives_errors=False)
    return Embedded.active


def _users_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and f"{frame.f_globals.get('__name__')}.".startswith(_NOT_THE_CALLER):
        frame = frame.f_back
    return frame
