"""Encoding of records as RIS references."""

import json
from collections.abc import Mapping
from contextlib import suppress

import rispy

from recrush.io import formats
from recrush.io.batch import RecordBatch, Row
from recrush.io.fields import convert_to_text, normalize_name
from recrush.io.readers.ris import ADDED_COLUMN_PREFIX, LIST_FIELDS
from recrush.io.writers.columns import AddedColumns, format_cell

_FIELDS_BY_NAME = {
    normalize_name(field): field
    for tag, field in rispy.TAG_KEY_MAPPING.items()
    if tag not in ("ER", "UK")
} | {"author": "authors", "journal": "journal_name", "url": "urls"}


def encode_references(batch: RecordBatch, added_columns: AddedColumns) -> list[bytes]:
    """Return each record as a reference that ends with a newline. RIS input is copied."""
    if batch.format is formats.RIS:
        references = list(batch.raw_records or [])
    else:
        references = list(map(_format_reference, batch.to_rows()))
    return [
        _add_notes(reference, {name: values[index] for name, values in added_columns.items()})
        for index, reference in enumerate(references)
    ]


def _add_notes(reference: bytes, values: Mapping[str, object]) -> bytes:
    """Insert a note for each of `values` before the last line, replacing those of earlier runs."""
    *lines, last_line = reference.split(b"\n")
    for name, value in values.items():
        prefix = f"N1  - {ADDED_COLUMN_PREFIX}{name}: ".encode()
        lines = [line for line in lines if not line.startswith(prefix)]
        lines.append(prefix + _format_value(value).encode())
    return b"\n".join([*lines, last_line, b""])


def _format_reference(row: Row) -> bytes:
    """Write the columns that rispy has a tag for with that tag, and the others as notes."""
    entry: dict[str, str | list[str]] = {}
    notes = []
    has_title = "title" in map(normalize_name, row)
    for name, value in row.items():
        field = "title" if name == "text" and not has_title else None
        field = field or _FIELDS_BY_NAME.get(normalize_name(name))
        if not convert_to_text(value).strip():
            continue
        if field == "notes":
            notes += _split_values(value)
        elif field is None or field in entry:
            notes.append(f"{_format_value(name)}: {_format_value(value)}")
        else:
            entry[field] = _split_values(value) if field in LIST_FIELDS else _format_value(value)
    # The first line is the reference's number, which is no part of the format.
    _, _, text = rispy.dumps([entry | {"notes": notes}]).partition("\n")
    return text.removesuffix("\n").encode()


def _split_values(value: object) -> list[str]:
    """Return the elements of a list, of its JSON text, or of a text with semicolons."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    elements = value if isinstance(value, list) else format_cell(value).split(";")
    return list(filter(None, map(_format_value, elements)))


def _format_value(value: object) -> str:
    """Return `value` on one line, so that no text can start a tag."""
    return " ".join(format_cell(value).splitlines()).strip()
