"""A quote never merges or drops the rows of a file that does not quote its cells."""

import csv

import pytest

from recrush.io.read_options import Quoting
from recrush.io.readers.csv_parser import CsvParser
from recrush.io.readers.csv_rows import CsvDialect
from tests.support.records import format_csv, read_records, read_rows

pytestmark = pytest.mark.usefixtures("working_directory")


def make_texts(replacements, text_count=1500):
    return [replacements.get(index, f"call me at {index}") for index in range(text_count)]


def format_unquoted(texts, delimiter):
    return "".join(f"{label}{delimiter}{text}\n" for label, text in label_texts(texts))


def label_texts(texts):
    return [("label", "text"), *(("ham", text) for text in texts)]


@pytest.mark.parametrize("delimiter", ["\t", ",", "|"])
@pytest.mark.parametrize("offset", [0, 250, 1200])
@pytest.mark.parametrize(
    "replacements",
    [
        {0: '"opened', 50: 'closed"'},
        {0: '"opened', 1: 'closed"'},
        {0: '"never closed'},
        {0: '"All of it"', 9: '"Stop" he said', 20: '"opened', 30: 'a 5" nail'},
    ],
    ids=["pair", "adjacent", "unclosed", "several"],
)
def test_each_line_with_the_cell_count_of_the_header_is_a_record(delimiter, offset, replacements):
    texts = make_texts({index + offset: text for index, text in replacements.items()})
    rows = read_rows("a.csv", format_unquoted(texts, delimiter))
    assert [row["text"] for row in rows] == texts


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    ['say "hi"', "two\nlines", "Dear Ann\nthanks, Bob", "if x:\n\treturn\n\tpass", "a\n\nb,c"],
)
def test_late_quoted_cell_is_one_value(delimiter, quoting, newline, text):
    texts = make_texts({1200: text})
    dialect = {"delimiter": delimiter, "quoting": quoting, "lineterminator": newline}
    rows = read_rows("a.csv", format_csv(label_texts(texts), **dialect))
    assert [row["text"] for row in rows] == texts


def test_single_column_is_merged_only_if_it_has_other_quoted_cells():
    texts = make_texts({20: '"opened', 70: 'closed"'})
    assert read_records("a.tsv", "\n".join(["text", *texts])).texts == texts

    poems = make_texts(dict.fromkeys([20, 70], "\n".join(["a verse"] * 12)))
    assert read_records("a.csv", format_csv([[text] for text in ["text", *poems]])).texts == poems


def test_single_column_of_dialogue_keeps_its_quotes():
    texts = ["He left, and she stayed.", *['"Well, well."'] * 30, '"No," he said.', '"It is', "so."]
    assert (
        read_records("a.tsv", "\n".join(["text", *texts * 2, *make_texts({})])).texts[:68]
        == texts * 2
    )


def test_quoted_list_that_resembles_records_is_one_cell_among_other_long_cells():
    texts = make_texts({3: "two\nlines", 5: 'a "word"', 900: "steps\nham\tone\nham\ttwo"})
    assert read_records("a.tsv", format_csv(label_texts(texts), delimiter="\t")).texts == texts


@pytest.mark.parametrize("replacements", [{900: '"opened', 950: 'closed"'}, {900: '"opened'}])
def test_stray_quote_in_quoted_file_makes_only_its_line_bad(replacements):
    texts = make_texts(dict.fromkeys(range(30), '"a, b"') | replacements)

    result = read_records("a.csv", format_unquoted(texts, ","))

    [bad_record] = result.bad_records
    assert (bad_record.position, bad_record.content) == ("line 902", 'ham,"opened')
    assert "--quoting none" in bad_record.reason
    assert result.texts == ["a, b"] * 30 + texts[30:900] + texts[901:]


def test_unclosed_quote_above_lines_that_are_not_records_is_a_bad_record():
    result = read_records("a.csv", format_unquoted(make_texts({}), ",") + 'ham,"a\nb\nc\n')
    assert "unclosed quote" in result.bad_records[0].reason


def test_quoting_option_overrides_inference():
    content = format_unquoted(['"opened', "middle", 'closed"'], "\t")
    [row] = read_rows("a.tsv", content, quoting=Quoting.MINIMAL)
    assert row["text"] == "opened\nham\tmiddle\nham\tclosed"

    [row] = read_rows("a.tsv", format_unquoted(['"say ""hi"""'], "\t"), quoting=Quoting.NONE)
    assert row["text"] == '"say ""hi"""'


def test_lines_after_unclosed_quote_are_reparsed_once():
    lines = ['1,"open\n', *['a","b\n'] * 5000]
    rows = list(CsvParser(lines, CsvDialect(",")))
    assert [(row.line_number, bool(row.error)) for row in rows] == [(1, True), (2, True)]
    assert "".join(row.text for row in rows) == "".join(lines)
