"""Writing of the typed formats, Parquet and Excel."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from recrush import RecrushError
from recrush.io import formats
from recrush.io.batch import create_table_batch
from tests.support.records import create_batch, format_csv, read_records, write_batches

MIDNIGHT = dt.datetime(2024, 2, 1)
LARGE_ID = 2**60 + 1
TABLE = pa.table(
    {
        "text": ["=1+1", "https://example.org"],
        "zip": ["00123", None],
        "day": [dt.date(2024, 2, 1), dt.date(1850, 1, 1)],
        "timestamp": pa.array([MIDNIGHT, dt.datetime(2024, 2, 1, 9, 30)], "timestamp[ns]"),
        "id": [LARGE_ID, 7],
        "price": [Decimal("1.10"), Decimal("2.25")],
        "tags": [["a"], []],
    }
)
BATCH = create_table_batch("input", formats.PARQUET, TABLE)


def test_parquet_output_keeps_types(tmp_path):
    write_batches(tmp_path / "a.parquet", [BATCH])
    assert parquet.read_table(tmp_path / "a.parquet").equals(TABLE)


def test_excel_output_keeps_values_without_formulas_or_links(tmp_path):
    write_batches(tmp_path / "a.xlsx", [BATCH])
    _, first_row, second_row = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    expected = ["=1+1", "00123", MIDNIGHT, MIDNIGHT, str(LARGE_ID), 1.1, '["a"]']
    assert [cell.value for cell in first_row] == expected
    assert first_row[0].data_type == "s"
    assert second_row[0].hyperlink is None
    assert second_row[2].value == "1850-01-01"


def test_timestamps_survive_round_trip_through_excel(tmp_path):
    write_batches(tmp_path / "a.xlsx", [BATCH])
    rows = read_records(tmp_path / "a.xlsx").rows
    write_batches(tmp_path / "a.parquet", [create_batch(rows, formats.XLSX)])
    timestamps = parquet.read_table(tmp_path / "a.parquet")["timestamp"]
    assert timestamps.to_pylist() == TABLE["timestamp"].to_pylist()


def test_excel_output_raises_for_oversized_cell_and_leaves_no_file(tmp_path):
    with pytest.raises(RecrushError, match="32,767"):
        write_batches(tmp_path / "a.xlsx", [create_batch([{"text": "a" * 40_000}])])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("delimiter", [",", "|", "^", "¦"])
@pytest.mark.parametrize("column_count", [1, 2])
def test_csv_output_equals_that_of_csv_module(tmp_path, delimiter, column_count):
    cells = ["name", "", " a ", 'say "hi"', "a,b", "a|b^", "a¦b", "é\n", "\r", None]
    rows = [[cell, "b"][:column_count] for cell in cells]
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    batch = replace(create_batch(records, formats.CSV), delimiter=delimiter)

    write_batches(tmp_path / "a.csv", [batch])

    assert (tmp_path / "a.csv").read_bytes() == format_csv(rows, delimiter=delimiter).encode()
