"""Named kernels, several launches, workspaces, strides and the size guard, in a user's operation."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import hip_cards
from support.operations import findings, outcomes
from support.programs import system_clang
from support.project import KERNEL
from support.shared import ROOT

LIBRARY = Path(__file__).with_name("library.hip")
LAUNCH = 'return Launch(grid=1, block=instance["threads"], args=args)'
GIVE = 'return {"x": np.random.default_rng(seed).uniform(-5, 5, problem.n).astype("f4")}'
EXPECT = 'return {"y": Expected(inputs["x"] * 2)}'
THROUGH_A_WORKSPACE = """(x, y, n), w = args, Workspace("w", 4 * problem.n)
        return [
            Launch(kernel="lib::twice", grid=1, block=256, args=[x, w, n]),
            Launch(kernel="lib::copy", grid=1, block=256, args=[w, y, problem.n]),
        ]"""


@pytest.fixture
def library(project):
    shutil.copy(LIBRARY, project.folder / "scale.hip")
    project.edit("scale.py", "[64, 128]", "[64]")
    return project


@pytest.fixture(params=["emulator", "gpu"])
def device(request, monkeypatch):
    if request.param == "emulator":
        yield "--device", "emulator"
    else:
        with hip_cards.installed(monkeypatch):
            yield "--device", "gpu"


def test_launches_share_a_workspace(library, device):
    library.edit("scale.py", LAUNCH, THROUGH_A_WORKSPACE)
    library.test(*device)
    assert [row["launches"] for row in library.results()] == [2, 2]


def test_a_workspace_is_checked_and_the_report_names_the_launch(library, device):
    library.edit("scale.py", LAUNCH, THROUGH_A_WORKSPACE.replace("4 * problem.n", "4 * problem.n - 4"))
    assert "launch 1 of 2, lib::twice: " in library.test(*device, expect=1)
    assert library.checks() == {"out-of-bounds"}


def test_a_workspace_starts_uninitialised(library):
    library.edit("scale.py", LAUNCH, THROUGH_A_WORKSPACE.replace("[x, w, n]", "[x, w, problem.n - 1]"))
    assert "launch 2 of 2, lib::copy: " in library.test(expect=1)
    assert library.checks() == {"uninitialised"}


def test_a_wrong_name_lists_the_kernels(library):
    library.edit("scale.py", LAUNCH, LAUNCH.replace("grid=", 'kernel="lib::twize", grid='))
    said = library.test(expect=1)
    assert 'has no kernel "lib::twize"' in said
    assert 'Did you mean "lib::twice"?' in said


def test_a_wrong_argument_names_its_parameter(library):
    library.edit("scale.py", LAUNCH, LAUNCH.replace("grid=", 'kernel="lib::twice", grid='))
    library.edit("scale.py", "np.int32(problem.n)", "np.int64(problem.n)")
    assert "parameter 3 (int n) takes a number of type int32" in library.test(expect=1)


def test_a_source_that_is_configured_by_macros(project):
    project.write(
        "scale.hip", KERNEL.replace("template <class Config> ", "").replace("Config::threads", "THREADS")
    )
    method = (
        "    def instance_flags(self, instance):\n        return [f\"-DTHREADS={instance['threads']}\"]\n\n"
    )
    project.edit("scale.py", "    def launch(", f"{method}    def launch(")
    project.edit("scale.py", "Launch(grid", 'Launch(kernel="scale", grid')
    project.test("--strict")
    project.edit("scale.py", "={instance['threads']}", "=128")
    project.test(expect=1)
    assert {row["instance"] for row in project.results() if row["status"] == "failed"} == {"scale_fp32_64"}


def strided(project, view, x_strides, columns=3):
    """x is that view of a 6 x 8 array, and y has two elements after each of its 2 rows of 3."""
    project.edit("scale.py", GIVE, f'return {{"x": np.arange(48, dtype="f4").reshape(6, 8){view}}}')
    project.edit(
        "scale.py", EXPECT, 'return {"y": Expected(np.pad(inputs["x"] * 2, ((0, 0), (0, 2)))[:, :3])}'
    )
    pointers = 'Pointer("x", strided=True), Pointer("y", strided=True)'
    args = f"[{pointers}, *{x_strides}, 5, {columns}]"
    project.edit("scale.py", LAUNCH, f'return Launch(kernel="lib::twice_2d", grid=2, block=64, args={args})')


@pytest.mark.parametrize(
    ("view", "strides"), [("[1:5:2, 2:5]", (16, 1)), ("[:3, :2].T", (1, 8)), ("[4:2:-1, 6:0:-2]", (-8, -2))]
)
def test_a_view_keeps_its_strides(library, device, view, strides):
    strided(library, view, strides)
    library.test(*device)


def test_the_gaps_of_an_output_must_stay_untouched(library, device):
    strided(library, "[:2, :3]", (8, 0), columns=4)
    assert "gap" in library.test(*device, expect=1)


def test_a_problem_too_large_for_the_machine_makes_the_run_incomplete(project):
    project.edit("scale.py", "Size(n=200)", "Size(n=2**40)")
    project.edit("scale.py", "np.int32(problem.n)", "problem.n")
    assert "too large for this machine" in project.test(expect=3)
    project.test(*project.known_faults({"check": "too-large", "problem": "n=10*"}), "--out", "known")
    large = [row for row in project.results() if row["status"] == "unsupported"]
    assert len(large) == 2
    assert "8.00 TiB" in large[0]["reason"]


def test_memory_that_linux_would_grant_is_refused_too(project, monkeypatch):
    monkeypatch.setattr("kernelmatrix._base.memory.free_host_memory", lambda: 200 << 20)
    project.edit("scale.py", "Size(n=200)", "Size(n=2**27)")
    project.test(expect=3)
    assert project.statuses() == {"passed": 2, "unsupported": 2}


def test_a_launch_that_hangs_costs_its_case_alone(project):
    project.edit("scale.py", LAUNCH, f"while problem.n == 200: pass\n        {LAUNCH}")
    project.edit("scale.py", "[64, 128]", "[64]")
    project.test_apart("--timeout", 1, expect=1)
    assert project.statuses() == {"passed": 1, "error": 1}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The library as its own build might leave it, for two targets."""
    folder = tmp_path_factory.mktemp("built")
    forms = {
        "library.o": ["-c", "-fPIC"],
        "library.hipfb": ["--cuda-device-only", "--offload-compress"],
        "library.so": ["-shared", "-fPIC", "-no-hip-rt"],
    }
    for name, options in forms.items():
        command = [*system_clang("gfx90a", "gfx942"), "-O2", *options, LIBRARY, "-o", folder / name]
        subprocess.run(command, check=True)
    return folder


