"""Writing of bad records."""

import json

import pytest

from recrush import RecrushError
from recrush.io.bad_records import BadRecordWriter, get_bad_records_location
from recrush.io.batch import BadRecord
from recrush.utils.atomic import AtomicWriter

BAD_RECORD = BadRecord("a.jsonl", "line 3", "is not valid JSON", "{")


def test_write_record_uses_documented_keys(tmp_path):
    path = tmp_path / "bad.jsonl"
    with AtomicWriter() as atomic_writer, BadRecordWriter(path, atomic_writer) as writer:
        writer.write_record(BAD_RECORD)
    record = json.loads(path.read_text())
    assert list(record) == ["source", "place", "reason", "content"]
    assert BadRecord(*record.values()) == BAD_RECORD


def test_write_record_raises_without_location():
    with pytest.raises(RecrushError, match=r"a\.jsonl, line 3.*--skip-bad"):
        BadRecordWriter(None, AtomicWriter()).write_record(BAD_RECORD)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (None, "recrush.bad.jsonl"),
        ("-", "recrush.bad.jsonl"),
        ("s3://bucket/kept/", "s3://bucket/kept.bad.jsonl"),
        ("s3://bucket/", "s3://bucket/.bad.jsonl"),
    ],
)
def test_bad_records_location_is_derived_from_output(output, expected):
    assert str(get_bad_records_location(output)) == expected
