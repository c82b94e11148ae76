"""Tests of finding and naming documents."""

from pathlib import Path

import pytest

from recrush.data.dataset import RecordDataset
from recrush.io.documents.document import Document, DocumentError
from tests.support.documents import read_documents


def test_directory_yields_documents_records_and_errors(working_directory):
    Path("all/sub").mkdir(parents=True)
    contents = {
        "a.txt": "één\r\ntwee".encode("utf-8-sig"),
        "sub/b": b"no extension",
        "c.jsonl": b'{"ID": 7, "body": "a b"}\nbroken\n{"ID": null, "body": "c d"}',
        "d.png": b"",
        "e.rtf": b"{\\rtf1 x}",
        "f.parquet": b"none",
        "~$a.docx": b"",
    }
    for name, content in contents.items():
        Path("all", name).write_bytes(content)

    entries = read_documents("all")

    assert {entry.id: entry.text for entry in entries if isinstance(entry, Document)} == {
        "a.txt": "één\r\ntwee",
        "7": "a b",
        "all/c.jsonl:3": "c d",
        "sub/b": "no extension",
    }
    error_ids = [entry.document for entry in entries if isinstance(entry, DocumentError)]
    assert error_ids == ["all/c.jsonl, line 2", "d.png", "e.rtf", "f.parquet"]


@pytest.mark.parametrize(
    ("items", "expected_ids"),
    [
        (["a", "b"], ["0", "1"]),
        ({"x": "a", 3: "b"}, ["x", "3"]),
        ({"url": ["u"], "text": ["a"]}, ["u"]),
    ],
)
def test_in_memory_documents_get_ids(items, expected_ids):
    assert [document.id for document in read_documents(items)] == expected_ids


def test_record_dataset_yields_its_records():
    dataset = RecordDataset.from_items([{"id": "x", "text": "a b"}])

    assert read_documents(dataset) == [Document("x", "a b")]
