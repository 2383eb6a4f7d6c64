"""`pytest --km-target` on the suites in suite/, as their authors would run it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pytest_plugin.running import SUITE, run_pytest

from support.cli import kernelmatrix, results


def by_case(folder):
    named = {f"{row['instance'].partition('::')[2]} {row['problem']}": row for row in results(folder)}
    return {name.removesuffix(" whole"): row for name, row in named.items()}


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    folder = tmp_path_factory.mktemp("right")
    first = run_pytest("right.py", "--km-target=gfx942", "--km-out", folder / "gfx942", expect=0)
    run_pytest(
        "right.py", "--km-target=gfx950", "--km-strict", "--km-out", folder / "strict", "-n2", expect=0
    )
    return folder, first


def test_the_device_does_what_a_gpu_does():
    said = run_pytest("device.py", "--km-target=gfx1201", "-v", expect=0)
    assert "34 passed" in said and "test_memory_is_counted PASSED (no kernel)" in said
    assert "test_threads_share_a_tensor PASSED  " in said


def test_an_extension_builds_and_its_fault_names_the_tensor(tmp_path):
    said = run_pytest("extension.py", "--km-target=gfx942", "--km-out", tmp_path, expect=1)
    assert "1 failed, 4 passed" in said and "5 of 5 tests launched" in said
    reason = by_case(tmp_path)["test_an_overrun"]["reason"]
    assert "element 7 of result, past the end of its float32[7]" in reason and "source: hip.hip:" in reason


def test_a_script_gets_the_same_device(tmp_path):
    shutil.copy(SUITE / "faulty.py", tmp_path)
    script = (
        "import faulty\nfaulty.test_after_all_that()\ntry: faulty.test_past_a_view()\nexcept Exception: pass"
    )
    (tmp_path / "script.py").write_text(script)
    said = kernelmatrix("run", "--", sys.executable, "script.py", cwd=tmp_path, expect=1).stderr
    assert "element 60 of target, past the end" in said and "1 report; 2 launches" in said


def test_a_program_may_call_pytest(tmp_path):
    (tmp_path / "conftest.py").write_text("def pytest_addoption(parser): parser.addoption('--own')")
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    call = "import pytest; print('before'); print('status', pytest.main(['--km-target=gfx942', '--own=1']))"
    said = subprocess.run([sys.executable, "-c", call], cwd=tmp_path, capture_output=True, text=True).stdout
    assert said.count("before") == said.count("1 passed") == 1 and said.endswith("status 3\n")


def test_right_tests_pass_and_the_results_say_where(right):
    folder, said = right
    assert "12 of 19 tests launched a kernel, on the emulator for gfx942" in said
    assert "they are not GPU time" in said
    for out in ("gfx942", "strict"):
        rows = by_case(folder / out)
        assert len(rows) == 19
        row = rows["test_scale [bf16@1:2]"]
        assert (row["status"], row["device"], row["kernels"][0]["name"]) == ("passed", "emulator", "scale")
        assert rows["test_compile_follows_the_target"]["launches"] == 1
        assert (rows["test_no_kernel"]["status"], rows["test_no_kernel"]["device"]) == ("unsupported", "none")
        assert json.loads((folder / out / "run.json").read_text())["exit"] == 0
        assert (folder / out / "report.html").exists()


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_on_radeon_right_kernels_pass_and_faults_are_reported(target, tmp_path):
    faults = {"test_past_the_end": "out-of-bounds", "test_race": "global-race", "test_assertion": "trap"}
    tests = "waves.py", *(f"right.py::test_{name}" for name in ("the_card", "device_print"))
    options = f"--km-target={target}", "--km-strict", "--km-out", tmp_path
    said = run_pytest(*tests, *(f"faulty.py::{name}" for name in faults), *options, expect=1)
    assert "3 failed, 5 passed" in said and f"on the emulator for {target}" in said
    rows = by_case(tmp_path)
    assert {name: rows[name]["findings"][0]["check"] for name in faults} == faults


def test_merge_joins_targets(right, tmp_path):
    run_pytest("right.py", "-ktest_scale", "--km-target=gfx950", "--km-out", tmp_path / "gfx950", expect=0)
    said = kernelmatrix(
        "merge", right[0] / "gfx942", tmp_path / "gfx950", "--out", "all", cwd=tmp_path
    ).stdout
    assert "14 passed, 7 unsupported; ran on the emulator" in said


def test_a_run_in_which_no_test_launched_is_not_green(tmp_path):
    said = run_pytest("right.py", "-kno_kernel", "--km-target=gfx942", "--km-out", tmp_path / "out", expect=3)
    assert "Incomplete: no test launched a kernel" in said
    kernelmatrix("merge", "out", "--out", "all", cwd=tmp_path, expect=3)
    assert "Run that again" in kernelmatrix("test", "--failed", "--out", "out", cwd=tmp_path, expect=2).stderr


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("faulty"), ("faulty.py", "--km-target=gfx942", "--km-timeout=1")
    said = run_pytest(*options, "--km-out", folder / "plain", expect=1)
    run_pytest(*options, "--km-strict", "-knot slow", "--km-out", folder / "strict", expect=1)
    return by_case(folder / "plain"), by_case(folder / "strict"), said


@pytest.mark.parametrize(
    ("test", "check", "words"),
    [
        ("test_past_the_end", "out-of-bounds", "element 60 of source, past the end of its float32[6, 10]"),
        ("test_before_the_start", "buffer-range", "element -2 of source, before the start"),
        ("test_past_a_view", "out-of-bounds", "element 60 of target, past the end"),
        ("test_into_a_gap", "out-of-bounds", "element 8 of target, in a gap"),
        ("test_past_a_view_of_a_tensor_whose_address_was_taken", "out-of-bounds", "element 32 of target"),
        ("test_marked", "out-of-bounds", "element 60 of source"),
        ("test_caught", "out-of-bounds", "faulty.py:14"),
        ("test_in_a_fixture", "out-of-bounds", "# the copy"),
        ("test_adds_to_empty", "uninitialised", "total[0]"),
        ("test_adds_to_the_end_of_a_huge_empty", "uninitialised", "total[63]"),
        ("test_race", "global-race", "another workgroup"),
        ("test_a_late_wave_uses_what_an_early_one_replaced [False]", "global-race", "x[0]"),
        ("test_a_late_wave_uses_what_an_early_one_replaced [True]", "global-race", "x[0]"),
        *(
            (f"test_a_stream_does_not_wait [{second}-{first}]", "stream-race", f"element 0 of {name}")
            for first in ("kernel", "operation")
            for second, name in (("kernel", "source"), ("operation", "made"))
        ),
        ("test_the_host_does_not_wait", "stream-race", "the host reads a byte that aten::copy_"),
        ("test_a_clone_of_empty", "uninitialised", "total[0]"),
        ("test_a_graph_outlives_its_input", "use-after-free", "called by: aten::neg"),
        ("test_a_capture_is_left_open", "test-failed", "while the stream is capturing"),
        ("test_assertion", "trap", "too small"),
        ("test_its_own_assertion", "test-failed", "assert 1.0 == 2"),
    ],
)
def test_a_fault_fails_its_test(faulty, test, check, words):
    row, said = faulty[0][test], faulty[2]
    assert (row["status"], row["findings"][0]["check"]) == ("failed", check)
    assert words in row["reason"] and words in said
    assert row["repro"].startswith("pytest --km-target gfx942 ")
    assert any(
        line.startswith(("FAILED", "ERROR")) and test.replace(" ", "") in line for line in said.splitlines()
    )


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("test_reads_past_a_view", "element 60 of source, past the end"),
        ("test_copies_empty", "uninitialised-copy"),
        ("test_a_load_beside_an_atomic", "load-beside-atomic"),
    ],
)
def test_what_only_strict_fails(faulty, test, words):
    plain, strict, _ = faulty
    assert (plain[test]["status"], strict[test]["status"]) == ("passed", "failed")
    assert words in strict[test]["reason"]


def test_the_next_test_gets_a_working_device(faulty):
    assert faulty[0]["test_after_all_that"]["status"] == "passed"


def test_a_test_past_its_budget_is_too_large(tmp_path):
    options = "-vktoo_slow or after_all or own_assertion", "--km-target=gfx942", "--km-budget=1e5", "-rs"
    said = run_pytest("faulty.py", *options, "--km-out", tmp_path, expect=1)
    rows = by_case(tmp_path)
    assert "1 failed, 1 passed, 1 skipped" in said and "too large for --km-budget 100000, in count_up" in said
    assert (rows["test_too_slow"]["status"], rows["test_too_slow"]["too_large"]) == ("unsupported", True)
    assert rows["test_after_all_that"]["status"] == "passed"


def test_an_xfail_mark_hides_no_time_out(faulty):
    rows, _, said = faulty
    assert rows["test_too_slow"]["status"] == "error"
    assert "ERROR faulty.py::test_too_slow" in said
    assert "--km-timeout gives it more" in rows["test_too_slow"]["reason"]


def test_every_config_is_a_case(tmp_path):
    said = run_pytest("tuned.py", "--km-target=gfx942", "--km-out", tmp_path, expect=1)
    rows = by_case(tmp_path)
    settings = "num_warps=1, num_stages=3)"
    others = {name: row["reason"] for name, row in rows.items() if row["status"] != "passed"}
    expected = {
        "test_in_place [overrun]": "with the config add_to(BLOCK=256",
        f"test_in_place [overrun] add_to(BLOCK=256, {settings}": "element 384 of total",
        "test_in_place [short]": "configs-differ",
        f"test_in_place [short] add_to(BLOCK=64, {settings}": "at [383], is 1.0 here and 2.0 with add_to(BLOCK=128",
        "test_a_config_that_does_not_fit product(DEPTH=2048, num_warps=4, num_stages=1)": "Hardware limit: 65536",
    }
    for mask in "one", "most", "many":
        expected[f"test_beside_a_mask [{mask}]"] = "configs-differ"
        expected[f"test_beside_a_mask [{mask}] scores(ERROR=0.02, num_warps=4, num_stages=3)"] = (
            "elements of y differ"
        )
    assert others.keys() == expected.keys()
    assert all(words in others[name] for name, words in expected.items())
    assert "autotuned configs: 17 passed, 5 failed, 1 gated" in said


def test_configs_may_be_sampled_and_left_uncompared():
    options = "-kshort", "--km-target=gfx942", "--km-configs=2", "--km-uncompared=add_*"
    said = run_pytest("tuned.py", *options, expect=1)
    assert "autotuned configs: 2 passed" in said and "took a sample" in said
    assert "assert tensor(False" in said  # the test itself went on with the first


def test_without_the_option_it_loads_nothing(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\ndef test_modules():\n"
        "    loaded = {name for name in sys.modules if name.startswith(('kernelmatrix.', 'torch', 'triton'))}\n"
        "    assert {n.split('.')[-1] for n in loaded} == {'_base', 'options', '_suites', 'pytest', 'plugin'}\n"
    )
    assert "kernelmatrix:" not in run_pytest("-Werror", cwd=tmp_path, expect=0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--km-target=gfx924"], "The nearest of its family is gfx942"),
        (["--km-target=sm90"], "AMD's targets only"),
        (["--km-strict"], "go with --km-target"),
        (["--km-target=gfx942", "--km-configs=0"], "a number over 0"),
    ],
)
def test_what_is_wrong_with_the_set_up_takes_one_sentence(tmp_path, options, words):
    [sentence] = run_pytest(*options, cwd=tmp_path, expect=4).strip().splitlines()
    assert words in sentence


@pytest.mark.parametrize("library", ["torch", "triton"])
def test_an_old_release_ends_tests_and_leaves_a_program_without_the_device(tmp_path, library):
    (tmp_path / library).mkdir()
    for name in "__init__.py", "version.py":
        (tmp_path / library / name).write_text("__version__ = '2.1.0'")
    (tmp_path / "test_it.py").write_text(f"import pytest\npytest.importorskip({library!r})\nprint('went on')")
    advice = f"(this is 2.1.0): pip install '{library}>="
    assert advice in run_pytest("--km-target=gfx942", cwd=tmp_path, expect=4)
    done = kernelmatrix("run", "--", sys.executable, "test_it.py", cwd=tmp_path, expect=3)
    assert advice in done.stderr and "went on" in done.stdout


def test_a_copy_of_a_cached_kernel_is_reported_in_its_own_file(tmp_path):
    for name in ("first.py", "second.py"):
        shutil.copy(SUITE / "faulty.py", tmp_path / name)
        options = f"{name}::test_past_the_end", "--km-target=gfx942"
        said = run_pytest(*options, cwd=tmp_path, env={"TRITON_CACHE_DIR": str(tmp_path / "cache")}, expect=1)
        assert f"source: {tmp_path / name}:" in said


@pytest.fixture
def without_torch_and_triton(tmp_path):
    """Runs pytest on a test's text, with every installed package but those two."""
    (site := tmp_path / "site").mkdir()
    installed = Path(pytest.__file__).parents[1]
    for path in installed.iterdir():
        if not path.name.startswith(("torch", "triton")):
            (site / path.name).symlink_to(path)
    (site / "sitecustomize.py").write_text(f"import sys\nsys.path.remove({str(installed)!r})")

    def run(text, *options, expect):
        (tmp_path / "test_it.py").write_text(text)
        options = "test_it.py", "--km-target=gfx1201", *options
        return run_pytest(*options, cwd=tmp_path, env={"PYTHONPATH": str(site)}, expect=expect)

    return run


def test_compile_needs_neither_pytorch_nor_triton(without_torch_and_triton, tmp_path):
    (tmp_path / "k.hip").write_text(
        "#include <hip/hip_runtime.h>\n__global__ void k(int* y) { *y = warpSize; }"
    )
    test = """
import importlib.metadata, kernelmatrix, numpy
def test_it():
    assert "torch" not in {each.name for each in importlib.metadata.distributions()}
    kernelmatrix.compile("k.hip")["k"][1, 1](y := numpy.zeros(1, numpy.int32))
    assert y == 32
"""
    said = without_torch_and_triton(test, "--km-coverage", expect=0)
    assert "1 of 1 test launched a kernel" in said and "1 of 1 line ran" in said and "pip install" not in said


@pytest.mark.parametrize(
    ("test", "options", "status"),
    [
        ("import torch", [], 4),
        ("import pytest\npytest.importorskip('triton')", [], 4),
        ("import triton", ["-n1"], 1),
        ("def test_it(): import torch", [], 1),
        ("def test_it(): pass", [], 3),
    ],
)
def test_other_tests_are_told_to_install_them(without_torch_and_triton, test, options, status):
    assert "(it is not installed): pip install 'torch>=" in without_torch_and_triton(
        test, *options, expect=status
    )
