"""`--suite`: a library's own commands as a matrix."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.cli import kernelmatrix, results

FILL = {
    "version": 1,
    "name": "fill",
    "axes": {"block": [64, 128]},
    "problems": [{"n": 128}, {"n": 192}, {"n": 5}],
    "build": [
        "hipcc",
        "-O1",
        "--offload-arch={target}",
        "-DBLOCK={block}",
        "-Iinc",
        "fill.hip",
        "-o",
        "{out}/fill",
    ],
    "run": ["{out}/fill", "{n}"],
    "passes": "correct",
    "skips": "not supported",
}
#: It needs no compiler.
PLAIN = {"version": 1, "name": "s", "axes": {"a": [1, 2, 3], "b": ["x", "y"]}, "run": ["echo", "{a}", "{b}"]}


def with_suite(folder, suite, *words, expect=0):
    (folder / "suite.json").write_text(json.dumps(suite))
    done = kernelmatrix(words[0], "--suite", "suite.json", *words[1:], cwd=folder, expect=expect)
    return done.stdout + done.stderr


def outcomes(folder):
    rows = results(folder / "kernelmatrix-results")
    return {
        row["id"]: " ".join([row["status"], *(f["check"] for f in row.get("findings", ())[:1])])
        for row in rows
    }


def test_instances_are_built_once_and_judged_by_reports_and_output(tmp_path):
    shutil.copy(Path(__file__).with_name("fill.hip"), tmp_path)
    (tmp_path / "inc").mkdir()
    (header := tmp_path / "inc/value.h").write_text("#define VALUE 7\n")
    said = with_suite(tmp_path, FILL, "test", expect=1)
    assert "built 2 instances" in said and "source: fill.hip:10" in said
    assert outcomes(tmp_path) == {
        **{f"fill_{block}@gfx942:n=5": "unsupported" for block in (64, 128)},
        **dict.fromkeys(("fill_64@gfx942:n=128", "fill_64@gfx942:n=192", "fill_128@gfx942:n=128"), "passed"),
        "fill_128@gfx942:n=192": "failed out-of-bounds",
    }
    assert "kernelmatrix test --suite suite.json --target gfx942 --only fill_128 --problem n=192" in said

    (tmp_path / "known.json").write_text(
        '{"version": 1, "faults": [{"check": "out-of-bounds", "source": "fill.hip:10", "reason": "r"}]}'
    )
    for shard in 1, 2:
        options = "--known-faults", "known.json", "--shard", f"{shard}/2", "--out", f"part{shard}"
        assert "built 0 instances; 1 from the cache" in with_suite(tmp_path, FILL, "test", *options)
    assert (
        "3 passed, 2 unsupported, 1 xfailed"
        in kernelmatrix("merge", "part1", "part2", "--out", "all", cwd=tmp_path).stdout
    )

    header.write_text("#define VALUE 8\n")
    said = with_suite(
        tmp_path,
        FILL,
        "test",
        "--only",
        "*_64",
        "--problem",
        "n=32",
        "--out",
        "kernelmatrix-results",
        expect=1,
    )
    assert outcomes(tmp_path) == {"fill_64@gfx942:n=32": "failed program-failed"}
    assert 'it exited with status 0, and did not print "correct"' in said and "| wrong" in said


def test_a_driver_that_launches_nothing_is_not_green(tmp_path):
    assert "6 instances ran no case" in with_suite(tmp_path, PLAIN, "test", expect=3)


def test_each_way_to_fail_is_a_result_and_values_stay_words(tmp_path):
    (tmp_path / "driver.py").write_text(
        "import os, sys, time\n"
        "assert len(sys.argv) == 3\n"
        "if sys.argv[1] == 'build': sys.exit('error: no' if sys.argv[2] == 'unbuilt' else 0)\n"
        "print({'prints': 'skip, and FAILED: 3', 'crashes': 'skip'}.get(sys.argv[2], sys.argv[2]), flush=True)\n"
        "if sys.argv[2] == 'crashes': os.abort()\n"
        "if sys.argv[2] == 'hangs': time.sleep(99)\n"
    )
    ways = ["unbuilt", "prints", "crashes", "hangs", "$(touch x); FAILED {out}"]
    suite = PLAIN | {"axes": {"way": ways}, "fails": "FAILED", "skips": "skip"}
    suite |= {step: [sys.executable, "driver.py", step, "{way}"] for step in ("build", "run")}
    said = with_suite(tmp_path, suite, "test", "--timeout", "3", "-j5", expect=1)
    assert sorted(outcomes(tmp_path).values()) == [
        "error compile",
        "error timeout",
        *["failed program-failed"] * 3,
    ]
    assert outcomes(tmp_path)["s_hangs@gfx942:whole"] == "error timeout"
    assert "it printed: $(touch x); FAILED {out}" in said and not (tmp_path / "x").exists()
    with_suite(tmp_path, suite, "build", expect=1)


def test_a_generator_builds_again_after_an_edit_beside_it(tmp_path):
    suite = PLAIN | {"axes": {}, "build": ["sh", "-c", 'cat data/* > "$0"/made', "{out}"], "run": ["true"]}
    (tmp_path / "data").mkdir()
    for text, built in ("a", 1), ("a", 0), ("b", 1):
        (tmp_path / "data/table").write_text(text)
        assert f"built {built} instance" in with_suite(tmp_path, suite, "build")


def test_a_command_may_list_the_instances(tmp_path):
    suite = {key: value for key, value in PLAIN.items() if key != "axes"}
    suite |= {
        "list": ["printf", "k_1_x\\nnoise\\nk_2_{target}\\nk_3_y"],
        "pattern": r"^k_(?P<a>\d)_(?P<b>\w+)$",
    }
    suite["exclude"] = [{"a": [3], "target": ["gfx950"]}]
    assert with_suite(tmp_path, suite, "list", "--target", "gfx950").split() == ["s_1_x", "s_2_gfx950"]
    assert with_suite(tmp_path, suite, "list", "--target", "gfx950", "--rejected").startswith("s_3_y")
    plan = json.loads(
        kernelmatrix("plan", "--suite", "suite.json", "--jobs", "2", "--budget=9", cwd=tmp_path).stdout
    )
    assert len(plan["jobs"]) == 2 and "--suite suite.json" in plan["jobs"][0]["command"]
    assert "--budget 9" in plan["jobs"][0]["command"]


def test_rounds_cover_pairs_first_and_then_every_instance(tmp_path):
    suite = PLAIN | {"axes": dict.fromkeys("abc", (1, 2, 3)), "run": ["echo", "{instance}"]}

    def listed(*options):
        return [
            word for word in with_suite(tmp_path, suite, "list", *options).split() if word.startswith("s_")
        ]

    rounds = [listed("--sample", "12", "--round", number) for number in "123"]
    assert list(map(len, rounds)) == [12] * 3 and len(set().union(*rounds)) == 27
    assert set(listed("--sample", "pairwise")) <= set(rounds[0])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "version: 2 is not 1"),
        ({"pases": "x"}, 'Did you mean "passes"?'),
        ({"run": "echo {a}"}, 'run: "echo {a}" is not a list'),
        ({"run": ["echo", "{a}", "{c}"]}, "run: {c} is not"),
        ({"run": ["echo", "{a}"]}, "no command uses {b}"),
        ({"passes": "("}, "passes: not a regular expression"),
        ({"problems": [{"n": 1}, {"m": 1}]}, "problems[1]: its keys"),
        ({"axes": {"a": ["p q", "p/q"], "b": [1]}}, "two instances are named s_p_q_1"),
        ({"axes": {name: list(range(999)) for name in "abc"}, "run": ["{instance}"]}, "over the limit"),
        ({"exclude": [{"c": [1]}]}, '"c" is no axis'),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, change, words):
    assert words in with_suite(tmp_path, PLAIN | change, "list", expect=2)


def test_init_gives_a_suite_its_sessions(tmp_path):
    with_suite(tmp_path, PLAIN, "init")
    assert {path.name for path in tmp_path.iterdir()} == {"suite.json", "noxfile.py", ".github", ".gitignore"}
    assert "--suite suite.json --reuse" in (tmp_path / ".github/workflows/kernelmatrix.yml").read_text()
    done = subprocess.run(
        [sys.executable, "-m", "nox", "-s", "test-gfx942(s-2)"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "2 instances ran no case" in done.stdout, done.stdout + done.stderr


def test_a_size_may_follow_from_the_axes(tmp_path):
    problems = [{"n": "{3 * tile[1] + a}"}, {"n": "{(a - 1) // 2}"}]
    suite = {
        **PLAIN,
        "axes": {"a": [5], "tile": ["8x16", "8x32"]},
        "problems": problems,
        "run": ["echo", "{instance}", "{n}"],
    }
    with_suite(tmp_path, suite, "test", expect=3)
    assert {name.replace("@gfx942", "") for name in outcomes(tmp_path)} == {
        "s_5_8x16:n=53",
        "s_5_8x16:n=2",
        "s_5_8x32:n=101",
        "s_5_8x32:n=2",
    }


@pytest.mark.parametrize(
    ("size", "words"),
    [
        ("{c}", '"c" is no axis'),
        ("{a +}", "no formula"),
        ("{a ** 9}", "a ** 9 is not allowed"),
        ("{b}", 'for s_1_x, b is "x", which is no whole number'),
        ("{a[1]}", "no number [1]"),
        ("{1 // (a - 1)}", "divides by zero"),
    ],
)
def test_a_wrong_formula_is_refused(tmp_path, size, words):
    assert words in with_suite(tmp_path, PLAIN | {"problems": [{"n": size}]}, "list", expect=2)
