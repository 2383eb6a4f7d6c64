"""Runs a program in this process's place: it has the same files and environment, and gets its signals."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelmatrix._errors import UsageError
from kernelmatrix._programs.server import Server

_FORWARDED = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGABRT, signal.SIGALRM),
    *(signal.SIGUSR1, signal.SIGUSR2, *range(signal.SIGRTMIN, signal.SIGRTMAX)),
}
#: A terminal sends these to the program itself.
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)
_PR_SET_PDEATHSIG = 1


def run_in_foreground(command: Sequence[str], server: Server) -> int:
    """The program's exit status, or minus its signal."""
    libc, watched = ctypes.CDLL(None), {*_FORWARDED, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, no status is kept
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, watched)

    def prepare() -> None:
        libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # the one signal that cannot be handed on
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        try:
            program = subprocess.Popen(
                command,
                env=server.environment(first_environment()),
                stdout=sys.stdout,
                close_fds=False,
                preexec_fn=prepare,
            )
        except OSError as error:
            raise _cannot_start(command[0], error) from None
        server.start()
        while program.poll() is None:
            arrived = signal.sigwaitinfo(watched)
            by_key = arrived.si_signo in _FROM_KEYS and arrived.si_code > 0
            if arrived.si_signo != signal.SIGCHLD and not by_key and arrived.si_pid != program.pid:
                program.send_signal(arrived.si_signo)
        while signal.sigtimedwait(watched, 0):  # they came with the program's end
            pass
        return program.returncode
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def become(command: Sequence[str]) -> None:
    """Replaces this process with the program."""
    os.dup2(sys.stdout.fileno(), 1)
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores them
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), first_environment())
    except OSError as error:
        raise _cannot_start(command[0], error) from None


def end_by_signal(number: int) -> None:
    """As the program did, so that a shell or ctest says the same. Only the program leaves a core file."""
    sys.stdout.flush()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)


def first_environment() -> dict[str, str]:
    """As this process was given it. Python adds to it, such as a locale."""
    entries = map(os.fsdecode, Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {
        name: value for name, found, value in (entry.partition("=") for entry in entries) if name and found
    }


def _cannot_start(program: str, error: OSError) -> UsageError:
    hint = f" Write ./{program}." if "/" not in program and Path(program).is_file() else ""
    return UsageError(f"cannot start {program}: {error.strerror}.{hint}")
