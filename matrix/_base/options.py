"""The options that make a value of Checks. Every run of pytest loads this file, so it imports nothing of ours."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping
from contextlib import suppress

#: In seconds.
DEFAULT_TIMEOUT = 600.0
_MAX_SECONDS = 10_000_000
#: As argparse names them. What hands options on to another run, or stores them, takes all of these.
CHECK_OPTIONS = ("known_faults", "timeout", "budget", "no_sanitize", "strict", "coverage")


def add_check_options(add: Callable[..., object], *, timeout: str, prefix: str = "--") -> None:
    """`timeout` says what that option limits."""
    switches = {
        "strict": "fail on warnings too, and run workgroups in reverse order as well",
        "no-sanitize": "switch the emulator's sanitizers off",
        "coverage": "count which lines of the kernels run, and what they cost",
    }
    for name, meaning in switches.items():
        add(f"{prefix}{name}", action="store_true", help=meaning)
    add(f"{prefix}known-faults", metavar="FILE", help="findings to accept")
    add(f"{prefix}timeout", type=_seconds, metavar="SECONDS", help=timeout)
    add(
        f"{prefix}budget",
        type=_instructions,
        metavar="N",
        help="the most instructions of whole waves for a case, such as 1e8; one that takes more is too large",
    )


def option_words(options: Mapping[str, object], prefix: str = "--") -> list[str]:
    """The command line that gives these values again. Each is under its name in argparse."""
    words = []
    for name, given in options.items():
        flag = prefix + name.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                text = f"{value:.15g}" if isinstance(value, float) else str(value)
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words


def _instructions(text: str) -> int:
    with suppress(ValueError):
        if 1 <= float(text) < 2**63:
            return int(float(text))
    raise ArgumentTypeError(f'"{text}" is not a number of instructions from 1 on, such as 1e8')


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= _MAX_SECONDS:
            return float(text)
    raise ArgumentTypeError(f'"{text}" is not a number of seconds over 0 and up to {_MAX_SECONDS:,}')
