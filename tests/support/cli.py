"""Running kernelmatrix as a user does."""

import json
import os
import shutil
import subprocess
import sys

from support.shared import ROOT

SMOKE = ROOT / "configs" / "smoke.json"
COMMAND = [sys.executable, "-P", "-m", "kernelmatrix"]
#: In the default matrix and the smoke config.
MAX = "pool_fp16_2d_max_idx_nan_128x1_1x1_128x1_2x1"


def kernelmatrix(*arguments, cwd, env=None, expect=0, **more):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        **more,
    )
    assert expect in (done.returncode, None), done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    return done


def results(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def verdicts(folder):
    """Results without their timing and what they rest on, by id. Fails if a case is there twice."""
    rows = results(folder)
    by_id = {
        row["id"]: {key: row[key] for key in row if key not in ("seconds", "basis", "reads")} for row in rows
    }
    assert len(by_id) == len(rows)
    return by_id


def patched_kernel(folder, name="pool.hip", old="", new=""):
    """A copy of the shipped pooling source with one change."""
    shutil.copytree(ROOT / "kernels" / "pool", folder / "pool", dirs_exist_ok=True)
    path = folder / "pool" / name
    assert not old or path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))
    return folder / "pool" / "pool.hip"
