"""The page in a browser, as its users would try it."""

import pytest
from playwright.sync_api import expect

from support.cli import MAX
from support.programs import faults, run
from support.results import STORED, stored_shards

#: Of 64, 128, 256 and 2048 threads, the second is wrong on its larger problem, the third warns, and the last is gated.
KERNEL = """\
template <class Config> __global__ void scale(const float* x, float* y, int n) {
  if (n < 0)
    y[9] = 1 / x[7];  // </script><img src=x>
  for (int i = threadIdx.x; i < n; i += Config::threads) y[i] = x[i] * (Config::threads == 128 && i == 99 ? 3 : 2);
  if (Config::threads == 256 && threadIdx.x < 2) y[threadIdx.x] += 0 * __shfl_down(x[0], 40);
}
"""
RULE = """
@rule
def most_threads(threads):
    return f"{threads} threads are over 1024" if threads > 1024 else None
Scale.rules = (most_threads,)
"""
#: Each visible text whose contrast is below WCAG's level AA.
FAINT = """() => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const pixel = (colour) => {
    canvas.clearRect(0, 0, 1, 1);
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  };
  const linear = (byte) => (byte / 255 <= 0.04045 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const ground = (node) => {
    const colour = pixel(getComputedStyle(node).backgroundColor);
    return colour[3] ? colour : ground(node.parentElement);
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.data?.trim());
  const isMarked = (node) => node.matches(".square:not([data-state=gated])");
  return [...document.body.querySelectorAll("*")]
    .filter((node) => node.checkVisibility() && (hasText(node) || isMarked(node)))
    .filter((node) => {
      const ratio = light(pixel(getComputedStyle(node).color)) / light(ground(node));
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((node) => node.outerHTML.slice(0, 100));
}"""


@pytest.fixture
def out(project):
    project.write("scale.hip", KERNEL)
    project.edit("scale.py", "[64, 128]", "[64, 128, 256, 2048]")
    project.append(RULE)
    project.test("--coverage", expect=1)
    return project.folder / "out"


def rows(page):
    return page.locator("#instances tbody tr:not(.details)")


def test_a_link_shows_the_same_view_and_back_undoes_each_step(out, open_page):
    page = open_page(out)
    page.select_option("#state", "failed")
    page.locator("#search").press_sequentially("fp32_128")
    rows(page).get_by_role("button").click()
    expect(page.locator(".cases li")).to_have_text(["failedn=200 wrong-y on uniform"])
    link = "#" + page.url.partition("#")[2]
    page.go_back()
    expect(page.locator(".details")).to_have_count(0)
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#state")).to_have_value("failed")

    page = open_page(out, link)
    expect(page.locator("#search")).to_have_value("fp32_128")
    expect(page.locator(".details pre")).to_be_in_viewport()


def test_a_gated_square_gives_its_rule_with_the_numbers(out, open_page):
    page = open_page(out, "#gated=on")
    page.click("#maps [data-state=gated]")
    expect(page.locator("#why li")).to_have_text(["most-threads: 2048 threads are over 1024"])


@pytest.mark.parametrize(
    ("words", "instances", "groups", "warnings"),
    [
        ("n=200", 3, 1, 1),
        ("wrong-y", 1, 1, 0),
        ("128 uniform", 1, 1, 0),
        ("inactive-lane", 1, 0, 1),
        ("zebra", 0, 0, 0),
        ("scale.hip:5", 1, 0, 1),
        ("scale.hip:50", 0, 0, 0),
        ("active", 0, 0, 0),
        ("scale_fp32_128@gfx942:n=200", 1, 1, 0),
        ("scale_fp32_128@gfx942:n=5", 1, 0, 0),
        ("scale_fp32_128@gfx942:n=20", 0, 0, 0),
    ],
)
def test_search_finds_problems_inputs_and_checks(out, open_page, words, instances, groups, warnings):
    page = open_page(out)
    page.fill("#search", words)
    shown = rows(page), page.locator("#groups article:visible"), page.locator("#warnings article:visible")
    assert [each.count() for each in shown] == [instances, groups, warnings]


