"""Reading of Excel workbooks."""

import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.batch import BATCH_ROWS, Block, ParsedBlock, RecordBatch
from recrush.io.fields import TEXT_NAMES, normalize_name
from recrush.io.readers import skips
from recrush.io.readers.cells import CellRow, count_filled_cells, is_filled
from recrush.io.readers.excel_formats import (
    RowValues,
    has_code_formats,
    iter_displayed_values,
    may_have_early_dates,
)
from recrush.io.readers.header import HEADER_SAMPLE_ROWS, describe_header, find_header
from recrush.io.sources import FileSource

MAX_UNCOMPRESSED_BYTES = 2 << 30
_MAX_COVER_SHEET_ROWS = 10


def read_workbook(source: FileSource) -> Iterator[Block]:
    """Select a worksheet, detect its header, and yield at least one block."""
    try:
        with source.open_seekable() as file:
            _check_uncompressed_size(source.name, file)
            workbook = CalamineWorkbook.from_filelike(file)
            sheet_name = _select_sheet(workbook, source)
            sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
            displayed_values = _read_displayed_values(source.name, file, sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise RecrushError(f"{source.name} is not a readable Excel workbook: {error}") from error

    rows = _iter_rows(sheet, displayed_values)
    sample_rows = list(islice(rows, HEADER_SAMPLE_ROWS))
    header = find_header(sample_rows, source.options)
    notes = describe_header(header, sample_rows, source.options)
    if len(workbook.sheet_names) > 1:
        notes += (f"read the sheet {sheet.name!r}",)

    start = header.first_record_index
    numbered_rows = enumerate(chain(sample_rows[start:], rows), start + 1)
    skipped_counts = header.count_skipped_rows(sample_rows)
    is_full = True
    while is_full:
        records = {}
        for row_number, row in numbered_rows:
            if not count_filled_cells(row):
                skipped_counts[skips.BLANK] += 1
            elif header.is_repeated(row, source.name):
                skipped_counts[skips.REPEATED_HEADER] += 1
            else:
                records[row_number] = dict(zip(header.columns, row, strict=True))
            if len(records) == BATCH_ROWS:
                break
        batch = RecordBatch(
            source.name,
            formats.XLSX,
            list(records.values()),
            list(records),
            columns=header.columns,
            notes=notes,
            skipped_counts=dict(skipped_counts),
        )
        yield ParsedBlock(batch)
        skipped_counts = Counter()
        is_full = len(records) == BATCH_ROWS


def _read_displayed_values(
    source_name: str, file: IO[bytes], sheet: CalamineSheet
) -> list[RowValues]:
    """Return the values that replace calamine's, by row. Most workbooks have none."""
    if sheet.start is None or not zipfile.is_zipfile(file):
        return []
    with zipfile.ZipFile(file) as archive:
        if not (has_code_formats(archive) or may_have_early_dates(archive, sheet.iter_rows())):
            return []
    try:
        with warnings.catch_warnings(action="ignore"):  # about features that saving would lose
            return list(iter_displayed_values(file, sheet.name))
    except (ValueError, TypeError, LookupError, SyntaxError) as error:  # openpyxl has no base class
        raise RecrushError(
            f"{source_name} has number formats that cannot be read ({error}). Save it as CSV."
        ) from error


def _iter_rows(sheet: CalamineSheet, displayed_values: list[RowValues]) -> Iterator[list[object]]:
    """Yield the rows from the sheet's first, with the columns from the first that has a value."""
    if sheet.start is None:
        return
    _, first_column_index = sheet.start
    rows: Iterator[CellRow] = sheet.iter_rows(preserve_errors=True)
    no_values: RowValues = {}
    for row, values in zip(rows, chain(displayed_values, repeat(no_values)), strict=False):
        yield [
            values.get(index) or _convert_cell(cell)
            for index, cell in enumerate(row, first_column_index)
        ]


def _check_uncompressed_size(source_name: str, file: IO[bytes]) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
                raise RecrushError(
                    f"{source_name} is over the limit of {MAX_UNCOMPRESSED_BYTES >> 30} GB when "
                    "decompressed. Save it as CSV."
                )
    file.seek(0)


def _select_sheet(workbook: CalamineWorkbook, source: FileSource) -> str:
    """Return the name of the requested worksheet, or else of the only visible one with data."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    hint = f"Choose with --sheet: {', '.join(names)}."

    requested_name = source.options.sheet
    if requested_name is not None:
        if requested_name in names:
            return requested_name
        for name in names:
            if normalize_name(name) == normalize_name(requested_name):
                return name
        raise RecrushError(f"{source.name} has no sheet {requested_name!r}. {hint}")

    candidates = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(candidates) > 1:
        candidates = [name for name in candidates if not _is_cover_sheet(workbook, name)]
    if len(candidates) != 1:
        raise RecrushError(f"{source.name} has several sheets. {hint}")
    return candidates[0]


def _is_cover_sheet(workbook: CalamineWorkbook, name: str) -> bool:
    """Return whether a sheet is empty or has only a few single cells, as a title page does."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.height > _MAX_COVER_SHEET_ROWS:
        return False
    for row in sheet.to_python():
        texts = [normalize_name(str(cell)) for cell in row if is_filled(cell)]
        if len(texts) > 1 or not TEXT_NAMES.isdisjoint(texts):
            return False
    return True


def _convert_cell(cell: object) -> object:
    """Restore integers and missing values, which Excel lacks. An error is its text, as #N/A."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell
