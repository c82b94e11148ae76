"""Detection of the header: no record becomes a header, and no header becomes a record."""

from pathlib import Path
from uuid import UUID

import numpy as np
import pytest

import recrush
from recrush import RecrushError
from recrush.data.pairs import create_pair_dataset
from recrush.reuse.document_source import DocumentSource
from tests.support.records import format_csv, read_records, read_rows

pytestmark = pytest.mark.usefixtures("working_directory")

TEXTS = [f"please send card number {index} again" for index in range(40)]
NAMES = [first + second for first in "bcdfghjk" for second in ["ane", "ill", "om", "udy", "en"]]
RNG = np.random.default_rng(0)
IDS = {
    "prefixed": [f"r{index}" for index in range(40)],
    "ticket": [f"TCK-{index * 37:04}" for index in range(40)],
    "uuid": [str(UUID(bytes=RNG.bytes(16))) for _ in range(40)],
    "hash": [RNG.bytes(6).hex() for _ in range(40)],
    "email": [f"{name}@example.com" for name in NAMES],
    "file": [f"img_{index}.png" for index in range(40)],
}
RECORDS = [[str(index), text] for index, text in enumerate(TEXTS)]


def read_cells(rows, **options):
    return [list(row.values()) for row in read_rows("a.csv", format_csv(rows), **options)]


@pytest.mark.parametrize("id_type", IDS)
@pytest.mark.parametrize("first_text", ["hello", "where is my card?", TEXTS[0]])
def test_first_row_with_an_id_is_a_record(id_type, first_text):
    rows = [list(row) for row in zip(IDS[id_type], [first_text, *TEXTS[1:]], strict=True)]
    assert read_cells(rows) == rows
    assert read_cells([["key1", "Anliegen"], *rows]) == rows


@pytest.mark.parametrize(
    "rows",
    [
        [[name, text] for name, text in zip(NAMES, TEXTS, strict=True)],
        [[["question", "feedback"][index % 2], text] for index, text in enumerate(TEXTS)],
        [["comment" if index == 1 else "spam", text] for index, text in enumerate(TEXTS)],
        [[f"r{index}", text, NAMES[index] if index else ""] for index, text in enumerate(TEXTS)],
        [["lost card"], ["thank you"], *([f"{text} {text}"] for text in TEXTS)],
    ],
    ids=["user names", "labels", "rare label", "sparse column", "single column"],
)
def test_file_without_header_keeps_every_record(rows):
    assert read_cells(rows) == rows


@pytest.mark.parametrize(
    "header",
    [["Name", "What do you think of us?", "Age"], ["who", "", "age"], ["who", "2024", "age", "n"]],
)
def test_unusual_header_is_not_a_record(header):
    rows = [[name, text, "30", "7"][: len(header)] for name, text in zip(NAMES, TEXTS, strict=True)]
    assert read_cells([header, *rows]) == rows


@pytest.mark.parametrize(
    "header_rows",
    [
        [["id", "text"], ["Nummer", "Anliegen"]],
        [["id", "Q1"], ["Response ID", "What can we do for you?"], ['{"Id":"a"}', '{"Id":"b"}']],
    ],
)
def test_second_header_row_is_counted_and_is_not_a_record(header_rows):
    result = read_records("a.csv", format_csv([*header_rows, *RECORDS]))
    assert result.texts == TEXTS
    assert result.skipped_counts == {"second header row": len(header_rows) - 1}


@pytest.mark.parametrize("first_record", [["n/a", "hello"], ["abc", TEXTS[0]]])
def test_first_record_with_unusual_id_is_not_a_second_header(first_record):
    assert read_cells([["id", "text"], first_record, *RECORDS]) == [first_record, *RECORDS]


@pytest.mark.parametrize("line", ["id,text", "\ufeffid,text", '\ufeff"id","text"', "ID,Text "])
def test_repeated_header_is_counted_and_is_not_a_record(line):
    part = format_csv(RECORDS)
    result = read_records("a.csv", f"Tickets\n\nid,text\n{part}{line}\n{part}")
    assert result.texts == TEXTS * 2
    assert result.skipped_counts == {"above the header": 1, "blank": 1, "repeated header": 1}


@pytest.mark.parametrize("preamble", ["Tickets,\n,\n", "# Exported today\n"])
def test_title_above_table_without_header_is_counted(preamble):
    result = read_records("a.csv", preamble + format_csv(RECORDS))
    assert result.texts == TEXTS
    assert result.skipped_counts["above the table"] == 1


def test_repeated_header_in_another_order_is_an_error():
    with pytest.raises(RecrushError, match="another order"):
        read_cells([["id", "text"], *RECORDS, ["text", "id"], ["hello", "7"]])


def test_header_option_overrides_detection():
    rows = [["id", "text"], *RECORDS]
    assert read_cells(rows, header=False) == rows
    assert read_cells([["A title"], *RECORDS], header=True) == RECORDS[1:]


def test_options_reach_commands_and_python(run_cli, model_directory, fitted_sieve):
    Path("a.txt").write_text('id\ttext\n1\t"a ""b"""\n')

    run_cli("score", model_directory, "a.txt", "--no-header", "--quoting", "none", "--field",
            "column2", "-o", "out.jsonl")  # fmt: skip
    records = recrush.open_records("a.txt", header=False, quoting="none")

    expected = ["text", '"a ""b"""']
    assert read_records("out.jsonl", fields=("column2",)).texts == expected
    np.testing.assert_array_equal(
        fitted_sieve.energy(records, field="column2"), fitted_sieve.energy(expected)
    )


def test_open_records_applies_encoding_to_documents_and_aligned_files():
    Path("a.en").write_text("café\n", encoding="cp850")
    Path("a.de").write_text("Büro\n", encoding="cp850")
    records = recrush.open_records("a.en", "a.de", encoding="cp850")

    documents = [read() for read in DocumentSource.from_items(records).iter_lazy_documents()]

    assert [document.text for document in documents] == ["café\n", "Büro\n"]
    assert create_pair_dataset(records).peek_batch().to_rows() == [{"en": "café", "de": "Büro"}]


@pytest.mark.parametrize("option", [{"header": 0}, {"quoting": "all"}, {"format": "xml"}])
def test_open_records_raises_for_invalid_option(option):
    with pytest.raises(RecrushError, match=next(iter(option))):
        recrush.open_records("a.csv", **option)
