"""Locations. No test here contacts S3."""

import os
import pickle
from pathlib import Path

import pytest

from recrush import RecrushError
from recrush.utils.filesystem import Location


@pytest.mark.parametrize("value", ["s3://bucket/a b/c.jsonl", Path("s3://bucket/a b/c.jsonl")])
def test_parse_returns_remote_location_for_s3_url(value):
    location = Location.parse(value)
    assert location.is_remote
    assert location.local_path is None
    assert not isinstance(location, os.PathLike)
    assert str(location) == "s3://bucket/a b/c.jsonl"
    assert location.resolve() == location.to_absolute() == location


@pytest.mark.parametrize("directory_name", ["data", "s3://bucket/data"])
def test_path_operations_are_equal_for_local_and_remote_locations(directory_name):
    directory = Location.parse(directory_name)
    file = directory / "a.jsonl"
    assert file.parent == directory
    assert file.suffix == ".jsonl"
    assert file.relative_to(directory).as_posix() == "a.jsonl"
    assert file < file.with_name("b.jsonl")
    assert Location.parse(str(file)) == file
    assert pickle.loads(pickle.dumps(file)) == file


def test_local_location_lists_reads_and_removes_files(tmp_path):
    (tmp_path / "nested").mkdir()
    (tmp_path / "nested/b").write_bytes(b"content")
    (tmp_path / "a").touch()
    directory = Location.parse(tmp_path)
    file = directory / "nested/b"
    assert directory.list_files() == [directory / "a"]
    assert directory.list_files(recursive=True) == [directory / "a", file]
    assert file.read_bytes() == b"content"
    assert file.get_signature().size == len(b"content")

    file.parent.remove_empty_directory()
    assert file.is_file()
    file.remove_file()
    file.parent.remove_empty_directory()
    assert file.get_signature() is None
    assert not file.parent.is_local_directory()
    assert file.parent.list_files() == []


@pytest.mark.parametrize("convert", [str, Path, lambda url: str(Path(url))])
@pytest.mark.parametrize(
    "url",
    [
        "gs://b/a",
        "s3a://b/a",
        "file:///a",
        "git+ssh://h/a",
        "zip::s3://b/a",
        "https://u:secret@h/a",
    ],
)
def test_parse_raises_for_unsupported_scheme(url, convert):
    with pytest.raises(RecrushError, match="only s3://") as error:
        Location.parse(convert(url))
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "name", ["notes:", "12:30/a.csv", "logs/gs://a", "~$draft.docx", "./gs:/a"]
)
def test_parse_keeps_local_names_that_resemble_urls(name):
    assert Location.parse(name).local_path == Path(name)


def test_parse_expands_the_home_directory():
    assert Location.parse("~/model").local_path == Path.home() / "model"
