"""Targets that a config does not name: siblings, gfx1250, and those that we lack."""

import pytest

from support.project import OPTIONS


@pytest.mark.parametrize(
    ("target", "sentence"),
    [
        ("gfx1104", "The nearest of its family is gfx1103."),
        ("gfx1251", "The nearest of its family is gfx1250."),
        ("gfx908", "The nearest of its family is gfx90a."),
        ("gfx1030", "The emulator has no card of its family, gfx10."),
    ],
)
def test_a_target_that_we_lack_is_told_the_nearest_of_its_family(project, target, sentence):
    assert sentence in project.run("list", *OPTIONS[:2], "--target", target, expect=2)


def test_each_verdict_on_gfx1250_says_what_it_was_checked_against(project):
    caveat = "our gfx1250 is checked against compilers alone"
    assert caveat in project.test("--target", "gfx1250").splitlines()[-1]
    assert caveat in project.run("merge", "out", "--out", "merged").splitlines()[-1]
    assert caveat in project.read("merged/report.html") and caveat in project.read("merged/summary.md")
    assert "compilers" not in project.test()


def test_nox_lists_a_sibling_only_when_it_is_named_and_runs_it(project):
    listing = project.nox("-l")
    assert "test-gfx1151" in listing and "test-gfx1250" in listing and "gfx1152" not in listing
    project.nox("-s", "test-gfx1152", "--", "--out", "out")
    assert {result["target"] for result in project.results("out/gfx1152-scale-fp32")} == {"gfx1152"}
