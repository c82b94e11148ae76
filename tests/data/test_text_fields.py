"""Selection and extraction of text fields."""

import json

import pytest

from recrush import RecrushError
from tests.support.records import TEXTS, format_csv, read_records

NESTED_RECORD = json.dumps(
    {"a.b": "dot", "meta": {"Title": "one"}, "turns": [{"text": "two"}, {"text": "three"}]}
)


def test_extract_texts_joins_dotted_nested_and_list_fields(tmp_path):
    fields = ("a.b", "meta.title", "turns.text", "turns.1.text")
    result = read_records(tmp_path / "a.jsonl", NESTED_RECORD, fields)
    assert result.texts == ["dot\none\ntwo\nthree\nthree"]


def test_select_fields_lists_paths_when_required_field_is_missing(tmp_path):
    with pytest.raises(RecrushError, match=r"no field 'body'.*a\.b, meta\.Title, turns\.text"):
        read_records(tmp_path / "a.jsonl", NESTED_RECORD, ("body",))


def test_select_fields_raises_when_text_field_is_ambiguous(tmp_path):
    content = format_csv([["left", "right"], TEXTS[:2], TEXTS[1:]])
    with pytest.raises(RecrushError, match="--field from: left, right"):
        read_records(tmp_path / "a.csv", content)
