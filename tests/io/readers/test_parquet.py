"""Parquet columns of every type reach the output unchanged."""

import datetime as dt
import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import dataset, parquet

from recrush import Sieve
from tests.support.corpus import generate_requests

TEXTS = generate_requests("bank", 300)
LAST_DAY = dt.datetime(9999, 12, 31, 23)
EXTREME_TIMESTAMPS = [dt.datetime(1, 1, 1), LAST_DAY]


@pytest.fixture
def copy_records(run_cli, model_directory):
    def run_filter(input_name, output_name):
        run_cli("filter", model_directory, input_name, "--fraction", 1, "-o", output_name)

    return run_filter


def write_column(path, column, **options):
    parquet.write_table(pa.table({"body": TEXTS[: len(column)], "extra": column}), path, **options)


def read_json_column(path, name="extra"):
    return [json.loads(line)[name] for line in Path(path).read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("values", "data_type", "expected_json"),
    [
        (
            EXTREME_TIMESTAMPS,
            pa.timestamp("us", "Asia/Tokyo"),
            ["0001-01-01T00:00:00Z", "9999-12-31T23:00:00Z"],
        ),
        ([[LAST_DAY]], pa.list_(pa.timestamp("us", "+09:00")), [["9999-12-31T23:00:00Z"]]),
        ([0], pa.timestamp("us", "No/Zone"), ["1970-01-01T00:00:00Z"]),
        ([2**63 - 1], pa.timestamp("us"), ["294247-01-10 04:00:54.775807"]),
        ([1500], pa.timestamp("ns", "Asia/Tokyo"), ["1970-01-01 09:00:00.000001500+09:00"]),
        ([3_000_000, 0], pa.date32(), ["10183-09-21", "1970-01-01"]),
        ([-1500, 2000], pa.duration("ns"), ["-PT0.000001500S", "PT0.000002S"]),
        (
            [{"at": 1}, None],
            pa.struct({"at": pa.time64("ns")}),
            [{"at": "00:00:00.000000001"}, None],
        ),
        ([[("a", 1)]], pa.map_(pa.string_view(), pa.duration("ns")), [[["a", "PT0.000000001S"]]]),
        ([b"\xff", None], pa.binary_view(), ["/w==", None]),
        ([["a"], None, []], pa.list_view(pa.string_view()), [["a"], None, []]),
        ([{"a": ["b"]}], pa.struct({"a": pa.list_(pa.string_view())}), [{"a": ["b"]}]),
        (["[1]"], pa.json_(pa.string_view()), ["[1]"]),
        ([[np.inf, np.nan]], pa.list_(pa.float32()), [[np.inf, None]]),
    ],
    ids=lambda value: str(value) if isinstance(value, pa.DataType) else "",
)
def test_unused_column_passes_through(copy_records, values, data_type, expected_json):
    column = pa.array(values, data_type)
    write_column("in.parquet", column)

    for extension in ("parquet", "jsonl", "xlsx"):
        copy_records("in.parquet", f"out.{extension}")

    actual = parquet.read_table("out.parquet")["extra"].chunk(0)
    assert actual.to_string() == column.to_string() or actual.cast(data_type).equals(column)
    assert read_json_column("out.jsonl") == expected_json


def test_int96_keeps_extreme_years_and_nanoseconds(copy_records):
    columns = {
        "text": TEXTS[:2],
        "years": pa.array(EXTREME_TIMESTAMPS),
        "nested": pa.array([EXTREME_TIMESTAMPS, None]),
        "precise": pa.array([-1, 1001], pa.timestamp("ns")),
    }
    parquet.write_table(pa.table(columns), "in.parquet", use_deprecated_int96_timestamps=True)

    copy_records("in.parquet", "out.parquet")

    assert parquet.read_table("out.parquet").equals(pa.table(columns))


def test_int96_with_extreme_year_and_nanoseconds_becomes_text(copy_records):
    options = {"compression": "none", "use_deprecated_int96_timestamps": True}
    write_column("in.parquet", pa.array([LAST_DAY, None]), **options)
    time_of_day = 23 * 3600 * 10**9
    content = Path("in.parquet").read_bytes()
    content = content.replace(struct.pack("<q", time_of_day), struct.pack("<q", time_of_day + 7))
    Path("in.parquet").write_bytes(content)

    copy_records("in.parquet", "out.jsonl")

    assert read_json_column("out.jsonl") == ["9999-12-31 23:00:00.000000007", None]


def test_page_with_wrong_checksum_is_an_error(run_cli, model_directory):
    write_column("in.parquet", ["KEY-1"], compression="none", write_page_checksum=True)
    Path("in.parquet").write_bytes(Path("in.parquet").read_bytes().replace(b"KEY-1", b"KEY-2"))

    run_cli("score", model_directory, "in.parquet", expected_error="checksum")


