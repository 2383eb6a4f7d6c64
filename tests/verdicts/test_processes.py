"""Under `run` and ctest: no fault is lost with its process, and nothing is silent, stuck or left behind."""

import json
import signal
import subprocess
import time
from functools import cache
from pathlib import Path

import pytest

from kernelmatrix._suites.ctest.listing import CTEST
from support.cli import COMMAND, kernelmatrix, results
from support.programs import built, hipcc, run

LAUNCHER = " ".join([*COMMAND, "run"])


@cache
def program():
    source = Path(__file__).with_name("processes.hip")
    return built("processes", [*hipcc("gfx942"), "-O1", "-w", "-g", source], [source])


def checks(folder):
    return [each["check"] for row in results(folder) for each in row.get("findings", ())]


def processes_in(folder):
    def folder_of(process):
        try:
            return (process / "cwd").readlink()
        except OSError:
            return None

    return [process for process in Path("/proc").glob("[0-9]*") if folder_of(process) == folder]


@pytest.fixture(params=["run", "ctest"])
def way(request, tmp_path):
    """Gives the arguments that run a script of sh, with the program as $0."""

    def arguments(script, *options):
        if request.param == "run":
            return "run", "--out", "out", *options, "--", "sh", "-c", script, program()
        (tmp_path / "CTestTestfile.cmake").write_text(f"add_test(t sh -c [[{script}]] {program()})")
        return "test", "--ctest", ".", "--out", "out", *options

    return arguments


@pytest.mark.parametrize(
    ("script", "check"),
    [
        ("$0 late_fork", "global-race"),
        ("$0 right; (sleep 1; $0 race) >/dev/null 2>&1 &", "global-race"),
        ("$0 right; setsid sh -c 'sleep 1; $0 race' $0 >/dev/null 2>&1 &", "global-race"),
        ("$0 spin & until [ -e ready ]; do sleep 0.1; done; sleep 1; kill -9 $!", "unfinished"),
        ("$0 refused", "refused-launch"),
        (f"$0 right; {LAUNCHER} --target gfx942 --timeout 99 -- $0 race; true", "global-race"),
    ],
    ids=["fork", "child", "session", "killed", "refused", "inner run"],
)
def test_a_fault_counts_in_any_process(way, script, check, tmp_path):
    kernelmatrix(*way(script), cwd=tmp_path, expect=1)
    assert checks(tmp_path / "out") == [check]


def test_a_refusal_that_the_program_reads_only_warns():
    assert "warning: refused-launch" in run(program(), "refused_and_read").stderr


def test_one_cause_is_one_report_with_a_count():
    said = run(program(), "races", expect=1).stderr
    assert said.count("  kernel: race(int*)") == 1 and "300 times: global-race at " in said


def test_a_time_out_names_the_kernel_and_leaves_no_process(way, tmp_path):
    done = kernelmatrix(*way("sleep 99 & $0 spin", "--timeout", 3), cwd=tmp_path, expect=None)
    assert done.returncode and "kernel: spin(int*)" in done.stdout + done.stderr
    assert checks(tmp_path / "out") == ["timeout"] and not processes_in(tmp_path)


def test_a_signal_leaves_no_process(way, tmp_path):
    command = [*COMMAND, *map(str, way("sleep 99 & $0 spin"))]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as running:
        while running.poll() is None and not (tmp_path / "ready").exists():
            time.sleep(0.1)
        running.terminate()
    assert running.returncode and not processes_in(tmp_path)


def test_it_says_what_it_waits_for():
    assert "waiting for process" in run("sh", "-c", "$0 right; sleep 3 >/dev/null &", program()).stderr


def test_a_limit_of_the_host_is_named_and_no_kernel_is_blamed(tmp_path):
    script = "ulimit -v 4000000; $0 large"
    said = run("sh", "-c", script, program(), options=["--out", "out"], cwd=tmp_path, expect=1).stderr
    assert "ulimit -v" in said and checks(tmp_path / "out") == ["host-memory"]


def test_a_program_that_cannot_start_leaves_the_earlier_results(tmp_path):
    run(program(), "right", options=["--out", "out"], cwd=tmp_path)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    (tmp_path / "damaged").write_bytes(b"\x7fELF")
    (tmp_path / "damaged").chmod(0o755)
    for mistake in "./absent", "./damaged":
        run(mistake, options=["--out", "out"], cwd=tmp_path, expect=2)
        assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_result_names_its_programs_and_kernels(way, tmp_path):
    kernelmatrix(*way("$0 right"), cwd=tmp_path)
    (row,) = results(tmp_path / "out")
    assert list(row["programs"]) == [str(program())] and row["kernels"][0]["name"] == "fill(int*)"


def test_a_suite_can_say_that_it_launches_nothing(way, tmp_path):
    kernelmatrix(*way("true"), cwd=tmp_path, expect=3)
    (tmp_path / "known.json").write_text(
        json.dumps({"faults": [{"check": "no-kernel", "reason": "API tests"}]})
    )
    kernelmatrix(*way("true", "--known-faults", "known.json"), cwd=tmp_path)


def test_as_a_launcher_it_neither_hides_a_fault_nor_feeds_a_regular_expression(tmp_path):
    commands = {name: f"{program()} {name}" for name in ("right", "race", "wrong")} | {"idle": "echo Passed"}
    tests = "".join(f"add_test({name} {LAUNCHER} -- {command})\n" for name, command in commands.items())
    properties = f"set_tests_properties({' '.join(commands)} PROPERTIES PASS_REGULAR_EXPRESSION Passed)"
    (tmp_path / "CTestTestfile.cmake").write_text(tests + properties)
    subprocess.run([CTEST], cwd=tmp_path, capture_output=True)
    failed = (tmp_path / "Testing/Temporary/LastTestsFailed.log").read_text()
    assert failed.split() == ["2:race", "3:wrong", "4:idle"]


def test_a_killed_run_names_the_kernel(tmp_path):
    with subprocess.Popen(
        [*COMMAND, "run", "--", program(), "spin"], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as running:
        while running.poll() is None and not (tmp_path / "ready").exists():
            time.sleep(0.1)
        time.sleep(1)
        running.terminate()
        assert "kernel: spin(int*)" in running.communicate()[1]
    assert running.returncode == -signal.SIGTERM
