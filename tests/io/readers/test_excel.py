"""Reading of Excel workbooks."""

import datetime as dt

import openpyxl
import pytest

from recrush import RecrushError
from recrush.io.readers.dispatch import read_blocks
from recrush.io.sources import ReadOptions, find_sources
from tests.support.records import DATA_ROWS, HEADER, TEXTS, read_records


@pytest.fixture
def workbook():
    """A cover sheet, and a sheet with a title and a table that starts at C4."""
    workbook = openpyxl.Workbook()
    workbook.active.append(["Exported for the audit"])
    sheet = workbook.create_sheet("Tickets")
    for row_number, row in enumerate([["Report"], [], HEADER, *DATA_ROWS], 2):
        for column_number, value in enumerate(row, 3):
            sheet.cell(row_number, column_number, value)
    return workbook


def test_read_workbook_skips_cover_sheet_and_title(workbook, tmp_path):
    path = tmp_path / "a.xlsx"
    workbook.save(path)
    result = read_records(path)
    assert result.texts == TEXTS
    assert result.rows[0] == dict(zip(HEADER, DATA_ROWS[0], strict=True))

    [source] = find_sources([path], ReadOptions())
    [block] = read_blocks(source)
    assert block().row_numbers == [5, 6, 7]


def test_read_workbook_requires_sheet_option_for_several_tables(workbook, tmp_path):
    path = tmp_path / "a.xlsx"
    workbook.copy_worksheet(workbook["Tickets"])
    workbook.save(path)
    assert read_records(path, sheet="tickets").texts == TEXTS
    with pytest.raises(RecrushError, match="--sheet: Sheet, Tickets, Tickets Copy"):
        read_records(path)
    with pytest.raises(RecrushError, match="has no sheet 'Orders'"):
        read_records(path, sheet="Orders")


def test_read_workbook_returns_codes_and_errors_as_displayed(tmp_path):
    cells = [
        (2134, "00000", "02134"),
        (21341234, r"00000\-0000", "02134-1234"),
        (7, '"ID-"000', "ID-007"),
        (123456, "000", "123456"),
        (5551234, r"[<=9999999]###\-####;\(###\)\ ###\-####", "555-1234"),
        (6175551234, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(617) 555-1234"),
        (1234, "#,##0.00", 1234),
        (1234, r"#\ ##0", 1234),
        (12, '0" kg"', 12),
        (0.15, "0%", 0.15),
        ("#N/A", "General", "#N/A"),
        ("#DIV/0!", "00000", "#DIV/0!"),
    ]
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet["B2"], sheet["C2"] = "text", "value"
    for row_number, (value, number_format, _) in enumerate(cells, 3):
        sheet.cell(row_number, 2, TEXTS[0])
        sheet.cell(row_number, 3, value).number_format = number_format
    workbook.save(tmp_path / "a.xlsx")

    rows = read_records(tmp_path / "a.xlsx").rows

    assert [row["value"] for row in rows] == [expected for _, _, expected in cells]


def test_read_workbook_counts_skipped_rows(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Report"], [], HEADER, DATA_ROWS[0], [], HEADER, *DATA_ROWS[1:]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")

    result = read_records(tmp_path / "a.xlsx")

    assert result.texts == TEXTS
    assert result.skipped_counts == {"above the header": 1, "blank": 2, "repeated header": 1}


def test_read_workbook_returns_dates_before_1900(tmp_path):
    values = [dt.date(1850, 3, 1), dt.datetime(1899, 1, 2, 12), dt.date(2024, 1, 1), dt.time(8, 30)]
    workbook = openpyxl.Workbook()
    for row in [["text", "value"], *([TEXTS[0], value] for value in values)]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")

    assert [row["value"] for row in read_records(tmp_path / "a.xlsx").rows] == values
