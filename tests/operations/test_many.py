"""Several operations in one run, and the optional parts of one."""

import json
import re
import shlex

import pytest

from kernelmatrix import operation, pooling
from kernelmatrix._model.request import Request
from kernelmatrix._ops import load_operations
from support.cli import kernelmatrix
from support.project import KERNEL, OPERATION
from support.shared import ROOT


@pytest.fixture
def folder(project):
    """Two operations with a neighbour of the same name each, a config beside one, and a file that is neither."""
    for name, factor in (("double", 2), ("triple", 3)):
        text = OPERATION.replace("scale", name).replace("* 2", "* FACTOR")
        project.write(f"ops/{name}/{name}.py", f"from common import FACTOR\n{text}")
        project.write(f"ops/{name}/common.py", f"FACTOR = {factor}\n")
        project.write(f"ops/{name}/{name}.hip", KERNEL.replace("scale", name).replace("* 2", f"* {factor}"))
    project.edit("ops/double/double.py", 'name = "double"', 'name = "twice"')
    project.edit("ops/double/double.hip", "void double", "void twice")
    project.write("ops/triple/triple.json", '{"tile_config": {"threads": {"values": [256]}}}')
    project.write("ops/setup.py", "raise SystemExit('not an operation')")
    return project


def test_a_folder_gives_every_operation_with_the_config_beside_it(folder):
    said = folder.test_apart("--operation", "ops")
    assert {row["instance"] for row in folder.results()} == {
        *("scale_fp32_64", "scale_fp32_128", "twice_fp32_64", "twice_fp32_128", "triple_fp32_256")
    }
    assert folder.statuses() == {"passed": 10}
    assert "triple on gfx942: 1 combination" in said


def test_a_failure_repeats_with_its_own_operation(folder):
    folder.edit("ops/triple/triple.hip", "* 3", "* 4")
    folder.test("--operation", "ops", expect=1)
    failed = [row for row in folder.results() if row["status"] == "failed"]
    assert {row["instance"] for row in failed} == {"triple_fp32_256"}
    folder.run(*failed[0]["repro"].split()[1:], expect=1)


def test_they_share_one_plan_and_one_set_of_sessions(folder):
    assert len(json.loads(folder.run("list", "--operation", "ops", "--operation", "scale.py", "--json"))) == 5
    folder.write(
        "noxfile.py", "from kernelmatrix.nox import declare_sessions\ndeclare_sessions('--operation', 'ops')"
    )
    assert set(re.findall(r"test-gfx942\((.*?)\)", folder.nox("-l"))) == {"twice-fp32", "triple-fp32"}
    plan = json.loads(kernelmatrix("plan", "--operation", "ops", "--jobs", 2, cwd=folder.folder).stdout)
    for job in plan["jobs"]:
        folder.run(*shlex.split(job["command"])[1:])
    assert "6 passed" in folder.run(*shlex.split(plan["merge"])[1:])


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("ops/again.py", OPERATION.replace('"scale"', '"triple"'), 'both named "triple"'),
        ("ops/unbound.py", OPERATION.replace("operation = Scale()", ""), "unbound.py: no operation"),
        ("ops/broken.py", "def (", "broken.py: SyntaxError"),
    ],
)
def test_no_operation_of_a_folder_is_passed_over(folder, file, text, words):
    folder.write("ops/scale.hip", KERNEL)
    folder.write(file, text)
    assert words in folder.run("list", "--operation", "ops", expect=2)


def test_a_config_is_for_one_operation(folder):
    said = folder.run("list", "--operation", "ops", "--config", "ops/triple/triple.json", expect=2)
    assert "--config is about one operation, and there are 2" in said


def test_a_part_counts_only_for_an_operation_that_takes_it(project):
    method = (
        "    def instance_name(self, values):\n        return f\"s{values['threads']}\"\n\n    def launch("
    )
    project.edit("scale.py", "    def launch(", method)
    assert "scale_fp32_64" in project.run("list", "--operation", "scale.py")
    project.edit("scale.py", "Scale(Operation)", "Scale(Naming, Operation)")
    assert "s64" in project.run("list", "--operation", "scale.py").split()


def test_the_shipped_operations_use_only_the_public_interface():
    """They define no private name of a base, and the rest of the code reaches them through `_ops` alone."""
    public = [
        getattr(operation, name) for name in ("Operation", "Advice", "Naming", "Reading", "Sizes", "Dispatch")
    ]
    private = {name for base in public for name in vars(base) if re.match("_(?!_|abc|is_)", name)}
    shipped = load_operations(Request(operation=["pool", "smfmac", "gemm"])) + load_operations(
        Request(kernel="ck")
    )
    assert pooling.Pooling in type(shipped[0]).__mro__
    for each in shipped:
        own = [base for base in type(each).__mro__ if base.__module__.startswith("kernelmatrix._ops")]
        assert own
        assert not private & {name for base in own for name in vars(base)}
    for folder in ("pool", "smfmac", "gemm"):
        for path in (ROOT / "matrix/_ops" / folder).rglob("*.py"):
            assert not re.search(r"kernelmatrix\._(model|space|build|devices|checks)", path.read_text()), path
