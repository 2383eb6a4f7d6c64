import json
import subprocess
import sys

from support.shared import ROOT


def test_the_default_matrix_kills_every_mutant():
    done = subprocess.run(
        [sys.executable, ROOT / "tests/mutants/run.py", "-j", "1"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    killed = [line for line in done.stdout.splitlines() if line.startswith("killed")]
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
