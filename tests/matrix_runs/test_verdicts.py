"""Green means that the machine code ran and agreed with the reference; red says where to look."""

import json
import re
import shlex
import shutil

import pytest

from kernelmatrix._build.builder import build_one
from kernelmatrix._device.context import Context
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._suites.operations.check import Checker
from support.cdna import disassemble, opcodes
from support.cli import MAX, SMOKE, kernelmatrix, patched_kernel, results, verdicts
from support.shared import shared_folder

PROPAGATE = "!(is_max ? tap < value : tap > value)"


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950"])
def test_the_smoke_config_passes_and_says_where_it_ran(tmp_path, target):
    printed = kernelmatrix("test", "--config", SMOKE, "--target", target, "-j", 1, cwd=tmp_path).stdout
    assert f"pool on {target}: 8 combinations, 2 rejected, 6 instances" in printed
    assert "2 rejected by index-needs-max" in printed
    assert "cases: 24 passed; ran on the emulator" in printed
    assert "\x1b" not in printed
    rows = results(tmp_path / "kernelmatrix-results")
    assert {(row["status"], row["device"], row["target"]) for row in rows} == {("passed", "emulator", target)}
    assert all(row["id"].startswith(row["instance"]) for row in rows)
    assert sum(not row["derived"] for row in rows) == 24 < len(rows)
    assert {name for row in rows for name in row["inputs"]} >= {"uniform", "mixed", "nan", "inf", "denormal"}
    assert json.loads((tmp_path / "kernelmatrix-results/run.json").read_bytes())["format_version"] == 1


@pytest.mark.parametrize(("name", "cases"), [("simple_test_config", 6), ("default_config", 8)])
def test_cks_small_configs_run_unchanged(tmp_path, name, cases):
    config = shared_folder("ck") / f"{name}.json"
    assert (
        f"\ncases: {cases} passed" in kernelmatrix("test", "--config", config, "-j", 1, cwd=tmp_path).stdout
    )


def test_a_changed_comparison_exits_1_with_a_command_that_repeats_it(tmp_path):
    kernel = patched_kernel(
        tmp_path / "it's mine", "reduce.hpp", PROPAGATE, "!(is_max ? tap > value : tap > value)"
    )
    printed = kernelmatrix(
        "test", "--config", SMOKE, "--kernel", kernel, "-j", 1, cwd=tmp_path, expect=1
    ).stdout
    before = results(tmp_path / "kernelmatrix-results")
    failed = [row for row in before if row["status"] == "failed"]
    assert {row["instance"].split("_")[3] for row in failed} == {"max"}
    assert re.fullmatch(
        r"[\d,]+ of [\d,]+ elements of y differ; the first, at \[.*\]: got .*, expected .*",
        failed[0]["reason"],
    )
    assert re.search(
        r"FAILED \d+ cases of 4 instances: wrong-y on .*uniform.*; all \d+ have reduce_op=max", printed
    )
    assert "its window:" in printed
    kernelmatrix(*shlex.split(failed[0]["repro"])[1:], cwd=tmp_path, expect=1)
    (again,) = results(tmp_path / "kernelmatrix-repro")
    assert (again["id"], again["input"], again["reason"]) == tuple(
        failed[0][key] for key in ("id", "input", "reason")
    )
    assert results(tmp_path / "kernelmatrix-results") == before


def test_failures_are_grouped_by_their_cause_and_shrunk(tmp_path):
    kernel = patched_kernel(
        tmp_path,
        "plain.hpp",
        "unsigned(args.channels) % Width | ",
        "(Width != 4 && args.channels % Width) | ",
    )
    printed = kernelmatrix(
        "test", "--config", SMOKE, "--kernel", kernel, "-j", 1, cwd=tmp_path, expect=1
    ).stdout
    headlines = [line for line in printed.splitlines() if line.startswith("FAILED")]
    assert headlines
    assert all("thread_tile_m=4" in line and "C not a multiple of 4" in line for line in headlines)
    smallest = re.search(r"smallest: (\S+)\n.*?repeat: kernelmatrix ([^\n]*)", printed, re.DOTALL)
    assert smallest[1] == "n1_c1_i1x1_k1x1"
    kernelmatrix(*shlex.split(smallest[2]), cwd=tmp_path, expect=1)


def test_a_flipped_instruction_in_the_code_object_changes_the_result():
    selection = select(Request(only=["pool_fp32_2d_avg_noidx_nan_128x1_2x1_64x1_1x1"], no_derived=True))
    case = selection.cases(selection.instances[0])[1]
    (code,), device = build_one(case.instance).kernels, Context("gfx942")
    assert Checker(1).check(case, [code], device).status == "passed"
    numbers = {name: number for encoding, number, name in opcodes("gfx942") if encoding == "VOP2"}
    image = bytearray(code.image)
    start, text = text_section(code.image)
    for offset, _, line in disassemble(text, "gfx942"):
        if line.startswith("v_add_f32_e32"):
            image[start + offset + 3] ^= (numbers["v_add_f32"] ^ numbers["v_sub_f32"]) << 1
    outcome = Checker(1).check(case, [code._replace(image=bytes(image))], device)
    assert (outcome.status, outcome.findings[0].check) == ("failed", "wrong-y")


