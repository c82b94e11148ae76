"""The syntax of a delimited file, and its parsed rows."""

from dataclasses import dataclass

from recrush.io.read_options import Quoting

# The delimiter of a single column, whose commas may be unquoted: the ASCII unit separator.
SINGLE_COLUMN_DELIMITER = "\x1f"


@dataclass(slots=True)
class CsvRow:
    """One parsed row, which spans several lines if a quoted cell contains newlines.

    Attributes:
        line_number: The number of its first line, from 1.
        text: Its original lines.
        cells: Its cells; empty if it has a syntax error.
        error: The syntax error, as the reason of a bad record.
    """

    line_number: int
    text: str
    cells: list[str]
    error: str | None = None


@dataclass(frozen=True)
class CsvDialect:
    """The syntax of a delimited file.

    Attributes:
        delimiter: The cell delimiter.
        quoting: The meaning of a quote. If None, it is inferred at the first quote in the file.
        has_space_after_delimiter: Whether spaces at the start of a cell are ignored.
        column_count: The width of the header, or 0 if that is not known yet.
    """

    delimiter: str
    quoting: Quoting | None = Quoting.MINIMAL
    has_space_after_delimiter: bool = False
    column_count: int = 0

    def split_line(self, line: str) -> list[str]:
        """Return the cells of `line`, treating quotes as ordinary characters."""
        cells = line.rstrip("\r\n").split(self.delimiter)
        return [cell.lstrip(" ") for cell in cells] if self.has_space_after_delimiter else cells
