"""Conversion of Python, NumPy and pandas columns to Arrow arrays."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from recrush.io.fields import convert_to_text
from recrush.utils.lazy_imports import pa


class TypedColumn(Protocol):
    """A pandas Series or a one-dimensional NumPy array."""

    @property
    def dtype(self) -> object:
        """The type of the elements."""

    def __iter__(self) -> Iterator[Any]:
        """Iterate over the elements."""


def to_arrow_column(values: list[Any] | TypedColumn) -> pa.ChunkedArray:
    """Convert `values` to Arrow. Mixed types become text, which parses to the same values."""
    # Mixed types are detected here, as Arrow would read a number among dates as microseconds.
    value_types: set[type] = set()
    if isinstance(values, list) or values.dtype == object:
        value_types = set(map(type, values)) - {type(None)}
    is_uniform = (
        len(value_types) <= 1
        or value_types <= {int, float}
        or value_types <= {list, np.ndarray, dict, float}
    )
    if is_uniform:
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            return pa.chunked_array(pa.array(values, from_pandas=True))
    return pa.chunked_array(to_string_array(values))


def to_string_array(values: Iterable[object]) -> pa.Array:
    """Convert `values` to an Arrow string array. Missing values become empty strings."""
    encoded_texts = [convert_to_text(value).encode(errors="replace") for value in values]
    return pa.array(encoded_texts, pa.string())


def cast_null_column(table: pa.Table, name: str, column_type: pa.DataType) -> pa.Table:
    """Give the column `name` the type `column_type`, if it exists and has Arrow's null type."""
    index = table.schema.get_field_index(name)
    if index < 0 or not pa.types.is_null(table.schema.types[index]):
        return table
    return table.set_column(index, name, pa.nulls(len(table), column_type))
