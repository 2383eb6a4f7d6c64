"""A result names what it ran, so resume, --failed and merge never take it for a result of something else."""

import json
import resource
import shutil
import signal
import subprocess

import pytest

from kernelmatrix._build.tree import ninja_program

USES_K = 'Scale.reference = lambda self, instance, problem, inputs: {"y": Expected(inputs["x"] * (%s))}'
PREBUILT = """
Scale.source = None
Scale.code_object = lambda self, i: CodeObject(
    Path(f"{i.name}-gfx942.co").read_bytes(), f"_Z5scaleI{len(i.name)}{i.name}EvPKfPfi"
)
"""


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("import helper\nk = lambda: helper.K", "helper.py"),
        ("def k():\n    from helper import K\n    return K", "helper.py"),
        ("def k():\n    from lib import outer\n    return outer.K", "lib/inner.py"),
        ("def k():\n    import plain.deep.inner\n    return plain.deep.inner.K", "plain/deep/inner.py"),
        ("import importlib\nk = lambda: importlib.import_module('hel' + 'per').K", "helper.py"),
        ("import runpy\nk = lambda: runpy.run_path('far/k.py')['K']", "far/k.py"),
        (
            "import sys\nsys.path.append(str(Path('far').absolute()))\nimport far_k\nk = lambda: far_k.K",
            "far/far_k.py",
        ),
    ],
    ids=[
        "at the top",
        "in a hook",
        "relative",
        "namespace",
        "by a computed name",
        "by path",
        "on an added path",
    ],
)
def test_a_module_that_the_operation_imports_is_part_of_it(project, code, name):
    project.write("lib/__init__.py", "")
    project.write("lib/outer.py", "from .inner import K")
    project.write(name, "K = 2")
    project.append(f"{code}\n{USES_K % 'k()'}")
    project.test()
    project.write("unrelated/notes.py", "K = 3")
    project.test("--resume")
    project.write(name, "K = 3")
    assert "another kernel source or operation" in project.test("--resume", expect=2)


def test_a_module_that_is_saved_twice_in_a_second_is_read_again(project):
    project.append(f"import helper\n{USES_K % 'helper.K'}")
    for k, status in ((2, 0), (3, 1)):
        project.write("helper.py", f"K = {k}")
        subprocess.run(["touch", "-d", "2020-01-01", "helper.py"], check=True)
        project.test_apart(expect=status, env={"PYTHONDONTWRITEBYTECODE": ""})


@pytest.mark.parametrize("name", ["scale.hip", "gfx950.h", "scale.py"])
def test_targets_that_tested_different_files_do_not_merge(project, name):
    project.write("gfx950.h", "")
    project.factor("2", '#ifdef __gfx950__\n#include "gfx950.h"\n#endif')
    for target in ("gfx950", "gfx942"):
        project.test("--target", target, "--out", f"all/{target}")
    project.run("merge", "all", "--out", "merged")
    project.append("", name)
    project.test("--target", "gfx942", "--out", "all/gfx942")
    assert "another kernel source or operation" in project.run("merge", "all", "--out", "merged", expect=2)


def test_shards_from_two_checkouts_merge(project, tmp_path, monkeypatch):
    project.write("a/inc/k.h", "constexpr char file[] = __FILE__;")
    project.factor("2", "#include <k.h>")
    for name in ("scale.hip", "scale.py"):
        shutil.move(name, "a")
    shutil.copytree("a", "b")
    for shard, checkout in enumerate("ab", 1):
        monkeypatch.chdir(tmp_path / checkout)
        project.test("--cflag=-Iinc", "--shard", f"{shard}/2", "--out", f"../all/{shard}")
    project.run("merge", "../all", "--out", "merged")


def test_code_objects_built_elsewhere_are_compared(project, tmp_path):
    def build(wrong):
        project.factor(f"Config::threads == {wrong} ? 3 : 2")
        project.run("build", "--operation", "source.py", "--out", "tree")
        subprocess.run([ninja_program(), "-C", "tree/scale-gfx942/build"], check=True, capture_output=True)
        for path in tmp_path.glob("tree/*/*.co"):
            shutil.copy(path, tmp_path)

    shutil.copy("scale.py", "source.py")
    project.append(PREBUILT)
    build(wrong=64)
    project.test(expect=1)
    failing = [
        s
        for s in ("1", "2")
        if project.command("test", "--operation", "scale.py", "--shard", f"{s}/2", "--out", f"all/{s}")[0]
    ]
    build(wrong=128)
    before = project.snapshot("out")
    assert "another build of the machine code" in project.test("--resume", expect=2)
    assert project.snapshot("out") == before
    assert "Partial" in project.test("--failed")
    assert project.statuses() == {"passed": 2}
    project.test("--shard", f"{failing[0]}/2", "--out", f"all/{failing[0]}")
    assert "another build of the machine code" in project.run("merge", "all", "--out", "merged", expect=2)


def test_resume_runs_again_what_other_machine_code_passed(project):
    project.test()
    run = json.loads(project.read("out/run.json"))
    run["code"]["scale_fp32_64@gfx942"] = "0"
    project.write("out/run.json", json.dumps(run))
    before = project.results()
    assert "2 results in out no longer count" in project.test("--resume")
    assert [row for row in before if "_128" in row["id"]] == project.results()[:2]
    assert project.statuses() == {"passed": 4}


def test_constants_from_the_environment_keep_shards_apart(project, monkeypatch):
    project.append('import os\nScale.constants = lambda self, i: {**i.values, "k": int(os.environ["K"])}')
    for shard in ("1", "2"):
        monkeypatch.setenv("K", shard)
        project.test("--shard", f"{shard}/2", "--out", f"all/{shard}")
    project.run("merge", "all", "--out", "merged", expect=2)


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])  # a full disk sends no signal


def test_a_build_that_a_full_disk_ended_is_resumed(project):
    project.test()  # the emulator is built
    project.append(f"// {project.folder}", "scale.hip")
    project.test_apart(expect=1, preexec_fn=fill_the_disk)
    assert project.statuses()["passed"] == 0
    project.test("--resume")
    assert project.statuses() == {"passed": 4}


def test_resume_does_not_pass_what_no_longer_builds(project):
    project.test()
    before = project.snapshot("out")
    assert "no longer builds" in project.test("--resume", "--cflag=--no-such-flag", expect=1)
    assert project.snapshot("out") == before


def test_a_worker_refuses_a_file_that_changed_after_the_start(project):
    project.append(
        'Scale.unsupported = lambda *_: Path(__file__).write_text(Path(__file__).read_text() + "#") and None'
    )
    assert "scale.py changed during the run" in project.test(expect=1)
