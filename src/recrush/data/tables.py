"""Appending of result columns to the user's table, in that table's type."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from recrush.data.aliases import ItemsLike, TableLike
from recrush.io.batch import RecordBatch
from recrush.io.fields import normalize_name
from recrush.utils.lazy_imports import pa

COLLISION_PREFIX = "recrush_"


def choose_column_names(names: Iterable[str], existing_names: Iterable[str]) -> dict[str, str]:
    """Map each name to itself, prefixed with `COLLISION_PREFIX` until no existing name matches."""
    taken_names = set(map(normalize_name, existing_names))
    output_names = {}
    for name in names:
        output_name = name
        while normalize_name(output_name) in taken_names:
            output_name = COLLISION_PREFIX + output_name
        output_names[name] = output_name
    return output_names


def append_columns(
    items: ItemsLike,
    columns: Mapping[str, np.ndarray],
    batches: Iterable[RecordBatch] = (),
    nullable_types: Mapping[str, pa.DataType] | None = None,
) -> TableLike:
    """Return a copy of `items` with `columns` appended. No existing column is replaced.

    Args:
        items: The user's input.
        columns: The new columns, each with one value per item.
        batches: The records that were read from `items`. They are used only if it is not a table.
        nullable_types: The Arrow type of each of `columns` that can have None. The result has that
            type whatever the values are, so that the results for several batches can be joined.

    Returns:
        A pandas, polars or Arrow table, or a dict of columns, if that is the type of `items`. A
        pandas or polars series gives a data frame, and pandas keeps its index. Any other input
        gives a list with one dict per record.
    """
    arrays = {
        name: _convert_nullable_column(columns[name], column_type)
        for name, column_type in (nullable_types or {}).items()
    }
    if isinstance(items, Mapping):
        missing_columns = {
            name: _wrap_missing_column(array, items)
            for name, array in arrays.items()
            if array.null_count == len(array)
        }
        return {**items, **_rename_columns({**columns, **missing_columns}, items)}
    table: Any = items.to_frame() if hasattr(items, "to_frame") else items
    if isinstance(table, pa.Table | pa.RecordBatch):
        for name, values in _rename_columns({**columns, **arrays}, table.column_names).items():
            table = table.append_column(name, pa.array(values))
    elif hasattr(table, "assign"):  # pandas
        typed_columns = {name: _convert_to_pandas(array) for name, array in arrays.items()}
        table = table.assign(**_rename_columns({**columns, **typed_columns}, table.columns))
    elif hasattr(table, "hstack"):  # polars
        table = table.hstack(type(table)(_rename_columns({**columns, **arrays}, table.columns)))
    else:
        table = _append_to_records(batches, columns)
    result: TableLike = table
    return result


def _rename_columns[T](columns: Mapping[str, T], existing_names: Iterable[object]) -> dict[str, T]:
    """Return `columns` under names that do not collide with `existing_names`."""
    output_names = choose_column_names(columns, map(str, existing_names))
    return {output_names[name]: values for name, values in columns.items()}


def _convert_nullable_column(values: np.ndarray, column_type: pa.DataType) -> pa.Array:
    if pa.types.is_string(column_type):  # Labels of mixed types become strings.
        return pa.array([None if value is None else str(value) for value in values], column_type)
    return pa.array(values.tolist(), column_type)


def _convert_to_pandas(array: pa.Array) -> object:
    """Convert `array` to a nullable type. By default, a null would make integers floats."""
    pandas = sys.modules["pandas"]
    if _is_ray_worker():  # Ray Data drops any other type from a column of nulls.
        return pandas.arrays.ArrowExtensionArray(array)
    nullable_dtypes = {
        pa.string(): pandas.StringDtype(na_value=np.nan),
        pa.int64(): pandas.Int64Dtype(),
        pa.bool_(): pandas.BooleanDtype(),
    }
    return array.to_pandas(types_mapper=nullable_dtypes.get).array


def _is_ray_worker() -> bool:
    ray = sys.modules.get("ray")
    if ray is None or not ray.is_initialized():
        return False
    return bool(ray.get_runtime_context().worker.mode == ray.WORKER_MODE)


class _TypedList(list[object]):
    """The values of an Arrow array, from which `pyarrow.array` restores its type."""

    def __init__(self, array: pa.Array) -> None:
        super().__init__(array.to_pylist())
        self._type = array.type

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.Array:
        return pa.array(list(self), type or self._type)


def _wrap_missing_column(array: pa.Array, batch: Mapping[str, object]) -> object:
    """Return a column of nulls in a form whose type the library that passed `batch` keeps.

    From an array of None, Ray Data and datasets infer Arrow's null type.
    """
    if not isinstance(batch, dict):  # the lazy batch of datasets, whose columns are lists
        return _TypedList(array)
    if _is_ray_worker():
        return array
    dtype = np.dtypes.StringDType(na_object=None) if pa.types.is_string(array.type) else object
    return np.full(len(array), None, dtype)


def _append_to_records(
    batches: Iterable[RecordBatch], columns: Mapping[str, np.ndarray]
) -> list[dict[str, object]]:
    """Return a dict for each record in `batches`, with its values of `columns`."""
    records: list[dict[str, object]] = [dict(row) for batch in batches for row in batch.to_rows()]
    existing_names = {name for record in records for name in record}
    for name, values in _rename_columns(columns, existing_names).items():
        for record, value in zip(records, values.tolist(), strict=True):
            record[name] = value
    return records
