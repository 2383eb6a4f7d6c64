"""Runs the emulator's tests on a build with AddressSanitizer and UndefinedBehaviorSanitizer.

It needs Debian's clang-22 and libclang-rt-22-dev, since the compiler in the ziglang wheel has no ASan.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import environment

from kernelmatrix._base import native
from kernelmatrix._device.emulator import build

COMPILER = "clang++-22"
TESTS = ("tests/emulator", "tests/proofs/test_instructions.py", "tests/proofs/test_mfma_captures.py")
#: The instruction cases take only the last instruction set of each line, which has nearly all code of the others.
OLDER = "test_results and (gfx90a or gfx942 or gfx1100 or gfx1151)"
WARNINGS = ("-Wall", "-Wextra", "-Werror")
CHECKS = (
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-shared-libasan",
)


def pytest_collection_finish() -> None:
    """This file is a plugin of the run too. Programs that the tests start can take 100 times as long with ASan."""
    os.environ.pop("LD_PRELOAD", None)


def main() -> int:
    if not shutil.which(COMPILER):
        sys.exit(f"{COMPILER} is absent: install clang-22 and libclang-rt-22-dev")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "emulator.so")
        flags = [*WARNINGS, *native.FLAGS, *CHECKS, "-O1", "-gline-tables-only", "-march=x86-64-v3"]
        command = [COMPILER, *flags, "-shared", f"-I{build._SOURCES}", "-x", "c++", "-", "-o", str(library)]
        subprocess.run(
            command, input=native.including(build.sources_in(build._SOURCES)), text=True, check=True
        )
        runtime = subprocess.check_output(
            [COMPILER, "-print-file-name=libclang_rt.asan-x86_64.so"], text=True
        )
        variables = {
            **os.environ,
            build._GIVEN_LIBRARY: str(library),
            "LD_PRELOAD": runtime.strip(),
            "PYTHONPATH": str(Path(__file__).parent),
            # Python itself never frees some things.
            "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        }
        arguments = sys.argv[1:] or [
            *TESTS,
            "--ignore=tests/emulator/test_build.py",
            "-k",
            f"not ({OLDER})",
            "-n",
            "auto",
        ]
        # A report ends the process, so it must not be held in pytest's capture.
        pytest = [environment("test"), "-m", "pytest", "--capture=sys", "-p", "asan", *arguments]
        return subprocess.run(pytest, env=variables).returncode


if __name__ == "__main__":
    raise SystemExit(main())
