"""Traversal of nested Arrow types, and conversion of Arrow arrays to Python values."""

import datetime as dt
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recrush.utils.lazy_imports import pa, pc

_NANOSECONDS_BY_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECONDS_END = len("1970-01-01 00:00:00.000000")


def is_list_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is a list with 32-bit or 64-bit offsets, or of a fixed size."""
    return isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and (
        not pa.types.is_map(data_type)
    )


def wrap_integers(values: NDArray[np.integer]) -> pa.Array:
    """Return `values` as int64. `pa.array` would import pandas to check for a Series."""
    buffer = pa.py_buffer(np.ascontiguousarray(values, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(values), [None, buffer])


def get_struct_fields(array: pa.StructArray) -> list[pa.Array]:
    """Return the children of `array`. Its `flatten` aborts the process if one is a union."""
    return [array.field(index) for index in range(array.type.num_fields)]


def iter_leaf_arrays(array: pa.Array | pa.ChunkedArray) -> Iterator[pa.Array]:
    """Yield the arrays inside lists, maps, structs and extension types, or else `array` itself."""
    if isinstance(array, pa.ChunkedArray):
        children = array.chunks
    elif isinstance(array, pa.ExtensionArray):
        children = [array.storage]
    elif pa.types.is_struct(array.type):
        children = get_struct_fields(array)
    elif pa.types.is_map(array.type):
        children = [_cast_map_to_list(array)]
    elif is_list_type(array.type):
        children = [array.flatten()]
    else:
        yield array
        return
    for child in children:
        yield from iter_leaf_arrays(child)


def replace_types(
    data_type: pa.DataType, replace: Callable[[pa.DataType], pa.DataType]
) -> pa.DataType:
    """Apply `replace` to `data_type` and then to each type inside the result."""

    def replace_field(field: pa.Field) -> pa.Field:
        return field.with_type(replace_types(field.type, replace))

    data_type = replace(data_type)
    if isinstance(data_type, pa.BaseExtensionType):
        storage_type = replace_types(data_type.storage_type, replace)
        return data_type if storage_type == data_type.storage_type else storage_type
    if pa.types.is_struct(data_type):
        return pa.struct(map(replace_field, data_type))
    if pa.types.is_map(data_type):
        fields = map(replace_field, [data_type.key_field, data_type.item_field])
        return pa.map_(*fields, data_type.keys_sorted)
    if pa.types.is_large_list(data_type):
        return pa.large_list(replace_field(data_type.value_field))
    if is_list_type(data_type):
        return pa.list_(replace_field(data_type.value_field), getattr(data_type, "list_size", -1))
    if pa.types.is_dictionary(data_type):
        value_type = replace_types(data_type.value_type, replace)
        return pa.dictionary(data_type.index_type, value_type, data_type.ordered)
    return data_type


def replace_views(table: pa.Table) -> pa.Table:
    """Cast view types, for which Arrow lacks `take`, to types that Parquet stores identically."""
    for index, field in enumerate(table.schema):
        if pa.types.is_run_end_encoded(field.type):
            column = pc.run_end_decode(table.column(index))
        elif "_view" in str(getattr(field.type, "storage_type", field.type)):
            column = table.column(index).cast(replace_types(field.type, _replace_view_type))
        else:
            continue
        table = table.set_column(index, field.with_type(column.type), column)
    return table


def to_python_values(array: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Return the values of `array`, with or without pandas.

    A date, time or duration that Python cannot represent, because of its range or its nanoseconds,
    becomes ISO 8601 text.
    """
    if isinstance(array, pa.ChunkedArray):
        return list(chain.from_iterable(map(to_python_values, array.chunks)))
    if pa.types.is_dictionary(array.type):
        return to_python_values(array.dictionary_decode())
    if not any(pa.types.is_temporal(leaf.type) for leaf in iter_leaf_arrays(array)):
        return array.to_pylist()
    if isinstance(array, pa.ExtensionArray):
        return to_python_values(array.storage)
    if pa.types.is_map(array.type):
        return [
            entries and [tuple(entry.values()) for entry in entries]
            for entries in to_python_values(_cast_map_to_list(array))
        ]
    if is_list_type(array.type):
        elements = iter(to_python_values(array.flatten()))
        lengths = pc.list_value_length(array).to_pylist()
        return [None if length is None else list(islice(elements, length)) for length in lengths]
    if pa.types.is_struct(array.type):
        names = array.type.names
        rows = zip(
            array.is_valid().to_pylist(),
            *map(to_python_values, get_struct_fields(array)),
            strict=True,
        )
        return [dict(zip(names, row, strict=True)) if is_valid else None for is_valid, *row in rows]
    return _convert_temporal_array(array)


