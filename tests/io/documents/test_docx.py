"""Tests of text extraction from .docx files."""

import pytest

from recrush.io.documents.document import LocationUnit
from tests.support.documents import (
    assert_contains_verbatim,
    build_docx,
    build_docx_run,
    generate_prose,
    write_and_read_document,
)

pytestmark = pytest.mark.usefixtures("working_directory")


def test_docx_text_has_visible_paragraphs_then_notes():
    text = generate_prose(4)
    paragraph_parts = [
        '<w:pPr><w:tabs><w:tab/></w:tabs><w:sectPr><w:cols w:num="2"/></w:sectPr></w:pPr>',
        build_docx_run(text[:103].replace("fi", "\ufb01")),
        '<w:r><w:softHyphen/><w:footnoteReference w:id="2"/></w:r>',
        build_docx_run(" hidden words ", "<w:vanish/>"),
        "<w:del><w:r><w:delText>deleted</w:delText></w:r></w:del>",
        f"<w:ins>{build_docx_run(text[103:])}</w:ins>",
    ]
    quotation = f'<w:pPr><w:pStyle w:val="Quote"/></w:pPr>{build_docx_run("Said so.")}'
    content = build_docx(
        [build_docx_run("Title"), "", "".join(paragraph_parts), quotation],
        footnotes=f'<w:footnote w:id="2"><w:p>{build_docx_run("See there.")}</w:p></w:footnote>',
        header1=build_docx_run("x"),
    )

    document = write_and_read_document("essay.DOCX", content)

    assert document.text.endswith("Said so.\n\nSee there.\n\n")
    assert len(document.quotation_spans) == 1
    assert document.get_location_number(len(document.text) - 1, LocationUnit.PARAGRAPH) == 3
    assert assert_contains_verbatim("essay.DOCX", text).suspect_paragraph == 3


def test_truncated_docx_is_an_error():
    content = build_docx([build_docx_run("Title")])

    assert "damaged" in write_and_read_document("truncated.docx", content[:-30]).reason


def test_deeply_nested_docx_is_an_error():
    content = build_docx(["<w:r>" * 5000 + "</w:r>" * 5000])

    assert "nested" in write_and_read_document("nested.docx", content).reason


def test_docx_over_the_size_limit_is_an_error(monkeypatch):
    monkeypatch.setattr("recrush.io.documents.docx.MAX_PART_BYTES", 100)
    content = build_docx([build_docx_run("Title")])

    assert "limit" in write_and_read_document("large.docx", content).reason
