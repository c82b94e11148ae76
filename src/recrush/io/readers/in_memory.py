"""Records from Python objects: lists, arrays, tensors, tables, images and paths.

pandas, polars, SciPy and PyTorch objects are recognized by their attributes, so that none of those
libraries is imported.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from numbers import Number
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.arrow import to_arrow_column
from recrush.io.arrow_values import to_python_values
from recrush.io.batch import (
    BATCH_BYTES,
    BATCH_ROWS,
    Block,
    ParsedBlock,
    RecordBatch,
    Row,
    create_row_numbers,
    create_table_batch,
    iter_text_batches,
)
from recrush.io.formats import FileFormat
from recrush.io.images import BATCH_IMAGES, is_image
from recrush.io.read_options import ReadOptions
from recrush.io.readers.npy import iter_array_batches
from recrush.io.sources import FileSource, find_sources
from recrush.utils.filesystem import Location
from recrush.utils.lazy_imports import pa

TABLE_SOURCE_NAME = "the table"
LIST_SOURCE_NAME = "the list"
ARRAY_SOURCE_NAME = "the array"
_IMAGE_SAMPLE_ROWS = 50


@dataclass(frozen=True)
class InMemorySource:
    """A source of records that can be read only once."""

    blocks: Iterator[Block]
    name: str = TABLE_SOURCE_NAME
    format: FileFormat = formats.TABLE


type RecordSource = FileSource | InMemorySource


def create_sources(items: object, columns: tuple[str, ...] = ()) -> Sequence[RecordSource]:
    """Return the sources for what a caller passed as items.

    Args:
        items: A list, an array, a table, a path of records, or None for no sources. A list of
            paths is a list of images.
        columns: Column names that the user gave, which help to detect a file's header.
    """
    if items is None:
        return []
    if isinstance(items, PathLike | Location):
        return find_sources([Location.parse(items)], ReadOptions(columns=columns))
    return [InMemorySource(map(ParsedBlock, iter_item_batches(items)))]


def is_short_text_list(items: object) -> TypeGuard[list[str]]:
    """Return whether `items` is a list of strings that `iter_item_batches` would not split."""
    return (
        type(items) is list
        and 0 < len(items) <= BATCH_ROWS
        and set(map(type, items)) == {str}
        and sum(map(len, items)) <= BATCH_BYTES
    )


def wrap_single_item(item: Any) -> Any:
    """Return one item as a collection that `create_sources` accepts."""
    if hasattr(item, "to_frame") and hasattr(item, "iloc"):  # a row of a pandas DataFrame
        return [item.to_dict()]
    is_table = _is_lazy_frame(item) or hasattr(item, "columns")
    is_record_file = isinstance(item, PathLike) and not _is_image_object(Path(item))
    is_one_row_array = isinstance(item, np.ndarray) and item.ndim > 1 and len(item) == 1
    return item if is_table or is_record_file or is_one_row_array else [item]


def iter_item_batches(items: Any) -> Iterator[RecordBatch]:
    """Split a collection in memory into batches. An unsupported type raises immediately."""
    if isinstance(items, str | bytes):
        raise RecrushError("Got one string. Pass [text] for a text, or Path(name) for a file.")
    if hasattr(items, "toarray"):
        raise RecrushError("Got a sparse matrix. Pass its .toarray(), or the texts themselves.")
    if _is_lazy_frame(items):
        raise RecrushError("Got a LazyFrame. Pass its .collect(), or Path(name) for a file.")
    if isinstance(items, Mapping):
        return _iter_mapping_batches(items)
    if hasattr(items, "columns"):
        return _iter_table_batches(items)
    if hasattr(items, "detach"):
        items = _convert_tensor(items.detach().cpu())
    if isinstance(items, np.ndarray):
        is_object_column = items.dtype.kind in "OUT" and items.shape[1:] in ((), (1,))
        if is_object_column:
            return _iter_value_batches(iter(items.ravel()))
        return iter_array_batches(ARRAY_SOURCE_NAME, formats.TABLE, items)
    if isinstance(items, Iterable):
        values = items.to_pylist() if hasattr(items, "to_pylist") else items
        return _iter_value_batches(iter(values))
    raise RecrushError(
        f"Expected a list of items, a table, an array or a Path, but got {type(items).__name__}."
    )


def _convert_tensor(tensor: Any) -> NDArray[Any]:
    if tensor.ndim == 3 and len(tensor) == 3:
        raise RecrushError(
            f"The tensor has the shape {tuple(tensor.shape)}, which is that of one RGB image. "
            "Pass tensor[None] for that, or tensor[:, None] for three grayscale images."
        )
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()


def _is_lazy_frame(items: object) -> bool:
    """Return whether `items` is a polars LazyFrame, whose `columns` attribute emits a warning."""
    return hasattr(items, "collect") and hasattr(items, "collect_schema")


def _iter_mapping_batches(columns: Mapping[object, Any]) -> Iterator[RecordBatch]:
    """Split a mapping of columns. As in a pandas table, NaN is a missing value of any type."""
    arrays = {str(name): _convert_mapping_column(name, values) for name, values in columns.items()}
    lengths = {name: len(array) for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        raise RecrushError(f"The columns of a dict must have the same length, got {lengths}.")
    if not any(isinstance(array, list) for array in arrays.values()):
        return _iter_table_batches(pa.table(arrays))
    value_lists = [
        array if isinstance(array, list) else to_python_values(array) for array in arrays.values()
    ]
    rows = (dict(zip(arrays, row, strict=True)) for row in zip(*value_lists, strict=True))
    return _iter_row_batches(TABLE_SOURCE_NAME, formats.TABLE, rows, BATCH_ROWS)


def _convert_mapping_column(name: object, values: Any) -> pa.ChunkedArray | list[object]:
    """Return a column as Arrow, or as a list if it has images or dicts, which may not fit Arrow."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise RecrushError(
            f"A dict is read as a table, but its column {name!r} has the single value "
            f"{values!r:.40}. Pass [row] for one row."
        )
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return pa.chunked_array(values)
    if hasattr(values, "to_arrow"):  # a polars Series
        return pa.chunked_array(values.to_arrow())
    column: Any = _convert_tensor(values.detach().cpu()) if hasattr(values, "detach") else values
    if getattr(column, "ndim", None) != 1:
        column = list(column)
    first_value = next((value for value in column if not is_missing(value)), None)
    if isinstance(first_value, dict) or _is_image_object(first_value):
        return [None if is_missing(value) else value for value in column]
    array = to_arrow_column(column)
    if isinstance(column, np.ndarray) and pa.types.is_timestamp(array.type):
        # NumPy has no zones, so pandas, Ray Data and datasets give it zoned timestamps in UTC.
        return array.cast(pa.timestamp(array.type.unit, array.type.tz or "UTC"))
    return array


