"""From the page to a case, and from a case to its line. Each test also runs in a sandboxed frame."""

import html
import json
import shutil

import pytest
from playwright.sync_api import expect

from support.cli import kernelmatrix, results
from support.programs import hip_program, run
from support.project import OPTIONS, Project
from support.results import edit_results, edit_run, read_run

#: With 64 threads the tile has bank conflicts, and with 128 it is padded. With 256, waves race for it on the larger
#: problems. With 512, each of those is wrong in a way of its own.
KERNEL = """\
template <class Config> __global__ void scale(const float* x, float* y, int n) {
  __shared__ float tile[64][Config::threads == 64 ? 64 : 65];
  if (threadIdx.x < 64) tile[threadIdx.x][0] = 2;
  if (Config::threads != 256 || n < 100) __syncthreads();
  const float factor = tile[threadIdx.x % 64][0];
  for (int i = threadIdx.x; i < n; i += Config::threads) y[i] = x[i] * factor + (Config::threads == 512 && i >= 150);
}
"""
RACY, WRONG = "scale_fp32_256@gfx942", "scale_fp32_512@gfx942"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """`plain` has no coverage, and `before` had no faults."""
    project = Project(tmp_path_factory.mktemp("runs"))
    project.edit("scale.py", "[64, 128]", "[64, 128, 256, 512]")
    project.edit("scale.py", "Size(n=200)", "Size(n=200), Size(n=300)")

    def run(*words, expect):
        kernelmatrix(*words, cwd=project.folder, expect=expect)

    project.write("scale.hip", KERNEL)
    run("test", *OPTIONS, "--target", "gfx942,gfx950", "--coverage", "--out", "counted", expect=1)
    run("test", *OPTIONS, "--out", "plain", expect=1)
    (project.folder / "scale.hip").unlink()  # as in a job that only merges
    before = shutil.copytree(project.folder / "plain", project.folder / "before")
    edit_results(before, lambda r: r["problem"] == "n=300" and r.update(status="passed", findings=[]))
    run("merge", "plain", "--baseline", "before", "--out", "merged", expect=1)
    return project.folder


@pytest.fixture(params=["page", "frame"])
def look(request, runs, open_page, tmp_path):
    def go(name):
        if request.param == "page":
            return open_page(runs / name).main_frame
        text = html.escape((runs / name / "report.html").read_text())
        frame = f'<iframe sandbox="allow-scripts" width="1200" height="680" srcdoc="{text}"></iframe>'
        (tmp_path / "report.html").write_text(f'<meta charset="utf-8">{frame}')
        return open_page(tmp_path).main_frame.child_frames[0]

    return go


def rows(page):
    return page.locator("#instances tbody tr:not(.details)")


def names(page):
    return rows(page).locator("td:first-child").all_inner_texts()


def is_on_top(locator):
    """Nothing covers it, and it is within the window."""
    return locator.evaluate("""(node) => {
      const box = node.getBoundingClientRect();
      return node.contains(document.elementFromPoint(box.left + 5, box.top + 5));
    }""")


def test_each_case_has_its_own_reason_and_command(look, runs):
    page, stored = look("plain"), {each["id"]: each for each in results(runs / "plain")}
    page.get_by_role("button", name=WRONG, exact=True).click()
    for problem in ("n=300", "n=200", "n=200"):
        page.locator(".cases").get_by_role("button", name=problem).click()
        expect(page.locator(".details pre")).to_have_text(stored[f"{WRONG}:{problem}"]["reason"])
        expect(page.locator(".details .command code")).to_have_text(stored[f"{WRONG}:{problem}"]["repro"])


def test_every_finding_can_be_reached(look, runs):
    page, failed = look("plain"), [each for each in results(runs / "plain") if "findings" in each]
    page.click("header [data-state=failed] a")
    assert sorted(names(page)) == sorted(each["id"] for each in failed) != []
    for each in failed:
        page.get_by_role("button", name=each["id"]).click()
        reasons = [finding["reason"] for finding in each["findings"] + each.get("warnings", [])]
        assert page.locator(".details pre").all_text_contents() == reasons


