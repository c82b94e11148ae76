"""Tests of text extraction from HTML files."""

from tests.support.documents import write_and_read_document


def test_html_text_is_what_a_browser_shows(working_directory):
    markup = "<title>T</title><h1>A&amp;B</h1>c<b>d</b>\n <q>e</q><br>f<script>x</script>"

    document = write_and_read_document("page.htm", markup.encode("utf-16"))

    assert document.text == "A&B\n\ncd e\nf"
    [(start, end)] = document.quotation_spans
    assert document.text[start:end] == " e"
