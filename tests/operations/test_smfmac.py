import json
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from kernelmatrix import reference
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._ops.smfmac.problem import SparseProblem
from support.cli import SMOKE, kernelmatrix, results
from support.operations import edited, findings, outcomes

KERNEL = Path("kernels/smfmac/smfmac.hip")
NAMES = [f"smfmac_{dtype}_{shape}" for dtype in ("fp16", "bf16") for shape in ("16x16x32", "32x32x16")]
SWMMAC_NAMES = NAMES[::2]


def test_the_four_instances_pass_on_both_targets(tmp_path):
    kernelmatrix("test", "--operation", "smfmac", "--target", "gfx942,gfx950", "-j", 1, cwd=tmp_path)
    rows = results(tmp_path / "kernelmatrix-results")
    assert {(row["instance"], row["target"], row["status"]) for row in rows} == {
        (name, target, "passed") for name in NAMES for target in ("gfx942", "gfx950")
    }


@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
@pytest.mark.parametrize("name", NAMES)
def test_the_code_issues_the_instruction_with_each_index_byte(cli, name, target):
    _, dtype, shape = name.split("_")
    issued = re.findall(r"(v_smfmac\w+) .*?(?:abid:(\d))?$", cli("explain", f"{name}@{target}"), re.MULTILINE)
    instruction = f"v_smfmac_f32_{shape}_{dtype.replace('fp', 'f')}"
    assert set(issued) == {(instruction, abid) for abid in ("", "1", "2", "3")}


@pytest.mark.parametrize(("flags", "keys"), [([], ["", "1"]), (["-mwavefrontsize64"], ["", "1", "2", "3"])])
def test_gfx1201_passes_on_swmmac_with_each_index_key(cli, flags, keys):
    found = outcomes("smfmac", target=["gfx1201"], cflag=flags)
    assert {(case.instance.name, outcome.status) for case, outcome in found.items()} == {
        (name, "passed") for name in SWMMAC_NAMES
    }
    code = cli("explain", "smfmac_bf16_16x16x32@gfx1201", *(f"--cflag={flag}" for flag in flags))
    assert re.findall(r"v_swmmac_f32_16x16x32_bf16 .*?(?:index_key:(\d))?$", code, re.MULTILINE) == keys


@pytest.mark.parametrize(
    "fault",
    [
        ("kept.first | kept.second << 2", "kept.second | kept.first << 2"),
        ("indices >> 8 * runs * Step", "indices"),
        ("8 * (g % 2) + 4 * (g / 2) + r", "8 * (r / 4) + 4 * g + r % 4"),  # CDNA's rows
    ],
)
def test_swmmac_fails_with(fault, tmp_path):
    kernel = str(edited(KERNEL, tmp_path, *fault))
    found = outcomes("smfmac", kernel=kernel, inputs=["exact"], target=["gfx1201"], dtype=["fp16"])
    assert {finding.check for finding in findings(found)} == {"wrong-d"}


