"""Under pytest a fault counts wherever it happens, and the terminal, the exit status and the folder agree."""

import json
import re
import signal
import subprocess
import time

import pytest
from pytest_plugin.running import PYTEST, plain_pytest

from support.cli import kernelmatrix, results

KERNELS = """
__global__ void fill(int* y) { y[threadIdx.x] = 1; }
__global__ void spin(int* p) { for (unsigned i = 0; i != 1; i += 2) *(volatile int*)p = i; }
__global__ void last(int* y) { __atomic_exchange_n(y, int(blockIdx.x), __ATOMIC_RELAXED); }
"""
HELPERS = """
import multiprocessing, os, subprocess, sys, threading, time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
import kernelmatrix, numpy as np, pytest
module = kernelmatrix.compile("k.hip")
def good(): module["fill"][1, 4](np.zeros(4, "i4"))
def bad(): module["fill"][1, 64](np.zeros(4, "i4"))
def spin(): module["spin"][1, 1](np.zeros(1, "i4"))
def hidden():
    try: bad()
    except Exception: pass
"""
WHEREVER = """
def test_right(): good()
def test_wrong_value(): good(); assert 1 == 2
def test_raises_again():
    with pytest.raises(kernelmatrix.KernelFault) as caught: bad()
    raise caught.value
def test_skips(): good(); pytest.skip("no")
@pytest.mark.xfail
def test_marked_assertion(): good(); assert 1 == 2
def test_expected():
    with pytest.raises(kernelmatrix.KernelFault): bad()
def test_expected_from_a_pool():
    with ProcessPoolExecutor(1) as pool, pytest.raises(kernelmatrix.KernelFault): pool.submit(bad).result()

def test_fault(): bad()
def test_fault_caught(): hidden()
def test_fault_then_skip(): hidden(); pytest.skip("no")
def test_fault_as_any_exception():
    with pytest.raises(Exception): bad()
def test_fault_beside_an_expected_one():
    hidden()
    with pytest.raises(kernelmatrix.KernelFault): bad()
@pytest.mark.xfail
def test_fault_marked(): bad()
def test_fault_in_a_thread():
    with ThreadPoolExecutor() as pool: pool.submit(bad)
def test_fault_in_a_fork():
    (child := multiprocessing.get_context("fork").Process(target=hidden)).start(); child.join()
def test_fault_in_a_child(): subprocess.run([sys.executable, "-c", "from h import *; hidden()"], check=True)
@pytest.fixture
def probe(): hidden()
def test_fault_in_a_fixture(probe): good()
def test_fault_only_at_first():
    if os.path.exists("tried"): good()
    else: open("tried", "w"); bad()
"""
#: A plugin that runs each test in a child and logs its reports in the parent, as pytest-forked does.
FORKING = """
import os, pathlib, pickle
from _pytest.runner import runtestprotocol
def pytest_runtest_protocol(item):
    hook, file = item.config.hook, pathlib.Path("reports")
    if not os.fork():
        reports = runtestprotocol(item, log=False)
        sent = [hook.pytest_report_to_serializable(config=item.config, report=each) for each in reports]
        file.write_bytes(pickle.dumps(sent))
        os._exit(0)
    os.wait()
    for data in pickle.loads(file.read_bytes()):
        hook.pytest_runtest_logreport(report=hook.pytest_report_from_serializable(config=item.config, data=data))
    return True
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="test_a.py"):
        (tmp_path / name).write_text(f"from h import *\n{text}")

    (tmp_path / "k.hip").write_text(KERNELS)
    (tmp_path / "h.py").write_text(HELPERS)
    return write


def outcomes(folder):
    """By test: its status, and then its checks."""
    return {
        row["instance"].removeprefix("test_a.py::test_"): " ".join(
            [row["status"], *(finding["check"] for finding in row.get("findings", ()))]
        )
        for row in results(folder / "out")
    }


def merged(folder, expect):
    return kernelmatrix("merge", "out", "--out", "all", cwd=folder, expect=expect).stdout


@pytest.mark.parametrize("more", [[], ["--reruns=1"], ["-pforking"], ["-n2"], ["--km-strict"]], ids=str)
def test_a_fault_counts_whatever_the_test_or_a_plugin_does_next(write, tmp_path, more):
    write(WHEREVER)
    (tmp_path / "forking.py").write_text(FORKING)
    said = plain_pytest(tmp_path, *more, expect=1)
    assert outcomes(tmp_path) == {
        **dict.fromkeys(("right", "expected", "expected_from_a_pool"), "passed"),
        **dict.fromkeys(("wrong_value", "raises_again"), "failed test-failed"),
        "skips": "unsupported",
        "marked_assertion": "xfailed test-failed",
        **dict.fromkeys(re.findall(r"def test_(fault\w*)", WHEREVER), "failed out-of-bounds"),
    }
    assert "13 failed, 3 passed, 1 skipped, 1 xfailed" in said
    merged(tmp_path, 1)


@pytest.mark.parametrize(
    ("conftest", "test", "more", "check"),
    [
        ("hidden()", "", [], "failed out-of-bounds"),
        ("", "hidden()", ["-n1"], "failed out-of-bounds"),
        ("def pytest_sessionfinish(): hidden()", "", [], "failed out-of-bounds"),
        ("def pytest_runtestloop(): threading.Timer(1, hidden).start()", "", [], "failed out-of-bounds"),
        (
            "",
            "subprocess.Popen([sys.executable, '-c', 'from h import *; time.sleep(1); hidden()'])",
            [],
            "failed out-of-bounds",
        ),
        ("def pytest_sessionfinish(session): session.exitstatus = 1", "", [], "error exception"),
    ],
    ids=["conftest", "import in a worker", "hook", "late thread", "late child", "another plugin's failure"],
)
def test_what_happens_outside_any_test_fails_the_run(write, tmp_path, conftest, test, more, check):
    write(conftest, "conftest.py")
    write(f"{test}\ndef test_right(): good()")
    said = plain_pytest(tmp_path, *more, expect=1)
    assert outcomes(tmp_path) == {"right": "passed", "(outside any test)": check}
    assert "\nFailed\n" in said
    merged(tmp_path, 1)


@pytest.mark.parametrize(("body", "status"), [("good()", 0), ("hidden()", 1)])
def test_a_run_around_pytest_hears_of_its_kernels(write, tmp_path, body, status):
    write(f"def test_it(): {body}")
    done = kernelmatrix(
        "run", "--", "sh", "-c", '"$@"; true', "-", *PYTEST, "-n1", cwd=tmp_path, expect=status
    )
    assert "1 launch of 1 kernel" in done.stderr


def test_a_plugin_cannot_turn_a_failure_into_a_pass(write, tmp_path):
    write("def pytest_sessionfinish(session): session.exitstatus = 0", "conftest.py")
    write("def test_it(): bad()")
    plain_pytest(tmp_path, expect=1)


def test_a_launch_whose_process_is_killed_is_no_pass(write, tmp_path):
    write("""
