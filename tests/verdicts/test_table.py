"""One table of faulty kernels and their right twins gives the same findings through every way in."""

import json
import shutil
from functools import cache
from pathlib import Path

import pytest
from pytest_plugin.running import plain_pytest

from support.cli import kernelmatrix, results
from support.programs import built, hipcc

HERE = Path(__file__).parent
#: By row: what fails by default, what only warns then, and what --strict alone finds.
TABLE = {
    "overrun": ({"out-of-bounds"}, set(), set()),
    "lds_race": ({"lds-race"}, set(), set()),
    "global_race": ({"global-race"}, set(), set()),
    "uninitialised": ({"uninitialised"}, set(), set()),
    "trap": ({"trap"}, set(), set()),
    "two_faults": ({"lds-race", "global-race"}, set(), set()),
    "waits_for_next": ({"endless-loop"}, set(), set()),
    "waits_for_previous": (set(), set(), {"endless-loop"}),
    "same_value": (set(), {"same-value"}, set()),
    "warning_and_fault": ({"global-race"}, {"same-value"}, set()),
}
KERNELS = [f"{row}_{twin}" for row in TABLE for twin in ("faulty", "right")]

OPERATION = """
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from kernelmatrix.operation import *
from kernelmatrix.reference import Expected

@dataclass(frozen=True, kw_only=True)
class Size(Problem):
    n: int

class Table(Operation):
    name, source, problems = "table", Path("table.hip"), (Size(n=1024),)
    axes = (Axis("dtype", ["fp32"]), Axis("kernel", %r))

    def make_inputs(self, name, instance, problem, seed):
        return {"y": np.zeros(1024, "f4")}

    def launch(self, instance, problem):
        return Launch(kernel=instance["kernel"], grid=400, block=128, args=[Pointer("y")])

    def reference(self, instance, problem, inputs):
        at = np.arange(1024, dtype="f4")
        return {"y": Expected(at, np.where(at < 128, 0, 1e9))}

operation = Table()
"""
TESTS = """
import kernelmatrix, numpy as np, pytest
module = kernelmatrix.compile("table.hip")

@pytest.mark.parametrize("kernel", %r)
def test_it(kernel):
    module[kernel][400, 128](y := np.zeros(1024, "f4"))
    assert y[:128].tolist() == list(range(128))
"""


@cache
def program():
    sources = HERE / "table_program.hip", HERE / "table.hip"
    flags = "-O3", "-w", "-gline-tables-only"
    return built("table", [*hipcc("gfx942"), *flags, sources[0]], sources)


def matrix(folder, kernels, options, expect):
    (folder / "table.py").write_text(OPERATION % kernels)
    own = "--operation", "table.py", "--device", "emulator", "-j1", "--out", "out"
    kernelmatrix("test", *own, *options, cwd=folder, expect=expect)
    return {row["instance"].removeprefix("table_fp32_"): row for row in results(folder / "out")}


def run(folder, kernels, options, expect):
    """Of several, each has an exit status of its own, which has to agree with its result."""
    rows = {}
    for kernel in kernels:
        done = kernelmatrix(
            "run", "--out", kernel, *options, "--", program(), kernel, cwd=folder, expect=None
        )
        (rows[kernel],) = results(folder / kernel)
        assert done.returncode == (expect if len(kernels) == 1 else rows[kernel]["status"] == "failed"), (
            done.stderr
        )
    return rows


def ctest(folder, kernels, options, expect):
    (folder / "CTestTestfile.cmake").write_text(
        "".join(f'add_test({k} "{program()}" {k})\n' for k in kernels)
    )
    kernelmatrix("test", "--ctest", ".", "--out", "out", *options, cwd=folder, expect=expect)
    return {row["instance"]: row for row in results(folder / "out")}


def under_pytest(folder, kernels, options, expect):
    (folder / "test_table.py").write_text(TESTS % kernels)
    plain_pytest(folder, *(option.replace("--", "--km-") for option in options), expect=expect)
    return {row["problem"].strip("[]"): row for row in results(folder / "out")}


every_way = pytest.mark.parametrize("way", [matrix, run, ctest, under_pytest])


@pytest.fixture
def folder(tmp_path):
    shutil.copy(HERE / "table.hip", tmp_path)
    return tmp_path


def checks(row, key):
    return {finding["check"] for finding in row.get(key, ())}


