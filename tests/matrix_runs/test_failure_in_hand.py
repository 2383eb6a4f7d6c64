"""--save-failures and --pdb."""

import numpy as np


def saved(project):
    return sorted(project.folder.glob("out/failures/*"))


def test_each_failing_case_keeps_its_arrays_until_the_next_run(project):
    project.factor("i == 70 ? 3 : 2")
    said = project.test_apart("--save-failures", expect=1)
    rows = [row for row in project.results() if row["status"] == "failed"]
    assert sorted(project.folder / row["arrays"] for row in rows) == saved(project) and len(rows) == 2
    assert "arrays: out/failures/scale_fp32_" in said
    with np.load(saved(project)[0]) as arrays:
        x = arrays["inputs/x"]
        assert np.flatnonzero(arrays["outputs/y"] != arrays["expected/y"]).tolist() == [70]
        assert arrays["outputs/y"][70] == x[70] * 3 and not arrays["tolerance/y"].any()
    project.write("out/failures/mine.npz", "")
    project.test(expect=1)
    assert [path.name for path in saved(project)] == ["mine.npz"]


def test_a_fault_keeps_what_was_written_and_a_known_one_nothing(project):
    project.edit("scale.hip", "i < n", "i <= n")
    project.test("--save-failures", "--problem", "n=200", "--only", "*_64", expect=1)
    with np.load(*saved(project)) as arrays:
        assert (arrays["outputs/y"] == arrays["expected/y"]).tolist() == [True] * 192 + [False] * 8
    project.test("--save-failures", *project.known_faults({}))
    assert not saved(project)


def test_bf16_opens_with_numpy_alone(project):
    project.edit("scale.py", '.astype("f4")', '.astype("f4"), "w": np.array([1.5], "bfloat16")')
    project.factor(3)
    project.test("--save-failures", expect=1)
    with np.load(saved(project)[0]) as arrays:
        assert arrays["inputs/w"].tolist() == [1.5]


def test_pdb_stops_at_the_first_failure_with_its_arrays(project):
    project.factor("i == 3 ? 5 : 2")
    asked = 'p np.flatnonzero(outputs["y"] != expected["y"]).tolist(), list(inputs)\n'
    for ending in ("continue", "quit"):
        said = project.test_apart("--pdb", expect=1, input=f"{asked}{ending}\n")
        assert "(Pdb) ([3], ['x'])" in said and len(project.results()) == 1
