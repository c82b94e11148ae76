"""Reading of CSV and TSV. Every cell stays text, which preserves dates and leading zeros."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from statistics import median_low

import numpy as np

from recrush.io.batch import (
    BATCH_BYTES,
    BATCH_ROWS,
    BadRecord,
    Block,
    ParsedBlock,
    RecordBatch,
    Row,
    check_column_count,
    create_bad_record,
)
from recrush.io.read_options import Quoting
from recrush.io.readers import skips
from recrush.io.readers.cells import count_filled_cells
from recrush.io.readers.csv_dialect import list_candidate_dialects, select_dialect
from recrush.io.readers.csv_parser import CsvParser
from recrush.io.readers.csv_rows import SINGLE_COLUMN_DELIMITER, CsvDialect, CsvRow
from recrush.io.readers.decoding import UNDECODABLE_REASON
from recrush.io.readers.header import HEADER_SAMPLE_ROWS, Header, describe_header, find_header
from recrush.io.readers.text import TextChunk, detect_cr_newlines, iter_text_chunks
from recrush.io.sources import FileSource
from recrush.utils.lazy_imports import pa

# Arrow is far faster for many cells, but its first use imports pandas if that is installed.
MIN_ARROW_CELLS = 40_000
_DIALECT_SAMPLE_LINES = 5 * HEADER_SAMPLE_ROWS
_NEWLINE_SAMPLE_BYTES = 1 << 16
_QUOTED_TEXT_PATTERN = re.compile(rb'"[^"]*(?:"|\Z)')
_SEPARATOR_DIRECTIVE_PATTERN = re.compile(r'"?sep=(.)"?\s*')
_ESCAPED_BYTE_PATTERN = re.compile("[\udc80-\udcff]")


def read_delimited(source: FileSource) -> Iterator[Block]:
    """Detect the dialect and header of `source`, and yield at least one block."""
    chunks = iter_text_chunks(source)
    first_chunk = next(chunks, TextChunk(source.name, b"", 1, ()))
    parser = _create_parser(source, _iter_decoded_lines(first_chunk, chunks))
    rows = iter(parser)

    sample_rows = list(islice(rows, HEADER_SAMPLE_ROWS))
    sample_cells = [row.cells for row in sample_rows]
    if sample_cells:
        check_column_count(source.name, median_low(map(count_filled_cells, sample_cells)))
    header = find_header(sample_cells, source.options)
    start = header.first_record_index
    header_rows = sample_rows[start - len(header.rows) : start]
    raw_header = "".join(row.text.removesuffix("\n") + "\n" for row in header_rows).encode(
        errors="replace"
    )
    delimiter = parser.dialect.delimiter
    template = RecordBatch(
        source.name,
        source.format,
        records=[],
        row_numbers=[],
        columns=header.columns[: _count_used_columns(header, sample_cells)],
        delimiter="," if delimiter == SINGLE_COLUMN_DELIMITER else delimiter,
        raw_header=codecs.BOM_UTF8 + raw_header if first_chunk.has_byte_order_mark else raw_header,
        notes=first_chunk.notes + describe_header(header, sample_cells, source.options),
        skipped_counts=header.count_skipped_rows(sample_cells),
    )

    malformed_preamble = [row for row in sample_rows[:start] if row.error]
    record_rows = chain(malformed_preamble, sample_rows[start:], rows)
    is_full = True
    while is_full:
        batch, is_full = _read_batch(record_rows, header, template, parser)
        yield ParsedBlock(batch)
        template = replace(template, columns=batch.columns, skipped_counts={})


def _iter_decoded_lines(first_chunk: TextChunk, chunks: Iterator[TextChunk]) -> Iterator[str]:
    # The newlines in quoted cells may differ from those that end rows.
    unquoted_head = _QUOTED_TEXT_PATTERN.sub(b"", first_chunk.data[:_NEWLINE_SAMPLE_BYTES])
    is_single_line = b"\n" not in unquoted_head and b"\r" not in unquoted_head
    has_cr_newlines = (
        first_chunk.has_cr_newlines if is_single_line else detect_cr_newlines(unquoted_head)
    )
    newline = "" if has_cr_newlines else "\n"
    return chain.from_iterable(
        io.StringIO(chunk.data.decode(errors="surrogateescape"), newline)
        for chunk in chain([first_chunk], chunks)
    )


def _create_parser(source: FileSource, lines: Iterator[str]) -> CsvParser:
    """Return a parser with the delimiter that Excel's `sep=` line states, or a detected one."""
    sample_lines = list(islice(lines, _DIALECT_SAMPLE_LINES))
    directive = _SEPARATOR_DIRECTIVE_PATTERN.fullmatch(sample_lines[0]) if sample_lines else None
    if directive:
        candidates = [CsvDialect(directive[1])]
        sample_lines[0] = "\n"  # a blank line preserves the line numbers
    else:
        candidates = list_candidate_dialects(sample_lines, source.format.delimiter or ",")
    dialect = select_dialect(candidates, sample_lines, source.options)
    return CsvParser(chain(sample_lines, lines), dialect)