def line_of(text):
    (number,) = (n for n, line in enumerate((HERE / "table.hip").read_text().splitlines(), 1) if text in line)
    return f"table.hip:{number}"


@every_way
@pytest.mark.parametrize("strict", [False, True], ids=["default", "strict"])
def test_each_row_gives_its_findings_and_its_twin_none(way, strict, folder):
    rows = way(folder, KERNELS, ["--strict"] * strict, 1)
    wanted = {f"{row}_right": ("passed", set(), set()) for row in TABLE}
    for row, (faults, warnings, more) in TABLE.items():
        faults, warnings = (faults | warnings | more, set()) if strict else (faults, warnings)
        wanted[f"{row}_faulty"] = "failed" if faults else "passed", faults, warnings
    assert {
        k: (row["status"], checks(row, "findings"), checks(row, "warnings")) for k, row in rows.items()
    } == wanted
    assert {row["device"] for row in rows.values()} == {"emulator"}

    (finding,) = rows["overrun_faulty"]["findings"]
    assert (finding["kernel"], finding["workgroup"], finding["lane"]) == (
        "overrun_faulty(float*)",
        [0, 0, 0],
        0,
    )
    assert finding["place"].endswith(line_of("1024 : 1023"))
    entry = json.loads(finding["reason"].rpartition("to accept it: ")[2])
    assert entry == {"check": "out-of-bounds", "source": line_of("1024 : 1023"), "reason": "..."}


@every_way
def test_an_entry_accepts_its_own_line_or_kernel_and_nothing_else(way, folder):
    entries = [
        {"check": "lds-race", "source": line_of("= threadIdx.x + 1")},
        {"source": line_of("1024 : 1023")},
        {"kernel": "uninitialised_*"},
    ]
    (folder / "known.json").write_text(
        json.dumps({"faults": [each | {"reason": "theirs"} for each in entries]})
    )
    kernels = [f"{row}_faulty" for row in ("overrun", "lds_race", "uninitialised", "two_faults")]
    rows = way(folder, kernels, ["--known-faults", "known.json"], 1)
    assert [rows[kernel]["status"] for kernel in kernels] == ["xfailed", "xfailed", "xfailed", "failed"]
    assert checks(rows["lds_race_faulty"], "findings") == {"lds-race"}
    known = {finding["check"]: finding.get("known") for finding in rows["two_faults_faulty"]["findings"]}
    assert known == {"lds-race": "theirs", "global-race": None}


@pytest.mark.parametrize("way", [matrix, under_pytest])
def test_after_an_accepted_overrun_the_values_are_still_checked(way, folder):
    source = folder / "table.hip"
    source.write_text(source.read_text().replace("y[threadIdx.x] = threadIdx.x;", "y[threadIdx.x] = 5;"))
    (folder / "known.json").write_text('{"faults": [{"source": "table.hip:*", "reason": "theirs"}]}')
    (row,) = way(folder, ["overrun_faulty"], ["--known-faults", "known.json"], 1).values()
    assert [each["check"] for each in row["findings"] if "known" not in each] in (
        ["wrong-y"],
        ["test-failed"],
    )


@every_way
@pytest.mark.parametrize(
    ("entry", "status"),
    [
        ({"kernel": "overrun_right"}, 1),
        ({"source": line_of("1024 : 1023")}, 1),
        ({"source": "other.hpp:8"}, 0),
    ],
)
def test_an_entry_is_stale_only_if_its_code_ran_without_the_fault(way, entry, status, folder):
    (folder / "known.json").write_text(json.dumps({"faults": [entry | {"reason": "mended"}]}))
    (row,) = way(folder, ["overrun_right"], ["--known-faults", "known.json"], status).values()
    assert row["status"] == "passed"


@every_way
def test_without_sanitizers_only_the_bounds_hold(way, folder):
    rows = way(folder, ["overrun_faulty", "global_race_faulty"], ["--no-sanitize"], 1)
    assert {k: row["status"] for k, row in rows.items()} == {
        "overrun_faulty": "failed",
        "global_race_faulty": "passed",
    }


@every_way
def test_a_case_past_its_budget_is_too_large_and_no_pass(folder, way):
    [row] = way(folder, ["overrun_right"], ["--budget=100"], 3).values()
    assert (row["status"], row["too_large"]) == ("unsupported", True) and "budget 100" in row["reason"]
