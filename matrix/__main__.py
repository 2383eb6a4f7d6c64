"""The start of the process. It keeps the user's files and prints apart from ours before anything is imported."""

import os
import sys


def main() -> int:
    _put_the_standard_library_first()
    if sys.stdout:
        # Libraries in C and child processes print to descriptor 1. Ours goes by another, so JSON stays clean.
        ours = os.dup(1)
        os.dup2(2, 1)
        sys.stdout = os.fdopen(
            ours, "w", 1 if os.environ.get("PYTHONUNBUFFERED") else -1, sys.stdout.encoding
        )
    import signal

    from kernelmatrix import _cli

    def interrupt(number: int, _: object) -> None:
        raise KeyboardInterrupt(number)  # so that these too end what the command has started

    for number in signal.SIGTERM, signal.SIGHUP:
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, interrupt)
    if (status := _cli.main()) < 0:
        _end_by_signal(-status)
    sys.stdout = sys.stderr  # for what an operation prints as Python exits
    return status


def _end_by_signal(number: int) -> None:
    """So that a shell or ctest says what it would of the program. Only that leaves a core file."""
    import resource
    import signal

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)


def _put_the_standard_library_first() -> None:
    """`python -m` and PYTHONPATH put a folder before it, whose random.py would replace Python's."""
    library = os.path.dirname(os.__file__)  # noqa: PTH120 (pathlib is not imported yet)

    def rank(folder: str) -> int:
        if folder in (library, f"{library}/lib-dynload"):
            return 0
        return 2 if os.path.realpath(folder) == os.getcwd() else 1  # noqa: PTH109

    sys.path.sort(key=rank)


if __name__ == "__main__":
    raise SystemExit(main())
