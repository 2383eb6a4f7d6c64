"""`kernelmatrix test --ctest`: a CMake build's tests as a matrix."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import cmake
import pytest

from kernelmatrix._base.native import cmake_program
from kernelmatrix._build.tree import ninja_program
from support.cli import COMMAND, kernelmatrix, results
from support.programs import faults, rocm

CTEST = Path(cmake.CMAKE_BIN_DIR, "ctest")


def statuses(folder):
    return {row["instance"]: row["status"] for row in results(folder)}


class Build:
    """A build folder with tests of the program `faults`, as CMake would write it."""

    def __init__(self, root):
        self.root, self.folder = root, root / "build"
        self.folder.mkdir()
        self.program = shutil.copy(faults(), self.folder)
        (self.folder / "CTestTestfile.cmake").touch()

    def add(self, name, script, **properties):
        """`script` is for sh, with the program as $0."""
        words = " ".join(f"{key} [==[{value}]==]" for key, value in properties.items())
        with (self.folder / "CTestTestfile.cmake").open("a") as file:
            print(f"add_test([==[{name}]==] sh -c [==[{script}]==] {self.program})", file=file)
            print(f"set_tests_properties([==[{name}]==] PROPERTIES LABELS ours {words})", file=file)

    def test(self, *options, expect=0):
        done = kernelmatrix(
            "test", "--ctest", "build", "--out", "out", *options, cwd=self.root, expect=expect
        )
        self.rows = (
            {row["instance"]: row for row in results(self.root / "out")} if expect in (0, 1, 3) else {}
        )
        return done.stdout + done.stderr


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path)


def test_a_cmake_project_whole_in_shards_and_under_the_launcher(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{rocm()}/bin", prepend=":")
    configure = [
        cmake_program("cmake"),
        Path(__file__).with_name("project"),
        "-Bbuild",
        "-GNinja",
    ]
    configure += [f"-DCMAKE_MAKE_PROGRAM={ninja_program()}"]
    for command in configure, [cmake_program("cmake"), "--build", "build"]:
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    expected = {"right": "passed", "faulty": "failed", "skips": "unsupported"}

    said = kernelmatrix("test", "--ctest", "build", "--out", "whole", cwd=tmp_path, expect=1).stdout
    assert statuses(tmp_path / "whole") == expected
    assert "out-of-bounds" in said and "faults.hip:" in said and "the test skipped itself" in said
    suite = ElementTree.parse(tmp_path / "whole/junit.xml").getroot()
    assert (suite.get("failures"), suite.get("skipped")) == ("1", "1")
    repro = next(row["repro"] for row in results(tmp_path / "whole") if row["instance"] == "faulty")
    kernelmatrix(*shlex.split(repro)[1:], cwd=tmp_path, expect=1)

    plan = json.loads(kernelmatrix("plan", "--ctest", "build", "--jobs", 3, cwd=tmp_path).stdout)
    exits = [
        subprocess.run([*COMMAND, *shlex.split(job["command"])[1:]], cwd=tmp_path).returncode
        for job in plan["jobs"]
    ]
    assert sorted(exits) == [0, 1, 3]
    kernelmatrix(*shlex.split(plan["merge"])[1:], "--ctest", "build", cwd=tmp_path, expect=1)
    assert statuses(tmp_path / "kernelmatrix-report") == expected

    # Building now lists the program's tests under the launcher.
    launcher = f"-DCMAKE_TEST_LAUNCHER={';'.join(COMMAND)};run;--"
    for command in [*configure, launcher], [cmake_program("cmake"), "--build", "build"]:
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    subprocess.run([CTEST, "--output-junit", "ctest.xml"], cwd=tmp_path / "build", capture_output=True)
    own = {
        test.get("name"): test.get("status")
        for test in ElementTree.parse(tmp_path / "build/ctest.xml").iter("testcase")
    }
    assert own == {
        "right": "run",
        "faulty": "fail",
        "skips": "notrun",
        "Suite.right": "run",
        "Suite.past_end": "fail",
    }
    kernelmatrix("test", "--ctest", "build", "--out", "whole", cwd=tmp_path, expect=1)
    assert statuses(tmp_path / "whole") == expected | {"Suite.right": "passed", "Suite.past_end": "failed"}


def test_a_tests_own_verdict_is_the_one_that_ctest_gives(build):
    cases = [
        ("exit 1", {}),
        ("exit 1", {"WILL_FAIL": "ON"}),
        ("true", {"WILL_FAIL": "ON"}),
        ("kill -SEGV $$", {"WILL_FAIL": "ON"}),
        ("exit 9", {"SKIP_RETURN_CODE": 9}),
        ("echo '[  SKIPPED ]'; exit 1", {"SKIP_REGULAR_EXPRESSION": r"\[  SKIPPED \]"}),
        ("echo fine; exit 1", {"PASS_REGULAR_EXPRESSION": "no;fine"}),
        ("echo fine", {"PASS_REGULAR_EXPRESSION": "fine$"}),
        ("echo a; echo b", {"PASS_REGULAR_EXPRESSION": "a.b"}),
        ("echo 7", {"PASS_REGULAR_EXPRESSION": r"\d"}),
        ("echo 'a{2}'", {"PASS_REGULAR_EXPRESSION": "a{2}"}),
        ("echo '\\'", {"PASS_REGULAR_EXPRESSION": r"[\w]"}),
        ("echo bad >&2", {"FAIL_REGULAR_EXPRESSION": "[^a-z]bad"}),
        ("echo bad", {"FAIL_REGULAR_EXPRESSION": "bad", "WILL_FAIL": "ON"}),
        ("sleep 60", {"TIMEOUT": 2}),
        ("true", {"REQUIRED_FILES": "absent"}),
        ('[ "$PWD" = / ]', {"WORKING_DIRECTORY": "/"}),
        ('[ "$A,$B" = "x y=1,2" ]', {"ENVIRONMENT": "A=x y=1;B=2"}),
        (
            '[ "$A,${B-none},$C" = "0:1z,none,3" ]',
            {
                "ENVIRONMENT": "A=1;B=2;C=3",
                "ENVIRONMENT_MODIFICATION": "A=path_list_prepend:0;A=string_append:z;B=unset:;C=set:4;C=reset:",
            },
        ),
    ]
    for number, (script, properties) in enumerate(cases):
        build.add(f"t{number}", f'"$0" right; {script}', **properties)
    build.test(expect=1)
    kernelmatrix("run", "--", CTEST, "-j4", "--output-junit", "ctest.xml", cwd=build.folder, expect=8)
    theirs = {}
    for test in ElementTree.parse(build.folder / "ctest.xml").iter("testcase"):
        skipped = any(child.get("message", "").startswith("SKIP_") for child in test)
        theirs[test.get("name")] = (
            "passed" if test.get("status") == "run" else "unsupported" if skipped else "bad"
        )
    ours = {
        name: "bad" if row["status"] in ("failed", "error") else row["status"]
        for name, row in build.rows.items()
    }
    assert ours == theirs and len(set(theirs.values())) == 3
    assert (
        "That is its TIMEOUT" in build.rows["t14"]["reason"] and "| hipSuccess" in build.rows["t0"]["reason"]
    )


def test_what_a_test_expects_of_itself_hides_no_fault(build):
    build.add("expected", '"$0" past_end 1', WILL_FAIL="ON")
    build.add("skipped", '"$0" past_end 9', SKIP_RETURN_CODE=9)
    build.test("--only", "expected", "--only", "skipped", expect=1)
    assert {row["findings"][0]["check"] for row in build.rows.values()} == {"out-of-bounds"}


def test_a_test_that_launches_nothing_is_not_green_unless_that_is_known(build):
    build.add("right", '"$0" right')
    build.add("host", "true")
    build.add("off", "false", DISABLED="ON")
    said = build.test(expect=3)
    assert (
        "it launched no kernel" in said
        and "left out: off" in said
        and build.rows["host"]["status"] == "unsupported"
    )
    for check, status in ("*", 3), ("no-kernel", 0):
        entry = {"instance": "host", "input": "*", "check": check, "reason": "it tests the host's code"}
        (build.root / "known.json").write_text(json.dumps({"faults": [entry]}))
        build.test("--known-faults", "known.json", expect=status)
    assert build.rows["host"]["status"] == "xfailed"


def test_fixtures_run_once_around_the_tests_that_need_them(build):
    build.add("clean", "echo clean >> log; rmdir made", FIXTURES_CLEANUP="files")
    for name in "second", "first":
        after = {"DEPENDS": "first"} if name == "second" else {}
        build.add(
            name, f'[ -d made ] && echo {name} >> log && "$0" right', FIXTURES_REQUIRED="files", **after
        )
    build.add("make", "mkdir made && echo make >> log", FIXTURES_SETUP="files")
    build.add("alone", '"$0" right')
    build.test("-j", 4)
    assert build.rows.keys() == {"first", "second", "alone"}
    build.test("--only", "alone")
    build.test("--only", "second")
    assert (build.folder / "log").read_text().split() == [
        "make",
        "first",
        "second",
        "clean",
        "make",
        "second",
        "clean",
    ]


@pytest.mark.parametrize("role", ["SETUP", "CLEANUP"])
def test_a_fixture_that_fails_fails_its_tests(build, role):
    build.add("helper", '"$0" past_end', **{f"FIXTURES_{role}": "files"})
    build.add("test", '"$0" right', FIXTURES_REQUIRED="files")
    build.test(expect=1)
    assert "helper failed: out-of-bounds" in build.rows["test"]["reason"]


@pytest.mark.parametrize("properties", [{"RESOURCE_LOCK": "gpu"}, {"RUN_SERIAL": "ON"}])
def test_tests_that_must_not_overlap_do_not(build, properties):
    for name in "abc":
        build.add(name, 'mkdir busy && sleep 0.2 && "$0" right && rmdir busy', **properties)
    build.test("-j", 3)


def test_any_name_can_be_selected_known_and_repeated(build):
    name = "Suite/0.Case<std::tuple<a[2], b*>> x@y"
    build.add(name, '"$0" race')
    build.add("other", '"$0" right')
    build.test(expect=1)
    row = build.rows[name.replace("@", "%40")]
    assert "1 instance," in kernelmatrix(*shlex.split(row["repro"])[1:], cwd=build.root, expect=1).stdout
    entry = {"instance": "Suite/*", "input": "*", "check": "lds-race", "reason": "reported"}
    (build.root / "known.json").write_text(json.dumps({"faults": [entry]}))
    build.test("--known-faults", "known.json")
    (build.root / "known.json").write_text(json.dumps({"faults": [entry, entry | {"instance": "other"}]}))
    assert "STALE" in build.test("--known-faults", "known.json", expect=1)


def test_resume_runs_the_rest_and_refuses_another_build(build):
    build.add("a", 'echo a >> log; "$0" race')
    for name in "bc":
        build.add(name, f'until [ -e go ]; do sleep 0.1; done; echo {name} >> log; "$0" right')
    build.test("-x", "-j", 1, expect=1)
    (build.folder / "go").touch()
    build.test("--resume", "-j", 1, expect=1)
    build.test("--failed", expect=1)
    assert (build.folder / "log").read_text().split() == ["a", "b", "c", "a"]
    with Path(build.program).open("ab") as file:
        file.write(b"rebuilt")
    assert "another build of the machine code" in build.test("--resume", expect=2)
    merged = kernelmatrix("merge", "out", "--out", "merged", "--ctest", "build", cwd=build.root, expect=2)
    assert "not from this build" in merged.stderr


def test_nox_has_a_cell_for_each_suite(build):
    for name in "Pool.max", "Pool.avg", "gemm":
        build.add(name, '"$0" right')
    (build.root / "noxfile.py").write_text(
        'import kernelmatrix.nox as km\nkm.declare_sessions("--ctest", "build")'
    )
    nox = [sys.executable, "-m", "nox"]
    listed = subprocess.check_output([*nox, "-l"], cwd=build.root, text=True)
    assert "test-gfx942(Pool)" in listed and "test-gfx942(gemm)" in listed and "test-sm90(" not in listed
    assert "cases: 3 passed" in subprocess.check_output(
        [*nox, "-s", "test-gfx942"], cwd=build.root, text=True
    )


def test_mistakes_are_named(build):
    assert "finds no test" in kernelmatrix("test", "--ctest", "build", cwd=build.root, expect=3).stderr
    assert "has no CTestTestfile" in kernelmatrix("list", "--ctest", ".", cwd=build.root, expect=2).stderr
    with (build.folder / "CTestTestfile.cmake").open("a") as file:
        print("add_test(unbuilt /absent/program)", file=file)
    assert "--dtype does not go with --ctest" in build.test("--dtype", "fp16", expect=2)
    assert "emulator" in build.test("--device", "gpu", expect=2)
    assert "its program is not built" in build.test(expect=1)
