"""The processes that a run starts. A fault counts in any of them, and the run ends only when they have.

Each carries two variables: the run's journal, and the id of its case. By those it is found in /proc, wherever
its parent is. A Python process repeats its record's events in the journal, and a HIP program talks to the server.
"""

import os
import pickle
import re
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, unquote

from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._base.words import some_of
from kernelmatrix._device.context import Context, open_context
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import Planned
from kernelmatrix._model.targets import Target

if TYPE_CHECKING:
    from kernelmatrix._device.hip.server import Server

JOURNAL_VARIABLE, CASE_VARIABLE = "_KERNELMATRIX_JOURNAL", "_KERNELMATRIX_CASE"
#: Of prctl. A child that is started with it ends with its parent, whatever kills that.
PR_SET_PDEATHSIG = 1
#: So long a run waits for a process that is left, and has not used the device. It may be a daemon.
GRACE_SECONDS = 10.0
#: Helpers of Python's own, which stay until their parent exits.
_HELPERS = re.compile(rb"multiprocessing\.(resource_tracker|forkserver)|torch_shm_manager")


class Family:
    """`context` has the run's settings, and `context_of` gives that of a case by its id."""

    def __init__(self, context: Context, context_of: Callable[[str], Context] | None = None) -> None:
        self.context_of = context_of or (lambda case: context)
        self.server: Server | None = None
        self._target, self._owner = context.target, os.getpid()
        descriptor, self._path = tempfile.mkstemp(prefix="kernelmatrix-")
        self._journal = os.fdopen(descriptor, "r+b")
        pickle.dump((context.target, context.checks, context.reversed, context.root), self._journal)
        self._journal.flush()
        self._read_to = self._journal.tell()
        #: By process, its case. These have no variables of their own to be found by.
        self._forked: dict[int, str] = {}
        self._forks_unheard = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if os.getpid() == self._owner:
            if failure:
                self.kill()
            if self.server:
                self.server.close()
            self._journal.close()
            Path(self._path).unlink()

    def serve_hip(self, *, digests: bool) -> "Server":
        from kernelmatrix._device.hip.server import Server

        self.server = Server(self._target, self.context_of, digests=digests)
        return self.server

    def variables(self, case: Planned) -> dict[str, str]:
        return {JOURNAL_VARIABLE: self._path, CASE_VARIABLE: quote(case.id, safe="")}

    def follow_forks(self, context: Context) -> None:
        """For a run whose own process launches."""

        def count() -> None:
            self._forks_unheard += 1

        def announce() -> None:
            if not self._journal.closed:
                context.record.forward = partial(_write, self._path, context)
                _write(self._path, context, "forked", (os.getpid(),))

        os.register_at_fork(after_in_parent=count, after_in_child=announce)

    def read_journal(self) -> None:
        if os.getpid() != self._owner or self._journal.closed:
            return
        self._journal.seek(self._read_to)
        with suppress(EOFError, pickle.UnpicklingError):  # the rest is still being written
            while True:
                case, event, arguments = pickle.load(self._journal)
                self._read_to = self._journal.tell()
                if event == "forked":
                    self._forked[arguments[0]] = case
                    self._forks_unheard = max(self._forks_unheard - 1, 0)
                else:
                    getattr(self.context_of(case).record, event)(*arguments)

    def processes(self) -> dict[int, str]:
        """By process, the case of each that is alive. The journal is read up to then."""
        self.read_journal()
        # It takes two looks, as a process may hand over to a child between the listing and its own turn.
        found = dict(self._marked()) or dict(self._marked())
        self._forked = {pid: case for pid, case in self._forked.items() if _command_of(pid)}
        found |= self._forked | (self.server.connected if self.server else {})
        self.read_journal()
        return found

    def _marked(self) -> Iterator[tuple[int, str]]:
        mark, start = os.fsencode(f"{JOURNAL_VARIABLE}={self._path}"), os.fsencode(f"{CASE_VARIABLE}=")
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (there may be thousands)
            with suppress(OSError), open(f"/proc/{name}/environ", "rb") as file:  # noqa: PTH123
                if mark in (variables := file.read().split(b"\0")) and not _HELPERS.search(
                    _command_of(int(name))
                ):
                    cases = (
                        unquote(each.removeprefix(start)) for each in variables if each.startswith(start)
                    )
                    yield int(name), next(cases, "")

    def awaited(self, processes: Mapping[int, str], context: Context, since: float) -> str:
        """In words, what a case that ended at `since` still waits for among its processes. Empty if nothing."""
        busy = {pid for pid, _ in context.record.running} | set(self.server.connected if self.server else ())
        patient = time.monotonic() < since + GRACE_SECONDS
        if awaited := [pid for pid in processes if patient or pid in busy]:
            return _in_words(awaited)
        return "a forked process" if patient and self._forks_unheard > 0 else ""

    def close_case(self, processes: Mapping[int, str], context: Context) -> None:
        """Once nothing is awaited, or all has been killed."""
        record = context.record
        record.abandon(
            list(record.running), "unfinished", "the kernel was still running when its process ended"
        )
        if self.server:
            self.server.forget(context)
            if self.server.trouble:
                record.add(Finding.named("host-limit", self.server.trouble))
        if processes:
            record.note(f"what these launch from now on is not checked: {_in_words(list(processes))}")

    def time_out(self, context: Context, message: str, case: str | None = None) -> None:
        """Kills the processes of that case, or of all. The finding names the kernel that was running."""
        self.kill(case)
        if running := list(context.record.running):
            context.record.abandon(running, "timeout", message)
        else:
            context.record.add(Finding.named("timeout", message))
        self.close_case({}, context)

    def kill(self, case: str | None = None) -> None:
        """Each process of that case, or of all. It returns once they have gone."""
        while doomed := [pid for pid, own in self.processes().items() if case in (None, own)]:
            for pid in doomed:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.01)


