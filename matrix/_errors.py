"""Errors that end a command with a sentence and an exit status, not a traceback."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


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


class NothingSelected(KernelMatrixError):
    """The gate or the filters left no instance."""

    exit = Exit.NOTHING_RAN


class Missing(KernelMatrixError):
    """A compiler, library or device is absent or broken."""

    exit = Exit.MISSING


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
