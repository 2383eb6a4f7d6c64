"""A tiny matrix, and the stored results of a run of it."""

import json
import shutil

from support.cli import SMOKE
from support.shared import ROOT

#: The two shards of a real run, in format 1, on a kernel whose max lets the last of a tie win.
STORED = ROOT / "tests" / "data" / "results-v1"
PROBLEMS = ["n1_c8_i6x6_k2x2_s2x2", "n2_c3_i5x7_k3x3_p1x1"]


def tiny_config(folder, name="tiny.json", **more):
    """Six instances a target, with two cases each."""
    config = json.loads(SMOKE.read_text()) | {
        "derived_problems": False,
        "test_params": {"problems": PROBLEMS},
    }
    (folder / name).write_text(json.dumps(config | more))
    return folder / name


def stored_shards(folder, passing=False):
    """A copy to damage. With `passing`, it reads as if the kernel had been mended."""
    shards = [shutil.copytree(STORED / name, folder / name) for name in ("1", "2")]
    for shard in shards if passing else ():
        edit_results(shard, _mend)
        edit_run(shard, exit=0, shrunk={})
    return shards


def _mend(result):
    for key in ("findings", "reason", "repro", "input", "facts"):
        result.pop(key, None)
    result["status"] = "passed"


def read_run(folder):
    return json.loads((folder / "run.json").read_text())


def edit_run(folder, **changes):
    (folder / "run.json").write_text(json.dumps(read_run(folder) | changes))


def edit_results(folder, edit):
    path = folder / "results.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows:
        edit(row)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