def test_it():
    good()
    (child := multiprocessing.get_context("fork").Process(target=spin)).start()
    time.sleep(2); child.kill(); child.join()
""")
    assert "kernel: spin(int*)" in plain_pytest(tmp_path, expect=1)
    assert outcomes(tmp_path)["(outside any test)"] == "error unfinished"


def test_pytests_timeout_gets_through_inside_a_launch(write, tmp_path):
    write("@pytest.mark.xfail\n@pytest.mark.timeout(2)\ndef test_it(): spin()\ndef test_next(): good()")
    assert "kernel: spin(int*)" in plain_pytest(tmp_path, expect=1)
    assert outcomes(tmp_path) == {"it": "error unfinished", "next": "passed"}


def test_ctrl_c_gets_through_inside_a_launch(write, tmp_path):
    write("def test_it(): good(); open('ready', 'w'); spin()")
    start = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "stdout": subprocess.PIPE}
    with subprocess.Popen(PYTEST, cwd=tmp_path, text=True, **start) as running:
        while running.poll() is None and not (tmp_path / "ready").exists():
            time.sleep(0.1)
        time.sleep(1)
        running.send_signal(signal.SIGINT)
        said = running.communicate(timeout=60)[0]
    assert running.returncode == 2 and "kernel: spin(int*)" in said
    merged(tmp_path, 1)


def test_strict_runs_a_test_again_whose_results_depend_on_the_order(write, tmp_path):
    write("""
@pytest.fixture
def y(): return np.full(1, -1, "i4")
def test_any(y): assert y[0] == -1; module["last"][20, 1](y); assert y[0] >= 0
def test_last(y): module["last"][20, 1](y); assert y[0] == 19
""")
    plain_pytest(tmp_path, expect=0)
    assert "it passes in the usual order" in plain_pytest(tmp_path, "--km-strict", expect=1)
    assert outcomes(tmp_path) == {"any": "passed", "last": "failed test-failed"}


def test_the_folder_says_what_was_left_out(write, tmp_path):
    def stored():
        return json.loads((tmp_path / "out/run.json").read_text())

    write("def test_one(): good()\ndef test_two(): good(); assert os.path.exists('mended')")
    plain_pytest(tmp_path, expect=1)
    assert stored()["whole"]
    assert list(results(tmp_path / "out")[0]["kernels"][0]["sources"]) == ["k.hip"]
    (tmp_path / "mended").touch()
    assert "\nPartial" in plain_pytest(tmp_path, "--lf", expect=0)
    assert "holds only the failures" in merged(tmp_path, 1)
    assert "1 test deselected" in plain_pytest(tmp_path, "-kone", "-n1", expect=0)
    assert not stored()["whole"]


@pytest.mark.parametrize(("mistake", "status"), [("test_absent.py", 4), ("-kabsent", 5)])
def test_a_run_of_nothing_leaves_the_earlier_results(write, tmp_path, mistake, status):
    write("def test_one(): good()")
    plain_pytest(tmp_path, expect=0)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    plain_pytest(tmp_path, mistake, expect=status)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_suite_can_say_that_it_launches_nothing(write, tmp_path):
    write("def test_api(): assert module.device == 'emulator'")
    plain_pytest(tmp_path, expect=3)
    (tmp_path / "known.json").write_text('{"faults": [{"check": "no-kernel", "reason": "API tests"}]}')
    plain_pytest(tmp_path, "--km-known-faults=known.json", expect=0)