def _replace_view_type(data_type: pa.DataType) -> pa.DataType:
    if pa.types.is_list_view(data_type) or pa.types.is_large_list_view(data_type):
        return pa.large_list(data_type.value_field)
    if pa.types.is_string_view(data_type):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(data_type) else data_type


def _cast_map_to_list(array: pa.Array) -> pa.Array:
    return array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))


def _convert_temporal_array(array: pa.Array) -> list[Any]:
    data_type = array.type
    # Arrow converts nanoseconds to pandas objects if pandas is installed, and raises otherwise.
    if getattr(data_type, "unit", None) != "ns" and not getattr(data_type, "tz", None):
        with suppress(OverflowError, ValueError):
            return array.to_pylist()
    ticks = array.view(pa.int32() if data_type.bit_width == 32 else pa.int64()).to_pylist()
    convert = _create_tick_converter(data_type)
    return [None if tick is None else convert(tick) for tick in ticks]


def _create_tick_converter(data_type: pa.DataType) -> Callable[[int], object]:
    """Return the function that converts one stored integer of a temporal `data_type`."""
    if pa.types.is_date(data_type):
        ticks_per_day = 1 if pa.types.is_date32(data_type) else 86_400_000
        return lambda ticks: _convert_date(ticks // ticks_per_day)
    scale = _NANOSECONDS_BY_UNIT[data_type.unit]
    if pa.types.is_duration(data_type):
        return lambda ticks: _convert_duration(ticks * scale)
    if pa.types.is_time(data_type):
        return lambda ticks: _convert_time(ticks * scale)
    zone: dt.tzinfo | None = None
    if data_type.tz:
        zone = dt.UTC
        with suppress(pa.ArrowInvalid, LookupError, ValueError):  # the zone is not installed
            zone = pa.lib.string_to_tzinfo(data_type.tz)
    return lambda ticks: convert_timestamp(ticks * scale, zone)


def convert_timestamp(nanoseconds: int, zone: dt.tzinfo | None) -> dt.datetime | str:
    """Return the time `nanoseconds` after the Unix epoch, as text if no datetime equals it."""
    microseconds, remainder = divmod(nanoseconds, 1000)
    try:
        value = _EPOCH + dt.timedelta(0, 0, microseconds)
    except OverflowError:
        days, time_of_day = divmod(nanoseconds, 86_400 * 10**9)
        return f"{_convert_date(days)} {_convert_time(time_of_day)}{'+00:00' if zone else ''}"
    if zone:
        value = value.replace(tzinfo=dt.UTC)
        with suppress(OverflowError):
            local_value = value.astimezone(zone)
            # ISO 8601 cannot express the seconds in the offset of a historical local mean time.
            if not (local_value.utcoffset() or dt.timedelta()).seconds % 60:
                value = local_value
    if not remainder:
        return value
    text = value.isoformat(" ", "microseconds")
    return f"{text[:_MICROSECONDS_END]}{remainder:03}{text[_MICROSECONDS_END:]}"


def _convert_date(days: int) -> dt.date | str:
    try:
        return _EPOCH.date() + dt.timedelta(days)
    except OverflowError:
        return str(np.datetime64(days, "D"))


def _convert_time(nanoseconds: int) -> dt.time | str:
    microseconds, remainder = divmod(nanoseconds, 1000)
    value = (_EPOCH + dt.timedelta(0, 0, microseconds)).time()
    return f"{value.isoformat('microseconds')}{remainder:03}" if remainder else value


def _convert_duration(nanoseconds: int) -> dt.timedelta | str:
    microseconds, remainder = divmod(nanoseconds, 1000)
    if not remainder:
        with suppress(OverflowError):
            return dt.timedelta(0, 0, microseconds)
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    return f"{'-' if nanoseconds < 0 else ''}PT{seconds}.{fraction:09}S"
