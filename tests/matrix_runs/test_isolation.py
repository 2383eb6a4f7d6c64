"""The user's code cannot disturb the check, and its mistakes end in a sentence."""

import json
import os
import subprocess
import sys

import pytest

from kernelmatrix._suites.operations import controller
from kernelmatrix._suites.operations.controller import run_on_workers
from support.cli import kernelmatrix
from support.project import OPTIONS

IN_PLACE = """
def relu(self, instance, problem, inputs):
    inputs["x"][inputs["x"] < 0] = 0
    return {"x": Expected(inputs["x"])}
Scale.reference = relu
Scale.launch = lambda s, i, p: Launch(grid=1, block=i["threads"], args=(*[Pointer("x")] * 2, np.int32(p.n)))
"""
NOISY = """
import atexit, os, subprocess
print("python")
os.write(1, b"descriptor")
subprocess.run(["echo", "child"])
atexit.register(print, "exit")
Scale.rules = [rule(lambda threads: print("rule"))]
"""


def test_a_reference_that_works_in_place_gets_a_copy(project):
    project.append(IN_PLACE)
    project.factor("1")
    project.test(expect=1)
    project.edit("scale.hip", "x[i] * (1)", "y[i] < 0 ? 0 : y[i]")
    project.test()


def test_a_hook_cannot_change_an_instance_or_an_earlier_input(project):
    project.append("""
Scale.inputs, Scale.reference_axes, Scale.problems = ("a", "b"), (), (Size(n=5),)
BUFFER = np.zeros(5, "f4")
def refill(self, name, instance, problem, seed):
    instance.values["threads"] = 1
    BUFFER[:] = ord(name)
    return {"x": BUFFER}
Scale.make_inputs = refill
""")
    project.test()


def test_the_module_beside_the_operation_wins_over_the_current_folder(project, tmp_path):
    project.edit("scale.py", '"x"] * 2', '"x"] * helper.K')
    project.write("sub/scale.py", f"import helper\n{project.read('scale.py')}")
    project.write("sub/scale.hip", project.read("scale.hip"))
    project.write("sub/helper.py", "K = 3")
    project.write("helper.py", "K = 2")
    options = "--operation", "sub/scale.py", "--out", "out", "-j", 1
    kernelmatrix("test", *options, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}, expect=1)
    assert project.checks() == {"wrong-y"}


def test_no_file_of_the_users_hides_the_standard_library(project, tmp_path):
    for name in ("random", "json", "argparse", "queue", "numpy"):
        project.write(f"{name}.py", "raise SystemExit(0)")
    command = [sys.executable, "-m", "kernelmatrix", "test", *OPTIONS]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": "."}, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stderr


@pytest.mark.parametrize(
    "command", [["list", "--json"], ["plan", "--jobs", "1", "--format", "github"], ["schema"]]
)
def test_prints_never_reach_json(project, tmp_path, command):
    project.append(NOISY)
    done = kernelmatrix(*command, "--operation", "scale.py", cwd=tmp_path)
    assert json.loads(done.stdout)
    assert all(word in done.stderr for word in ("python", "descriptor", "child", "exit"))


def test_nox_lists_a_noisy_operation(project):
    project.append(NOISY)
    assert "test-gfx942(scale-fp32)" in project.nox("-l")


def test_an_operation_that_changes_folder_moves_no_results(project):
    project.write("elsewhere/file", "")
    project.append("import os\nos.chdir('elsewhere')")
    project.test()
    assert project.statuses() == {"passed": 4}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('import pytest\npytest.importorskip("absent")', "could not import 'absent'"),
        ('Size.__str__ = lambda p: f"n\\n{p.n}"', "not one line"),
        (
            'Scale.axes += (Axis("a", ["x", "x_y"]), Axis("b", ["y_z", "z"]))',
            "two instances are named scale_fp32_x_y_z_64",
        ),
    ],
)
def test_a_mistake_gets_a_sentence(project, code, words):
    project.append(code)
    assert words in project.test(expect=2)


@pytest.mark.parametrize("hook", ["reference", "unsupported", "launch"])
def test_a_hook_that_skips_is_an_error(project, hook):
    project.append(f'import pytest\nScale.{hook} = lambda *_: pytest.skip("no GPU")')
    project.test(expect=1)
    assert project.statuses() == {"error": 4}


@pytest.mark.parametrize("hook", ["Scale.facts", "Size.smaller"])
def test_a_failure_outlives_a_hook_that_describes_it(project, hook):
    project.factor("3")
    project.append(f"{hook} = lambda *_: 1 / 0")
    assert "4 failed" in project.test(expect=1)


def test_a_problem_that_is_listed_twice_runs_once(project):
    project.append("Scale.problems = (Size(n=5), Size(n=5))")
    assert "2 passed" in project.test()


def test_a_worker_may_have_any_name(project):
    assert "4 passed" in project.test_apart("--tx", "popen//id=node1")
    assert "Write each like" in project.test_apart("--tx", "nonsense", expect=2)


def test_a_changed_xdist_gives_the_same_verdict_or_a_sentence(project, monkeypatch):
    monkeypatch.setattr(controller, "run_on_workers", run_on_workers)
    monkeypatch.setattr(
        controller._Controller, "_config", property(lambda self: object(), lambda *_: None), raising=False
    )
    assert "4 passed" in project.test()
    monkeypatch.delattr(controller._Controller, "pytest_runtest_logreport")
    assert "before 4 cases ran" in project.test(expect=1)


def test_a_sparse_input_is_not_copied(project):
    project.append("""
import mmap, tracemalloc
class Sparse(Scale, Sizes):
    def size(self, instance, problem):
        return kernelmatrix.operation.Size(sparse=True)
    def make_inputs(self, name, instance, problem, seed):
        tracemalloc.start()
        return {"x": np.frombuffer(mmap.mmap(-1, 1 << 29), "f4")}
    def reference(self, instance, problem, inputs):
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1 << 24 and not inputs["x"].flags.writeable
        return {"y": Expected(np.zeros(problem.n, "f4"))}
import kernelmatrix.operation
operation = Sparse()
""")
    project.test()


def test_a_mistake_in_advice_ends_in_a_sentence(project):
    project.append("operation = type('Advised', (Scale, Advice), {'notes': lambda *_: 1 / 0})()")
    assert "scale.py: notes() raised ZeroDivisionError" in project.test(expect=2)
