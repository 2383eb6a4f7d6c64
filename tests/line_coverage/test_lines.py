"""Coverage names what never ran, and nothing else, whatever the optimiser has done."""

import io
import json
import re
import shutil
import subprocess
from collections import Counter
from itertools import pairwise

import pytest
from elftools.elf.elffile import ELFFile
from line_coverage.random_kernels import lines_of, source_of, truth_of

from kernelmatrix._code.dwarf_tree import Tree
from kernelmatrix._code.line_program import stretches
from support.cdna import compile_hip
from support.lcov import Lcov, marked

#: A comment says what coverage must say of its line. The inputs lie between -5 and 5.
KERNEL = """\
__device__ inline float never_called(float v) {
  return sqrtf(v) / 3;  // never ran
}
template <class Config> __global__ void scale(const float* x, float* y, int n) {
  if (n < 0) {  // one way
    y[threadIdx.x + 7] = 1 / x[3];  // never ran
    return;
  }
  if (Config::threads == 1) y[0] = x[0] * 9;  // no code
  for (int i = threadIdx.x; i < n; i += Config::threads) {
    const float v = x[i];  // ran
    const float sunk = expf(v) * v;  // not missed
    if (v > 100) {  // one way
      y[i + 1] = never_called(sunk);  // never ran
    }
    if (v < -100)  // one way
      y[i + 2] = v;  // never ran
    if (v > 0) {  // both ways
      __builtin_nontemporal_store(v + v, y + i);  // ran
      continue;
    }
    atomicExch(y + i, v * 2);  // ran
  }
}
"""


@pytest.fixture
def dead(project):
    project.write("scale.hip", KERNEL)
    return project


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"])
def test_exactly_the_dead_lines_and_branches_are_named(dead, target):
    said = dead.test("--coverage", "--target", target)
    found = Lcov(dead.folder / "out", "scale.hip")
    assert found.missed == marked(KERNEL, "never ran")
    assert found.one_way == marked(KERNEL, "one way")
    assert found.ran >= marked(KERNEL, "ran", "one way", "both ways")
    assert found.both_ways >= marked(KERNEL, "both ways")
    assert not marked(KERNEL, "no code") & found.runs.keys()
    assert "never ran: scale.hip:2, 6, 14, 17" in said and "only one way: scale.hip:5, 13, 16" in said


def test_genhtml_takes_the_file(dead):
    dead.test("--coverage")
    assert shutil.which("genhtml") or pytest.skip("genhtml is absent: install lcov")
    command = ["genhtml", "--branch-coverage", dead.folder / "out/lcov.info", "-o", dead.folder / "html"]
    done = subprocess.run(command, cwd="/", capture_output=True, text=True, check=True)
    found = Lcov(dead.folder / "out", "scale.hip")
    assert f"({len(found.ran)} of {len(found.runs)} lines)" in done.stdout
    assert "WARNING" not in done.stderr


def test_shards_add_up_to_the_whole_run_wherever_their_checkouts_lie(dead):
    dead.test("--coverage", "--target", "gfx942,gfx1100")
    plan = dead.run(
        "plan", "--jobs", 4, "--operation", "scale.py", "--target", "gfx942,gfx1100", "--coverage"
    )
    for job in json.JSONDecoder().raw_decode(plan)[0]["jobs"]:
        dead.run(*job["command"].split()[1:])
    last = dead.folder / job["out"] / "lines.json"
    moved = last.read_text().replace(str(dead.folder), "/another/checkout")
    last.write_text(json.dumps(json.loads(moved), indent=2, sort_keys=True))  # as a formatter leaves it
    dead.run("merge", "kernelmatrix-shards", "--out", "all")
    merged, whole = (json.loads(dead.read(f"{out}/lines.json")) for out in ("all", "out"))
    assert list(merged["files"].values()) == list(whole["files"].values())
    last.write_text(moved[:50])
    assert "lines.json is damaged, and is left out" in dead.run(
        "merge", "kernelmatrix-shards", "--out", "all"
    )
    last.unlink()
    assert f"{job['out']} has no coverage" in dead.run("merge", "kernelmatrix-shards", "--out", "all")


def test_real_workers_and_nox_cells_give_the_same_counts(dead):
    dead.test("--coverage")
    dead.nox("-s", "test-gfx942", "--", "--coverage", "--out", "cells")
    assert dead.read("cells/lcov.info") == dead.read("out/lcov.info")


