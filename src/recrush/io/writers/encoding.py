"""Encoding of a batch as the lines or the Arrow table that an output format's writer expects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import or_
from typing import Self

import numpy as np

from recrush.io import formats
from recrush.io.batch import RecordBatch, Row
from recrush.io.formats import FileFormat
from recrush.io.pandas_metadata import format_periods
from recrush.io.writers.columns import (
    AddedColumns,
    create_text_table,
    encode_json,
    format_cell,
    has_infinity,
    parse_literal_row,
)
from recrush.io.writers.typed_columns import create_typed_table
from recrush.utils.lazy_imports import pa

# Buffered lines are stored as this one column. Each value includes its newline.
LINE_COLUMN = "line"


@dataclass(frozen=True)
class EncodedLines:
    """The records of a line-based format. Unless they are buffered, writing them needs no Arrow.

    Attributes:
        data: The lines, each with its newline.
        offsets: The start of each line in `data`, followed by the length of `data`.
    """

    data: bytes
    offsets: np.ndarray

    @classmethod
    def from_lines(cls, lines: list[bytes]) -> Self:
        """Join `lines`, which have no newlines."""
        offsets = np.cumsum([0, *map(len, lines)]) + np.arange(len(lines) + 1)
        return cls(b"\n".join([*lines, b""]), offsets)

    def to_table(self) -> pa.Table:
        """Return a table whose only column is `LINE_COLUMN`."""
        # Built from buffers, because `pa.array` would import pandas to check for a Series.
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        column = pa.Array.from_buffers(pa.large_binary(), len(self.offsets) - 1, buffers)
        return pa.Table.from_arrays([column], schema=pa.schema([(LINE_COLUMN, column.type)]))


type EncodedBatch = EncodedLines | pa.Table


def encode_batch(
    file_format: FileFormat, batch: RecordBatch, texts: Sequence[str], added_columns: AddedColumns
) -> EncodedBatch:
    """Encode the records of `batch` for a `RecordWriter`.

    Args:
        file_format: The output format.
        batch: The records.
        texts: Each record's text. Only used to write plain text from another format.
        added_columns: Columns to add to the records, or to replace in them.
    """
    raw_records = list(batch.raw_records or [])
    if file_format.can_add_columns:
        batch = _restore_pandas_columns(batch, file_format)
    match file_format:
        case formats.CSV | formats.TSV:
            return create_text_table(batch, added_columns)
        case formats.PARQUET | formats.XLSX:
            allows_nesting = not file_format.is_spreadsheet
            return create_typed_table(batch, added_columns, allows_nesting=allows_nesting)
        case formats.JSONL | formats.JSON:
            return EncodedLines.from_lines(_encode_json_lines(batch, raw_records, added_columns))
        case formats.RIS:
            from recrush.io.writers.ris import encode_references

            return EncodedLines.from_lines(encode_references(batch, added_columns))
        case formats.NPY:
            # The column's name carries the dtype and row shape of its bytes.
            return pa.table({batch.raw_header.decode(): pa.array(raw_records, pa.large_binary())})
        case formats.TXT if not (batch.format.is_plain_text or batch.format.holds_images):
            lines = [format_cell(" ".join(text.splitlines())).encode() for text in texts]
            return EncodedLines.from_lines(lines)
        case _:
            return EncodedLines.from_lines(raw_records)


def _restore_pandas_columns(batch: RecordBatch, file_format: FileFormat) -> RecordBatch:
    """Convert what only pandas' Parquet metadata describes to columns for `file_format`."""
    if batch.format is not formats.PARQUET or isinstance(batch.records, list):
        return batch
    is_parquet = file_format is formats.PARQUET
    table = batch.records if is_parquet else format_periods(batch.records)
    if batch.range_index and (is_parquet or batch.range_index.name is not None):
        table = batch.range_index.append_to(table, batch.row_numbers)
    return replace(batch, records=table, columns=table.column_names)


def _encode_json_lines(
    batch: RecordBatch, raw_records: list[bytes], added_columns: AddedColumns
) -> list[bytes]:
    has_raw_lines = batch.format is formats.JSONL and bool(raw_records)
    if has_raw_lines and not (added_columns or batch.partition_values):
        return raw_records
    rows = batch.to_rows()
    added_rows = [
        dict(zip(added_columns, values, strict=True))
        for values in zip(*added_columns.values(), strict=True)
    ] or [{}] * len(rows)
    if has_raw_lines:
        append_fields = partial(_append_json_fields, batch.partition_values)
        return list(map(append_fields, raw_records, rows, added_rows, strict=True))
    if added_columns:
        rows = list(map(or_, rows, added_rows, strict=True))
    may_hold_infinity = isinstance(batch.records, list) or has_infinity(batch.records)
    return [encode_json(row, may_hold_infinity=may_hold_infinity) for row in rows]


def _append_json_fields(
    partition_values: Mapping[str, object], raw_record: bytes, row: Row, added_fields: Row
) -> bytes:
    """Extend the JSON `raw_record`, which was parsed to `row` and lacks `partition_values`."""
    raw_record = raw_record.rstrip()
    is_filled_object = raw_record.endswith(b"}") and len(row) > len(partition_values)
    if not (is_filled_object and added_fields.keys().isdisjoint(row)):
        return encode_json(parse_literal_row(raw_record, row) | added_fields)
    if partition_values:
        added_fields = {**partition_values, **added_fields}
    # Splicing preserves each number and escape sequence exactly as it was written.
    return raw_record[:-1] + b"," + encode_json(added_fields, may_hold_infinity=False)[1:]
