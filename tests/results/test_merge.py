"""A merge is green only if every planned case has exactly one good result."""

import json
import shutil

import pytest

from kernelmatrix._results import ledger
from support.cli import MAX, patched_kernel, results, verdicts
from support.results import PROBLEMS, STORED, edit_results, edit_run, read_run, stored_shards, tiny_config

FAULT = {"instance": ["*_idx_*"], "input": ["*"], "check": ["*"], "problem": ["*"], "reason": "ties"}


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shards(tmp_path):
    return stored_shards(tmp_path / "in", passing=True)


@pytest.fixture
def merge(cli):
    return lambda *more, out="out", expect=1: cli("merge", *more, "--out", out, expect=expect)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_version_1_folder_opens(merge, cli, tmp_path):
    said = merge(STORED, "--baseline", STORED)
    assert "8 passed, 4 failed; ran on the emulator" in said
    assert "wrong-index" in said
    assert "INCOMPLETE" not in said
    assert verdicts(tmp_path / "out") == verdicts(STORED / "1") | verdicts(STORED / "2")
    cli("plan", "--jobs", 2, "--config", tiny_config(tmp_path), "--durations", STORED)


def test_whole_shards_pass_and_are_left_alone(merge, shards, tmp_path):
    before = contents(tmp_path / "in")
    assert "12 passed" in merge(*shards, expect=0)
    assert contents(tmp_path / "in") == before
    assert read_run(tmp_path / "out")["exit"] == 0


def test_a_removed_shard_is_named(merge, shards):
    shutil.rmtree(shards[1])
    assert "shard 2/2 of gfx942 is missing" in merge("in")
    said = merge(*shards)
    assert "shard 2/2 of gfx942 is missing" in said
    assert f"{shards[1]}: no such folder" in said


@pytest.mark.parametrize("name", ["results.jsonl", "cases.txt", "run.json"])
@pytest.mark.parametrize("kept", [None, 0, 0.3, 0.5, 0.99])
def test_a_truncated_shard_is_named(merge, shards, name, kept):
    path = shards[1] / name
    data = path.read_bytes()
    path.unlink()
    if kept is not None:
        path.write_bytes(data[: int(len(data) * kept)])
    said = merge("in")
    assert "shard 2/2 of gfx942" in said
    assert "shard 1/2" not in said


def test_a_shard_cut_at_a_lines_end_or_killed_at_its_end_is_named(merge, shards):
    lines = (shards[0] / "results.jsonl").read_text().splitlines(keepends=True)
    (shards[0] / "results.jsonl").write_text("".join(lines[:-1]))
    edit_run(shards[1], exit=None)
    said = merge("in")
    assert f"shard 1/2 of gfx942 in in/1 is cut off: no result for 1 of its {len(lines)} cases" in said
    assert "shard 2/2 of gfx942 in in/2 is cut off: it did not finish" in said


def test_files_that_passed_through_windows_merge_the_same(merge, shards, tmp_path):
    expected = verdicts(shards[0]) | verdicts(shards[1])
    for path in shards[0].iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    merge("in", expect=0)
    assert verdicts(tmp_path / "out") == expected


def test_a_repeated_shard_or_result_is_named(merge, shards, tmp_path):
    assert "shard 1/2 of gfx942 is repeated" in merge(*shards, shards[0])
    assert len(verdicts(tmp_path / "out")) == 12
    with (shards[1] / "results.jsonl").open("a") as file:
        print(json.dumps(results(shards[1])[0] | {"status": "failed"}), file=file)
    assert "shard 2/2 of gfx942 in in/2 has 1 result for a case that already has one" in merge("in")


def test_shards_that_were_split_differently_do_not_pass(merge, shards):
    run = read_run(shards[1])
    lost, _ = run["instances"].popitem()
    edit_run(shards[1], instances=run["instances"])
    for name in ("cases.txt", "results.jsonl"):
        lines = (shards[1] / name).read_text().splitlines(keepends=True)
        (shards[1] / name).write_text("".join(line for line in lines if lost not in line))
    assert "the shards of gfx942 hold 10 of its 12 cases" in merge("in")


@pytest.mark.parametrize(
    ("change", "subject"),
    [
        ({"seed": 7}, "seed"),
        ({"selection": {"gfx942": {"digest": "0", "instances": 6, "cases": 12}}}, "config or selection"),
        ({"sources": {"pool@gfx942": "0"}}, "kernel source"),
        ({"device_kinds": {"gfx942": "gpu"}}, "kind of device"),
        ({"known_faults": [FAULT]}, "known-faults file"),
    ],
)
def test_results_of_another_run_are_refused(merge, shards, tmp_path, change, subject):
    edit_run(shards[1], **change)
    assert f"in/2 is from another {subject}" in merge("in", expect=2)
    assert not (tmp_path / "out").exists()


def test_real_runs_of_another_config_or_source_are_refused(merge, cli, tmp_path):
    def run(out, shard, *more, config="tiny.json"):
        cli(
            "test",
            "--config",
            config,
            "--only",
            MAX,
            "--only",
            "*avg*",
            "--shard",
            shard,
            "-j",
            1,
            "--out",
            out,
            *more,
        )

    tiny_config(tmp_path)
    run("first", "1/2")
    run("config", "2/2", config=tiny_config(tmp_path, "other.json", test_params={"problems": PROBLEMS[:1]}))
    run(
        "source",
        "2/2",
        "--kernel",
        patched_kernel(tmp_path, "reduce.hpp", "value += tap", "value = tap + value"),
    )
    assert "another config" in merge("first", "config", expect=2)
    assert "another kernel source" in merge("first", "source", expect=2)


