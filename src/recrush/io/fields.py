"""Access to the fields of records by dotted path, and normalization of their names and values."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np

from recrush.io.arrow_values import to_python_values
from recrush.io.batch import RecordBatch
from recrush.io.chat_schema import is_content_part_list, join_text_parts

# How much of a batch is inspected to discover its nested fields.
FIELD_SAMPLE_ROWS = 500
FIELD_SAMPLE_LIST_LENGTH = 20
MAX_FIELD_DEPTH = 6

# Normalized names that suggest that a field holds the text.
TEXT_NAMES = frozenset(
    {"text", "body", "content", "message", "document", "sentence", "utterance", "review", "comment"}
    | {"description", "abstract", "tweet", "query", "question", "prompt", "feedback"}
)
# The value of a field that a record does not have, as opposed to a field that is null.
MISSING: Any = object()


@lru_cache(4096)
def normalize_name(name: str) -> str:
    """Remove case and separators from a field name, so that its spellings compare equal."""
    return re.sub(r"[\s_\ufeff-]+", "", name.casefold())


def normalize_value(value: object) -> str:
    """Return `value` as text without differences in case, spacing, Unicode form or final period.

    Saved models store the results, so the normalization must not change.
    """
    text = unicodedata.normalize("NFKC", convert_to_text(value)).casefold().replace("\0", "")
    return " ".join(text.split()).removesuffix(".")


def convert_to_text(value: object) -> str:
    """Convert a field's value to text. Nested values take a line each; missing values are empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        if is_content_part_list(value):
            return join_text_parts(value)
        return "\n".join(map(convert_to_text, value))
    if isinstance(value, dict):
        return "\n".join(map(convert_to_text, value.values()))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.ndarray):
        return convert_to_text(value.tolist())
    if value is None or value is MISSING or type(value).__name__ == "NAType":
        return ""
    is_nan = value != value
    return "" if is_nan else str(value)


def get_field(value: object, path: str) -> Any:
    """Return the value at a dotted `path`, or `MISSING`.

    In a list, a numeric component selects one element, and a name is looked up in every element.

    Examples:
        >>> record = {"Turns": [{"text": "a"}, {"text": "b"}]}
        >>> get_field(record, "turns.text"), get_field(record, "turns.1.text")
        (['a', 'b'], 'b')
    """
    if isinstance(value, dict):
        return _get_dict_field(value, path)
    if isinstance(value, list):
        return _get_list_field(value, path)
    return None if value is None else MISSING


def get_field_values(batch: RecordBatch, path: str) -> list[Any]:
    """Return each record's value at the dotted `path`, or `MISSING`."""
    if not isinstance(batch.records, list) and path in batch.columns:
        return to_python_values(batch.records[path])
    column_names = {normalize_name(path), normalize_name(path.partition(".")[0])}
    rows = batch.to_rows(lambda name: normalize_name(name) in column_names)
    return [row[path] if path in row else get_field(row, path) for row in rows]


def _get_dict_field(mapping: dict[str, object], path: str) -> object:
    if path in mapping:
        return mapping[path]
    head, _, tail = path.partition(".")
    if tail and head in mapping:
        return get_field(mapping[head], tail)
    for key, element in mapping.items():
        if normalize_name(key) == normalize_name(path):
            return element
        if tail and normalize_name(key) == normalize_name(head):
            return get_field(element, tail)
    return MISSING


def _get_list_field(elements: list[object], path: str) -> object:
    head, _, tail = path.partition(".")
    if head.isdecimal():
        index = int(head)
        element = elements[index] if index < len(elements) else None
        return get_field(element, tail) if tail else element
    values = (get_field(element, path) for element in elements)
    matches = [value for value in values if value is not MISSING]
    return matches if matches or not elements else MISSING
