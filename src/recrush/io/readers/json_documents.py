"""Extraction of the records from a parsed JSON document."""

from collections.abc import Collection
from typing import Any

from recrush.errors import RecrushError
from recrush.io.batch import Row
from recrush.io.fields import TEXT_NAMES, normalize_name

_INDEX_COLUMN = "index"


def find_records(source_name: str, document: object) -> list[Any]:
    """Return the records of a list, a wrapper such as `{"data": [...]}`, or a table.

    A table has one of the layouts of pandas' `to_json`, or a list for each column. Any other
    document is one record.
    """
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or isinstance(document.get("text"), str):
        return [document]
    rows = _convert_split_table(document) or _convert_keyed_table(document)
    if rows:
        return rows

    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    object_lists = {key: value for key, value in lists.items() if isinstance(value[0], dict)}
    is_column_per_list = len(lists) == len(document) > 1 and not object_lists
    if is_column_per_list and _has_text_name(lists) and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    candidates = object_lists or lists
    if len(candidates) > 1:
        raise RecrushError(
            f"{source_name} holds several lists ({', '.join(candidates)}). "
            "Save the records as one list."
        )
    return next(iter(candidates.values()), [document])


def _convert_split_table(document: dict[str, Any]) -> list[Row] | None:
    """Convert `{"columns": [...], "index": [...], "data": [[...], ...]}`."""
    columns = document.get("columns")
    data = document.get("data")
    if not (isinstance(columns, list) and isinstance(data, list)):
        return None
    if not all(isinstance(row, list) and len(row) == len(columns) for row in data):
        return None
    names = list(map(str, columns))
    if len(set(names)) < len(names):
        return None
    rows = [dict(zip(names, row, strict=True)) for row in data]
    index = document.get("index")
    return _add_index(rows, index) if isinstance(index, list) and len(index) == len(rows) else rows


def _convert_keyed_table(document: dict[str, Any]) -> list[Row] | None:
    """Convert `{column: {index: value}}`, `{index: {column: value}}` or `{index: text}`."""
    values = list(document.values())
    if not values:
        return None
    if _are_integers(document) and all(isinstance(value, str | None) for value in values):
        return _add_index([{"text": value} for value in values], list(document))
    if not all(isinstance(value, dict) and value for value in values):
        return None

    inner_keys = values[0].keys()
    is_rectangular = all(value.keys() == inner_keys for value in values)
    if is_rectangular and _are_column_names(document, inner_keys):
        rows = [{name: column[key] for name, column in document.items()} for key in inner_keys]
        return _add_index(rows, list(inner_keys))
    has_shared_key = len(values) > 1 and any(
        all(key in value for value in values) for key in inner_keys
    )
    if _are_integers(document) or has_shared_key:
        return _add_index(values, list(document))
    return None


def _are_column_names(outer_keys: Collection[str], inner_keys: Collection[str]) -> bool:
    """Return whether a table's outer keys are its columns, and its inner keys its index."""
    if _are_integers(inner_keys):
        return True
    if _are_integers(outer_keys) or _has_text_name(inner_keys):
        return False
    return len(inner_keys) > 1 and (_has_text_name(outer_keys) or len(inner_keys) > len(outer_keys))


def _add_index(rows: list[Row], index: list[Any]) -> list[Row]:
    """Add `index` as the first column, unless it only counts the rows from 0."""
    if all(str(key) == str(position) for position, key in enumerate(index)):
        return rows
    name = _INDEX_COLUMN
    while any(name in row for row in rows):
        name += "_"
    return [{name: key} | row for key, row in zip(index, rows, strict=True)]


def _are_integers(keys: Collection[str]) -> bool:
    return all(key.isdecimal() for key in keys)


def _has_text_name(keys: Collection[str]) -> bool:
    return not TEXT_NAMES.isdisjoint(map(normalize_name, keys))