def test_a_resumed_run_adds_to_its_coverage_and_a_rerun_says_what_it_leaves_out(dead):
    dead.edit("scale.hip", "v + v", "v + v + (Config::threads == 128 && n == 200)")
    dead.test("--coverage", "--out", "whole", expect=1)
    dead.test("--coverage", "-x", expect=1)
    assert len(dead.results()) < 4
    dead.test("--resume", expect=1)
    assert dead.read("out/lcov.info") == dead.read("whole/lcov.info")
    assert "it leaves out the 3 cases of an earlier run" in dead.test("--failed", expect=1)


def test_a_fault_leaves_the_lines_after_it_unrun(project):
    project.edit("scale.hip", "{\n", "{\n  y[n + 9] = 0;\n  __syncthreads();\n")
    project.test("--coverage", expect=1)
    found = Lcov(project.folder / "out", "scale.hip")
    assert 2 in found.ran and 3 in found.missed


def test_old_coverage_goes_and_the_users_own_file_stays(project):
    project.test("--coverage")
    project.test()
    assert not (project.folder / "out/lcov.info").exists()
    project.write("out/lcov.info", "TN:\nSF:host.cpp\n")
    project.test()
    assert "its lcov.info is not one that kernelmatrix wrote" in project.test("--coverage", expect=2)
    assert project.read("out/lcov.info") == "TN:\nSF:host.cpp\n"
    assert "needs the emulator" in project.test("--coverage", "--device", "gpu", expect=2)


def test_code_without_line_tables_gets_a_note(project):
    assert "compile them with -gline-tables-only" in project.test("--coverage", "--cflag=-g0")


def test_files_as_windows_saves_them(dead):
    (dead.folder / "scale.hip").write_bytes(
        b"\xef\xbb\xbf" + KERNEL.replace("\n", "\r\n").encode() + b"// \xe9"
    )
    dead.test("--coverage")
    assert Lcov(dead.folder / "out", "scale.hip").missed == marked(KERNEL, "never ran")


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_random_kernels(target, tmp_path):
    """docs/measurements.md has the rates over many more."""
    found = Counter()
    for source in map(source_of, range(5)):
        truth, file = truth_of(source), lines_of(source, target, tmp_path)
        for line in truth.statements & file.runs.keys():
            assert bool(file.runs[line]) == (line in truth.ran), re.sub("RAN ", "", source)
            found[line in truth.ran] += 1
        assert not [line for line in file.one_way_lines if all(truth.ways.get(line, [False]))]
    assert min(found[True], found[False]) > 20


@pytest.mark.parametrize("version", [4, 5])
def test_line_programs_read_as_pyelftools_reads_them(version):
    image = compile_hip(
        f"#define RAN\n#define IS(c) c\n#line 70000\n{source_of(4)}", "gfx942", f"-gdwarf-{version}"
    )
    dwarf = ELFFile(io.BytesIO(image)).get_dwarf_info()
    program = dwarf.line_program_for_CU(next(dwarf.iter_CUs()))
    rows = [entry.state for entry in program.get_entries() if entry.state]
    theirs = [
        (a.address, b.address, a.file, a.line, a.column) for a, b in pairwise(rows) if not a.end_sequence
    ]
    assert list(stretches(program)) == theirs and len(theirs) > 50


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("level", ["-gline-tables-only", "-g"])
def test_each_entry_has_the_children_that_pyelftools_finds(version, level):
    source = """
    __attribute__((device)) float inner(float v) { return v * v + 1; }
    __attribute__((device)) float outer(float v) { return inner(v) / inner(v + 2); }
    __attribute__((global)) void one(float* x) { x[0] = outer(x[1]) - outer(x[2]); }
    __attribute__((global)) void two(float* x) { x[0] = inner(x[3]); }
    """
    image = compile_hip(source, "gfx942", f"-gdwarf-{version}", level)
    unit = next(ELFFile(io.BytesIO(image)).get_dwarf_info().iter_CUs())
    tree, entries = Tree(unit), [entry for entry in unit.iter_DIEs() if not entry.is_null()]
    for entry in entries:
        assert list(tree.children(entry)) == list(entry.iter_children())
    assert any(entry.tag == "DW_TAG_inlined_subroutine" and entry.has_children for entry in entries)
