"""After any sequence of edits, runs, reuse, interruptions and merges, a whole green verdict is a fresh run's too."""

import re
import shutil
import tempfile
from contextlib import chdir
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from kernelmatrix._model.manifest import Manifest
from kernelmatrix._run.reuse import Reuse
from kernelmatrix._suites.operations import controller
from support.project import OPTIONS, Project, check_in_this_process

#: Each is a place where a fault can be. It shows in the cases that the condition picks.
PLACES = ("kernel", "header", "probed header", "gfx950's header", "flag", "operation", "module", "data")
CONDITIONS = ("false", "n == 5", "threads == 64", "threads == 128")
TARGETS = ("gfx942", "gfx950")

SOURCE = """
#include "header.h"
#if __has_include("probed.h")
#define PROBED (n == 200)
#else
#define PROBED false
#endif
#ifdef __gfx950__
#include "gfx950.h"
#else
#define GFX950 false
#endif
"""
REFERENCE = """
def reference(self, instance, problem, inputs):
    import module
    n, threads, false = problem.n, instance["threads"], False
    listed = f"{n} {threads}" in Path(__file__).with_name("da" + "ta").read_text().split(",")
    return {"y": Expected(inputs["x"] * (2 + (%s) + 2 * module.wrong(n, threads) + 4 * listed))}
Scale.reference = reference
"""
#: The cases that each condition picks, as a data file lists them.
DATA = dict(zip(CONDITIONS, ("", "5 64,5 128", "5 64,200 64", "5 128,200 128"), strict=True))
#: By the state of the files and options. Each comes from a run that has no cache and no earlier folder.
FRESH_VERDICTS = {}
#: The command of each green verdict that was put to the test.
CLAIMS = []


