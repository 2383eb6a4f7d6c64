"""Errors that end a command with a sentence and an exit status, not a traceback."""

import difflib
import signal
import traceback
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

#: How the name of the module starts in which a user's operation runs.
OPERATION_MODULE = "_kernelmatrix_operation_"


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    USAGE = 2
    NOTHING_RAN = 3
    MISSING = 4
    INTERRUPTED = 130


class KernelMatrixError(Exception):
    exit = Exit.FAILED


class UsageError(KernelMatrixError, ValueError):
    """A bad config, file or option."""

    exit = Exit.USAGE


class OperationError(UsageError):
    """A mistake in a user's operation. The message already says where."""


class NothingSelected(KernelMatrixError):
    """The gate or the filters left no instance."""

    exit = Exit.NOTHING_RAN


class Missing(KernelMatrixError):
    """A compiler, library or device is absent or broken."""

    exit = Exit.MISSING


def describe_exception(error: BaseException) -> str:
    """One line for an exception out of an operation's code, with the last line of that code in it."""
    if isinstance(error, OperationError):
        return str(error)
    frames = list(traceback.walk_tb(error.__traceback__))
    users = [entry for entry in frames if entry[0].f_globals.get("__name__", "").startswith(OPERATION_MODULE)]
    frame, line = (users or frames)[-1]
    where = "" if isinstance(error, SyntaxError) else f" (at {Path(frame.f_code.co_filename).name}:{line})"
    return f"{type(error).__name__}: {error}{where}"


def describe_ending(status: int) -> str:
    """Of a process, by its exit status or minus its signal."""
    if status >= 0:
        return f"it exited with status {status}"
    return f"it was ended by signal {-status} ({signal.strsignal(-status)})"


def one_of(choices: Iterable[object]) -> str:
    """`a, b or c`."""
    *most, last = map(str, choices)
    return f"{', '.join(most)} or {last}" if most else last


def suggest(word: object, choices: Iterable[object]) -> str:
    """A sentence that names the closest choice, to append to a message; empty if none is close."""
    spelled = {str(choice).lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).lower(), spelled, n=1, cutoff=0.5)
    return f' Did you mean "{spelled[close[0]]}"?' if close else ""


def not_one_of(word: object, choices: Iterable[object]) -> str:
    choices = list(choices)
    return f'"{word}" is not {one_of(choices)}.{suggest(word, choices)}'
