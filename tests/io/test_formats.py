"""The table of formats."""

import pickle

import pytest

from recrush import RecrushError
from recrush.io import formats
from recrush.io.formats import FileFormat

ALL_FORMATS = [value for value in vars(formats).values() if isinstance(value, FileFormat)]


@pytest.mark.parametrize("file_format", ALL_FORMATS, ids=str)
def test_pickled_format_keeps_identity(file_format):
    assert pickle.loads(pickle.dumps(file_format)) is file_format


@pytest.mark.parametrize(
    ("file_name", "expected_format", "expected_compression"),
    [
        ("a.CSV", formats.CSV, None),
        ("a.ndjson.zst", formats.JSONL, "zstd"),
        ("a.b.txt.gz", formats.TXT, "gzip"),
        ("a.gz", None, "gzip"),
        ("a.md", None, None),
    ],
)
def test_extensions_select_format_and_compression(file_name, expected_format, expected_compression):
    assert formats.get_path_format(file_name) is expected_format
    assert formats.get_path_compression(file_name) == expected_compression


def test_get_format_raises_for_unknown_name():
    with pytest.raises(RecrushError, match=r"'xml'.*csv, json"):
        formats.get_format("xml")