class Sequence(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.faults = dict.fromkeys(PLACES, "false")
        self.project = Project(self.folder)
        self.operation = self.project.read("scale.py")
        self.write_files()

    def teardown(self):
        shutil.rmtree(self.folder)

    def write_files(self):
        faults, project = self.faults, self.project
        project.factor(f"({faults['kernel']}) || HEADER || PROBED || GFX950 || FLAG ? 9 : 2", SOURCE)
        project.edit("scale.hip", "  for", "  constexpr int threads = Config::threads;\n  for")
        project.write("header.h", f"#define HEADER ({faults['header']})")
        project.write("gfx950.h", "#define GFX950 ({})".format(faults["gfx950's header"]))
        project.write("probed.h", "")
        if faults["probed header"] == "false":
            (self.folder / "probed.h").unlink()
        project.write("scale.py", self.operation + REFERENCE % faults["operation"])
        project.write("data", DATA[faults["data"]])
        project.write("module.py", f"false = False\nwrong = lambda n, threads: {faults['module']}")

    def run(self, *arguments, targets=()):
        with chdir(self.folder):
            status, said = self.project.command(*arguments)
            assert "Traceback" not in said
            if status == 0 and re.search(r"^Passed( \(\d+ of 4 cases reused\))?; ", said, re.MULTILINE):
                for target in targets:
                    CLAIMS.append("reuse" if "cases reused" in said else arguments[0])
                    assert self.passes_afresh(target), (
                        f"a false green for {target} with {self.faults}:\n{said}"
                    )
        return status

    def options_for(self, target):
        return "test", *OPTIONS, f"--cflag=-DFLAG=({self.faults['flag']})", "--target", target

    def passes_afresh(self, target):
        key = target, *self.faults.values()
        if key not in FRESH_VERDICTS:
            with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as empty:
                patch.setattr("kernelmatrix._build.cache.cache_root", lambda: Path(empty))
                patch.setattr(controller, "run_on_workers", check_in_this_process)
                FRESH_VERDICTS[key] = (
                    self.project.command(*self.options_for(target), "--out", f"{empty}/out")[0] == 0
                )
        return FRESH_VERDICTS[key]

    def edit(self, change):
        """At most one fault at a time, so that green is common: each edit mends the last."""
        if change:
            place, condition = change
            self.faults = dict.fromkeys(PLACES, "false") | {place: condition}
            self.write_files()

    changes = st.none() | st.tuples(st.sampled_from([*PLACES, "flag"]), st.sampled_from(CONDITIONS))

    @rule(
        change=changes,
        again=st.sampled_from(["--resume", "--failed", "-x"]),
        stop_after=st.sampled_from([9, 9, 1, 3]),
    )
    def run_whole(self, change, again, stop_after):
        def interrupted(order, receive, **how):
            check_in_this_process(replace(order, cases=order.cases[:stop_after]), receive, **how)
            if order.cases[stop_after:]:
                raise KeyboardInterrupt

        self.edit(change)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(controller, "run_on_workers", interrupted)
            self.run(*self.options_for("gfx942"), again, "--out", "whole", targets=["gfx942"])

    @rule(change=changes, earlier=st.sampled_from(["whole", "reusing", "shards", "merged"]))
    def run_with_reuse(self, change, earlier):
        if not (self.folder / earlier).exists():
            earlier = "reusing"
            self.run(*self.options_for("gfx942"), "--out", earlier)
        self.edit(change)
        self.run(*self.options_for("gfx942"), "--reuse", earlier, "--out", "reusing", targets=["gfx942"])

    @rule(
        change=changes,
        shard=st.sampled_from([1, 2]),
        again=st.sampled_from([(), ("--resume",), ("--failed",), ("--reuse", "merged")]),
    )
    def run_shard_and_merge(self, change, shard, again):
        if not (self.folder / "shards").exists():
            self.run(*self.options_for("gfx942"), "--shard", f"{3 - shard}/2", "--out", f"shards/{3 - shard}")
        self.edit(change)
        status = self.run(
            *self.options_for("gfx942"), *again, "--shard", f"{shard}/2", "--out", f"shards/{shard}"
        )
        # A merge reads no source. It speaks of today's files only if one of its runs has seen them.
        self.run("merge", "shards", "--out", "merged", targets=["gfx942"] if status in (0, 1) else [])

    @rule(
        change=changes.filter(lambda change: not change or change[0] != "flag"),
        gpu=st.sampled_from(TARGETS),
    )
    def run_target_and_merge(self, change, gpu):
        """Targets may have flags of their own, so those stay as they are."""
        self.edit(change)
        if self.faults["flag"] == "false":
            if not (self.folder / "targets").exists():
                self.run(*self.options_for("gfx950"), "--out", "targets/gfx950")
            self.run(*self.options_for(gpu), "--out", f"targets/{gpu}", targets=[gpu])
            self.run(
                "merge",
                "targets",
                "--out",
                "merged",
                targets=[path.name for path in self.folder.glob("targets/*")],
            )


def run_in_this_process(monkeypatch):
    monkeypatch.setattr(controller, "run_on_workers", check_in_this_process)
    monkeypatch.setattr("kernelmatrix._suites.operations.suite.Operations.shrink", lambda *_: {})


def test_a_whole_green_verdict_is_true(monkeypatch):
    run_in_this_process(monkeypatch)
    CLAIMS.clear()
    how = settings(
        max_examples=16,
        stateful_step_count=12,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(seed(1)(Sequence), settings=how)
    assert min(map(CLAIMS.count, ("test", "merge", "reuse"))) >= 5


@pytest.mark.parametrize(
    ("left_out", "place"), [(["operations"], "operation"), (["sources", "code"], "flag")]
)
def test_that_fails_without_a_digest(monkeypatch, left_out, place):
    """A fault comes in that only the shard which does not run again would see."""

    def blind(ours, theirs):
        return disagreement(replace(ours, **{name: {} for name in left_out}), theirs)

    disagreement = Manifest.disagreement
    monkeypatch.setattr(Manifest, "disagreement", blind)
    run_in_this_process(monkeypatch)
    sequence = Sequence()
    sequence.run_shard_and_merge(None, 1, ())
    with pytest.raises(AssertionError, match="a false green"):
        for shard, condition in product((1, 2), CONDITIONS):
            sequence.run_shard_and_merge((place, condition), shard, ())
    sequence.teardown()


def test_that_fails_if_reuse_overlooks_data_files(monkeypatch):
    monkeypatch.setattr(Reuse, "_holds", lambda _, result, basis: set(basis) & set(result.basis))
    run_in_this_process(monkeypatch)
    sequence = Sequence()
    with pytest.raises(AssertionError, match="a false green"):
        sequence.run_with_reuse(("data", "n == 5"), "whole")
    sequence.teardown()