def _iter_table_batches(table: Any) -> Iterator[RecordBatch]:
    """Split a pandas, polars or Arrow table."""
    if hasattr(table, "iloc"):
        columns = [table.iloc[:, index] for index in range(table.shape[1])]
        if any(map(_holds_image_objects, columns)):  # Arrow cannot store them
            object_table = table.astype(object).where(table.notna(), None).rename(columns=str)
            rows = object_table.to_dict("records")
            yield from _iter_row_batches(TABLE_SOURCE_NAME, formats.TABLE, rows, BATCH_IMAGES)
            return
        names = [str(name) for name in table.columns]
        table = pa.Table.from_arrays([to_arrow_column(column) for column in columns], names)
    try:
        # With `to_arrow`, polars avoids string views, for which Arrow does not implement `take`.
        arrow_table = pa.table(table.to_arrow() if hasattr(table, "to_arrow") else table)
    except (pa.ArrowException, TypeError) as error:
        raise RecrushError(f"Cannot read the table: {error}.") from error
    for start in range(0, len(arrow_table), BATCH_ROWS):
        table_slice = arrow_table.slice(start, BATCH_ROWS)
        yield create_table_batch(TABLE_SOURCE_NAME, formats.TABLE, table_slice, start + 1)


def _iter_value_batches(values: Iterator[object]) -> Iterator[RecordBatch]:
    """Split dicts, images, numeric rows or texts. The first non-missing value sets the type."""
    head = []
    first_value: object = ""
    for value in values:
        head.append(value)
        if not is_missing(value):
            first_value = value
            break
    values = chain(head, values)
    if isinstance(first_value, dict):
        rows = map(_convert_to_row, values)
        yield from _iter_row_batches(TABLE_SOURCE_NAME, formats.TABLE, rows, BATCH_ROWS)
    elif isinstance(first_value, PathLike) or _is_image_object(first_value):
        image_rows = ({"image": None if is_missing(value) else value} for value in values)
        yield from _iter_row_batches(LIST_SOURCE_NAME, formats.IMAGES, image_rows, BATCH_IMAGES)
    elif isinstance(first_value, Number | list | tuple | np.ndarray):
        yield from iter_array_batches(LIST_SOURCE_NAME, formats.TABLE, _stack_rows(list(values)))
    else:
        yield from _iter_plain_text_batches(values)


