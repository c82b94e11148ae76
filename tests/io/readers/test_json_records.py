"""A JSONL chunk is parsed in one call where that gives the same result as line by line."""

from hypothesis import given
from hypothesis import strategies as st

from recrush.io.readers import json_records
from recrush.io.readers.text import TextChunk

LINES = [
    b'{"text": "a"}',
    b'{"text": "caf\xc3\xa9\\n", "id": 123456789012345678901234567890, "tags": [{}]}',
    b"{}",
    b'{"text": "a"} {"text": "b"}',
    b'{"text": {}',
    b'{"list": [{}',
    b",{}]}",
    b'{"score": NaN}',
    b'{"text": "\\ud800"}',
    b'{"text": "\xff"}',
    b'{"text": "}',
    b'{"}',
    b'{"text": "a"}\r',
    b'"text"',
    b"",
]


@given(st.lists(st.sampled_from(LINES[:3]) | st.sampled_from(LINES), min_size=1, max_size=4))
def test_parsing_a_chunk_equals_parsing_each_line(lines):
    chunk = TextChunk("corpus.jsonl", b"\n".join([*lines, b""]), 7, ())
    expected = json_records._parse_each_line(chunk)

    actual = json_records._parse_lines(chunk)

    assert repr(actual.records) == repr(expected.records)
    assert actual.row_numbers == expected.row_numbers
    assert list(actual.raw_records) == expected.raw_records
    assert actual.bad_records == expected.bad_records


def test_line_with_two_objects_does_not_offset_an_object_on_two_lines():
    batch = json_records._parse_lines(
        TextChunk("corpus.jsonl", b'{} {}\n{"a": [{}\n,{}]}\n', 1, ())
    )

    assert (len(batch), len(batch.bad_records)) == (0, 3)
