"""Columns of several types are written with a type that changes no value."""

import datetime as dt
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from recrush.io import formats
from recrush.io.batch import create_table_batch
from tests.support.records import create_batch, write_batches

LARGE_ID = 2**60 + 1


@pytest.mark.parametrize("batch_size", [1, 2, 9])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.5, True, None], ["1.5", "true", None]),
        ([1, 1.5, None], [1.0, 1.5, None]),
        ([1, 1.5, "n/a"], ["1", "1.5", "n/a"]),
        ([1, 2.0, "n/a"], ["1", "2.0", "n/a"]),
        ([1, 2.0], [1.0, 2.0]),
        ([LARGE_ID, 1.5], [str(LARGE_ID), "1.5"]),
        ([1, 2, 2**63], [1, 2, 2**63]),
        ([-1, 2**63], ["-1", str(2**63)]),
        ([1, 10**30], ["1", str(10**30)]),
        ([[1.5], [True], None, []], [["1.5"], ["true"], None, []]),
        ([[1], [1.5, None]], [[1.0], [1.5, None]]),
        ([[1], "a"], ["[1]", "a"]),
        ([{}, {}], ["{}", "{}"]),
        (
            [{"a": 1.5, "b": 1}, {"a": True}, None, {}],
            [{"a": "1.5", "b": 1}, {"a": "true", "b": None}, None, {"a": None, "b": None}],
        ),
        (
            [dt.date(2024, 1, 2), dt.datetime(2024, 1, 2, 3)],
            [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3)],
        ),
    ],
    ids=repr,
)
def test_parquet_values_do_not_depend_on_batches(tmp_path, values, expected, batch_size):
    rows = [{"a": value} for value in values]
    starts = range(0, len(rows), batch_size)
    batches = [create_batch(rows[start : start + batch_size]) for start in starts]

    write_batches(tmp_path / "a.parquet", batches)

    assert repr(parquet.read_table(tmp_path / "a.parquet")["a"].to_pylist()) == repr(expected)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (pa.array([LARGE_ID]), pa.array([0.5]), [str(LARGE_ID), "0.5"]),
        (pa.array([Decimal("0.10")]), pa.array([0.5]), ["0.10", "0.5"]),
        (pa.array(["a"]).dictionary_encode(), pa.array(["b"]), ["a", "b"]),
        (pa.array([1], pa.int8()), pa.array([1000]), [1, 1000]),
        (
            pa.array([dt.datetime(9999, 12, 31)]),
            pa.array([1], pa.timestamp("ns")),
            ["9999-12-31 00:00:00", "1970-01-01 00:00:00.000000001"],
        ),
    ],
)
def test_merged_shards_keep_values(tmp_path, first, second, expected):
    tables = [pa.table({"a": column}) for column in (first, second)]
    batches = [create_table_batch("input", formats.PARQUET, table) for table in tables]

    write_batches(tmp_path / "a.parquet", batches)

    assert parquet.read_table(tmp_path / "a.parquet")["a"].to_pylist() == expected


def test_sorted_excel_output_keeps_type_of_each_cell(tmp_path):
    day = dt.datetime(2024, 1, 2)
    parts = [[True, "n/a", None], [2, 0.5], [day, {"b": 1}]]
    batches = [create_batch([{"a": value, "b": 0} for value in part]) for part in parts]

    write_batches(tmp_path / "a.xlsx", batches, ranks=[[6, 5, 4], [3, 2], [1, 0]])

    cells = [cell.value for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]]
    assert repr(cells) == repr(["a", '{"b":1}', day, 0.5, 2, None, "n/a", True])