def _iter_plain_text_batches(values: Iterable[object]) -> Iterator[RecordBatch]:
    row_number = 1
    all_texts = (value if type(value) is str else _convert_to_string(value) for value in values)
    for texts in iter_text_batches(all_texts):
        rows = [{"text": text} for text in texts]
        row_numbers = create_row_numbers(row_number, len(rows))
        yield RecordBatch(LIST_SOURCE_NAME, formats.TXT, rows, row_numbers)
        row_number += len(rows)


def _iter_row_batches(
    source_name: str, file_format: FileFormat, rows: Iterable[Row], batch_size: int
) -> Iterator[RecordBatch]:
    row_number = 1
    for batch_rows in batched(rows, batch_size, strict=False):
        row_numbers = create_row_numbers(row_number, len(batch_rows))
        yield RecordBatch(source_name, file_format, list(batch_rows), row_numbers)
        row_number += len(batch_rows)


def _stack_rows(rows: list[Any]) -> NDArray[Any]:
    """Stack numbers or rows of equal length. A missing row becomes NaNs."""
    shapes = {np.shape(row)[:1] for row in rows if not is_missing(row)}
    if len(shapes) > 1:
        lengths = [shape[0] if shape else 1 for shape in shapes]
        raise RecrushError(f"The rows differ in length, from {min(lengths)} to {max(lengths)}.")
    missing_row = np.full(shapes.pop(), np.nan)
    rows = [missing_row if is_missing(row) else row for row in rows]
    array = np.asarray(rows)
    # NumPy converts the numbers of a mixed row to strings.
    return np.array(rows, object) if array.dtype.kind == "U" else array


def _holds_image_objects(series: Any) -> bool:
    return series.dtype == object and any(
        _is_image_object(value) and not isinstance(value, bytes)
        for value in series.iloc[:_IMAGE_SAMPLE_ROWS]
    )


def _is_image_object(value: object) -> bool:
    return not isinstance(value, str) and is_image(value, Path())


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or one of the missing values of pandas."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _convert_to_row(value: object) -> Row:
    if not isinstance(value, dict):
        raise RecrushError(f"Expected dicts, but one item is of type {type(value).__name__}.")
    if all(type(key) is str for key in value):
        return value
    return {str(key): field_value for key, field_value in value.items()}


def _convert_to_string(value: object) -> str:
    if isinstance(value, str):
        return str(value)
    if is_missing(value):
        return ""
    raise RecrushError(
        f"Expected texts, but one item is of type {type(value).__name__}: {value!r:.60}"
    )
