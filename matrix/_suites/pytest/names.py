"""An instance is a test function. Its cases are its sets of parameters, and their autotuned configs."""

from kernelmatrix._model.findings import PROGRAM_PROBLEM
from kernelmatrix._model.results import Planned, instance_name

#: The test that stands for a conftest.py, a module's import, and whatever outlasts the last test.
OUTSIDE = "(outside any test)"


def case_of_test(test: str, target: str) -> Planned:
    """`test` is pytest's id."""
    file, colons, name = test.partition("::")
    function, bracket, parameters = name.partition("[")
    problem = _one_line(bracket + parameters) or PROGRAM_PROBLEM
    return Planned(instance_name(f"{file}{colons}{function}"), target, problem)


def case_of_config(test: Planned, config: str) -> Planned:
    problem = config if test.problem == PROGRAM_PROBLEM else f"{test.problem} {config}"
    return test._replace(problem=_one_line(problem), derived=True)


def _one_line(text: str) -> str:
    return "@".join(map(instance_name, text.split("@")))
