"""A flat view of records, in which a nested value is a column with a dotted name."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from recrush.io.batch import RecordBatch
from recrush.io.chat_schema import MESSAGE_METADATA_KEYS, is_chat_message, is_content_part_list
from recrush.io.fields import (
    FIELD_SAMPLE_LIST_LENGTH,
    FIELD_SAMPLE_ROWS,
    MAX_FIELD_DEPTH,
    MISSING,
    get_field_values,
)
from recrush.utils.lazy_imports import pa


def get_flat_column_names(batch: RecordBatch) -> list[str]:
    """Return the column names, with each nested column replaced by the paths inside it."""
    # The inner dicts are ordered sets.
    paths_by_column: dict[str, dict[str, None]] = {
        name: {} for name in _get_possibly_nested_columns(batch)
    }
    if paths_by_column:
        for row in batch.take_first(FIELD_SAMPLE_ROWS).to_rows(paths_by_column.__contains__):
            for name in paths_by_column.keys() & row.keys():
                paths = _iter_nested_paths(row[name], name, MAX_FIELD_DEPTH)
                paths_by_column[name].update(dict.fromkeys(paths))
    return [
        path for name in batch.get_column_names() for path in paths_by_column.get(name) or [name]
    ]


def get_flat_column(batch: RecordBatch, name: str) -> pa.ChunkedArray | list[Any]:
    """Return the values of the column or dotted path `name`, with None where it is missing."""
    if name in batch.columns:
        if isinstance(batch.records, pa.Table):
            return batch.records[name]
        if batch.format.is_spreadsheet:
            return list(map(itemgetter(name), batch.records))
    return [None if value is MISSING else value for value in get_field_values(batch, name)]


def _get_possibly_nested_columns(batch: RecordBatch) -> list[str]:
    if isinstance(batch.records, pa.Table):
        return [column.name for column in batch.records.schema if "struct" in str(column.type)]
    return [] if batch.format.is_spreadsheet else batch.get_column_names()


def _iter_nested_paths(value: object, path: str, remaining_depth: int) -> Iterator[str]:
    """Yield the paths of the non-null leaves inside `value`. A scalar has none."""
    if is_content_part_list(value):  # the parts of a chat message are one text
        return
    elements = value[:FIELD_SAMPLE_LIST_LENGTH] if isinstance(value, list) else [value]
    for element in elements:
        if not (isinstance(element, dict) and remaining_depth):
            continue
        ignored_keys = MESSAGE_METADATA_KEYS if is_chat_message(element) else ()
        for key, child in element.items():
            if child is not None and key not in ignored_keys:
                child_path = f"{path}.{key}"
                nested_paths = list(_iter_nested_paths(child, child_path, remaining_depth - 1))
                yield from nested_paths or [child_path]