def test_cases_that_did_not_run_or_passed_are_listed(report, open_page, tmp_path):
    first, _ = stored_shards(tmp_path, passing=True)
    lost, *kept = (first / "results.jsonl").read_text().splitlines(keepends=True)
    (first / "results.jsonl").write_text("".join(kept))
    page = open_page(report(first))
    page.click("header [data-state='not run'] a")
    expect(rows(page)).to_have_count(1)
    case, state, _ = rows(page).locator("td").all_inner_texts()
    assert f'"{case}"' in lost and state == "not run"
    expect(page.locator("#unnamed")).to_contain_text("6 more cases did not run")
    page.click("header [data-state=passed] a")
    expect(rows(page).locator(".state")).to_have_text(["passed"] * 5)


def test_a_change_since_the_baseline_leads_to_its_instance(report, open_page, tmp_path):
    stored_shards(tmp_path / "before", passing=True)
    page = open_page(report(STORED, "--baseline", tmp_path / "before"))
    page.locator("#changes").get_by_role("link", name=MAX).click()
    expect(page.locator("[aria-expanded=true]")).to_have_text(f"{MAX}@gfx942")
    expect(page.locator(".details pre")).to_be_in_viewport()


def test_the_source_tells_what_never_ran_from_what_has_no_code(out, open_page):
    page = open_page(out)
    page.locator("#files").get_by_role("link", name="3", exact=True).click()
    expect(page.locator("#source tr:focus")).to_contain_text("</script><img src=x>")
    kinds = [row.get_attribute("data-kind") for row in page.locator("#source tbody tr").all()]
    assert kinds[:4] == ["no code", "one way", "never ran", "ran"]
    assert "%" in page.locator("#source [data-line='4']").inner_text()
    assert "8 of 8" in page.locator("#occupancy").text_content()


def test_the_keyboard_reaches_everything_and_its_focus_shows(out, open_page):
    page, reached = open_page(out), set()
    controls = page.locator("a:visible, button:visible:not(.square), input:visible, select:visible, summary")
    page.evaluate("document.querySelectorAll('*').forEach((node, at) => (node.dataset.at = at))")
    for _ in range(controls.count() + 12):
        page.keyboard.press("Tab")
        at, outline = page.evaluate(
            "[document.activeElement.dataset.at, getComputedStyle(document.activeElement).outlineStyle]"
        )
        assert outline == "solid" or at == page.locator("body").get_attribute("data-at")
        reached.add(at)
    assert reached >= {
        each.get_attribute("data-at") for each in [*controls.all(), page.locator("#maps .square").first]
    }

    page.locator("#maps .square").first.focus()
    for key in ("ArrowDown", "Enter", *["Tab"] * 10, "Enter"):  # past the nine headings
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("scale_fp32_128@gfx942")
    expect(page.locator(".details pre")).to_contain_text("1 of 200 elements of y differ")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_with_enough_contrast(out, open_page, scheme):
    page = open_page(out, "#open=scale_fp32_128%40gfx942")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 320, "height": 640})
    page.click("#occupancy summary")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.evaluate(FAINT) == []
    page.add_style_tag(content="footer { color: #777 !important }")
    assert len(page.evaluate(FAINT)) == 1


def test_a_warning_leads_to_its_instances(out, open_page):
    page = open_page(out)
    page.get_by_role("button", name="1 warning").click()
    page.locator("#warnings").get_by_text("Show the cases").click()
    expect(rows(page)).to_have_count(2)
    page.select_option("#list", "")
    expect(rows(page)).to_have_count(1)
    expect(rows(page)).to_contain_text("scale_fp32_256@gfx942passed with warnings")


def test_a_programs_page_speaks_of_tests_and_has_nothing_of_a_matrix(open_page, tmp_path):
    run(faults(), "freed", options=["--out", tmp_path], expect=1)
    page = open_page(tmp_path)
    assert page.locator("#instances th").all_inner_texts() == ["Test", "State", "Ran on", "Cases"]
    text = page.locator("body").inner_text()
    assert "Kernels launched" in text and "use-after-free" in text
    assert not [word for word in ("seed", "gated", "instance", "on program", "input") if word in text]
