"""Conversion of records to typed Arrow columns, for Parquet and Excel.

A batch's column of mixed types is an Arrow union, which keeps each value exactly. The type that it
gets in the output depends on the other batches; see `schemas`.
"""

import datetime as dt
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import chain
from operator import countOf
from types import NoneType
from typing import Any

import numpy as np

from recrush.io.arrow_values import wrap_integers
from recrush.io.batch import RecordBatch
from recrush.io.writers.columns import AddedColumns, create_table, format_cell, get_columns
from recrush.utils.lazy_imports import pa

_MAX_TYPE_DEPTH = 20
# Objects with more distinct keys than this are mappings, not records, and are stored as JSON.
_MAX_STRUCT_FIELDS = 1000
_INT64_RANGE = range(-(2**63), 2**63)


class _NestingError(Exception):
    """A value is nested more deeply than Arrow's IPC format and Parquet readers allow."""


def create_typed_table(
    batch: RecordBatch, added_columns: AddedColumns, *, allows_nesting: bool
) -> pa.Table:
    """Return typed columns. Arrow input keeps its types.

    Args:
        batch: The records.
        added_columns: Columns to append, or to replace.
        allows_nesting: Whether lists and dicts get nested types, as opposed to JSON text.
    """
    max_depth = _MAX_TYPE_DEPTH if allows_nesting else 0
    if isinstance(batch.records, list):
        columns = get_columns(batch) | dict(added_columns)
        arrays = {name: _create_column(values, max_depth) for name, values in columns.items()}
        return create_table(arrays, len(batch))
    table = batch.records
    for name, values in added_columns.items():
        if name in table.column_names:
            table = table.drop_columns(name)
        table = table.append_column(name, _create_column(values, max_depth))
    return table


def create_text_array(values: Iterable[object]) -> pa.Array:
    """Return each of `values` as the text of a cell. None stays null."""
    texts = [None if value is None else format_cell(value) for value in values]
    return pa.array(texts, pa.large_string())


def create_union_array(values: list[Any], *, has_all_members: bool = False) -> pa.Array:
    """Return `values` as a sparse union. A value that no member can hold becomes text.

    Args:
        values: Python values of any types.
        has_all_members: Whether the type is `get_cell_type()`, as opposed to the members in use.
    """
    values = list(map(_convert_to_member, values))
    used_types = set(map(type, values))
    members = {
        value_type: data_type
        for value_type, data_type in _get_union_members().items()
        if has_all_members or value_type in used_types
    }
    codes_by_type = {NoneType: 0} | {value_type: code for code, value_type in enumerate(members)}
    codes = pa.array([codes_by_type[type(value)] for value in values], pa.int8())
    children = [
        pa.array([value if type(value) is value_type else None for value in values], data_type)
        for value_type, data_type in members.items()
    ]
    return pa.UnionArray.from_sparse(codes, children)


def get_cell_type() -> pa.DataType:
    """Return the union of the types that a spreadsheet's cell can have."""
    return create_union_array([], has_all_members=True).type


@cache
def get_number_type() -> pa.DataType:
    """Return the type of floats whose whole numbers were integers. It is faster than a union."""
    return pa.opaque(pa.float64(), "number", "recrush")


def create_list_array(
    list_type: pa.DataType, lengths: np.ndarray, elements: pa.Array, null_mask: pa.Array
) -> pa.Array:
    """Split `elements` into lists of `lengths`. `list_type` is a list or a large list."""
    array_class = pa.LargeListArray if pa.types.is_large_list(list_type) else pa.ListArray
    offsets = wrap_integers(np.append(0, np.cumsum(lengths, dtype=np.int64)))
    return array_class.from_arrays(offsets, elements, list_type, mask=null_mask)


@cache
def _get_union_members() -> dict[type, pa.DataType]:
    return {
        bool: pa.bool_(),
        int: pa.int64(),
        float: pa.float64(),
        str: pa.large_string(),
        dt.date: pa.date32(),
        dt.datetime: pa.timestamp("us"),
        dt.time: pa.time64("us"),
        dt.timedelta: pa.duration("us"),
    }


def _convert_to_member(value: Any) -> object:
    value_type = type(value)
    if value_type is int:
        is_member = value in _INT64_RANGE
    else:
        is_member = value_type in _get_union_members() and not getattr(value, "tzinfo", None)
    return value if value is None or (is_member and value_type is not str) else format_cell(value)


def _create_column(values: list[Any], max_depth: int) -> pa.Array:
    try:
        return _create_array(values, max_depth)
    except _NestingError:
        return create_union_array(values)


def _create_array(values: list[Any], remaining_depth: int) -> pa.Array:
    """Infer the type of `values` level by level. Arrow's own inference reads True as 1.0."""
    value_types = set(map(type, values)) - {NoneType}
    if len(value_types) > 1:
        return (
            _create_number_array(values)
            if value_types == {int, float}
            else create_union_array(values)
        )
    if value_types == {np.ndarray}:
        return _create_array(
            [None if row is None else row.tolist() for row in values], remaining_depth
        )
    if value_types in ({list}, {dict}):
        if not remaining_depth:
            raise _NestingError
        create_nested_array = _infer_list_array if list in value_types else _infer_struct_array
        return create_nested_array(values, remaining_depth - 1)
    for data_type in (None, pa.uint64()) if value_types == {int} else (None,):
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values, data_type)
    return create_text_array(values)


def _create_number_array(values: list[Any]) -> pa.Array:
    with suppress(pa.ArrowInvalid, OverflowError):  # an integer that no float equals
        array = pa.array(values, pa.float64())
        numbers = array.to_numpy(zero_copy_only=False)
        if np.count_nonzero(numbers == np.floor(numbers)) == countOf(map(type, values), int):
            return get_number_type().wrap_array(array)
    return create_union_array(values)


def _infer_list_array(values: list[Any], remaining_depth: int) -> pa.Array:
    elements = _create_array(list(chain.from_iterable(filter(None, values))), remaining_depth)
    lengths = np.array([len(value or ()) for value in values])
    return create_list_array(pa.list_(elements.type), lengths, elements, _create_null_mask(values))


def _infer_struct_array(values: list[Any], remaining_depth: int) -> pa.Array:
    keys = list(dict.fromkeys(chain.from_iterable(filter(None, values))))
    names = list(map(format_cell, keys))
    if not keys:
        return pa.array(values, pa.struct([]))
    if len(keys) > _MAX_STRUCT_FIELDS or len(set(names)) < len(keys):
        return create_text_array(values)
    children = [
        _create_array([value.get(key) if value else None for value in values], remaining_depth)
        for key in keys
    ]
    return pa.StructArray.from_arrays(children, names, mask=_create_null_mask(values))


def _create_null_mask(values: list[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())