def test_an_instance_that_ran_no_case_is_not_green(merge, shards):
    edit_results(shards[0], lambda row: row.update(status="unsupported", launches=0, reason="too large"))
    assert "ran no case" in merge("in", expect=3)


def test_a_run_of_only_the_last_failures_is_not_green(merge, shards):
    edit_run(shards[0], sample="failed")
    assert "holds only the failures of an earlier run" in merge("in")


def test_a_known_fault_is_stale_only_if_no_shard_of_a_whole_run_shows_it(merge, tmp_path):
    for name, passing, whole, status in [
        ("shown", False, True, 0),
        ("mended", True, True, 1),
        ("part", True, False, 0),
    ]:
        for shard in stored_shards(tmp_path / name, passing):
            edit_run(shard, known_faults=[FAULT], whole=whole)
            edit_results(shard, lambda row: row.update(status=row["status"].replace("failed", "xfailed")))
        assert ("STALE" in merge(name, expect=status)) == bool(status)


def test_a_merge_can_be_merged_again(merge, shards, tmp_path):
    merge(shards[0], out="half")
    assert "shard 2/2 of gfx942 is missing" in merge("half")
    assert "shard 1/2 of gfx942 is repeated" in merge("half", "in")
    merge("half", shards[1], out="all", expect=0)
    merge("all", expect=0)
    assert verdicts(tmp_path / "out") == verdicts(shards[0]) | verdicts(shards[1])
    (tmp_path / "all" / "results.jsonl").write_text("")
    assert "the merge in all is cut off" in merge("all")


def test_merging_again_does_not_wash_a_damaged_shard(merge, shards):
    edit_run(shards[1], exit=None)
    merge("in", out="first")
    assert "shard 2/2 of gfx942 in in/2 is cut off" in merge("first")


def test_merging_again_does_not_wash_an_absent_folder(merge, shards):
    merge("in", "another-target", out="first")
    assert "another-target: no such folder" in merge("first")


def test_keys_of_a_later_release_are_kept(merge, shards, tmp_path):
    edit_results(shards[0], lambda row: row.update(power=700))
    merge("in", expect=0)
    assert results(tmp_path / "out")[0]["power"] == 700


def test_no_input_is_written_over(merge, shards, tmp_path):
    merge("in", out="in/merged", expect=0)
    merge("in", out="in/merged", expect=0)
    before = contents(tmp_path / "in")
    assert "would be lost" in merge("in", out="in/1", expect=2)
    assert "would be lost" in merge("in/1", out="in/2", expect=2)
    assert "would be lost" in merge("in/merged", out="in/../in/merged", expect=2)
    assert "would be lost" in merge(*shards, "--baseline", "in/merged", out="in/merged", expect=2)
    assert "is a file" in merge("in", out="in/1/cases.txt", expect=2)
    assert contents(tmp_path / "in") == before


def test_what_is_no_results_folder_gets_a_sentence(merge, shards):
    assert "nothing to merge: absent: no such folder" in merge("absent", expect=2)
    assert "--baseline absent: holds no results" in merge("in", "--baseline", "absent", expect=2)
    edit_run(shards[0], format_version=2)
    assert "from a later kernelmatrix" in merge(shards[0], expect=2)


def test_the_baseline_shows_what_broke_was_fixed_and_began_to_spill(merge, shards, tmp_path):
    run = read_run(shards[0])
    name, entry = next(iter(run["instances"].items()))
    entry["resources"]["spills"] = 3
    edit_run(shards[0], instances=run["instances"])
    said = merge("in", "--baseline", STORED, out="mended", expect=0)
    assert "Newly failing: 0 cases\n" in said
    assert "Fixed: 4 cases of 2 instances" in said
    assert f"Began to spill: 1 instance\n  {name}: spills 3 registers" in said
    said = merge(STORED, "--baseline", "mended")
    assert "Newly failing: 4 cases of 2 instances" in said
    assert "Began to spill: 0 instances" in said
    for shard in shards:
        (shard / "results.jsonl").write_text("")
    assert "Fixed: 0 cases" in merge("in", "--baseline", STORED)


def test_past_the_limit_of_findings_every_failing_instance_stays_in_a_group(merge, monkeypatch):
    monkeypatch.setattr(ledger, "_MAX_FINDINGS", 0)
    said = merge(STORED)
    assert "2 cases of 2 instances" in said
    assert "The groups hold 2 of the 4 failing cases" in said
    assert "4 failed" in said


def test_nox_cells_of_two_shards_and_targets(merge, cli, tmp_path):
    options = [
        "--config",
        str(tiny_config(tmp_path)),
        "--only",
        "*_noidx_*128x1_2x1",
        "-j",
        "1",
        "--out",
        "cells",
    ]
    for target, count in [("gfx942", 1), ("gfx950", 3)]:
        for shard in (["--shard", f"{index}/{count}"] for index in range(1, count + 1)):
            # Each cell by itself, as on a machine of its own.
            entry = json.loads(cli("_cells", "[]", json.dumps([*options, *shard]), "[]"))[target]
            parts = [["--cell", cell["name"], "--out", cell["out"]] for cell in entry["cells"]]
            for part in parts or [["--out", f"cells/{target}-shard-{shard[1][0]}-of-{count}"]]:
                cli("test", *options, *shard, *part, "--target", target)
    assert "8 passed" in merge("cells", expect=0)
    (cell,) = (tmp_path / "cells").glob("gfx942-fp16-avg-2d*")
    assert "cell fp16-avg-2d of gfx942 is repeated" in merge("cells", cell)
    shutil.rmtree(cell)
    shutil.rmtree(tmp_path / "cells" / "gfx950-shard-3-of-3")
    said = merge("cells")
    assert "cell fp16-avg-2d of gfx942 is missing" in said
    assert "shard 3/3 of gfx950 is missing" in said
