"""Tests of the result of `find_reuse`, and of its data outputs."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from recrush import RecrushError, ReuseIndex, find_reuse
from tests.support.reuse import COPIED_PASSAGE, ESSAY, SOURCES


@pytest.fixture(scope="module")
def result():
    return find_reuse({"essay": ESSAY}, SOURCES)


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_texts_contains_suspects_and_matched_sources(result):
    assert result.texts == {
        (True, "essay"): ESSAY,
        (False, "first"): SOURCES["first"],
        (False, "second"): SOURCES["second"],
    }


def test_write_matches_writes_every_field_of_each_match(result, tmp_path):
    result.write_matches(tmp_path / "matches.jsonl")

    assert read_jsonl(tmp_path / "matches.jsonl") == [match._asdict() for match in result.matches]


def test_write_summary_writes_every_field_of_each_suspect(result, tmp_path):
    result.write_summary(tmp_path / "summary.jsonl")

    assert read_jsonl(tmp_path / "summary.jsonl") == [result.documents[0]._asdict()]


def test_write_pan_writes_one_file_per_pair(result, tmp_path):
    result.write_pan(tmp_path / "pan")

    names = sorted(path.name for path in (tmp_path / "pan").iterdir())
    assert names == ["essay-first.xml", "essay-second.xml"]
    [feature] = ElementTree.parse(tmp_path / "pan/essay-first.xml").getroot()
    assert feature.get("this_offset") == str(ESSAY.index(COPIED_PASSAGE))
    assert feature.get("source_length") == str(len(COPIED_PASSAGE))


@pytest.mark.parametrize("name", ["matches.txt", "matches.npy", "matches/"])
def test_write_matches_rejects_a_path_that_is_not_a_table(result, working_directory, name):
    with pytest.raises(RecrushError, match=r"single \.jsonl"):
        result.write_matches(name)


@pytest.mark.parametrize("use_index", [False, True], ids=["directory", "index"])
def test_write_methods_refuse_to_replace_an_input(working_directory, use_index):
    contents = {Path("essay.html"): ESSAY, Path("sources/first.html"): SOURCES["first"]}
    Path("sources").mkdir()
    for path, text in contents.items():
        path.write_text(text)
    result = find_reuse("essay.html", ReuseIndex().add("sources") if use_index else "sources")

    for path in contents:
        with pytest.raises(RecrushError, match="would replace"):
            result.write_report(path)

    assert {path: path.read_text() for path in contents} == contents
    result.write_report("sources/report.html")
