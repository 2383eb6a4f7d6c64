"""`kernelmatrix run`: its verdict, its reports, and what passes through it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest

from kernelmatrix._base.paths import cache_root
from support.cli import COMMAND, MAX, SMOKE, kernelmatrix, results
from support.programs import SOURCES, faults, hip_program, run


def line(name):
    """The place of the line of faults.hip that ends in this comment."""
    lines = (SOURCES / "faults.hip").read_text().splitlines()
    return f"faults.hip:{next(n for n, text in enumerate(lines, 1) if text.endswith(f'// {name}'))}"


def details(text):
    """By label, those of the first report."""
    return dict(reversed(re.findall(r"^  ([a-z ]+): (.*)", text, re.MULTILINE)))


def test_a_right_program_passes_and_says_where_it_ran():
    done = run(faults(), "right")
    assert done.stdout == "hipSuccess hipSuccess\n"
    assert done.stderr == "kernelmatrix: Passed: 1 launch of 1 kernel ran on the emulator for gfx942\n"


def test_a_report_names_the_kernel_its_line_the_allocation_and_the_calls():
    done = run(faults(), "past_end", expect=1)
    found = details(done.stderr)
    assert found["kernel"] == "fill(int*, int), workgroup (0, 0, 0), wave 0, lane 63"
    assert found["address"].endswith("byte 512 of memory from hipMalloc (512 bytes)")
    assert found["source"].endswith(line("fill"))
    assert re.fullmatch(rf"hipLaunchKernel, in main at \S+{line('past_end')}", found["launched by"])
    assert re.fullmatch(rf"hipMalloc, in main at \S+{line('known')}", found["allocated by"])
    assert done.stdout == "hipErrorIllegalAddress hipErrorIllegalAddress\n"


@pytest.mark.parametrize(
    ("fault", "check", "label", "place"),
    [
        ("freed", "use-after-free", "freed by", "free"),
        ("host_pointer", "out-of-bounds", "source", "fill"),
        ("race", "lds-race", "source", "share"),
        ("computed", "uninitialised", "source", "scale"),
        ("copied_and_used", "uninitialised", None, None),
        ("freed_twice", "bad-free", "freed by", "free"),
        ("copy_freed", "use-after-free", "allocated by", "known"),
        ("copy_past_end", "out-of-bounds", "called by", "long copy"),
        ("copy_beyond", "out-of-bounds", "allocated by", "known"),
        ("copy_past_symbol", "out-of-bounds", None, None),
        ("set_past_end", "out-of-bounds", "allocated by", "known"),
        ("in_child", "out-of-bounds", "source", "fill"),
        ("closes_files", "out-of-bounds", "source", "fill"),
        ("assert", "trap", None, None),
    ],
)
def test_a_fault_fails_a_program_that_exits_0_and_is_told_once(fault, check, label, place):
    said = run(faults(), fault, expect=1).stderr
    assert re.findall(r"^kernelmatrix: (?!warning|Failed)([\w-]+):", said, re.MULTILINE) == [check]
    assert not label or details(said)[label].endswith(line(place))
    assert fault != "assert" or "count == 0" in said.splitlines()[1]


@pytest.mark.parametrize(
    ("what", "words"),
    [
        ("copied", "to global memory"),
        ("padding", "to global memory"),
        ("read_unknown", "256 of the 512 bytes"),
    ],
)
def test_a_plain_copy_of_uninitialised_bytes_is_a_warning(what, words):
    said = run(faults(), what).stderr
    assert (
        re.match(f"kernelmatrix: warning: uninitialised-copy: .*{words}", said)
        and "Passed: 1 warning" in said
    )
    strict = run(faults(), what, options=["--strict"], expect=1).stderr
    assert strict.startswith("kernelmatrix: uninitialised-copy: ")


def test_a_program_that_launched_nothing_is_not_green():
    assert "Incomplete: it launched no kernel" in run(faults(), "nothing", expect=3).stderr
    refused = run(faults(), "zero_grid", expect=3)
    assert (
        "warning: refused-launch" in refused.stderr and refused.stdout == "hipErrorInvalidValue hipSuccess\n"
    )
    run("true", expect=3)


@pytest.mark.parametrize("what", ["right", "past_end", "nothing"])
def test_the_programs_own_status_wins(what):
    run(faults(), what, 42, expect=42)


def test_a_function_that_is_lacking_ends_the_run_even_under_a_script():
    done = run("sh", "-c", '"$0" lacking; true', faults(), expect=1)
    assert "unsupported-call: the program needs hipMallocArray" in done.stderr and done.stdout == "before\n"


@pytest.mark.parametrize(("what", "status"), [("right", 1), ("nothing", 3)])
def test_a_program_for_other_targets_has_them_listed(what, status):
    program = hip_program("faults", flags=["--offload-compress", "-g0"], targets=["gfx90a:xnack-", "gfx950"])
    assert "no code for gfx942, only for gfx90a:xnack-, gfx950." in run(program, what, expect=status).stderr
    for target in "gfx90a", "gfx950":
        assert f"for {target}" in run(program, "right", options=["--target", target]).stderr
    assert (
        "compile with -gline-tables-only"
        in run(program, "past_end", options=["--target=gfx950"], expect=1).stderr
    )


def test_input_output_files_and_environment_pass_through(tmp_path):
    script = 'cat; echo said >&2; echo third >&"$1"; env; "$0" right'
    with (tmp_path / "third").open("w") as third:
        done = subprocess.run(
            [*COMMAND, "run", "--", "/bin/bash", "-c", script, faults(), str(third.fileno())],
            input=b"\xff\0typed\n",
            env={"PATH": os.environ["PATH"], "KERNELMATRIX_CACHE": str(cache_root()), "ODD": "a\nb"},
            pass_fds=[third.fileno()],
            capture_output=True,
        )
    assert (
        done.returncode == 0
        and done.stdout.startswith(b"\xff\0typed\n")
        and done.stderr.startswith(b"said\n")
    )
    assert (tmp_path / "third").read_text() == "third\n"
    assert b"ODD=a\nb" in done.stdout and b"LC_CTYPE" not in done.stdout and b"OPENBLAS" not in done.stdout


def test_it_ends_by_the_signal_that_ended_the_program():
    assert "ended by signal 11" in run(faults(), "crash", expect=-signal.SIGSEGV).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_reaches_the_program(number):
    heed_interrupts = partial(
        signal.signal, signal.SIGINT, signal.SIG_DFL
    )  # a shell's background job ignores them
    command = [*COMMAND, "run", "--", faults(), "forever"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed_interrupts) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(number)
        assert (process.stdout.read(), process.wait()) == (
            b"",
            -number,
        )  # the pipe closes only with the program


def test_a_program_may_handle_its_signal():
    script = "trap '\"$0\" right; exit' TERM; echo ready; while :; do sleep 0.01; done"
    with subprocess.Popen(
        [*COMMAND, "run", "--", "sh", "-c", script, faults()], stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 0


def test_a_cache_whose_path_has_a_space_and_a_colon(tmp_path):
    run(faults(), "right")
    (tmp_path / "my cache: 1").mkdir()
    (tmp_path / "my cache: 1/emulator").symlink_to(cache_root() / "emulator")
    run(faults(), "right", env={"KERNELMATRIX_CACHE": str(tmp_path / "my cache: 1")})


def test_listing_tests_is_silent_and_passes():
    done = run(faults(), "--gtest_list_tests")
    assert (done.stdout, done.stderr) == ("Suite.\n  right\n  past_end\n", "")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "no program is given"),
        (["absent"], 2, "cannot start absent"),
        (["--target=sm90", "true"], 4, "AMD's"),
    ],
)
def test_bad_usage_is_named(tmp_path, words, status, message):
    assert message in kernelmatrix("run", *words, cwd=tmp_path, expect=status).stderr


@pytest.mark.parametrize(
    ("what", "status", "state"),
    [("right", 0, "passed"), ("race", 1, "failed"), ("nothing", 3, "unsupported")],
)
def test_out_is_a_results_folder_like_any_other(tmp_path, what, status, state):
    program = shutil.copy(faults(), tmp_path / "my@<test>: 1")
    run(program, what, options=["--out", "out"], cwd=tmp_path, expect=status)
    (row,) = results(tmp_path / "out")
    assert (row["status"], row["instance"]) == (state, "my%40<test>: 1")
    assert json.loads((tmp_path / "out/run.json").read_text())["exit"] == status
    kernelmatrix("merge", "out", "--out", "merged", cwd=tmp_path, expect=status)
    if what == "race":
        (kernel,) = row["kernels"]
        assert (kernel["name"], kernel["launches"], kernel["resources"]["lds"]) == ("reverse(int*)", 3, 512)
        assert (row["device"], row["findings"][0]["times"]) == ("emulator", 3)
        page = (tmp_path / "merged/report.html").read_text()
        assert "reverse(int*)</td>" in page and "<test>" not in page


def test_the_hip_device_finds_the_runtime_by_itself(tmp_path):
    options = (
        "--config",
        SMOKE,
        "--only",
        MAX,
        "--problem",
        "n1_c2_i4x4_k2",
        "--device",
        "gpu",
        "--out",
        tmp_path,
    )
    run(sys.executable, "-P", "-m", "kernelmatrix", "test", *options, env={"ROCM_PATH": str(tmp_path)})
    assert [row["device"] for row in results(tmp_path)] == ["kernelmatrix emulator for gfx942"]
