"""Writing of Excel workbooks."""

import datetime as dt
import io
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import IO, TYPE_CHECKING

from recrush.errors import RecrushError
from recrush.io.arrow_values import to_python_values
from recrush.io.writers.columns import format_cell
from recrush.utils.lazy_imports import pa

if TYPE_CHECKING:
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767
_MAX_SIGNIFICANT_DIGITS = 15
_MIN_YEAR = 1901
_TEXT_COLUMN_WIDTH = 40
_DEFAULT_COLUMN_WIDTH = 19
_NUMBER_FORMATS_BY_TYPE: dict[type, str] = {
    dt.date: "yyyy-mm-dd",
    dt.datetime: "yyyy-mm-dd hh:mm:ss",
    dt.time: "hh:mm:ss",
    dt.timedelta: "[h]:mm:ss",
}


def write_workbook(tables: Iterable[pa.Table], schema: pa.Schema, file: IO[bytes]) -> None:
    """Write `tables` to one worksheet. Data that exceeds Excel's limits is an error."""
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as temporary_directory:
        # Zipping into memory first makes a full disk raise an ordinary OSError.
        archive = io.BytesIO()
        options = {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
        workbook = Workbook(archive, options)
        sheet = workbook.add_worksheet()
        date_formats = {
            value_type: workbook.add_format({"num_format": number_format})
            for value_type, number_format in _NUMBER_FORMATS_BY_TYPE.items()
        }
        _write_header(sheet, schema)
        for row_index, row in enumerate(_iter_rows(tables), 1):
            for column_index, value in enumerate(row):
                if value is None:
                    continue
                error_code = _write_cell(sheet, row_index, column_index, value, date_formats)
                if error_code:
                    raise RecrushError(
                        f"Row {row_index:,}, column {schema.names[column_index]!r} does not fit in "
                        f"Excel, which holds {_MAX_ROWS:,} rows, {_MAX_COLUMNS:,} columns and "
                        f"{_MAX_CELL_CHARACTERS:,} characters per cell. Write CSV or Parquet."
                    )
        workbook.close()
        file.write(archive.getbuffer())


def _write_header(sheet: Worksheet, schema: pa.Schema) -> None:
    sheet.freeze_panes(1, 0)
    for column_index, column in enumerate(schema):
        width = _TEXT_COLUMN_WIDTH if "string" in str(column.type) else _DEFAULT_COLUMN_WIDTH
        sheet.set_column(column_index, column_index, width)
        sheet.write_string(0, column_index, column.name)


def _iter_rows(tables: Iterable[pa.Table]) -> Iterator[tuple[object, ...]]:
    for table in tables:
        yield from zip(*map(to_python_values, table.columns), strict=True)


def _write_cell(
    sheet: Worksheet,
    row_index: int,
    column_index: int,
    value: object,
    date_formats: Mapping[type, Format],
) -> int:
    """Write `value` with the cell type that preserves it, and return XlsxWriter's error code."""
    if isinstance(value, bool):
        return sheet.write_boolean(row_index, column_index, value)
    if _fits_number_cell(value):
        return sheet.write_number(row_index, column_index, value)
    if type(value) in date_formats and _fits_date_cell(value):
        return sheet.write_datetime(row_index, column_index, value, date_formats[type(value)])
    # Never `sheet.write`, which would convert text to formulas and links.
    return sheet.write_string(row_index, column_index, format_cell(value))


def _fits_number_cell(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**_MAX_SIGNIFICANT_DIGITS
    if isinstance(value, Decimal):
        return value.is_finite() and len(value.as_tuple().digits) <= _MAX_SIGNIFICANT_DIGITS
    return isinstance(value, float) and math.isfinite(value)


def _fits_date_cell(value: object) -> bool:
    if getattr(value, "tzinfo", None) is not None:
        return False
    return not isinstance(value, dt.date) or value.year >= _MIN_YEAR
