"""Resolution of directories and globs to sources."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from recrush import RecrushError
from recrush.io.sources import ReadOptions, find_sources
from tests.support.records import JSONL, TEXTS, read_records


@pytest.fixture
def document_directory(working_directory):
    """Three documents, a hidden file and an image."""
    directory = Path("docs")
    (directory / "nested").mkdir(parents=True)
    for name, text in zip(["a.txt", "b.md", "nested/c"], TEXTS, strict=True):
        (directory / name).write_text(f"{text}\n{text}")
    (directory / ".DS_Store").write_bytes(b"\0\1")
    (directory / "photo.jpg").write_bytes(b"\xff\xd8\xff\0\0\0\x10")
    return directory


def test_directory_of_documents_has_one_record_per_visible_file(document_directory):
    result = read_records(document_directory)
    [bad_record] = result.bad_records
    assert result.texts == [f"{text}\n{text}" for text in TEXTS]
    assert "photo.jpg" in bad_record.position


def test_directory_of_documents_and_shards_requires_glob(document_directory):
    (document_directory / "d.jsonl").write_text(JSONL)
    assert read_records("docs/**/*.jsonl").texts == TEXTS
    with pytest.raises(RecrushError, match="mixes"):
        read_records(document_directory)


def write_files(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(JSONL)


def list_sources(*names):
    """Return the names of the files that are read, and the reason for each one that is not."""
    sources = find_sources(names, ReadOptions())
    files = [str(file) for source in sources for file in source.get_input_locations()]
    skipped = {file.name: file.reason for source in sources for file in source.skipped_files}
    return files, skipped


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("extension", [".jsonl", ".txt", ".png"])
@pytest.mark.parametrize("name", ["in", "in/**/*{}"])
def test_linked_directories_are_read_once(name, extension):
    write_files(*(f"{stem}{extension}" for stem in ["in/real/a", "archive/b", "unrelated"]))
    links = {"in/alias": "in/real", "in/linked": "archive", "archive/back": "in", "in/up": "."}
    for link, target in (links | {"archive/self": "archive"}).items():
        Path(link).symlink_to(Path(target).resolve())

    files, skipped = list_sources(name.format(extension))

    assert files == [f"in/linked/b{extension}", f"in/real/a{extension}"]
    assert skipped == {
        "in/alias": "listed twice",
        **dict.fromkeys(["in/up", "in/linked/back", "in/linked/self"], "link cycle"),
    }


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("name", ["in", "in/*", "in/**", "in/**/*.jsonl", "in/*/*.jsonl", "in/*/"])
def test_working_files_of_spark_are_skipped_and_reported(name):
    write_files("in/_key=1/a.jsonl", "in/_temporary/a.jsonl", "in/_SUCCESS", "in/.staging/a.jsonl")
    write_files("in/_key=1_$folder$")

    files, skipped = list_sources(name)

    assert files == ["in/_key=1/a.jsonl"]
    assert skipped["in/_temporary"] == "name starts with _"


@pytest.mark.usefixtures("working_directory")
def test_underscores_are_read_if_named_or_not_among_shards():
    write_files("in/_a.jsonl", "in/_b/c.jsonl", "blog/_posts/a.txt", "photos/_DSC1.jpg")

    for name in ["in/_a.jsonl", "in/*.jsonl", "in/_b", "in/_*/*", "blog", "blog/**", "photos/*"]:
        files, skipped = list_sources(name)
        assert (len(files), skipped) == (1, {})
    with pytest.raises(RecrushError, match="only metadata and temporary files"):
        list_sources("in")


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("name", ["runs", "runs/a/*", "runs/**/*.json*"])
def test_manifests_are_not_records(name):
    write_files("runs/a/0.jsonl")
    Path("runs/a/manifest.json").write_text('{\n  "recrush": "0.6.0"}')
    assert list_sources(name) == (["runs/a/0.jsonl"], {})


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize(
    ("marker", "message"),
    [("_delta_log/0.json", "Delta Lake"), (".recrush-unfinished/0.json", "unfinished run")],
)
def test_directory_whose_files_are_not_its_records_is_rejected(marker, message):
    write_files("in/a.jsonl", f"in/{marker}")
    with pytest.raises(RecrushError, match=message):
        list_sources("in")


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("names", [["run=1"], ["run=1/**"], ["run=1/year=2020", "run=1/year=2021"]])
def test_partition_columns_equal_those_of_pyarrow(names):
    table = pa.table({"text": TEXTS, "year": [2020, 2021, 2021], "city": ["a/b c", None, "é"]})
    pq.write_to_dataset(table, "run=1", partition_cols=["year", "city"])
    expected = ds.dataset("run=1", partitioning="hive").to_table(["year", "city"])

    rows = [dict(source.partition_columns) for source in find_sources(names, ReadOptions())]

    assert pa.table({key: [row[key] for row in rows] for key in rows[0]}) == expected


@pytest.mark.usefixtures("working_directory")
def test_partition_key_that_is_always_null_is_a_string():
    write_files("in/city=__HIVE_DEFAULT_PARTITION__/a.jsonl")
    [source] = find_sources(["in"], ReadOptions())
    assert source.partition_columns == (("city", pa.scalar(None, pa.string())),)
