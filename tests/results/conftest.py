import shutil

import pytest


@pytest.fixture
def report(cli, tmp_path):
    def merge(*arguments, expect=1):
        cli("merge", *arguments, "--out", tmp_path / "out", expect=expect)
        return tmp_path / "out"

    return merge


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is absent")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(10_000)
    page, trouble = context.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: "/report.html" in request.url or trouble.append(request.url))

    def go(folder, view=""):
        page.goto("about:blank")
        page.goto((folder / "report.html").as_uri() + view)
        return page

    yield go
    context.close()
    assert not trouble