def test_a_change_and_a_group_list_their_own_cases(look):
    page = look("merged")
    page.locator("#changes").get_by_text("Show the cases").click()
    assert names(page) == [f"{RACY}:n=300", f"{WRONG}:n=300"]
    page.click("#clear")
    page.locator(".group", has_text="lds-race").get_by_text("Show the cases").click()
    assert names(page) == [f"{RACY}:n=200", f"{RACY}:n=300"]


def test_a_merge_without_coverage_or_sources_shows_both_accesses(look):
    page = look("merged")
    race = page.locator(".group", has_text="lds-race")
    lines = KERNEL.splitlines()
    assert sorted(race.locator(".named .text").all_text_contents()) == [lines[4], lines[2]]
    assert lines[3] in race.locator(".excerpt").first.text_content()
    for _ in range(2):  # the second click goes there again
        race.locator("pre").get_by_role("link", name="scale.hip:5").click()
        assert is_on_top(page.locator("#source [data-line='5']"))
        page.evaluate("scrollTo(0, 0)")


def test_costs_follow_the_filters_and_say_what_they_sum(look):
    page = look("counted")
    conflicts = page.locator("#source [data-line='3'] [data-label='Bank conflicts']")
    expect(page.locator("#costliest")).to_contain_text("every case of all 8 instances")
    page.select_option("#target", "gfx942")
    page.fill("#search", "fp32_64")
    expect(conflicts).to_have_text("186")  # 62 in each of three cases
    expect(page.locator("#costliest")).to_contain_text("scale.hip:3: 186 bank conflicts")
    page.fill("#search", "fp32_128")
    expect(conflicts).to_have_text("")
    expect(page.locator("#costliest")).to_contain_text("every case of scale_fp32_128@gfx942")
    expect(page.locator("#costliest")).not_to_contain_text("bank conflict")
    page.click("#glossary summary")
    assert {"Runs", "Ideal", "Scratch", "Red"} < set(page.locator("#glossary dt:visible").all_inner_texts())


def test_a_filter_leaves_only_what_it_names(look):
    page = look("counted")
    page.select_option("#target", "gfx950")
    commands = page.locator(".group:visible .command code").all_inner_texts()
    assert commands and all("gfx950" in command for command in commands)
    page.select_option("#state", "passed")
    assert names(page) == ["scale_fp32_64@gfx950", "scale_fp32_128@gfx950"]
    expect(page.locator(".group:visible")).to_have_count(0)
    page.fill("#search", "zebra")
    expect(page.locator("#no-match")).to_have_text("No instance passes the filters.")
    page.click("#clear")
    expect(rows(page)).to_have_count(8)
    for shown in (1, 8):  # the second click lets go of the square
        page.locator("#maps .square").first.click()
        expect(rows(page)).to_have_count(shown)


def test_a_refused_clipboard_leaves_the_command_selected(look):
    page = look("plain")
    page.evaluate("navigator.clipboard && (navigator.clipboard.writeText = () => Promise.reject()), 0")
    page.locator(".copy").first.click()
    expect(page.locator(".copy").first).to_have_text("Selected: press Ctrl+C")
    assert page.evaluate("`${getSelection()}`") == page.locator(".command code").first.inner_text()


@pytest.mark.parametrize("width", [320, 800])
@pytest.mark.parametrize(
    "view", ["#file=scale.hip&line=2", f"#open={WRONG}", f"#list=cases&open={WRONG}:n=300"]
)
def test_what_a_link_names_is_in_sight(runs, open_page, view, width):
    page = open_page(runs / "counted")
    page.set_viewport_size({"width": width, "height": 400})
    page = open_page(runs / "counted", view.replace("n=300", "n%3D300"))
    assert is_on_top(page.locator(":focus:not(body)"))


