import json
import subprocess
import sys

import pytest

from support.shared import ROOT


def kills(*options):
    done = subprocess.run(
        [sys.executable, ROOT / "tests/mutants/run.py", "-j", "1", *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return [line for line in done.stdout.splitlines() if line.startswith("killed")]


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_the_mutants_whose_patch_depends_on_the_target_die_on_radeon(target):
    killed = kills("--target", target, "--only", "wave size|its wait|value is unused|another target")
    checks = [line.partition("]: ")[2].split()[0] for line in killed]
    assert checks == ["wrong-y", "missing-wait", "out-of-bounds", "wrong-y"]


def test_the_default_matrix_kills_every_mutant():
    killed = kills()
    assert len(killed) >= 30
    for case in json.loads((ROOT / "tests/data/pooling_cases.json").read_bytes()):
        assert any(case["fault"] in line for line in killed), case["fault"]
    for check in (
        "missing-wait",
        "lds-race",
        "out-of-bounds",
        "output-unwritten",
        "output-race",
        "uninitialised",
    ):
        assert any(f": {check} on " in line for line in killed), check
