"""Tests of `ReuseIndex`."""

import pytest

import recrush
from recrush import RecrushError, ReuseIndex, find_reuse
from recrush.base import get_fitted_state
from tests.support.documents import generate_prose, write_text_files
from tests.support.reuse import COPIED_PASSAGE, ESSAY, ORIGINAL_PASSAGE, SOURCES


def test_add_replaces_changed_files_and_renames_duplicate_ids(working_directory, monkeypatch):
    monkeypatch.setattr("recrush.features.clustering.MAX_EXACT_SEARCH_SIZE", 10)
    write_text_files("library", {"first": generate_prose(13), "unused": SOURCES["unused"]})
    ReuseIndex().add("library").save("index")
    assert len(find_reuse([ESSAY], "index")) == 0

    write_text_files("library", {"first": SOURCES["first"]})
    write_text_files("more", {"first": SOURCES["second"]})
    recrush.load("index").add("library").add("more").add("more").save("index")
    index = recrush.load("index")

    assert "3 documents" in str(index)
    assert len(get_fitted_state(index).vector_index.centroids) > 1
    assert [(match.source, match.source_text) for match in find_reuse([ESSAY], index)] == [
        ("first.txt", COPIED_PASSAGE),
        ("first.txt (2)", ORIGINAL_PASSAGE),
    ]


def test_indexed_file_does_not_match_itself(working_directory):
    write_text_files("library", SOURCES)
    write_text_files("single", {"first": SOURCES["first"]})

    assert len(find_reuse("library", ReuseIndex().add("library"))) == 0
    assert find_reuse("single", "single").documents[0].reused is None


def test_add_reads_the_given_field_and_id():
    records = [{"code": "a1", "title": SOURCES["unused"], "body": SOURCES["first"]}]

    index = ReuseIndex().add(records, field="body", id="code")

    assert [match.source for match in find_reuse([ESSAY], index)] == ["a1"]


def test_failed_add_leaves_the_index_unchanged(monkeypatch):
    index = ReuseIndex().add({"first": SOURCES["first"]})
    monkeypatch.setattr("recrush.reuse.loading.MAX_DOCUMENT_COUNT", 1)

    with pytest.raises(RecrushError, match="limited to 1 documents"):
        index.add({"second": SOURCES["second"]})

    assert [match.source for match in find_reuse([ESSAY], index)] == ["first"]


def test_find_reuse_rejects_an_encoder_with_an_index():
    with pytest.raises(RecrushError, match="encoder must be None"):
        find_reuse([ESSAY], ReuseIndex().add(SOURCES), encoder="another")
