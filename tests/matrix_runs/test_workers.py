"""A large run sends its cases to the workers in bundles. A worker's death still costs one case."""

import pytest

from support.cli import results

MANY = """
import os, sys
Scale.problems = tuple(Size(n=n) for n in range(1, 1101))
launch = Scale.launch
def dying(self, instance, problem):
    if "kernelmatrix._suites.operations.worker" in sys.modules and (instance["threads"], problem.n) == (128, 701):
        if not Path("died").exists():
            Path("died").touch() if %s else None
            os._exit(1)
    return launch(self, instance, problem)
Scale.launch = dying
"""


@pytest.mark.parametrize(("once", "words"), [(False, "crashed"), (True, "Run alone, none did that again")])
def test_a_death_is_one_error_whether_or_not_it_comes_again(project, once, words):
    project.append(MANY % once)
    project.test_apart(expect=1)
    assert project.statuses() == {"passed": 2199, "error": 1}
    (lost,) = [row for row in results(project.folder / "out") if row["status"] == "error"]
    assert words in lost["reason"]
    assert once or lost["id"] == "scale_fp32_128@gfx942:n=701"
