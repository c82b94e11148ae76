"""Tests of the commands `reuse` and `reuse index`."""

import csv
from pathlib import Path
from xml.etree import ElementTree

import pytest

from recrush import ReuseIndex
from tests.support.documents import ENGLISH, GERMAN, write_text_files
from tests.support.reuse import COPIED_PASSAGE, ESSAY, SOURCES


@pytest.fixture(autouse=True)
def _write_documents(working_directory):
    write_text_files("essays", {"=HYPERLINK(1)": ESSAY, "empty": " "})
    Path("essays/broken.pdf").write_text("not a PDF")
    write_text_files("library", SOURCES)


def test_reuse_writes_all_outputs_and_warns_even_if_quiet(run_cli):
    outputs = ["--summary", "summary.csv", "--pan", "pan", "--report", "report.html"]

    result = run_cli("reuse", "essays", "library", *outputs, "--quiet")

    assert [record["source"] for record in result.records] == ["first.txt", "second.txt"]
    assert "broken.pdf is a damaged PDF" in result.err
    assert "broken.pdf" in Path("report.html").read_text()
    rows = csv.DictReader(Path("summary.csv").read_text().splitlines())
    assert [(row["document"], row["reused"] != "") for row in rows] == [
        ("'=HYPERLINK(1).txt", True),
        ("broken.pdf", False),
        ("empty.txt", False),
    ]
    [feature] = ElementTree.parse(min(Path("pan").iterdir())).getroot()
    assert feature.get("this_offset") == str(ESSAY.index(COPIED_PASSAGE))
    assert feature.get("source_length") == str(len(COPIED_PASSAGE))


def test_reuse_index_extends_an_existing_index(run_cli):
    run_cli("reuse", "index", "library/first.txt", "-o", "index")

    result = run_cli("reuse", "index", "library/second.txt", "-o", "index")

    assert "2 documents" in result.err
    assert len(run_cli("reuse", "essays", "index").records) == 2
    run_cli("reuse", "essays", "index", "library", expected_error="as the only source")
    run_cli("reuse", "essays", "index", "--pan", "index", expected_error="contains input files")


def test_reuse_index_does_not_drop_a_concurrent_addition(run_cli, monkeypatch):
    add_documents = ReuseIndex.add

    def add_while_another_run_saves(index, documents):
        add_documents(ReuseIndex(), Path("library/second.txt")).save("index")
        return add_documents(index, documents)

    monkeypatch.setattr(ReuseIndex, "add", add_while_another_run_saves)

    run_cli("reuse", "index", "library/first.txt", "-o", "index", expected_error="Another process")


def test_reuse_rejects_a_directory_with_results_of_another_search(run_cli):
    run_cli("reuse", "essays", "library", "--pan", "pan")
    run_cli("reuse", "essays", "library", "--pan", "pan")

    run_cli("reuse", "essays", "library/first.txt", "--pan", "pan", expected_error="second.xml")


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("essays library --report library/first.txt", "would replace the input"),
        ("essays library --printable library", "contains input files"),
        ("essays library -o out.txt", "must be a single .jsonl"),
        ("library/first.txt", "nothing to compare it with"),
        ("library/first.txt library/first.txt", "Nothing was compared"),
    ],
)
def test_reuse_rejects_invalid_arguments(run_cli, arguments, expected_error):
    run_cli("reuse", *arguments.split(), expected_error=expected_error)


def test_reuse_fails_when_no_languages_can_be_compared(run_cli, monkeypatch):
    empty_directory = Path(write_text_files("no_model", {})).resolve()
    monkeypatch.setattr("recrush.reuse.embeddings.MULTILINGUAL_MODEL_NAME", str(empty_directory))
    write_text_files("de", {"a": GERMAN})
    write_text_files("en", {"b": ENGLISH})

    run_cli("reuse", "de", "en", expected_error="Nothing was compared")