def enclosing_context() -> Context | None:
    """That of the run which this process is a part of, whether or not the run is in this process."""
    if not Context.active and (path := os.environ.get(JOURNAL_VARIABLE)):
        try:
            with Path(path).open("rb") as journal:
                target, checks, is_reversed, root = pickle.load(journal)
        except OSError:
            raise KernelMatrixError(_ENDED) from None
        Context.active = context = Context(
            target, checks, Planned.parse(unquote(os.environ.get(CASE_VARIABLE, "")))
        )
        context.turn(reverse=is_reversed)
        context.root, context.record.forward = root, partial(_write, path, context)
    return Context.active


def context_for_call(target: Target, choice: str) -> Context:
    """For a launch that Python code asks for. A fault counts for the enclosing run, whatever the caller does next."""
    if not (outer := enclosing_context()):
        return open_context(target, choice)
    if outer.target == target.name and choice != "gpu":
        return outer
    context = open_context(target, choice, outer.checks)
    context.record.case = outer.record.case

    def forward(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "keep":  # its launches do not count, as they are not on the run's device
            outer.record.add(*arguments)

    context.record.forward = forward
    return context


_ENDED = "the run of kernelmatrix that started this process has ended, so nothing would check its launches."


def _write(path: str, context: Context, event: str, arguments: tuple[Any, ...]) -> None:
    try:
        journal = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        raise KernelMatrixError(_ENDED) from None
    with os.fdopen(journal, "wb", buffering=0) as file:
        file.write(pickle.dumps((context.record.case.id, event, arguments)))


def _command_of(pid: int) -> bytes:
    """Empty once it has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def _in_words(processes: list[int]) -> str:
    names = (Path(os.fsdecode(_command_of(pid).partition(b"\0")[0])).name for pid in processes)
    return some_of([f"process {pid} ({name})" for pid, name in zip(processes, names, strict=True)])
