"""Reading of NumPy arrays, in which a record is a row of numbers, a vector or an image."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.arrow import to_arrow_column
from recrush.io.batch import (
    BATCH_BYTES,
    BATCH_ROWS,
    Block,
    ParsedBlock,
    RecordBatch,
    create_row_numbers,
    create_table_batch,
)
from recrush.io.formats import FileFormat
from recrush.io.images import BATCH_IMAGES
from recrush.io.pixels import MAX_CHANNELS
from recrush.io.sources import FileSource
from recrush.utils.lazy_imports import pa

# A row with at least this many numbers is one vector, not separate columns.
MIN_VECTOR_DIMENSION = 96
_ARRAY_BATCH_BYTES = 4 * BATCH_BYTES


def read_npy(source: FileSource) -> Iterator[Block]:
    """Yield the rows of a .npy file. Pickled objects are rejected."""
    try:
        with source.open_seekable(require_local_file=True) as file:
            array = _map_array(file)
    except ValueError as error:
        raise RecrushError(f"{source.name} is not a readable NumPy file: {error}") from error
    return map(ParsedBlock, iter_array_batches(source.name, formats.NPY, array))


def iter_array_batches(
    source_name: str, file_format: FileFormat, array: NDArray[Any]
) -> Iterator[RecordBatch]:
    """Split `array` along its first axis. With three or four axes, each record is an image."""
    if not 1 <= array.ndim <= 4 or array.dtype.kind == "c" or 0 in array.shape[1:]:
        raise RecrushError(
            f"{source_name} is a {array.dtype} array of shape {array.shape}. Expected real "
            "numbers, as (rows, columns) or (images, height, width[, channels])."
        )
    if array.ndim == 3 and array.shape[2] <= MAX_CHANNELS:
        raise RecrushError(
            f"{source_name} has the shape {array.shape}, which is that of one image. Add a first "
            "axis for the images, as in array[None]."
        )
    holds_images = array.ndim > 2
    if holds_images:
        batch_size = BATCH_IMAGES
    else:
        batch_size = min(BATCH_ROWS, _ARRAY_BATCH_BYTES // max(array[:1].nbytes, 1) + 1)

    for start in range(0, len(array), batch_size):
        rows = np.asarray(array[start : start + batch_size], array.dtype.newbyteorder("="))
        if holds_images:
            records = [{"image": image} for image in rows]
            row_numbers = create_row_numbers(start + 1, len(rows))
            batch = RecordBatch(source_name, file_format, records, row_numbers)
        else:
            batch = create_table_batch(source_name, file_format, _create_table(rows), start + 1)
        yield _attach_raw_rows(batch, rows) if file_format.is_array else batch


def _map_array(file: IO[bytes]) -> NDArray[Any]:
    """Memory-map the array, which streams it and checks the header's shape against the size."""
    major_version, _ = np.lib.format.read_magic(file)
    if major_version == 1:
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects")
    offset = file.tell()
    array = np.memmap(file, dtype, "r", offset, shape, "F" if is_fortran_order else "C")
    if file.seek(0, os.SEEK_END) > offset + array.nbytes:
        raise ValueError("more data follows its array, as if several were saved to one file")
    return array


def _attach_raw_rows(batch: RecordBatch, rows: NDArray[Any]) -> RecordBatch:
    """Add what the .npy writer needs to reproduce `rows`."""
    raw_header = repr((np.lib.format.dtype_to_descr(rows.dtype), rows.shape[1:])).encode()
    flat_rows = np.ascontiguousarray(rows).reshape(len(rows), -1)
    return replace(batch, raw_records=[row.tobytes() for row in flat_rows], raw_header=raw_header)


def _create_table(rows: NDArray[Any]) -> pa.Table:
    if rows.dtype.names:
        return pa.table({name: _convert_column(rows[name]) for name in rows.dtype.names})
    matrix = rows.reshape(len(rows), -1)
    column_count = matrix.shape[1]
    if column_count >= MIN_VECTOR_DIMENSION and matrix.dtype.kind in "fiu":
        return pa.table({"vector": pa.FixedSizeListArray.from_arrays(matrix.ravel(), column_count)})
    return pa.table(
        {f"column{number}": _convert_column(values) for number, values in enumerate(matrix.T, 1)}
    )


def _convert_column(values: NDArray[Any]) -> pa.ChunkedArray:
    # `tolist` would convert dates and durations in nanoseconds to integers.
    is_native = values.dtype.kind in "fiub" or values.dtype.str.endswith("[ns]")
    return to_arrow_column(values if is_native else values.tolist())
