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
    from kernelmatrix import _cli

    status = _cli.main()
    sys.stdout = sys.stderr  # for what an operation prints as Python exits
    return status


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
