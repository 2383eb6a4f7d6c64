"""Runs pytest on the suites in suite/."""

import os
import subprocess
import sys
from pathlib import Path

SUITE = Path(__file__).with_name("suite")
#: In a user's own folder, whose `out` gets the results.
PYTEST = [sys.executable, "-B", "-m", "pytest", "--km-target=gfx942", "--km-out=out"]


def _output_of(command, cwd, expect, env=None):
    done = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


def plain_pytest(folder, *arguments, expect):
    return _output_of([*PYTEST, *arguments], folder, expect)


def run_pytest(*arguments, cwd=SUITE, expect, env=None):
    command = [sys.executable, "-B", "-m", "pytest", "-c", os.devnull, "--rootdir", cwd, "-pno:cacheprovider"]
    return _output_of([*command, *map(str, arguments)], cwd, expect, env)
