"""For ctest and pytest: after any edits, kills, reruns and merges, a whole green verdict is true."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from pytest_plugin.running import PYTEST

from support.cli import COMMAND
from support.programs import built, hipcc

#: The test whose launch overruns, if any.
FAULTS = st.sampled_from([0, 0, 1, 2])
#: The test that kills the run, if any.
KILLS = st.sampled_from([0, 0, 0, 1, 2])
KERNEL = "__global__ void fill(int* y, int test) { y[threadIdx.x + (test == FAULT ? 64 : 0)] = 1; }\n"
TESTS = """
import os, kernelmatrix, numpy as np, pytest
@pytest.mark.parametrize("test", [1, 2])
def test_it(test):
    if os.path.exists(f"kill{test}"): os.kill(os.getpid(), 9)
    kernelmatrix.compile("k.hip")["fill"][1, 64](np.zeros(64, "i4"), test)
"""
#: The command of each green verdict that was put to the test.
CLAIMS = []


class Steps(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.fault = Path(tempfile.mkdtemp()), 0

    def teardown(self):
        shutil.rmtree(self.folder)

    def run(self, command, *arguments, kill=0, claims=True):
        (self.folder / f"kill{kill}").touch()
        # The shell gives the run's own id to a test that is to kill it.
        words = ["sh", "-c", 'RUN=$$ exec "$@"', "-", *command, *arguments]
        done = subprocess.run(
            words, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        (self.folder / f"kill{kill}").unlink()
        assert "Traceback" not in done.stdout
        if (
            claims
            and done.returncode == 0
            and any(line in done.stdout for line in ("\nPassed; ", "\nPassed\n"))
        ):
            CLAIMS.append(arguments[0] == "merge")
            assert not self.fault, f"a false green:\n{done.stdout}"
        return done.returncode


class CTest(Steps):
    """The program lies outside the build, and a shell starts it."""

    def __init__(self):
        super().__init__()
        (self.folder / "build").mkdir()
        script = "[ -e ../kill$0 ] && kill -9 $RUN; ../program $0"
        tests = (f"add_test(t{test} sh -c [[{script}]] {test})\n" for test in (1, 2))
        (self.folder / "build/CTestTestfile.cmake").write_text("".join(tests))

    def edit(self, fault):
        self.fault = fault
        source = Path(__file__).with_name("one_fault.hip")
        command = [*hipcc("gfx942"), "-O1", "-w", f"-DFAULT={fault}", source]
        (self.folder / "program").unlink(missing_ok=True)  # a killed run's test may still be running it
        shutil.copy(built("one_fault", command, [source]), self.folder / "program")

    def test(self, *arguments, **how):
        return self.run(COMMAND, "test", "--ctest", "build", "-j1", *arguments, **how)

    @rule(fault=FAULTS, kill=KILLS, again=st.sampled_from(["--resume", "--failed", "-x"]))
    def run_whole(self, fault, kill, again):
        self.edit(fault)
        self.test(again, "--out", "whole", kill=kill)

    @rule(fault=FAULTS, kill=KILLS, shard=st.sampled_from([1, 2]))
    def run_shard_and_merge(self, fault, kill, shard):
        if not (self.folder / "shards").exists():
            self.edit(self.fault)
            self.test("--shard", f"{3 - shard}/2", "--out", f"shards/{3 - shard}", claims=False)
        self.edit(fault)
        self.test("--shard", f"{shard}/2", "--out", f"shards/{shard}", kill=kill, claims=False)
        self.run(COMMAND, "merge", "shards", "--out", "merged")


class Pytest(Steps):
    @rule(fault=FAULTS, kill=KILLS, again=st.sampled_from(["-q", "-q", "--lf", "--sw", "-x", "--reruns=1"]))
    def run_and_merge(self, fault, kill, again):
        self.fault = fault
        (self.folder / "test_a.py").write_text(TESTS)
        (self.folder / "k.hip").write_text(KERNEL.replace("FAULT", str(fault)))
        self.run(PYTEST, again, kill=kill)
        self.run(COMMAND, "merge", "out", "--out", "merged")


@pytest.mark.parametrize(("machine", "steps"), [(CTest, 8), (Pytest, 5)])
def test_a_whole_green_verdict_is_true(machine, steps):
    CLAIMS.clear()
    how = settings(
        max_examples=4,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(seed(1)(machine), settings=how)
    assert set(CLAIMS) == {False, True}
