"""Conversion of records to JSON and to text cells."""

import base64
import datetime as dt
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np

from recrush.io import formats
from recrush.io.arrow_values import iter_leaf_arrays, to_python_values
from recrush.io.batch import RecordBatch, Row
from recrush.utils.lazy_imports import pa, pc

# The values of each column to add to a batch, by name.
type AddedColumns = Mapping[str, list[Any]]

# What a spreadsheet would execute: a formula, or a sign followed by a function call or a DDE link.
_CALL_PATTERN = re.compile(r"\s*(?:=|[+@-].{0,200}?(?:\w\(|\|.*!))", re.DOTALL)
# What it would evaluate at all, such as "+1+1" or "-A1": any leading sign, except on a number.
_FORMULA_PATTERN = re.compile(r"\s*(?:[=@]|[+-](?!(?:[\d.]+(?:e[+-]?\d+)?|inf)?\Z))", re.IGNORECASE)
_SURROGATE_PATTERN = re.compile("[\ud800-\udfff]")


def _convert_unsupported_value(value: object) -> object:
    """Convert NumPy values to Python values, and others, such as pandas timestamps, to text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


_JSON_ENCODER = msgspec.json.Encoder(enc_hook=_convert_unsupported_value)
# Keeps each number with a fraction or an exponent as it was written.
_LITERAL_DECODER = msgspec.json.Decoder(dict, float_hook=msgspec.Raw)


def encode_json(value: object, *, may_hold_infinity: bool = True) -> bytes:
    """Encode `value` as compact, strict JSON in UTF-8. NaN becomes null, and infinity 1e999.

    Args:
        value: Any value.
        may_hold_infinity: False skips the search for infinities.
    """
    try:
        data = _JSON_ENCODER.encode(value)
        if not (may_hold_infinity and b"null" in data):
            return data
    except UnicodeEncodeError:
        pass
    return _JSON_ENCODER.encode(_replace_unencodable_values(value))


def has_infinity(table: pa.Table) -> bool:
    """Return whether any number in `table` is infinite."""
    return any(
        pc.any(pc.is_inf(leaf.cast(pa.float64()))).as_py()
        for column in table.columns
        for leaf in iter_leaf_arrays(column)
        if pa.types.is_floating(leaf.type)
    )


def parse_literal_row(raw_record: bytes, row: Row) -> Row:
    """Return `row`, which was parsed from the JSON `raw_record`, with its numbers as written."""
    with suppress(msgspec.DecodeError, RecursionError):  # the reader accepts more, such as NaN
        return row | _LITERAL_DECODER.decode(raw_record)
    return row


def format_cell(value: object) -> str:
    """Return `value` as the text of a table cell. Nested values become JSON, and bytes base64."""
    match value:
        case str():
            return value if value.isascii() else _SURROGATE_PATTERN.sub("\ufffd", value)
        case None:
            return ""
        case bool() | list() | dict() | np.ndarray() | msgspec.Raw():
            return encode_json(value).decode()
        case bytes():
            return base64.b64encode(value).decode()
        case Decimal():
            return format(value, "f")
    return value.isoformat(" ") if isinstance(value, dt.datetime) else str(value)


def create_text_table(batch: RecordBatch, added_columns: AddedColumns) -> pa.Table:
    """Return string cells for CSV or TSV.

    The cells of a CSV or TSV input are unchanged. Those of other formats are escaped if they could
    run code in a spreadsheet, and those of `added_columns` if it would evaluate them at all.
    """
    columns = {}
    for name, values in (get_columns(batch, keeps_literals=True) | dict(added_columns)).items():
        if name in added_columns:
            pattern = _FORMULA_PATTERN
        elif name in batch.partition_values or not batch.format.is_delimited:
            pattern = _CALL_PATTERN
        else:
            is_list = isinstance(values, list)
            columns[name] = pa.array(values, pa.string()) if is_list else values
            continue
        [header] = _format_cells([name], pattern)
        cells = values if isinstance(values, list) else to_python_values(values)
        columns[header] = pa.array(_format_cells(cells, pattern), pa.large_string())
    return create_table(columns, len(batch))


def get_columns(batch: RecordBatch, *, keeps_literals: bool = False) -> dict[str, Any]:
    """Return each column of `batch` as a list or an Arrow array.

    Args:
        batch: The records.
        keeps_literals: Whether numbers in JSONL keep their digits, as `msgspec.Raw`.
    """
    if not isinstance(batch.records, list):
        return dict(zip(batch.records.column_names, batch.records.columns, strict=True))
    rows = batch.records
    if keeps_literals and batch.format is formats.JSONL and batch.raw_records:
        rows = list(map(parse_literal_row, batch.raw_records, rows, strict=True))
    return {name: [row.get(name) for row in rows] for name in batch.get_column_names()}


def create_table(arrays: Mapping[str, pa.Array], row_count: int) -> pa.Table:
    """Return a table of `row_count` rows, even if it has no columns."""
    if not arrays:
        return pa.Table.from_arrays([pa.nulls(row_count)], [""]).select([])
    return pa.Table.from_arrays(list(arrays.values()), list(map(format_cell, arrays)))


def _format_cells(values: list[Any], formula_pattern: re.Pattern[str]) -> list[str]:
    """Return the text of each cell, with a leading apostrophe where `formula_pattern` matches."""
    value_types = set(map(type, values))
    if value_types <= {int, float}:
        return list(map(str, values))
    if value_types == {bool}:
        return ["true" if value else "false" for value in values]
    texts = map(format_cell, values)
    return ["'" + text if formula_pattern.match(text) else text for text in texts]


def _replace_unencodable_values(value: object) -> object:
    """Spell out what msgspec would write as null or reject: infinities and lone surrogates."""
    match value:
        case dict():
            return {
                format_cell(key): _replace_unencodable_values(item) for key, item in value.items()
            }
        case list() | tuple():
            return list(map(_replace_unencodable_values, value))
        case np.ndarray():
            return _replace_unencodable_values(value.tolist())
        case float() if math.isinf(value):
            return msgspec.Raw(b"1e999" if value > 0 else b"-1e999")
        case str() if not value.isascii() and _SURROGATE_PATTERN.search(value):
            return msgspec.Raw(json.dumps(value))
    return value