def test_nested_dictionary_is_read_across_row_groups(copy_records):
    tags = [[f"tag {index}"] for index in range(6)]
    column = pa.array(tags, pa.list_(pa.dictionary(pa.int8(), pa.string())))
    write_column("in.parquet", column, row_group_size=2)

    copy_records("in.parquet", "out.parquet")

    assert parquet.read_table("out.parquet")["extra"].to_pylist() == tags


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(100, 140, 2, name="ticket"),
        pd.RangeIndex(20, name="text"),
        pd.RangeIndex(19, -1, -1),
        pd.Index(list("abcdefghijklmnopqrst")),
        pd.MultiIndex.from_product([["a", "b"], range(10)], names=["shop", "day"]),
    ],
    ids=["named", "name_of_column", "reversed", "strings", "levels"],
)
def test_pandas_index_follows_its_rows(run_cli, model_directory, copy_records, index):
    frame = pd.DataFrame({"text": TEXTS[:20], "count": pd.array([1, None] * 10, "Int8")}, index)
    frame.to_parquet("in.parquet")

    copy_records("in.parquet", "all.parquet")
    run_cli("filter", model_directory, "in.parquet", "--top", 5, "-o", "top.parquet")

    assert parquet.read_table("all.parquet").equals(parquet.read_table("in.parquet"))
    pd.testing.assert_frame_equal(pd.read_parquet("all.parquet"), frame)
    kept = pd.read_parquet("top.parquet")
    pd.testing.assert_frame_equal(kept, frame[frame.text.isin(kept.text)])


def test_pandas_index_of_shards_is_merged(copy_records):
    frame = pd.DataFrame({"text": TEXTS[:9]})
    Path("in").mkdir()
    for start in (0, 3, 6):
        frame[start : start + 3].to_parquet(f"in/{start}.parquet")

    copy_records("in", "all.parquet")
    copy_records("in/[06].parquet", "gap.parquet")

    assert parquet.read_schema("all.parquet").names == ["text"]
    pd.testing.assert_frame_equal(pd.read_parquet("all.parquet"), frame)
    assert pd.read_parquet("gap.parquet").index.tolist() == [0, 1, 2, 6, 7, 8]


def test_named_index_and_periods_reach_json(copy_records):
    months = pd.period_range("2024-01", periods=2, freq="M")
    frame = pd.DataFrame({"text": TEXTS[:2], "month": months}, pd.RangeIndex(7, 9, name="id"))
    frame.to_parquet("in.parquet")

    copy_records("in.parquet", "out.jsonl")

    assert read_json_column("out.jsonl", "id") == [7, 8]
    assert read_json_column("out.jsonl", "month") == ["2024-01", "2024-02"]


def test_added_columns_are_visible_despite_writer_metadata(run_cli, model_directory):
    table = pa.Table.from_pandas(pd.DataFrame({0: TEXTS[:3]}))
    spark_key = b"org.apache.spark.sql.parquet.row.metadata"
    metadata = table.schema.metadata | {spark_key: '{"fields": [{"name": "0"}]}', b"owner": "me"}
    parquet.write_table(table.replace_schema_metadata(metadata), "in.parquet")

    run_cli("score", model_directory, "in.parquet", "-o", "out.parquet")

    assert list(pd.read_parquet("out.parquet"))[:2] == ["0", "energy"]
    assert parquet.read_schema("out.parquet").metadata.keys() == {b"pandas", b"owner"}


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_shards_with_different_categories_are_merged(copy_records, library):
    stores = [f"store {index}" for index in range(300)]
    Path("in").mkdir()
    for start in (0, 100, 200):
        columns = {"text": TEXTS[start : start + 100], "store": stores[start : start + 100]}
        if library == "pandas":
            pd.DataFrame(columns).astype({"store": "category"}).to_parquet(f"in/{start}.parquet")
        else:
            frame = pl.DataFrame(columns).cast({"store": pl.Enum(columns["store"])})
            frame.write_parquet(f"in/{start}.parquet")

    copy_records("in", "out.parquet")

    assert pd.read_parquet("out.parquet").store.tolist() == stores
    assert pl.read_parquet("out.parquet")["store"].to_list() == stores


@pytest.mark.parametrize("extension", ["parquet", "csv", "jsonl"])
def test_partition_columns_are_merged_or_mirrored(
    run_cli, model_directory, copy_records, extension
):
    for index, directory in enumerate(["region=a%2Fb/year=2023", "region=south/year=2024"]):
        path = Path("in", directory, f"part.{extension}")
        path.parent.mkdir(parents=True)
        frame = pl.DataFrame({"text": [TEXTS[index]]})
        getattr(frame, f"write_{extension.replace('jsonl', 'ndjson')}")(path)
    expected = {"text": TEXTS[:2], "region": ["a/b", "south"], "year": [2023, 2024]}

    copy_records("in", "merged.jsonl")
    copy_records("in", "merged.csv")
    copy_records("in/region=south", "south.csv")
    run_cli("score", model_directory, "in", "-o", "mirror/")

    assert pl.read_ndjson("merged.jsonl").to_dict(as_series=False) == expected
    assert pl.read_csv("merged.csv").to_dict(as_series=False) == expected
    assert pl.read_csv("south.csv").rows() == [(TEXTS[1], 2024)]
    file_format = extension.removesuffix("l")
    paths = sorted(map(str, Path("mirror").rglob("part.*")))
    assert "region" not in dataset.dataset(paths, format=file_format).schema.names
    mirror = dataset.dataset(paths, format=file_format, partitioning="hive")
    assert mirror.to_table(list(expected)).to_pydict() == expected


def test_table_model_explains_dates_beyond_year_9999(run_cli):
    days = pa.array([3_000_000, *range(39)], pa.date32())
    vectors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(80.0).reshape(40, 2) % 7)
    parquet.write_table(pa.table({"day": days, "vector": vectors}), "in.parquet")

    model = Sieve().fit(Path("in.parquet"))

    assert model.columns_ == {"day": "date", "vector": "vector"}
    assert "10183-09-21" in str(model.explain(parquet.read_table("in.parquet")[:1]))
