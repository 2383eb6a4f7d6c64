"""`kernelmatrix run` as the launcher of a test, under a ctest that is not ours."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kernelmatrix._base.errors import KernelMatrixError


def is_launcher() -> bool:
    with suppress(OSError):
        return Path(f"/proc/{os.getppid()}/comm").read_text().startswith("ctest")
    return False


def would_pass_unrun(command: Sequence[str]) -> bool:
    """Whether ctest would take an exit status of 3 for a pass. Where it would not, the test may yet skip itself."""
    from kernelmatrix._suites.ctest.listing import read_tests

    with suppress(OSError, KernelMatrixError):
        tests = read_tests(Path(f"/proc/{os.getppid()}/cwd").resolve())
        own = [test for test in tests if list(test.command[-len(command) :]) == list(command)]
        return any(test.listed("PASS_REGULAR_EXPRESSION") or test.properties.get("WILL_FAIL") for test in own)
    return False