def text_section(image):
    from io import BytesIO

    from elftools.elf.elffile import ELFFile

    section = ELFFile(BytesIO(image)).get_section_by_name(".text")
    return section["sh_offset"], section.data()


def test_an_instance_that_does_not_compile_is_named_and_its_batch_mates_run(tmp_path):
    refusal = (
        'static_assert(!Config::output_index || Config::block_n > 1, "not this one"); km::pooling::plain'
    )
    kernel = patched_kernel(tmp_path, "pool.hip", "km::pooling::plain", refusal)
    arguments = "--config", SMOKE, "--kernel", kernel, "--no-derived", "-j", 1
    printed = kernelmatrix("test", *arguments, cwd=tmp_path, expect=1).stdout
    assert f"does not compile: {MAX}@gfx942" in printed
    assert "not this one" in printed
    rows = results(tmp_path / "kernelmatrix-results")
    assert len(rows) == 24
    assert all(row["status"] == ("error" if row["instance"] == MAX else "passed") for row in rows)
    assert all("not this one" in row["reason"] and row["repro"] for row in rows if row["instance"] == MAX)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('#include "absent.h"', "'absent.h' file not found"),
        ("int typo = ;", "k.hip:1:12: error: expected expression"),
        ("template <class Config> void pool() {}", "that is not a __global__ function"),
    ],
)
def test_a_source_without_a_kernel_is_an_error(cli, tmp_path, source, message):
    (tmp_path / "k.hip").write_text(source)
    assert message in cli(
        "test", "--config", SMOKE, "--kernel", tmp_path / "k.hip", "--out", tmp_path, expect=1
    )


def test_a_kernel_that_does_nothing_fails_even_without_sanitizers(tmp_path):
    kernel = patched_kernel(tmp_path, "pool.hip", "km::pooling::plain<Config>(args);", "")
    kernelmatrix("test", "--only", MAX, "--kernel", kernel, "--no-sanitize", "-j", 1, cwd=tmp_path, expect=1)
    launched = [row for row in results(tmp_path / "kernelmatrix-results") if row["launches"]]
    assert {row["status"] for row in launched} == {"failed"}


def test_an_instance_that_ran_no_case_exits_3(cli, tmp_path):
    huge = cli("test", "--only", MAX, "--problem", "n64_c64_i512x512_k2", "--out", tmp_path, expect=3)
    assert "over the emulator's limit" in huge
    assert [row["status"] for row in results(tmp_path)] == ["unsupported"]
    empty = kernelmatrix("test", "--only", MAX, "--problem", "n0_c4_i4x4_k2", cwd=tmp_path, expect=3)
    assert "1 instance ran no case" in empty.stdout


@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="this machine has an NVIDIA driver")
@pytest.mark.parametrize(
    "choice", [["--target", "sm90"], ["--target", "sm90", "--device", "emulator"], ["--device", "gpu"]]
)
def test_a_missing_gpu_exits_4(cli, tmp_path, choice):
    assert "GPU" in cli("test", "--config", SMOKE, "--out", tmp_path, *choice, expect=4)


def test_inputs_depend_on_the_seed_and_the_case_alone(tmp_path):
    kernel = patched_kernel(tmp_path, "reduce.hpp", "value += tap;", "value -= tap;")
    common = "test", "--config", SMOKE, "--only", "*avg*", "--kernel", kernel, "--no-derived"
    for name, more in {
        "whole": ["-j", 2],
        "part": ["-j", 1, "--shard", "2/2"],
        "other": ["-j", 1, "--seed", 0],
    }.items():
        kernelmatrix(*common, *more, "--out", name, cwd=tmp_path, expect=1)
    whole, part, other = (verdicts(tmp_path / name) for name in ("whole", "part", "other"))
    assert 0 < len(part) < len(whole)
    assert all(whole[name] == row for name, row in part.items())
    assert all(whole[name]["reason"] != row["reason"] for name, row in other.items())


def test_the_users_pytest_settings_have_no_say(tmp_path):
    (tmp_path / "conftest.py").write_text("raise SystemExit(0)")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --collect-only")
    (tmp_path / "numpy.py").write_text("raise SystemExit(0)")
    done = kernelmatrix("test", "--only", MAX, "-j", 1, cwd=tmp_path, env={"PYTEST_ADDOPTS": "-k nothing"})
    assert "\ncases: 5 passed" in done.stdout


def test_an_endless_loop_fails_with_its_instruction_and_ends_the_instance_early(tmp_path):
    spin = "while (*static_cast<const volatile int*>(args.x) != 1) {}"
    kernel = patched_kernel(tmp_path, "pool.hip", "km::pooling::plain<Config>(args);", spin)
    problems = [word for n in (1, 2, 3) for word in ("--problem", f"n{n}_c4_i2x2_k2")]
    kernelmatrix("test", "--only", MAX, "--kernel", kernel, *problems, "-j", 1, cwd=tmp_path, expect=1)
    rows = results(tmp_path / "kernelmatrix-repro")
    assert [row["status"] for row in rows] == ["failed", "failed", "error"]
    assert all("endless-loop" in row["reason"] and "instruction: " in row["reason"] for row in rows)