def prebuilt(project, path, name):
    project.edit("scale.py", '    source = Path("scale.hip")\n', "")
    method = f"    def code_object(self, instance):\n        return CodeObject.from_file({str(path)!r}, {name!r})\n\n"
    project.edit("scale.py", "    def launch(", f"{method}    def launch(")
    project.edit("scale.py", 'block=instance["threads"]', "block=256")


@pytest.mark.parametrize("name", ["library.o", "library.hipfb", "library.so"])
def test_a_librarys_own_build(library, built, name):
    prebuilt(library, built / name, "lib::twice")
    library.edit("scale.py", LAUNCH.replace('instance["threads"]', "256"), THROUGH_A_WORKSPACE)
    library.test("--target", "gfx90a,gfx942")
    assert library.statuses() == {"passed": 4}


@pytest.mark.parametrize(
    "name",
    ["lib::twice(const float*, float*, int32_t)", "lib::twice(float const *, ...)", "_ZN3lib5twiceEPKfPfi"],
)
def test_a_kernel_in_a_file_is_named_as_people_write(library, built, name):
    prebuilt(library, built / "library.o", name)
    library.test()


@pytest.mark.parametrize(
    ("file", "name", "target", "words"),
    [
        ("library.so", "lib::bump<float, 4>", "gfx942", "lib::bump<float, 3>(float*, int)"),
        ("library.so", "lib::fill", "gfx942", "is overloaded"),
        ("library.so", "lib::twice", "gfx950", "gfx90a"),
        ("absent.so", "lib::twice", "gfx942", "No such file"),
        (LIBRARY, "lib::twice", "gfx942", "this is no code object"),
    ],
)
def test_a_file_that_lacks_the_kernel_says_what_it_has(library, built, file, name, target, words):
    prebuilt(library, built / file, name)
    assert words in library.test("--target", target, expect=1)


@pytest.mark.parametrize("example", ["nchw_pool/nchw_pool.py", "pool_backward/pool_backward.py"])
def test_the_examples_pass_on_each_amd_target(example):
    found = outcomes(ROOT / "examples" / example, target=["gfx90a", "gfx942", "gfx950"])
    assert len(found) >= 36
    assert {outcome.status for outcome in found.values()} == {"passed"}


@pytest.mark.parametrize(
    ("example", "old", "new", "check"),
    [
        ("nchw_pool", "isnan(value) || ", "", "wrong-y"),
        ("pool_backward", "atomicAdd(&dx[index[i]], dy[i])", "dx[index[i]] += dy[i]", "race"),
        ("pool_backward", "if (i < size) dx", "if (i < size - 1) dx", "un"),
    ],
)
def test_the_examples_catch_faults(tmp_path, example, old, new, check):
    shutil.copytree(ROOT / "examples" / example, tmp_path, dirs_exist_ok=True)
    source = tmp_path / f"{example}.hip"
    source.write_text(source.read_text().replace(old, new))
    assert any(check in finding.check for finding in findings(outcomes(tmp_path, dtype=["fp32"])))
