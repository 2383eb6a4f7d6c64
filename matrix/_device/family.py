"""The processes that a run starts. A fault counts in any of them, and the run ends only when they have.

Each is found in /proc by the variables of the journal, wherever its parent is. A Python process writes to that,
and a HIP program talks to the server.
"""

import ctypes
import os
import re
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import quote, unquote

from kernelmatrix._base.words import some_of
from kernelmatrix._device.context import Context
from kernelmatrix._device.journal import CASE_VARIABLE, JOURNAL_VARIABLE, Journal, write_event
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.results import Planned

if TYPE_CHECKING:
    from kernelmatrix._device.hip.server import Server

_PR_SET_PDEATHSIG = 1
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
        self._journal = Journal(context)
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

    def serve_hip(self, *, digests: bool) -> "Server":
        from kernelmatrix._device.hip.server import Server

        self.server = Server(self._target, self.context_of, digests=digests)
        return self.server

    def variables(self, case: Planned) -> dict[str, str]:
        return {JOURNAL_VARIABLE: self._journal.path, CASE_VARIABLE: quote(case.id, safe="")}

    def follow_forks(self, context: Context) -> None:
        """For a run whose own process launches."""

        def count() -> None:
            self._forks_unheard += 1

        def announce() -> None:
            if not self._journal.is_closed:
                context.record.forward = partial(write_event, self._journal.path, context)
                write_event(self._journal.path, context, "forked", (os.getpid(),))

        os.register_at_fork(after_in_parent=count, after_in_child=announce)

    def read_journal(self) -> None:
        if os.getpid() != self._owner or self._journal.is_closed:
            return
        for case, event, arguments in self._journal.new_events():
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
        mark = os.fsencode(f"{JOURNAL_VARIABLE}={self._journal.path}")
        start = os.fsencode(f"{CASE_VARIABLE}=")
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


def ends_with_parent() -> Callable[[], object]:
    """A `preexec_fn`, with which a child ends with this process, whatever kills that."""
    return partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGKILL)


def _command_of(pid: int) -> bytes:
    """Empty once it has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def _in_words(processes: list[int]) -> str:
    names = (Path(os.fsdecode(_command_of(pid).partition(b"\0")[0])).name for pid in processes)
    return some_of([f"process {pid} ({name})" for pid, name in zip(processes, names, strict=True)])
