"""The Excel cells whose displayed value calamine does not return.

These are codes, such as a zip code that its number format pads with zeros, and dates before 1900.
openpyxl reads both, but is far slower, so it reads only the workbooks that may have one.
"""

import datetime as dt
import html
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO

_STYLES_PATH = "xl/styles.xml"
_FORMAT_CODE_PATTERN = re.compile(r"""formatCode=(["'])(.*?)\1""")
# A digit placeholder, quoted text, an escaped character, or a character that needs no escape.
_TOKEN = r'[0#]|"[^"]*"|\\.|[-+()/: ]'
_SECTION_PATTERN = re.compile(
    rf"(?:\[(?P<operator><=?)(?P<limit>\d+)\])?(?:\[\$-\w+\])?(?P<template>(?:{_TOKEN})+)"
)
_PADDED_PATTERN = re.compile(r"00|[0#][^0#]+[0#]")

_MIN_EXCEL_YEAR = 1900

# The values to replace in one row, by column index.
type RowValues = dict[int, object]


def has_code_formats(archive: zipfile.ZipFile) -> bool:
    """Return whether a workbook defines a number format that `format_code` applies."""
    if _STYLES_PATH not in archive.namelist():
        return False
    styles = archive.read(_STYLES_PATH).decode(errors="replace")
    number_formats = (html.unescape(code) for _, code in _FORMAT_CODE_PATTERN.findall(styles))
    return any(format_code(1, number_format) for number_format in number_formats)


def may_have_early_dates(archive: zipfile.ZipFile, rows: Iterable[Iterable[object]]) -> bool:
    """Return whether a time in calamine's `rows` may be a date with a negative serial number."""
    sheet_paths = [path for path in archive.namelist() if path.startswith("xl/worksheets/")]
    return any(dt.time in map(type, row) for row in rows) and any(
        b"v>-" in archive.read(path) for path in sheet_paths
    )


def iter_displayed_values(file: IO[bytes], sheet_name: str) -> Iterator[RowValues]:
    """Yield the codes and the dates before 1900 in each row of a worksheet, from its first row."""
    import openpyxl

    workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    sheet = workbook[sheet_name]
    sheet.reset_dimensions()  # Some programs declare a wrong size.
    for row in sheet.iter_rows():
        values: RowValues = {}
        for index, cell in enumerate(row):
            value = cell.value
            if type(value) in (int, float) and (code := format_code(value, cell.number_format)):
                values[index] = code
            elif isinstance(value, dt.datetime) and value.year < _MIN_EXCEL_YEAR:
                values[index] = value.date() if value.time() == dt.time() else value
        yield values


def format_code(number: float, number_format: str) -> str | None:
    r"""Return a whole `number` as Excel shows it, if `number_format` pads or groups its digits.

    Examples:
        >>> format_code(2134, "00000"), format_code(21341234, r"00000\-0000")
        ('02134', '02134-1234')
        >>> format_code(2134, "#,##0.00") is None
        True
    """
    if number < 0 or not float(number).is_integer():
        return None
    tokens = next(
        (tokens for limit, tokens in _parse_sections(number_format) if number < limit), []
    )
    placeholder_indices = [index for index, token in enumerate(tokens) if token in ("0", "#")]
    if not placeholder_indices:
        return None
    parts = [token[1:] if token[0] == "\\" else token.strip('"') for token in tokens]
    digits = str(int(number)).lstrip("0")
    for index in reversed(placeholder_indices):
        digit_count = len(digits) if index == placeholder_indices[0] else 1
        parts[index] = digits[-digit_count:] or tokens[index].strip("#")
        digits = digits[:-digit_count]
    return "".join(parts)


@lru_cache(256)
def _parse_sections(number_format: str) -> list[tuple[float, list[str]]]:
    """Return the exclusive upper limit and the tokens of each section for positive numbers."""
    sections: list[tuple[float, list[str]]] = []
    for text in number_format.split(";"):
        match = _SECTION_PATTERN.fullmatch(text)
        tokens = re.findall(_TOKEN, match["template"]) if match else []
        shape = "".join(token if token in ("0", "#") else "_" for token in tokens)
        # With a leading #, spaces separate thousands.
        is_amount = shape.startswith("#") and "0" in shape
        if not match or is_amount or not _PADDED_PATTERN.search(shape):
            break
        if match["limit"] is None:
            return [*sections, (float("inf"), tokens)]
        sections.append((int(match["limit"]) + (match["operator"] == "<="), tokens))
    return sections
