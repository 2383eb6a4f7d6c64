"""Runs a program in this process's place: it has the same files and environment, and gets its signals."""

import os
import signal
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from kernelmatrix._base import progress
from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.words import count
from kernelmatrix._device.context import Context
from kernelmatrix._device.family import Family, ends_with_parent

_FORWARDED = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGABRT, signal.SIGALRM),
    *(signal.SIGUSR1, signal.SIGUSR2, *range(signal.SIGRTMIN, signal.SIGRTMAX)),
}
#: A terminal sends these to the program itself.
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)
#: After one of these, nothing is waited for but the program.
_ENDING = (*_FROM_KEYS, signal.SIGHUP, signal.SIGTERM)
_TICK_SECONDS, _QUIET_SECONDS = 0.2, 1.0


class Foreground:
    """`run` may be called twice. The second time the program gets the same input, and prints to the standard error."""

    def __init__(self, command: Sequence[str], context: Context, *, digests: bool) -> None:
        self._command, self._context, self._digests = command, context, digests
        #: Of the last run: the exit status or minus the signal, and what its findings say of the order.
        self.status, self.during = 0, ""
        self._input_at: int | None = None
        self._spool = tempfile.NamedTemporaryFile(prefix="kernelmatrix-") if context.checks.strict else None  # noqa: SIM115

    def run(self) -> None:
        context, watched = self._context, {*_FORWARDED, signal.SIGCHLD}
        self.during = context.record.during
        if context.reversed:
            self._say("--strict: the program runs again, with workgroups in reverse order")
        with Family(context) as family:
            with progress.show_progress(self._say), progress.stage("building the emulator"):
                server = family.serve_hip(digests=self._digests)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, no status is kept
            end_with_us, mask = ends_with_parent(), signal.pthread_sigmask(signal.SIG_BLOCK, watched)

            def prepare() -> None:
                end_with_us()  # SIGKILL is the one signal that cannot be handed on
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

            try:
                with self._input() as source:
                    program = subprocess.Popen(
                        self._command,
                        env=server.environment(first_environment() | family.variables(context.record.case)),
                        stdin=source,
                        stdout=sys.stderr if context.reversed else sys.stdout,
                        close_fds=False,
                        preexec_fn=prepare,
                    )
                    server.start()
                    self._follow(program, family, watched)
            except OSError as error:
                raise cannot_start(self._command[0], error.strerror) from None
            finally:
                while signal.sigtimedwait(watched, 0):  # they came with the program's end
                    pass
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _follow(self, program: subprocess.Popen[bytes], family: Family, watched: set[int]) -> None:
        """Until it and the processes that it started have ended."""
        context, limit, started = self._context, self._context.checks.timeout, time.monotonic()
        next_line = started + progress.SECONDS_BETWEEN_LINES
        ended_at = 0.0
        stopped_by = 0
        left = dict[int, str]()
        while True:
            # The first looks at what is left come soon, as that is mostly the program's own connection.
            arrived = signal.sigtimedwait(watched, min(time.monotonic() - ended_at, _TICK_SECONDS))
            if arrived and arrived.si_signo != signal.SIGCHLD and arrived.si_pid != program.pid:
                stopped_by = arrived.si_signo if arrived.si_signo in _ENDING else stopped_by
                if not (arrived.si_signo in _FROM_KEYS and arrived.si_code > 0):
                    program.send_signal(arrived.si_signo)
            family.read_journal()
            now, awaited = time.monotonic(), ""
            if program.poll() is not None:
                self.status = -stopped_by if ended_at and stopped_by else program.returncode
                if not ended_at:
                    ended_at, next_line = now, now + _QUIET_SECONDS
                if stopped_by:
                    family.kill()
                if not (awaited := family.awaited(left := family.processes(), context, ended_at)):
                    return family.close_case(left, context)
            if limit and now > started + limit:
                family.time_out(context, context.checks.out_of_time(awaited or "the program", limit))
                program.kill()
                program.wait()
                return None
            if now >= next_line:
                next_line = now + progress.SECONDS_BETWEEN_LINES
                self._show_life(awaited, now - started)

    def _show_life(self, awaited: str, seconds: float) -> None:
        record = self._context.record
        doing = [f"running {name:.100}" for name in list(record.running.values())[:1]]
        doing += [f"the program has ended, so waiting for {awaited}"] if awaited else []
        if doing or not os.isatty(0):  # or the program may be waiting for someone to type
            so_far = f"{count(record.launches, 'launch', 'launches')} in {seconds:.0f} s so far"
            self._say("; ".join([so_far, *doing]))

    def _say(self, text: str) -> None:
        if self._context.record.tell:
            self._context.record.tell(text, False)

    @contextmanager
    def _input(self) -> Iterator[IO[bytes] | None]:
        """None leaves it the standard input. A file is wound back, and a pipe goes through `tee` and then `cat`."""
        mode = os.fstat(0).st_mode if self._spool and sys.stdin else 0
        if stat.S_ISREG(mode):
            self._input_at = (
                os.lseek(0, 0, os.SEEK_CUR) if self._input_at is None else os.lseek(0, self._input_at, 0)
            )
        if not self._spool or not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            yield None
            return
        command = ["cat", self._spool.name, "-"] if self._context.reversed else ["tee", self._spool.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as copier:
            try:
                yield copier.stdout
            finally:
                copier.kill()


def become(command: Sequence[str]) -> None:
    """Replaces this process with the program."""
    os.dup2(sys.stdout.fileno(), 1)
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores them
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), first_environment())
    except OSError as error:
        raise cannot_start(command[0], error.strerror) from None


def first_environment() -> dict[str, str]:
    """As this process was given it. Python adds to it, such as a locale."""
    entries = map(os.fsdecode, Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {
        name: value for name, found, value in (entry.partition("=") for entry in entries) if name and found
    }


def cannot_start(program: str, why: str | None) -> UsageError:
    hint = f" Write ./{program}." if "/" not in program and Path(program).is_file() else ""
    return UsageError(f"cannot start {program}: {why}.{hint}")
