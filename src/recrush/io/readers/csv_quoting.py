"""Inference of whether the quotes of a delimited file enclose cells or are part of their text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from recrush.io.read_options import Quoting
from recrush.io.readers.csv_rows import CsvDialect, CsvRow

_DECISIVE_VOTE_MARGIN = 20
_MAX_NEUTRAL_VOTES = 1000
_MIN_RECORD_LINE_FRACTION = 0.75
_MAX_ERRORS_PER_QUOTED_CELL = 0.02
# If the only quoted cell of a single column is this long, it results from two stray quotes.
_MIN_SINGLE_COLUMN_SPAN_LINES = 10

# A row, parsed with quoting, and its lines.
type QuotedRow = tuple[CsvRow, Sequence[str]]


class _Vote(Enum):
    """What one row with a quote shows about the program that wrote the file."""

    QUOTED = auto()  # The row needs its quotes.
    UNQUOTED = auto()  # Its lines are records only if quotes are ordinary characters.
    NEUTRAL = auto()  # It is one record either way.


def infer_quoting(rows: Iterable[QuotedRow], dialect: CsvDialect) -> Quoting | None:
    """Return the quoting that most `rows` require, or None if they are valid with either."""
    if dialect.column_count == 1:
        return _infer_single_column_quoting(rows)
    votes: Counter[_Vote | None] = Counter()
    for row, lines in rows:
        votes[_compute_vote(row, lines, dialect) if '"' in row.text else None] += 1
        if abs(votes[_Vote.QUOTED] - votes[_Vote.UNQUOTED]) >= _DECISIVE_VOTE_MARGIN:
            break
        if votes[_Vote.NEUTRAL] >= _MAX_NEUTRAL_VOTES:
            return Quoting.MINIMAL
    if votes[_Vote.NEUTRAL] > max(2, votes.total() / 2):  # The program quotes every text.
        return Quoting.MINIMAL
    if votes[_Vote.UNQUOTED] > votes[_Vote.QUOTED]:
        return Quoting.NONE
    return Quoting.MINIMAL if votes[_Vote.QUOTED] else None


def are_separate_records(lines: Sequence[str], dialect: CsvDialect) -> bool:
    """Return whether the lines that one quoted cell spans are each a complete record.

    A line is one if it has the header's number of cells, and if its cell in a column outside the
    quotes has the same type as in the other lines.
    """
    if f'"{dialect.delimiter}' in lines[0] or f'{dialect.delimiter}"' in lines[-1]:
        return False  # The row has another quoted cell.
    if lines[-1].endswith("\r\n") and not any(line.endswith("\r\n") for line in lines[:-1]):
        return False  # Spreadsheets end a row with CRLF, and a line within a cell with LF.
    rows = [dialect.split_line(line) for line in lines if line.strip()]
    # This cell is outside the quotes, and so is a cell of the file with either quoting.
    index = -1 if rows[0][0].startswith('"') else 0
    expected_type = _get_cell_type(rows[index][index])
    record_count = sum(
        _is_complete_record(cells, dialect) and _get_cell_type(cells[index]) == expected_type
        for cells in rows
    )
    has_blank_line = len(rows) < len(lines)
    return record_count > _MIN_RECORD_LINE_FRACTION * (len(rows) + has_blank_line)


def _infer_single_column_quoting(rows: Iterable[QuotedRow]) -> Quoting | None:
    """Compare the syntax errors with the quoted cells. In one column, any line is a record."""
    error_count = escaped_count = quoted_count = long_count = literal_count = 0
    for row, lines in rows:
        if '"' not in row.text:
            continue
        is_long = len(lines) >= _MIN_SINGLE_COLUMN_SPAN_LINES
        if not row.text.startswith('"'):
            literal_count += 1
        elif row.error and any('"' in line for line in [lines[0][1:], *lines[1:]]):
            error_count += 1
        elif row.cells and '"' in row.cells[0]:
            escaped_count += 1
        elif row.error or (is_long and all(map(str.strip, lines))):
            long_count += 1  # An unclosed cell may continue after `rows`.
        else:
            quoted_count += 1
    if error_count > max(escaped_count, _MAX_ERRORS_PER_QUOTED_CELL * (quoted_count + long_count)):
        return Quoting.NONE
    if escaped_count or quoted_count > literal_count or long_count > 1:
        return Quoting.MINIMAL
    return Quoting.NONE if long_count or literal_count else None


def _compute_vote(row: CsvRow, lines: Sequence[str], dialect: CsvDialect) -> _Vote | None:
    if row.error or len(row.cells) != dialect.column_count:
        rows = [dialect.split_line(line) for line in lines if line.strip()]
        record_count = sum(_is_complete_record(cells, dialect) for cells in rows)
        are_records = record_count > _MIN_RECORD_LINE_FRACTION * len(rows)
        # Spark escapes a quote inside a quoted cell with a backslash.
        return _Vote.UNQUOTED if are_records and '\\"' not in row.text else None
    if len(lines) > 1:
        return _Vote.UNQUOTED if are_separate_records(lines, dialect) else _Vote.QUOTED
    literal_cells = dialect.split_line(row.text)
    if literal_cells == row.cells:
        return _Vote.UNQUOTED  # A program that quotes would have enclosed the cell with the quote.
    has_escaped_quote = any('"' in cell for cell in row.cells) and '""' in row.text
    if has_escaped_quote or len(literal_cells) != dialect.column_count:
        return _Vote.QUOTED
    return _Vote.NEUTRAL


def _is_complete_record(cells: Sequence[str], dialect: CsvDialect) -> bool:
    # A comma or semicolon that a space follows is punctuation.
    has_punctuation = dialect.delimiter in ",;" and any(cell[:1] == " " for cell in cells[1:])
    return len(cells) == dialect.column_count and not has_punctuation


def _get_cell_type(cell: str) -> str:
    words = cell.split()
    if not words:
        return "blank"
    if len(words) > 1 or not any(map(str.isdigit, cell)):
        return "text"
    return "identifier" if any(map(str.isalpha, cell)) else "number"
