"""Detection of spreadsheet rows that are not records: a row of units, and a final total."""

import re

import numpy as np

from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.items import Rows
from recrush.io.batch import RecordBatch, Row
from recrush.io.fields import convert_to_text
from recrush.io.readers.header import MAX_PREAMBLE_ROWS

_MIN_ROW_COUNT = 6
_TOTAL_PATTERN = re.compile(
    r"(grand |sub)?totals?\b.{0,12}|sum(me)?:?|gesamt(summe)?:?", re.IGNORECASE
)


def clear_summary_rows(batch: RecordBatch, rows: Rows) -> Rows:
    """Empty the summary rows. They remain in the output, but are never trained on or kept."""
    if not batch.format.is_spreadsheet or len(batch) < _MIN_ROW_COUNT:
        return rows
    indices = []
    if _starts_with_units(batch, rows):
        indices.append(0)
    if _ends_with_total(batch):
        indices.append(len(batch) - 1)
    if not indices:
        return rows
    columns = {name: values.clear_values(indices) for name, values in rows.columns.items()}
    return Rows(len(rows), columns)


def _starts_with_units(batch: RecordBatch, rows: Rows) -> bool:
    """Return whether the file's first row has only strings, above only numbers or dates."""
    is_first_batch = batch.row_numbers[0] <= MAX_PREAMBLE_ROWS + 2
    return is_first_batch and all(map(_starts_with_unit_or_empty, rows.columns.values()))


def _starts_with_unit_or_empty(values: ColumnValues) -> bool:
    is_numeric = values.get_mask(ValueKind.NUMBERS) | values.get_mask(ValueKind.DAYS)
    is_filled = values.get_filled_mask()
    is_numeric_below = is_numeric[1:].any() and np.array_equal(is_numeric[1:], is_filled[1:])
    return bool(not is_filled[0] or (is_numeric_below and not is_numeric[0]))


def _ends_with_total(batch: RecordBatch) -> bool:
    """Return whether the first filled cell of the last row labels it as a total."""
    [last_row] = batch.take(np.array([len(batch) - 1])).to_rows()
    name = next((name for name, cell in last_row.items() if convert_to_text(cell).strip()), "")
    if not _TOTAL_PATTERN.fullmatch(convert_to_text(last_row.get(name)).strip()):
        return False
    other_rows = batch.to_rows()[:-1]
    # A company or a category may also be named "Total", but its row has as many values as others.
    is_sparser = _count_filled_cells(last_row) < _count_filled_cells(other_rows[-1])
    is_numeric_column = all(
        re.fullmatch(r"[\d\W]*", convert_to_text(row[name])) for row in other_rows[-_MIN_ROW_COUNT:]
    )
    is_unique = all(row[name] != last_row[name] for row in other_rows)
    return (is_numeric_column or is_sparser) and is_unique


def _count_filled_cells(row: Row) -> int:
    return sum(bool(convert_to_text(cell).strip()) for cell in row.values())
