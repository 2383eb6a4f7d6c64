"""The sessions. All share one environment, which is made on first use: only nox has to be installed."""

import runpy
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
environment = runpy.run_path(str(ROOT / "tools" / "environment.py"))["environment"]

PYTHON = environment()

runpy.run_path(str(ROOT / "matrix" / "nox.py"))["declare_sessions"](python=PYTHON)


@nox.session(venv_backend="none")
def tests(session: nox.Session) -> None:
    """The project's own tests. Options after -- go to pytest."""
    session.run(
        environment("test"), "-m", "pytest", *(session.posargs or ["-n", "auto", "--dist", "worksteal"])
    )


@nox.session(venv_backend="none", default=False)
def lint(session: nox.Session) -> None:
    """ruff, clang-format and strict mypy."""
    session.run(environment("lint"), "tools/lint.py")


@nox.session(default=False)
def oldest(session: nox.Session) -> None:
    """The main paths, on the lowest version of each dependency that pyproject.toml allows."""
    project = nox.project.load_toml("pyproject.toml")["project"]
    needs = [*project["dependencies"], *project["optional-dependencies"]["onnx"]]
    session.install(*(need.partition(",")[0].replace(">=", "==") for need in needs), "--editable", ".")
    tests = (
        "tests/nox/test_sessions.py::test_a_target_runs_each_cell_into_its_own_folder",
        "tests/nox/test_sessions.py::test_exit_statuses_come_through",
        "tests/matrix_runs/test_verdicts.py::test_a_changed_comparison_exits_1_with_a_command_that_repeats_it",
        "tests/matrix_runs/test_verdicts.py::test_an_instance_that_does_not_compile_is_named_and_its_batch_mates_run",
        "tests/selection/test_configs.py",
        "tests/reference/test_pooling_cases.py",
    )
    session.run("pytest", *tests, "-n", "2")


@nox.session(default=False)
@nox.parametrize("end", ["oldest", "newest"], ids=["oldest", "newest"])
def triton(session: nox.Session, end: str) -> None:
    """The pytest plugin, on each end of its range of PyTorch and Triton. Their CUDA builds take several GB."""
    torch, triton = {"oldest": ("2.8.*", "3.6.*"), "newest": ("2.14.*", "3.9.*")}[end]
    session.install(f"torch=={torch}", "--editable", ".")
    session.install(f"triton=={triton}")  # by itself, as PyTorch pins another
    session.run("pytest", "tests/pytest_plugin")


@nox.session(venv_backend="none", default=False)
def asan(session: nox.Session) -> None:
    """The emulator's tests, with the emulator under ASan and UBSan. Options after -- go to pytest."""
    session.run(PYTHON, "tools/asan.py", *session.posargs)


@nox.session(venv_backend="none", default=False)
def mutants(session: nox.Session) -> None:
    """Plant faults in the kernel, and see the default matrix kill each."""
    session.run(PYTHON, "tests/mutants/run.py", *session.posargs)