def _count_used_columns(header: Header, rows: list[list[str]]) -> int:
    """Count the columns, except those that result from a delimiter at the end of every line."""
    width = len(header.columns)
    while width > 1 and not any("".join(row[width - 1 : width]).strip() for row in rows):
        width -= 1
    return width


def _read_batch(
    rows: Iterator[CsvRow], header: Header, template: RecordBatch, parser: CsvParser
) -> tuple[RecordBatch, bool]:
    """Return the next batch, and whether it is full, in which case more rows may follow."""
    max_width = len(header.columns)
    min_width = len(template.columns)
    flat_cells: list[str] = []
    row_numbers = []
    raw_records = []
    bad_records = []
    skipped_counts = Counter(template.skipped_counts)
    total_length = 0
    is_full = False
    for row in rows:
        cells = row.cells
        text = row.text
        if row.error:
            bad_records.append(_create_bad_row(template, row, row.error))
        elif not (cells[0].strip() or count_filled_cells(cells)):
            skipped_counts[skips.BLANK] += 1
        elif cells[0][:1] in header.initials and header.is_repeated(cells, template.source_name):
            skipped_counts[skips.REPEATED_HEADER] += 1
        elif len(cells) != max_width and (
            len(cells) < min_width or count_filled_cells(cells[max_width:])
        ):
            reason = _describe_width_error(row, min_width, parser.dialect)
            bad_records.append(_create_bad_row(template, row, reason))
        elif not text.isascii() and _ESCAPED_BYTE_PATTERN.search(text):
            bad_records.append(_create_bad_row(template, row, UNDECODABLE_REASON))
        else:
            flat_cells += cells if len(cells) == max_width else _resize_row(cells, max_width)
            row_numbers.append(row.line_number)
            raw_records.append(text.removesuffix("\n").encode())
        total_length += len(text)
        if total_length >= BATCH_BYTES or len(row_numbers) + len(bad_records) >= BATCH_ROWS:
            is_full = True
            break

    # An unnamed column that was empty in the first rows is kept from its first value on.
    width = max_width
    while width > min_width and not count_filled_cells(flat_cells[width - 1 :: max_width]):
        width -= 1
    columns = header.columns[:width]
    batch = replace(
        template,
        records=_create_records(flat_cells, columns, max_width),
        row_numbers=row_numbers,
        raw_records=raw_records,
        bad_records=bad_records,
        columns=columns,
        skipped_counts=dict(skipped_counts),
    )
    return batch, is_full


def _resize_row(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _describe_width_error(row: CsvRow, width: int, dialect: CsvDialect) -> str:
    reason = f"has {len(row.cells)} cells, but the header has {width}"
    if dialect.quoting is Quoting.NONE and '"' in row.text:
        reason += "; if quotes enclose cells, pass --quoting minimal"
    return reason


def _create_bad_row(template: RecordBatch, row: CsvRow, reason: str) -> BadRecord:
    content = row.text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return create_bad_record(
        template.source_name, template.format, row.line_number, reason, content.rstrip("\r\n")
    )


def _create_records(flat_cells: list[str], columns: list[str], stride: int) -> list[Row] | pa.Table:
    """Reshape rows of `stride` cells into dicts or, if there are many, an Arrow table."""
    width = len(columns)
    row_starts = range(0, len(flat_cells), stride or 1)
    if len(flat_cells) < MIN_ARROW_CELLS:
        return [
            dict(zip(columns, flat_cells[start : start + width], strict=True))
            for start in row_starts
        ]
    cell_array = pa.array(flat_cells, pa.string())
    offsets = np.array(row_starts, int)
    return pa.table({name: cell_array.take(offsets + index) for index, name in enumerate(columns)})
