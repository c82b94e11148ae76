"""Writing of encoded tables to a file, with one writer per output format."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import IO

import numpy as np

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.formats import FileFormat
from recrush.io.writers.encoding import LINE_COLUMN
from recrush.io.writers.excel import write_workbook
from recrush.utils.lazy_imports import pa, pc

type ArrowSchema = pa.Schema  # Unlike a field's annotation, an alias does not import Arrow.

_ROW_GROUP_BYTES = 64 << 20
_EMPTY_ARRAY_HEADER = "('<f4', ())"


@dataclass(frozen=True)
class TableMetadata:
    """What a writer must know before the first table.

    Attributes:
        schema: The schema of every table.
        delimiter: The cell delimiter, for CSV and TSV.
        row_count: The total number of rows.
    """

    schema: ArrowSchema
    delimiter: str
    row_count: int


def write_tables(
    file_format: FileFormat, tables: Iterable[pa.Table], metadata: TableMetadata, file: IO[bytes]
) -> None:
    """Write tables from `encode_batch`. Only an appendable format allows several calls a file."""
    match file_format:
        case formats.TXT | formats.JSONL | formats.RIS | formats.VERBATIM:
            _write_lines(tables, file)
        case formats.JSON:
            _write_json_array(tables, file)
        case formats.CSV | formats.TSV:
            _write_delimited(tables, metadata, file)
        case formats.PARQUET:
            _write_parquet(tables, metadata.schema, file)
        case formats.XLSX:
            write_workbook(tables, metadata.schema, file)
        case formats.NPY:
            _write_npy(tables, metadata, file)
        case _:
            raise ValueError(f"file_format={file_format} is not writable.")


def _write_lines(tables: Iterable[pa.Table], file: IO[bytes]) -> None:
    for table in tables:
        for lines in filter(len, table[LINE_COLUMN].chunks):
            # Each line includes its newline, so the data buffer is written without joining.
            _, offset_buffer, data_buffer = lines.buffers()
            offsets = np.frombuffer(offset_buffer, np.int64)
            start = int(offsets[lines.offset])
            end = int(offsets[lines.offset + len(lines)])
            file.write(data_buffer[start:end])


def _write_json_array(tables: Iterable[pa.Table], file: IO[bytes]) -> None:
    file.write(b"[")
    separator = b"\n"
    for table in filter(len, tables):
        elements = (line.removesuffix(b"\n") for line in table[LINE_COLUMN].to_pylist())
        file.write(separator + b",\n".join(elements))
        separator = b",\n"
    file.write(b"\n]\n")


def _write_delimited(tables: Iterable[pa.Table], metadata: TableMetadata, file: IO[bytes]) -> None:
    if not metadata.schema.names:
        return
    header = pa.table({name: [name] for name in metadata.schema.names})
    for table in chain([header], filter(len, tables)):
        _write_lines([_join_cells(table, metadata.delimiter)], file)


def _join_cells(table: pa.Table, delimiter: str) -> pa.Table:
    """Return the lines that `csv.writer` would write, several times faster.

    Arrow's own writer would quote every cell.
    """
    quote, empty, separator, newline = pa.array(['"', "", delimiter, "\r\n"], pa.large_string())
    special_pattern = rf'["\r\n\x{{{ord(delimiter):x}}}]'
    if table.num_columns == 1:
        special_pattern += "|^$"  # an empty line is not a record
    # All columns form one array, so that a wide table does not need many calls.
    chunks = [chunk.cast(quote.type) for column in table.columns for chunk in column.chunks]
    cells = pa.concat_arrays(chunks).fill_null(empty)
    needs_quotes = pc.match_substring_regex(cells, special_pattern)
    escaped_cells = pc.replace_substring(cells.filter(needs_quotes), '"', '""')
    quoted_cells = pc.binary_join_element_wise(quote, escaped_cells, quote, empty)
    cells = pc.replace_with_mask(cells, needs_quotes, quoted_cells)
    columns = [cells.slice(start, len(table)) for start in range(0, len(cells), len(table))]
    lines = pc.binary_join_element_wise(*columns, separator)
    return pa.table({LINE_COLUMN: pc.binary_join_element_wise(lines, newline, empty)})


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, file: IO[bytes]) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(
        file, schema, compression="zstd", write_page_checksum=True
    ) as writer:
        row_group: list[pa.Table] = []
        for table in tables:
            row_group.append(table)
            if sum(pending_table.nbytes for pending_table in row_group) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(row_group))
                row_group.clear()
        if row_group:
            writer.write_table(pa.concat_tables(row_group))


def _write_npy(tables: Iterable[pa.Table], metadata: TableMetadata, file: IO[bytes]) -> None:
    # Each column is named for the dtype and row shape of one input.
    array_headers = [name for name in metadata.schema.names if name] or [_EMPTY_ARRAY_HEADER]
    if len(array_headers) > 1:
        raise RecrushError(
            f"The input arrays differ in type or shape: {', '.join(array_headers)}. "
            "Write each to a separate file with -o DIR/."
        )
    [array_header] = array_headers
    dtype_description, row_shape = ast.literal_eval(array_header)
    shape = (metadata.row_count, *row_shape)
    np.lib.format.write_array_header_1_0(
        file, {"descr": dtype_description, "fortran_order": False, "shape": shape}
    )
    for table in tables:
        file.write(b"".join(table[array_header].to_pylist()))
