"""Tests of the report and the printable pages, in a browser."""

from pathlib import Path

import pytest

from recrush import RecrushError, find_reuse
from recrush.reuse import comparison, html_report
from tests.support.documents import ARABIC, CHINESE, RUSSIAN, generate_prose

UNSAFE_MARKUP = "</script><img src=x onerror=\"document.title='run'\"><b>"
SHARED_PASSAGE = generate_prose("shared", 3)
PASSAGES = [RUSSIAN, CHINESE, ARABIC, SHARED_PASSAGE]
SOURCES = {
    "ru": RUSSIAN,
    "zh": f"𠀀𠀁 {CHINESE}",
    f"ar{UNSAFE_MARKUP}": f"{generate_prose(1, 40)}\n\n{ARABIC}",
}
ESSAYS = {
    "Alice": "\n\n".join([f"😀 {UNSAFE_MARKUP} {generate_prose(2, 20)}", *PASSAGES]),
    f"../Bob{UNSAFE_MARKUP}": f"{SHARED_PASSAGE} {generate_prose(3, 30)}",
}


@pytest.fixture
def result(monkeypatch):
    # The passages are copies, so the multilingual model is not needed.
    monkeypatch.setattr(comparison, "is_cross_lingual", lambda *_: False)
    return find_reuse(ESSAYS, SOURCES, each_other=True)


def open_page(browser, path):
    """Open `path`, and assert that it loads without errors, network requests or injected markup."""
    page = browser.new_page()
    errors = []
    urls = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: urls.append(request.url))
    page.goto(Path(path).resolve().as_uri())
    assert errors == []
    assert all(url.startswith("file:") for url in urls)
    assert page.query_selector("img") is None
    assert page.title() != "run"
    return page


def test_report_links_highlights_in_any_script(browser, result, working_directory, monkeypatch):
    monkeypatch.setattr(html_report, "MAX_FULL_TEXT_LENGTH", 100)
    monkeypatch.setattr(html_report, "CONTEXT_LENGTH", 1000)
    result.write_report("report.html")

    page = open_page(browser, "report.html")

    assert page.locator("td button").all_text_contents() == list(ESSAYS)
    assert page.text_content("#suspect") == ESSAYS["Alice"]
    for passage in PASSAGES:
        page.get_by_text(passage[:30]).first.click()
        assert page.locator(".selected").all_text_contents() == [passage, passage]
        pane_box = page.locator("#source").bounding_box()
        highlight_box = page.locator("#source .selected").bounding_box()
        assert pane_box["y"] <= highlight_box["y"] < pane_box["y"] + pane_box["height"]

    page.click("#previous")
    assert "characters …]" in page.text_content("#source")
    assert "3 of 4" in page.text_content("#match-description")

    page.select_option("#source-selector", label="ru")
    assert "1 of 4" in page.text_content("#match-description")

    page.locator("td button").last.click()
    assert page.text_content("#suspect-name") == f"../Bob{UNSAFE_MARKUP}"
    assert page.text_content("#source-selector") == "Alice"


@pytest.mark.parametrize("method_name", ["write_printable", "write_pan"])
def test_directory_may_hold_other_files_but_no_stale_results(
    result, method_name, working_directory
):
    write_files = getattr(result, method_name)
    write_files("pages")
    first_path = min(Path("pages").iterdir())
    result.write_report("pages/report.html")
    Path("pages/notes.xml").write_text("<notes/>")

    write_files("pages")

    first_path.rename(first_path.with_stem("earlier"))
    with pytest.raises(RecrushError, match="results: earlier"):
        write_files("pages")


def test_printable_page_names_no_other_suspect(browser, result, working_directory):
    result.write_printable("pages")

    alice_path, bob_path = sorted(Path("pages").iterdir())
    assert "Bob" not in alice_path.read_text()
    assert "Alice" not in bob_path.read_text()
    page = open_page(browser, alice_path)
    assert page.locator("div.text mark").all_text_contents() == PASSAGES
    assert f"ar{UNSAFE_MARKUP}" in page.text_content("ol")
    assert "another document" in page.text_content("ol")
