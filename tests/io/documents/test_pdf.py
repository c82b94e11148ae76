"""Tests of text extraction from PDF files."""

import itertools

import pytest
from fpdf import FPDF
from PIL import Image

from recrush.io.documents.document import DocumentError, LocationUnit
from tests.support.documents import (
    assert_contains_verbatim,
    generate_prose,
    write_and_read_document,
)

pytestmark = pytest.mark.usefixtures("working_directory")

ROWS_PER_COLUMN = 30


def add_text_page(pdf, text):
    pdf.add_page()
    pdf.set_font("Times")
    pdf.multi_cell(150, 6, text)


def add_scanned_page(pdf):
    pdf.add_page()
    pdf.image(Image.new("L", (20, 28)), 0, 0, 200)


def wrap_with_hyphens(text):
    """Return lines of about 44 characters, with long words hyphenated at the line ends."""
    lines = [""]
    for word in text.split():
        if len(lines[-1] + word) > 44:
            if len(word) > 7:
                lines[-1] += f"{word[:4]}-"
                word = word[4:]
            lines.append("")
        lines[-1] += f"{word} "
    return lines


def generate_footnote(page_number):
    return generate_prose(-page_number - 9, 1)[:50]


def build_two_column_paper(text):
    """Return a PDF that is drawn row by row, with a title, headers, page numbers and footnotes."""
    pdf = FPDF(unit="pt")
    pages = itertools.batched(wrap_with_hyphens(text), 2 * ROWS_PER_COLUMN, strict=False)
    for page_number, lines in enumerate(pages, 1):
        pdf.add_page()
        pdf.set_font("Times", size=10)
        pdf.text(60, 30, f"Journal of Examples, volume 7, page {page_number}")
        if page_number == 1:
            pdf.text(150, 70, "A title that runs across both of the columns below it")
        for row in range(ROWS_PER_COLUMN):
            for column, line in enumerate(lines[row::ROWS_PER_COLUMN]):
                pdf.text(60 + 250 * column, 100 + 13 * row, line)
        pdf.text(290, 800, str(page_number))
        pdf.set_font("Times", size=8)
        pdf.text(60, 520, f"{page_number} {generate_footnote(page_number)}")
    return pdf.output()


def test_two_column_pdf_is_read_in_order_without_headers():
    text = generate_prose(1, 60)

    document = write_and_read_document("paper.pdf", build_two_column_paper(text))

    assert document.text.startswith("A title")
    assert "Journal" not in document.text
    assert assert_contains_verbatim("paper.pdf", text).suspect_page == 1
    footnote_offset = document.text.index(generate_footnote(2)[:30])
    assert document.get_location_number(footnote_offset, LocationUnit.PAGE) == 2


def test_pdf_printed_by_a_browser_is_read_in_order(browser):
    text = generate_prose(2, 90).replace("the ", "the official fluffy ")
    body = text.replace("ffi", "\ufb03").replace("fl", "\ufb02").replace("tion", "\xadtion")
    style = "columns: 2; text-align: justify; font: 15px serif"
    header = (
        '<p style="font-size: 9px; margin: auto">My thesis, <span class="pageNumber"></span></p>'
    )
    page = browser.new_page()
    page.set_content(f'<meta charset="utf-8"><p style="{style}">{body}</p>')
    content = page.pdf(
        display_header_footer=True,
        header_template=header,
        footer_template=header,
        margin=dict.fromkeys(("top", "bottom", "left", "right"), "3cm"),
    )

    document = write_and_read_document("thesis.pdf", content)

    assert len(document.locations) > 1
    assert_contains_verbatim("thesis.pdf", text)


def test_rotated_text_is_read():
    pdf = FPDF()
    pdf.add_page()
    pdf.set_font("Times")
    with pdf.rotation(90, 100, 100):
        pdf.multi_cell(150, 6, generate_prose(3))
    pdf.output("rotated.pdf")

    assert_contains_verbatim("rotated.pdf", generate_prose(3))


def test_page_over_the_character_limit_is_an_error(monkeypatch):
    monkeypatch.setattr("recrush.io.documents.pdf.MAX_PAGE_CHARACTER_COUNT", 50)
    pdf = FPDF()
    add_text_page(pdf, generate_prose(3))

    assert "page over the limit" in write_and_read_document("full.pdf", pdf.output()).reason


def test_scan_without_text_is_an_error():
    pdf = FPDF()
    add_scanned_page(pdf)

    assert write_and_read_document("scan.pdf", pdf.output()) == DocumentError(
        "scan.pdf", "has no text layer; if it is a scan, run OCR on it"
    )


def test_truncated_pdf_is_an_error():
    pdf = FPDF()
    add_scanned_page(pdf)

    error = write_and_read_document("truncated.pdf", pdf.output()[:200])

    assert error.reason == "is a damaged PDF"


def test_scanned_page_among_text_pages_is_listed():
    pdf = FPDF()
    add_text_page(pdf, generate_prose(3))
    add_scanned_page(pdf)

    document = write_and_read_document("mixed.pdf", pdf.output())

    assert document.extraction_warning.endswith("not compared: 2")


def test_encrypted_pdf_is_an_error():
    pdf = FPDF()
    add_text_page(pdf, generate_prose(3))
    pdf.set_encryption("owner", "user")

    assert "password" in write_and_read_document("encrypted.pdf", pdf.output()).reason
