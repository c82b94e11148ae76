"""Behavior that the readers of all formats share."""

import csv
import gzip
import json
import tarfile

import pyarrow as pa
import pytest

from recrush import RecrushError
from tests.support.records import (
    DATA_ROWS,
    HEADER,
    JSONL,
    TEXTS,
    format_csv,
    format_csv_column,
    read_records,
)

pytestmark = pytest.mark.usefixtures("working_directory")

EQUIVALENT_FILES = {
    "semicolons.csv": format_csv(delimiter=";"),
    "tabs.CSV": format_csv(delimiter="\t"),
    "pipes.csv": format_csv(delimiter="|", quoting=csv.QUOTE_ALL),
    "sep-directive.csv": "sep=;\r\n" + format_csv(delimiter=";"),
    "title.csv": "Tickets, March\n\n" + format_csv(),
    "padded-title.csv": "Tickets;;\n;;\n" + format_csv(delimiter=";"),
    "metadata.csv": "Exported by,support\nRows,3\n\n" + format_csv(),
    "empty-rows.csv": format_csv([HEADER, [], DATA_ROWS[0], ["", "", ""], *DATA_ROWS[1:], [" "]]),
    "concatenated.csv": format_csv([HEADER, DATA_ROWS[0], HEADER, *DATA_ROWS[1:]]),
    "index.csv": format_csv([["", "TEXT "], *enumerate(TEXTS)]),
    "other-name.csv": format_csv([["nr", "Anliegen"], *enumerate(TEXTS)]),
    "no-header.csv": format_csv(DATA_ROWS),
    "one-column.csv": format_csv_column(["Anliegen", *TEXTS]),
    "one-column-title.csv": "# From: the help desk\nMarch report\n\n"
    + format_csv_column(["text", *TEXTS]),
    "one-column-no-header.csv": format_csv_column(TEXTS),
    "one-column-unquoted.csv": "\n".join(["text", *TEXTS]),
    "unquoted.tsv": "\n".join("\t".join(row) for row in [HEADER, *DATA_ROWS]),
    "cr-newlines.csv": format_csv(lineterminator="\r"),
    "cp1252.csv": format_csv().encode("cp1252"),
    "bom.csv": format_csv().encode("utf-8-sig"),
    "utf-16.tsv": format_csv(delimiter="\t").encode("utf-16"),
    "compressed.csv.gz": gzip.compress(format_csv().encode()),
    "from-excel.txt": format_csv(delimiter="\t").encode("utf-16"),
    "lines.txt": "\r\n\r\n".join(TEXTS),
    "utf-16.txt": "\n".join(TEXTS).encode("utf-16"),
    "bom.jsonl": JSONL.encode("utf-8-sig"),
    "utf-16.jsonl": JSONL.encode("utf-16"),
    "compressed.jsonl.zst": pa.compress(JSONL.encode(), "zstd", asbytes=True),
    "no-extension": JSONL,
    "lines.json": JSONL,
    "nan.jsonl": JSONL.replace(": 1", ": NaN"),
    "array.jsonl": json.dumps([{"Text": text} for text in TEXTS], indent=1),
    "strings.json": json.dumps(TEXTS),
    "wrapped.json": json.dumps({"tags": ["a"], "data": [{"a": {"b": text}} for text in TEXTS]}),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_read_blocks_returns_same_texts_for_equivalent_files(name):
    result = read_records(name, EQUIVALENT_FILES[name])
    assert result.texts == TEXTS
    assert result.bad_records == []


@pytest.mark.parametrize(
    ("name", "content", "position", "reason"),
    [
        ("a.jsonl", JSONL + '\n{"text": "unclosed', "line 5", "not valid JSON"),
        ("a.jsonl", JSONL + "[1]", "line 4", "not a JSON object"),
        ("a.jsonl", JSONL + '{"id": 4}', "line 4", "has no field 'text'"),
        ("a.jsonl", JSONL + '{"a":' * 100_000, "line 4", "nested too deeply"),
        ("a.jsonl", JSONL.encode() + b'{"text": "\xff"}', "line 4", "--encoding"),
        ("a.json", json.dumps([*TEXTS, 4]), "record 4", "not a JSON object"),
        ("a.csv", format_csv() + "4,one,2,many", "line 5", "has 4 cells"),
        ("a.csv", format_csv() + '4,"never closed,x', "line 5", "unclosed quote"),
    ],
    ids=["syntax", "list", "field", "depth", "bytes", "number", "width", "quote"],
)
def test_read_blocks_reports_bad_record_and_keeps_other_records(name, content, position, reason):
    result = read_records(name, content)
    [bad_record] = result.bad_records
    assert result.texts == TEXTS
    assert bad_record.source_name == name
    assert bad_record.position == position
    assert reason in bad_record.reason
    assert bad_record.content


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-20], "truncated"),
        ("a.parquet", b"PAR1 and no more", "not a readable Parquet"),
        ("a.xlsx", b"PK\x03\x04 and no more", "not a readable Excel"),
        ("a.pdf", b"%PDF-1.7", "not a file of records"),
        ("a.json", '[\n{"text": "a"},\n{"text"}]', "line 3"),
        ("a.tar.gz", gzip.compress(tarfile.TarInfo("a.txt").tobuf()), "is an archive"),
        ("a.txt", tarfile.TarInfo("a.txt").tobuf(tarfile.GNU_FORMAT), "is an archive"),
        ("a.zip", b"PK\x03\x04 and more", "is an archive"),
        ("a.bib", "@article{key,\n  title = {A}\n}", "a line is not a record"),
        ("a.txt", "PMID- 123\nTI  - A title\n", "a line is not a record"),
        ("missing.txt", None, "No such file"),
    ],
    ids=["gzip", "parquet", "xlsx", "pdf", "json", "tar", "gnu", "zip", "bib", "pubmed", "missing"],
)
def test_read_blocks_raises_for_unreadable_file(name, content, message):
    with pytest.raises(RecrushError, match=message):
        read_records(name, content)
