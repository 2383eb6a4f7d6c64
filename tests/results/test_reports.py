"""The JUnit file, the Markdown summary, and the page in a real browser."""

import pytest
from junitparser import JUnitXml
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from kernelmatrix._results import junit
from support.cli import MAX
from support.results import STORED, edit_results, edit_run, read_run, stored_shards

HOSTILE = "</script><img src=x onerror=\"document.title='pwned'\"> ]]> & | **b** [a](x) {{ 7*7 }}\n```\n# h \x1b[31m"


@pytest.fixture
def hostile(tmp_path):
    """Shards with markup wherever a config, a compiler or a driver gives the text."""

    def poison(result):
        result["device"] = HOSTILE
        for finding in result.get("findings", ()):
            for holder in (result, finding):
                holder.update(reason=HOSTILE, repro=HOSTILE)
            finding.update(window=[[HOSTILE]], known=HOSTILE)

    for shard in stored_shards(tmp_path / "in"):
        run = read_run(shard)
        run["gate"][0]["rejections"] = {HOSTILE: 1}
        edit_run(shard, gate=run["gate"], shrunk={}, options=run["options"] | {"config": HOSTILE})
        edit_results(shard, poison)
    return tmp_path / "in"


def junit_tests(folder):
    return [test for suite in JUnitXml.fromfile(str(folder / "junit.xml")) for test in suite]


def test_junit_has_a_test_for_each_case(report):
    out = report(STORED)
    (suite,) = JUnitXml.fromfile(str(out / "junit.xml"))
    assert (suite.name, suite.tests, suite.failures, suite.errors) == ("gfx942 on the emulator", 12, 4, 0)
    assert {f"{test.classname}:{test.name}" for test in suite} == set((out / "cases.txt").read_text().split())
    assert all("repeat: kernelmatrix test " in result.text for test in suite for result in test.result)


@pytest.mark.parametrize("limit", [junit.MAX_CASES, 5])
def test_junit_is_not_green_for_what_did_not_run(report, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(junit, "MAX_CASES", limit)
    shards = stored_shards(tmp_path, passing=True)
    tests = junit_tests(report(*shards, expect=0))
    assert len(tests) == (12 if limit > 12 else 6)
    assert all(test.is_passed for test in tests)
    assert [test.name for test in junit_tests(report(shards[0])) if test.is_error] == [
        "shard 2/2 of gfx942 is missing."
    ]
    (shards[0] / "results.jsonl").write_text("")
    assert all(test.is_error for test in junit_tests(report(shards[0])))


def test_the_summary_has_the_verdict_counts_and_a_command(report):
    text = (report(STORED) / "summary.md").read_text()
    assert text.startswith("## kernelmatrix: Failed\n")
    assert "| gfx942 | the emulator | 6 | 8 | 4 | 0 | 0 | 0 | 0 |" in text
    assert "```sh\nkernelmatrix test " in text


def test_a_sample_is_labelled_in_every_report(cli, tmp_path):
    for shard in stored_shards(tmp_path / "in", passing=True):
        edit_run(shard, sample="pairwise", whole=False)
    said = cli("merge", tmp_path / "in", "--out", tmp_path / "out")
    texts = [(tmp_path / "out" / name).read_text() for name in ("junit.xml", "summary.md", "report.html")]
    assert all("a pairwise sample, not the whole matrix" in text for text in [said, *texts])


def test_text_stays_text_in_junit_and_markdown(report, hostile):
    out = report(hostile)
    printable = HOSTILE.partition("\x1b")[0]
    assert sum(printable in result.text for test in junit_tests(out) for result in test.result) == 4
    html = MarkdownIt("commonmark").enable("table").render((out / "summary.md").read_text())
    assert "&lt;img src=x" in html
    assert not any(tag in html for tag in ("<img", "</script", "<a ", "<h1", "<strong>b"))


def test_text_stays_text_in_the_page(report, hostile, open_page):
    page = open_page(report(hostile))
    page.locator("#instances tbody button").first.click()
    assert page.title() == "kernelmatrix: Failed"
    assert page.locator("img").count() == 0
    for place in ("header", "#maps", "#groups pre", ".window", ".details pre", "#rejections"):
        assert "</script><img src=x" in page.locator(place).first.text_content()


def test_the_page_maps_filters_and_copies(report, open_page, tmp_path):
    stored_shards(tmp_path / "before", passing=True)
    page = open_page(report(STORED, "--baseline", tmp_path / "before"))
    rows = page.locator("#instances tbody tr")
    assert page.locator("#maps .badge").inner_text() == "emulator"
    assert (
        page.locator("#maps [data-state=failed]").count()
        == page.locator("#maps [data-state=passed]").count()
        == 2
    )
    assert rows.count() == 6

    page.select_option("#state", "failed")
    assert rows.count() == page.locator("#maps .faded").count() == 2
    page.fill("#search", "MAX 128x1")
    name, state, device, _, *figures = rows.locator("td").all_inner_texts()
    assert (name, state, device) == (f"{MAX}@gfx942", "failed", "emulator")
    resources = read_run(tmp_path / "out")["instances"][name]["resources"]
    assert figures == [
        f"{resources[key]:,}" for key in ("registers", "scalar_registers", "lds", "scratch", "spills")
    ]
    page.check("#spilling")
    assert rows.count() == 0
    page.evaluate("location.hash = ''")

    page.select_option("#state", "")
    for control, shown in [
        ("#maps [data-state=failed]", 2),
        ("#changes article > a", 4),
        ("#groups .story > a", 4),
    ]:
        page.locator(control).first.click()
        expect(rows).to_have_count(shown)
    page.click("#picked")
    page.select_option("#list", "")
    page.get_by_role("button", name="LDS bytes").click()
    lds = [int(text.replace(",", "")) for text in rows.locator("td:nth-child(7)").all_inner_texts()]
    assert lds == sorted(lds, reverse=True) != sorted(lds)

    assert page.locator("#groups .window td").all_inner_texts() == ["-inf"]
    assert "index" in page.locator("#rejections td").first.inner_text()
    page.locator("#groups .copy").first.click()
    page.get_by_text("Copied").wait_for()
    assert (
        page.evaluate("navigator.clipboard.readText()")
        == page.locator("#groups .command code").first.inner_text()
    )


def test_the_page_shows_a_missing_shard_and_a_gpu(report, open_page, tmp_path):
    first, _ = stored_shards(tmp_path, passing=True)
    edit_results(first, lambda result: result.update(device="AMD Instinct MI300X"))
    page = open_page(report(first))
    assert page.locator(".verdict").inner_text() == "Incomplete"
    assert page.locator(".objections").inner_text() == "shard 2/2 of gfx942 is missing."
    assert page.locator("#maps [data-state='not run']").count() > 0
    assert page.locator("#maps .badge").inner_text() == "GPU: AMD Instinct MI300X"
    assert page.locator("#maps .square.gpu").count() > 0
