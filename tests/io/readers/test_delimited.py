"""Reading of CSV and TSV."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrush import RecrushError
from tests.support.records import TEXTS, format_csv, format_csv_column, read_records, read_rows


@pytest.mark.parametrize("text", ["no start; what now", "it ends so;", "a | b", "a\tb", "a, b"])
@pytest.mark.parametrize("index", [0, 300, 1500])
@pytest.mark.parametrize("name", ["one.csv", "one.tsv"])
def test_single_column_is_not_split_at_delimiter_in_text(tmp_path, name, index, text):
    texts = ["Where is my card, please?", *(f"I lost card number {n}" for n in range(1500))]
    texts.insert(index, text)
    result = read_records(tmp_path / name, format_csv_column(["text", *texts]))
    assert result.texts == texts
    assert result.bad_records == []


@given(
    cells=st.lists(st.text('ab ,;"\t\n\r|é', min_size=1).filter(str.strip), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_read_delimited_returns_arbitrary_cells_unchanged(
    tmp_path_factory, cells, delimiter, quoting
):
    rows = [[f"0{index}", cell] for index, cell in enumerate(cells)]
    content = format_csv([["id", "text"], *rows], delimiter=delimiter, quoting=quoting)
    result = read_records(tmp_path_factory.getbasetemp() / "any.csv", content, encoding="utf-8")
    assert result.rows == [{"id": row_id, "text": text} for row_id, text in rows]
    assert result.bad_records == []


@pytest.mark.parametrize("header", ["text", "Anliegen"])
@pytest.mark.parametrize("first_text", ["hello", "ok then"])
def test_short_first_record_is_not_detected_as_header(tmp_path, header, first_text):
    texts = [first_text, *(text * 2 for text in TEXTS)]
    assert read_records(tmp_path / "a.csv", format_csv_column([header, *texts])).texts == texts


WIDE_LINE = "1," * 20_000 + "1\n"


def test_read_delimited_raises_for_too_many_columns(tmp_path):
    with pytest.raises(RecrushError, match="limit of 20,000 columns"):
        read_records(tmp_path / "wide.csv", WIDE_LINE * 3)


def test_single_row_with_too_many_columns_is_bad_record(tmp_path):
    result = read_records(tmp_path / "a.csv", format_csv() + WIDE_LINE)
    assert result.texts == TEXTS
    assert len(result.bad_records) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lone_carriage_return_in_cell_does_not_end_row(tmp_path, newline):
    lines = ["id,text,tag", "1,pay\rnow,a", '2,see\rbelow,"b, c"', '3,"x\ry",d']

    rows = read_rows(tmp_path / "a.csv", newline.join(lines) + newline)

    assert [row["text"] for row in rows] == ["pay\rnow", "see\rbelow", "x\ry"]


def test_carriage_return_ends_rows_that_have_newlines_in_cells(tmp_path):
    rows = read_rows(tmp_path / "a.csv", 'id,text\r1,"a\nb\nc"\r2,"d\ne"\r')
    assert [row["text"] for row in rows] == ["a\nb\nc", "d\ne"]


def test_rows_with_mixed_newlines_are_separate(tmp_path):
    rows = read_rows(tmp_path / "a.csv", "id,text\n1,a\r\n2,b\r3,c\n4,d\n")
    assert [row["text"] for row in rows] == list("abcd")


def test_unnamed_last_column_is_kept_if_only_a_late_row_fills_it(tmp_path):
    lines = ["id,text,", *(f"{index},hello," for index in range(300)), "300,bye,urgent"]
    rows = read_rows(tmp_path / "a.csv", "\n".join(lines))
    assert rows[-1] == {"id": "300", "text": "bye", "column3": "urgent"}


@pytest.mark.parametrize("command", [["score"], ["filter", "--fraction", 1]])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_output_file_has_byte_order_mark_if_input_has(run_cli, model_directory, command, encoding):
    Path("in.csv").write_bytes(format_csv().encode(encoding))

    run_cli(*command, model_directory, "in.csv", "-o", "out.csv")

    expected = b"id,text" if encoding == "utf-8" else b"\xef\xbb\xbfid,text"
    assert Path("out.csv").read_bytes().startswith(expected)
    assert run_cli(*command, model_directory, "in.csv").out.startswith("id,text")
