"""What an operation in a user's file gets, shown on the softmax example."""

import json
import shlex
from pathlib import Path

import jsonschema
import pytest

from support.cli import kernelmatrix, results
from support.operations import edited, findings, outcomes
from support.shared import ROOT

OPERATION = Path("examples/softmax/softmax.py")
KERNEL = OPERATION.with_suffix(".hip")
CONFIG = ROOT / OPERATION.with_suffix(".json")
EXAMPLE = "--operation", ROOT / OPERATION


def test_the_example_passes_in_each_dtype_on_each_amd_target():
    found = outcomes(ROOT / OPERATION, target=["gfx90a", "gfx942", "gfx950"], dtype=["fp16", "fp32"])
    assert len(found) == 60
    assert all(outcome.launches == 3 and not outcome.findings for outcome in found.values())


def test_a_config_is_gated_and_checked_against_the_operations_own_schema(cli, tmp_path):
    rejected = json.loads(cli("list", *EXAMPLE, "--config", CONFIG, "--rejected", "--json"))
    assert {row["name"] for row in rejected} == {"softmax_fp16_32", "softmax_fp32_32"}
    assert "32 threads are not whole waves of 64" in rejected[0]["reasons"][0]
    jsonschema.validate(json.loads(CONFIG.read_text()), json.loads(cli("schema", *EXAMPLE)))
    typo = tmp_path / "typo.json"
    typo.write_text(CONFIG.read_text().replace("threads", "thraeds"))
    assert 'Did you mean "threads"?' in cli("list", *EXAMPLE, "--config", typo, expect=2)


def test_a_failure_is_grouped_shrunk_and_repeatable(tmp_path):
    edited(KERNEL, tmp_path, "i < cols; i += Config::threads) sum", "i < cols; i += cols) sum")
    printed = kernelmatrix("test", "--operation", "softmax.py", "-j", 1, cwd=tmp_path, expect=1).stdout
    assert "more columns than threads" in printed
    assert "smallest: rows=1,cols=65" in printed or "smallest: rows=1,cols=257" in printed
    row = next(row for row in results(tmp_path / "kernelmatrix-results") if row["status"] == "failed")
    kernelmatrix(*shlex.split(row["repro"])[1:], "-j", 1, cwd=tmp_path, expect=1)
    assert [again["reason"] for again in results(tmp_path / "kernelmatrix-repro")] == [row["reason"]]


@pytest.mark.parametrize(
    ("old", "new", "check", "name"),
    [
        (
            "i < cols; i += Config::threads) top",
            "i <= cols; i += Config::threads) top",
            "out-of-bounds",
            "uniform",
        ),
        ("__syncthreads();", "", "lds-race", "uniform"),
        (" - top)", ")", "wrong-y", "large"),
    ],
)
def test_a_fault_in_the_kernel_is_caught(tmp_path, old, new, check, name):
    edited(KERNEL, tmp_path, old, new)
    found = findings(outcomes(tmp_path / OPERATION.name, only=["softmax_fp32_256"], no_derived=True))
    assert (found[0].check, found[0].input) == (check, name)


def test_a_struct_argument_an_output_in_place_and_a_workspace():
    found = outcomes(Path(__file__).with_name("total.py"))
    assert [outcome.status for outcome in found.values()] == ["passed", "unsupported"] * 2


def test_the_file_finds_its_neighbours_from_any_folder(tmp_path):
    operation = edited(OPERATION, tmp_path, "    rules =", '    flags = ["-Iheaders"]\n    rules =')
    operation.write_text(f"import softmax_neighbour\n{operation.read_text()}")
    (tmp_path / "softmax_neighbour.py").touch()
    (tmp_path / "headers").mkdir()
    (tmp_path / KERNEL.name).rename(tmp_path / "headers/body.hpp")
    (tmp_path / KERNEL.name).write_text("#include <body.hpp>\n")
    assert not findings(outcomes(operation, only=["softmax_fp16_64"]))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("operation = Softmax()", "operation = Softmax", "End the file with"),
        ("import numpy as np", "import nmupy", "No module named 'nmupy' (at softmax.py:"),
        ("class Softmax(", "class Softmax((", "SyntaxError"),
        ("def launch(", "def lanuch(", "abstract method"),
        ('name = "softmax"', 'name = "soft-max"', "cannot be a name in C++"),
        ('source = Path("softmax.hip")', "", "needs a kernel"),
        ('Axis("dtype"', 'Axis("type"', 'needs an axis named "dtype"'),
        ('["fp16", "fp32"], choices', '["fp16", "fp64"], choices', "'fp64' on the axis"),
        ("[64, 256]", "[64, 0.5]", "all int, all bool or all str"),
        ("[64, 256]", '["Row"]', "would be read in lower case"),
        ("[64, 256]", "64", "needs a list of values"),
        ("[64, 256]", "[64, 64]", "64 twice"),
        ("@rule\n", "", "functions marked @rule"),
        ("(whole_waves,)", "(whole_waves)", "functions marked @rule"),
        ("whole_waves(threads: int", "whole_waves(thread: int", 'Did you mean "threads"?'),
        (
            "threads % target.wave or",
            "threads % target.lanes or",
            "the rule whole-waves raised AttributeError",
        ),
        ("    return None", "    return True", "must return its reason"),
        ('("uniform", "large", "masked")', '("uniform")', "a list of names for `inputs`"),
        ("cols=1000", "cols=1e3", "does not parse back"),
        (
            'threads = instance["threads"]',
            'threads = instance["thread"]',
            "derived_problems() raised KeyError",
        ),
        ("[Rows(rows=2, cols=cols) for", "[(2, cols) for", "must return a list of Problem"),
    ],
)
def test_a_mistake_in_the_declaration_gets_a_sentence(cli, tmp_path, old, new, words):
    operation = edited(OPERATION, tmp_path, old, new)
    printed = cli("test", "--operation", operation, "--out", tmp_path / "out", expect=2)
    assert f"kernelmatrix: {operation}: " in printed
    assert words in printed


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("np.int32(problem.cols)", "str(problem.cols)", "as args[2]. Pass a number"),
        ("grid=problem.rows", "grid=problem.rows / 1", "gave grid=4.0"),
        ('Pointer("y")', 'Pointer("out")', "'out', which is neither"),
        ('return {"x": round_to(x, instance.number_format)}', "return x", "a dict of NumPy arrays"),
        ('{"y": Expected(y, places', '{"y": (y, places', "a dict of Expected"),
        ('x = inputs["x"]', 'x = inputs["a"]', "reference() raised KeyError: 'a' (at softmax.py:"),
    ],
)
def test_a_mistake_in_a_case_is_its_error(tmp_path, old, new, words):
    found = outcomes(edited(OPERATION, tmp_path, old, new), only=["softmax_fp16_64"], no_derived=True)
    assert [outcome.status for outcome in found.values()] == ["error"]
    assert words in findings(found)[0].reason