FAULTS = {
    "a swapped index": ("kept.first | kept.second << 2", "kept.second | kept.first << 2"),
    "a transposed B": ("b(at, column)", "b(column, at)"),
    "a wrong lane": ("{b, k, n}, top + p,", "{b, k, n}, top + (p ^ 1),"),
    "a wrong index byte": ("issue<3>", "issue<2>"),
    "a dropped accumulator": ("Matrix<float>{c, m, n}(result_row(r), left + p)", "0"),
    "no loop over K": ("start < k;", "start < 1;"),
    "a kept negative zero": ("(group[at] & 0x7fff) == 0", "group[at] == 0"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_every_instance_fails_with(fault, tmp_path):
    found = outcomes("smfmac", kernel=str(edited(KERNEL, tmp_path, *FAULTS[fault])), inputs=["exact"])
    assert {case.instance.name for case, outcome in found.items() if outcome.findings} == set(NAMES)
    assert {finding.check for finding in findings(found)} == {"wrong-d"}


def test_the_cases_put_each_pattern_at_each_position_and_the_exact_check_is_exact():
    selection = select(Request(operation=["smfmac"]))
    for instance in selection.instances:
        seen, operation = np.zeros((32, 32, 16), bool), instance.operation
        for case in selection.cases(instance):
            inputs = operation.make_inputs("exact", instance, case.problem, 42)
            assert inputs["c"].all()
            assert not operation.reference(instance, case.problem, inputs)["d"].tolerance.any()
            codes = (inputs["a"][:32, :128] != 0).reshape(-1, min(case.problem.k // 4, 32), 4) @ [1, 2, 4, 8]
            seen[(*np.indices(codes.shape), codes)] = True
        allowed = [sum(kept) for count in (0, 1, 2) for kept in combinations((1, 2, 4, 8), count)]
        assert len(allowed) == 11
        assert seen[..., allowed].all()


@pytest.mark.parametrize("target", ["gfx90a", "gfx1100", "sm90"])
def test_a_target_without_the_instruction_is_rejected_with_the_reason(cli, tmp_path, target):
    printed = cli("test", "--operation", "smfmac", "--target", target, "--out", tmp_path, expect=3)
    assert f"{target} has no v_smfmac instruction" in printed


def test_the_default_matrix_holds_it_and_a_pooling_config_does_not(cli):
    def listed(*options):
        return [row["name"] for row in json.loads(cli("list", "--json", *options)) if "smfmac" in row["name"]]

    assert listed() == listed("--target", "gfx950") == NAMES
    assert listed("--config", SMOKE) == listed("--target", "gfx90a") == []
    assert listed("--target", "gfx1201") == SWMMAC_NAMES
    assert "only v_smfmac has the shape 32x32x16" in cli("explain", "smfmac_fp16_32x32x16@gfx1201")


def test_a_dense_group_is_refused_with_its_row_and_group(cli):
    problem = "m=16,n=16,k=32,mask=1100.0011/1010.0111"
    assert "row 1, group 1 (columns 4 to 7) has 3" in cli(
        "test", "--operation", "smfmac", "--problem", problem, expect=2
    )
    a = np.zeros((4, 16))
    a[2, 8:11] = 1, np.nan, -1
    a[3, :4] = 1
    with pytest.raises(ValueError, match=r"row 2, group 2 \(columns 8 to 11\) has 3 .* 2 groups"):
        reference.smfmac(a, np.ones((16, 3)))


def test_the_reference_is_the_dense_product():
    a, b = [[0, 2, -0.0, 3], [0, 0, 0, 0]], [[1, 10], [2, 20], [3, 30], [4, 40]]
    assert reference.smfmac(a, b, [[1, 1], [5, 6]]).tolist() == [[17, 161], [5, 6]]
    with pytest.raises(ValueError, match=r"not \[2, 4\] and \[2, 4\]"):
        reference.smfmac(a, a)


@pytest.mark.parametrize("text", ["m=1,n=2,k=8", "m=3,n=2,k=8,mask=1100.0001/0000.0110"])
def test_a_problem_parses_back(text):
    assert str(SparseProblem.parse(text)) == text
    assert SparseProblem.parse(f" {text.upper().replace(',', ' , ')} ") == SparseProblem.parse(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("m=1,n=1,k=6", "multiple of 4"),
        ("m=0,n=1,k=4", "m is 0"),
        ("m=1,n=1", "lacks one"),
        ("m=1,n=1,k=4,mask=110", "four bits"),
        ("m=1,n=1,k=4,mask=1100/0011.0011", "differ in length"),
        ("m=1,n=1,k=4,mask=1100,mask=1100", "unknown key"),
    ],
)
def test_a_bad_problem_is_named(text, words):
    with pytest.raises(ValueError, match=words):
        SparseProblem.parse(text)
