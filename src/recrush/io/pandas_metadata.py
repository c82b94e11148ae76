"""The metadata that pandas stores in Parquet files: its index, and the dtype of each column.

pandas stores a range index as its bounds only, which no longer describe the rows once some are
removed, reordered or merged. On its way to an output, such an index is therefore a column.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np

from recrush.errors import RecrushError
from recrush.io.arrow_values import wrap_integers
from recrush.utils.lazy_imports import pa

PANDAS_KEY = b"pandas"
_UNNAMED_INDEX_COLUMN = "__index_level_0__"
# The field metadata that marks a column as a range index. Its value is `RangeIndex` as JSON.
_RANGE_INDEX_KEY = b"recrush.range_index"

type TableReader = Callable[[], Iterator[pa.Table]]


@dataclass(frozen=True)
class RangeIndex:
    """The range index of a file that pandas wrote."""

    name: str | int | None
    start: int
    step: int

    @classmethod
    def from_schema(cls, schema: pa.Schema, row_count: int) -> Self | None:
        """Return the index, unless the file has none or, as pandas requires, another length."""
        match _parse_metadata(schema).get("index_columns"):
            case [{"start": int(start), "stop": int(stop), "step": int(step), "name": name}]:
                if step and len(range(start, stop, step)) == row_count:
                    return cls(name, start, step)
        return None

    @property
    def is_default(self) -> bool:
        """Whether the index only numbers the rows from 0, and so is not data."""
        return self == RangeIndex(None, 0, 1)

    def append_to(self, table: pa.Table, row_numbers: Sequence[int]) -> pa.Table:
        """Append the index values of the rows `row_numbers`, which count from 1, to `table`."""
        is_usable_name = self.name is not None and str(self.name) not in table.column_names
        name = str(self.name) if is_usable_name else _UNNAMED_INDEX_COLUMN
        if name in table.column_names:
            return table
        values = self.start + self.step * (np.array(row_numbers, np.int64) - 1)
        field = pa.field(name, pa.int64(), metadata={_RANGE_INDEX_KEY: json.dumps(vars(self))})
        return table.append_column(field, wrap_integers(values))


def update_pandas_metadata(
    schema: pa.Schema,
    input_schemas: Sequence[pa.Schema],
    read_tables: TableReader | None,
    row_count: int,
) -> pa.Schema:
    """Return `schema` with pandas metadata that describes the output.

    Args:
        schema: The merged schema of the output.
        input_schemas: The schemas that were merged.
        read_tables: Yields the tables in output order. None if their rows will be sorted.
        row_count: The number of rows in the output.
    """
    inputs = [(item, _parse_metadata(item)) for item in input_schemas]
    inputs = [(item, metadata) for item, metadata in inputs if metadata]
    if not inputs:
        return schema
    entries = _merge_column_entries(schema, inputs)
    indexes = {_get_index_columns(item, metadata) for item, metadata in inputs}
    index_columns: list[object] = list(indexes.pop()) if len(indexes) == 1 else []

    range_indexes = dict(chain.from_iterable(map(_iter_range_indexes, input_schemas)))
    for name, range_index in range_indexes.items():
        ranges = [
            dict(_iter_range_indexes(item)).get(name)
            for item in input_schemas
            if name in item.names
        ]
        bounds = None
        if all(item and item.is_default for item in ranges):
            bounds = range(row_count)
        elif all(ranges) and read_tables and index_columns == [name]:
            bounds = _find_range(read_tables(), name, range_index.step)
        position = schema.get_field_index(name)
        if bounds is None:
            schema = schema.set(position, schema.field(position).remove_metadata())
            entries[name] = _create_untyped_entry(name) | {"name": range_index.name}
            continue
        schema = schema.remove(position)
        if index_columns == [name]:
            descriptor = {"start": bounds.start, "stop": bounds.stop, "step": bounds.step}
            index_columns = [{"kind": "range", "name": range_index.name} | descriptor]

    metadata = inputs[0][1] | {"index_columns": index_columns, "columns": list(entries.values())}
    if not entries.keys() >= set(schema.names):
        # pandas would parse the names of added columns as the integers or tuples of the others.
        metadata["column_indexes"] = []
    return schema.with_metadata((schema.metadata or {}) | {PANDAS_KEY: json.dumps(metadata)})


def format_periods(table: pa.Table) -> pa.Table:
    """Replace each column of pandas periods, which are stored as ordinals, with their text."""
    for index, field in enumerate(table.schema):
        frequency = _get_period_frequency(field)
        if frequency is None:
            continue
        try:
            from pandas import Period  # type: ignore[import-untyped]
        except ImportError:
            raise RecrushError(
                f"The column {field.name!r} holds pandas periods, which only pandas can convert "
                "to text. Install pandas, or write Parquet."
            ) from None
        texts = [
            None if ordinal is None else str(Period(ordinal=ordinal, freq=frequency))
            for ordinal in table.column(index).cast(pa.int64()).to_pylist()
        ]
        table = table.set_column(index, field.name, pa.array(texts, pa.string()))
    return table


def _get_period_frequency(field: pa.Field) -> str | None:
    # The extension type is registered only in a process in which pandas has used Arrow.
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return field.type.freq
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    return None


def _parse_metadata(schema: pa.Schema) -> dict[str, Any]:
    """Return the pandas metadata of `schema`, or an empty dict if it is absent or malformed."""
    with suppress(ValueError, RecursionError):
        match metadata := json.loads((schema.metadata or {}).get(PANDAS_KEY, b"null")):
            case {"index_columns": list(), "columns": list(entries)}:
                if all(isinstance(entry, dict) for entry in entries):
                    return metadata
    return {}


def _iter_range_indexes(schema: pa.Schema) -> Iterator[tuple[str, RangeIndex]]:
    for field in schema:
        if marker := (field.metadata or {}).get(_RANGE_INDEX_KEY):
            yield field.name, RangeIndex(**json.loads(marker))


def _get_index_columns(schema: pa.Schema, metadata: dict[str, Any]) -> tuple[str, ...]:
    stored_names = [name for name in metadata["index_columns"] if name in schema.names]
    return tuple(stored_names or dict(_iter_range_indexes(schema)))


def _merge_column_entries(
    schema: pa.Schema, inputs: Sequence[tuple[pa.Schema, dict[str, Any]]]
) -> dict[str, dict[str, Any]]:
    """Return the entry of each column, without a dtype if the merge changed its Arrow type."""
    output_types = dict(zip(schema.names, schema.types, strict=True))
    entries: dict[str, dict[str, Any]] = {}
    for input_schema, metadata in inputs:
        input_types = dict(zip(input_schema.names, input_schema.types, strict=True))
        for entry in metadata["columns"]:
            name = str(entry.get("field_name", entry.get("name")))
            if name not in input_types:
                continue
            if input_types[name] == output_types[name]:
                entries.setdefault(name, entry)
            else:
                entries[name] = _create_untyped_entry(name) | {"name": entry.get("name")}
    return entries


def _create_untyped_entry(name: str) -> dict[str, Any]:
    return {"field_name": name, "pandas_type": "object", "numpy_type": "object", "metadata": None}


def _find_range(tables: Iterable[pa.Table], name: str, step: int) -> range | None:
    """Return the range with `step` that equals the column `name` of `tables`, if there is one."""
    bounds = range(0, 0, step)
    for table in tables:
        if name not in table.column_names:
            return None
        values = table[name].to_pylist()
        start = bounds.stop if bounds else values[0]
        if values != list(range(start, start + step * len(values), step)):
            return None
        bounds = range(bounds.start if bounds else start, start + step * len(values), step)
    return bounds