@pytest.mark.parametrize(
    "view", ["open=gone", "group=__proto__", "square=x", "file=x", "line=%22%5D", "target=x"]
)
def test_a_stale_link_is_told_so(runs, open_page, view):
    expect(open_page(runs / "counted", f"#{view}&sort=%22").locator("#stale")).to_contain_text(
        "does not have"
    )


def test_on_a_phone_figures_stay_with_their_line_and_squares_with_their_tile(runs, open_page):
    page = open_page(runs / "counted")
    page.set_viewport_size({"width": 320, "height": 640})
    figure = page.locator("#source [data-line='3'] [data-label='Bank conflicts']").bounding_box()
    assert 0 < figure["x"] < figure["x"] + figure["width"] < 320
    page.add_style_tag(content=".square { min-width: 900px !important }")
    page.locator("#maps .card").first.evaluate("(card) => card.scrollBy(600, 0)")
    assert page.locator("#maps tbody th").first.bounding_box()["x"] >= 0


def rewritten(runs, folder, report, edit, **run):
    shutil.copytree(runs / "plain", folder / "in")
    edit_results(folder / "in", edit)
    edit_run(folder / "in", **run)
    return report(folder / "in")


def test_three_errors_of_pytest_are_three_groups(runs, report, open_page, tmp_path):
    errors = {
        "n=5": "KeyError: 'a'\n  at t.py:3",
        "n=200": "TypeError: no\n  at t.py:3",
        "n=300": "assert {}\n  at t.py:9",
    }

    def fail(result):
        message = errors[result["problem"]].format(result["instance"])
        result.update(status="failed", findings=[{"check": "test-failed", "message": message}])

    page = open_page(rewritten(runs, tmp_path, report, fail))
    assert [text[:6] for text in sorted(page.locator("#groups pre").all_inner_texts())] == [
        "KeyErr",
        "TypeEr",
        "assert",
    ]


def test_reused_passes_accepted_findings_and_suites_say_what_they_are(runs, report, open_page, tmp_path):
    def edit(result):
        if result["status"] == "passed":
            result.update(reused=True, reused_from="monday")
        elif result["instance"] in WRONG:
            result["status"], result["findings"][0]["known"] = "xfailed", "rounding"

    page = open_page(rewritten(runs, tmp_path, report, edit, suite="commands"), f"#open={WRONG}")
    expect(page.locator(".details")).to_contain_text("accepted: rounding")
    expect(page.locator(".cases li").last).to_contain_text("not run again: it passed in monday")
    expect(rows(page).last).to_contain_text("passed (reused)")
    expect(page.locator("#shown")).to_have_text("4 of 4 instances")


def test_a_cut_list_says_so(runs, report, open_page, tmp_path):
    folder = shutil.copytree(runs / "plain", tmp_path / "in")
    many = [
        results(folder)[0] | {"problem": f"m={m}", "status": "unsupported", "reason": f"why {m}"}
        for m in range(120)
    ]
    with (folder / "results.jsonl").open("a") as lines, (folder / "cases.txt").open("a") as cases:
        for each in many:
            print(json.dumps(each), file=lines)
            print(f"{each['instance']}@gfx942:{each['problem']}", file=cases)
    edit_run(folder, selection={"gfx942": read_run(folder)["selection"]["gfx942"] | {"cases": 132}})
    page = open_page(report(folder), "#list=cases")
    expect(page.locator("#more")).to_have_text("These are the first 50 of 132. Show more")
    expect(page.locator("#unsupported h2")).to_contain_text("The commonest 100 of 120.")


def test_a_stream_race_shows_both_of_its_lines(open_page, tmp_path):
    run(
        hip_program("streams", "variables", flags=["-g", "-pthread"], targets=("gfx942", "gfx1100")),
        "two_kernels",
        "faulty",
        options=["--out", tmp_path],
        expect=1,
    )
    page = open_page(tmp_path)
    expect(page.locator("#groups h3").first).to_contain_text("stream-race")
    expect(page.locator("#groups article").first.locator(".named")).to_have_count(2)
