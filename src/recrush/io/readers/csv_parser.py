"""Parsing of the lines of a delimited file into rows."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from recrush.errors import RecrushError
from recrush.io.batch import BATCH_BYTES, MAX_RECORD_BYTES
from recrush.io.read_options import Quoting
from recrush.io.readers.csv_quoting import QuotedRow, are_separate_records, infer_quoting
from recrush.io.readers.csv_rows import CsvDialect, CsvRow

MAX_CELL_LINES = 4_000_000
_MAX_LOOKAHEAD_LINES = 20_000
# In a file with quoted cells, one of two lines often has the header's number of cells by chance.
_MIN_SUSPICIOUS_CELL_LINES = 3
# `csv` ends a row at any CR. This lone surrogate, which no decoded text has, stands for the others.
_CR_PLACEHOLDER = "\ud800"


class CsvParser:
    """An iterable of the rows in `lines`. A stray quote affects only the line that has it.

    Attributes:
        dialect: The dialect. If its quoting is None, it is replaced once that has been inferred.
    """

    def __init__(self, lines: Iterable[str], dialect: CsvDialect) -> None:
        """Parse `lines`, which include their newlines."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        self.dialect = dialect
        # Until a cell with newlines shows that the file has such cells, one may be a stray quote.
        self._checks_long_cells = dialect.quoting is None and dialect.column_count > 1
        self._lines = iter(lines)
        self._pending_lines: deque[str] = deque()
        self._row_lines: list[str] = []
        self._has_placeholder = False
        self._line_number = 0
        self._last_inspected_line = 0
        self._last_reparsed_line = 0

    def __iter__(self) -> Iterator[CsvRow]:
        """Yield the rows, including blank ones and those with syntax errors."""
        pending_lines = self._pending_lines
        minimal = Quoting.MINIMAL
        # For speed, a row with quotes is first parsed as one line, by a reader with no generator.
        single_line: list[str] = []
        single_line_reader = self._create_reader(iter(single_line.pop, None))
        while line := pending_lines.popleft() if pending_lines else next(self._lines, ""):
            self._line_number += 1
            dialect = self.dialect
            if '"' not in line or not (dialect.quoting is minimal or self._infer_quoting(line)):
                cells = dialect.split_line(line)
                if len(cells) > dialect.column_count and self._has_cr_separated_rows(line):
                    for text in line.rstrip("\r\n").split("\r"):
                        yield CsvRow(self._line_number, text, dialect.split_line(text))
                    continue
            else:
                single_line.append(line)
                try:
                    cells = next(single_line_reader)
                except csv.Error, IndexError:  # IndexError: the row has a second line.
                    yield self._parse_quoted_row(line)
                    continue
            yield CsvRow(self._line_number, line, cells)

    def _has_cr_separated_rows(self, line: str) -> bool:
        """Return whether `line` is several rows, as in a file with mixed newlines."""
        texts = line.rstrip("\r\n").split("\r")
        return all(
            text.count(self.dialect.delimiter) + 1 == self.dialect.column_count for text in texts
        )

    def _infer_quoting(self, line: str) -> bool:
        """Return whether quotes enclose cells. If that is unknown, inspect the following lines."""
        if self.dialect.quoting is None and self._line_number > self._last_inspected_line:
            lines = [line, *self._peek_lines()]
            self._last_inspected_line = self._line_number + len(lines) - 1
            parser = CsvParser(lines, replace(self.dialect, quoting=Quoting.MINIMAL))
            quoting = infer_quoting(parser._iter_rows_with_lines(), self.dialect)
            self.dialect = replace(self.dialect, quoting=quoting)
        return self.dialect.quoting is not Quoting.NONE

    def _peek_lines(self) -> deque[str]:
        total_length = sum(map(len, self._pending_lines))
        while total_length < BATCH_BYTES and len(self._pending_lines) < _MAX_LOOKAHEAD_LINES:
            if not (line := next(self._lines, "")):
                break
            self._pending_lines.append(line)
            total_length += len(line)
        return self._pending_lines

    def _iter_rows_with_lines(self) -> Iterator[QuotedRow]:
        for row in self:
            yield row, self._row_lines or [row.text]
            self._row_lines = []

    def _parse_quoted_row(self, line: str) -> CsvRow:
        self._pending_lines.appendleft(line)
        lines: list[str] = []
        self._row_lines = lines
        try:
            cells = next(self._create_reader(self._iter_recorded_lines()))
        except csv.Error as error:
            return self._reject_first_line(
                f"has a stray or unclosed quote ({error}); if quotes are part of the text, pass "
                "--quoting none"
            )
        if self._has_placeholder:
            cells = [cell.replace(_CR_PLACEHOLDER, "\r") for cell in cells]
            self._has_placeholder = False
        if len(lines) == 1:
            return CsvRow(self._line_number, line, cells)
        if self._is_suspicious_cell(lines):
            return self._reject_first_line(
                f"has a quote that would merge {len(lines):,} lines, although each has the cells "
                "of a record; pass --quoting none to read them as records, or --quoting minimal "
                "to read them as one"
            )
        row = CsvRow(self._line_number, "".join(lines), cells)
        self._line_number += len(lines) - 1
        self._checks_long_cells = False
        return row

    def _is_suspicious_cell(self, lines: list[str]) -> bool:
        """Return whether a quoted cell contradicts the inferred quoting."""
        return (
            self._checks_long_cells
            and len(lines) >= _MIN_SUSPICIOUS_CELL_LINES
            and are_separate_records(lines, self.dialect)
        )

    def _reject_first_line(self, reason: str) -> CsvRow:
        """Return the current row's first line as an error, and queue its others to be reparsed."""
        first_line, *other_lines = self._row_lines
        last_line_number = self._line_number + len(other_lines)
        if last_line_number <= self._last_reparsed_line:
            # Reparsing the same lines again could take quadratic time.
            row = CsvRow(self._line_number, "".join(self._row_lines), [], reason)
            self._line_number = last_line_number
            return row
        self._last_reparsed_line = last_line_number
        self._pending_lines.extendleft(reversed(other_lines))
        return CsvRow(self._line_number, first_line, [], reason)

    def _create_reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.dialect.delimiter,
            skipinitialspace=self.dialect.has_space_after_delimiter,
            strict=True,
        )

    def _iter_recorded_lines(self) -> Iterator[str]:
        """Yield lines to `csv.reader`, and append them to the current row's."""
        pending_lines = self._pending_lines
        while line := pending_lines.popleft() if pending_lines else next(self._lines, ""):
            self._row_lines.append(line)
            if len(self._row_lines) > MAX_CELL_LINES:
                raise RecrushError(f"A quoted cell is over the limit of {MAX_CELL_LINES:,} lines.")
            if "\r" in line and (cr_count := line.rstrip("\r\n").count("\r")):
                self._has_placeholder = True
                line = line.replace("\r", _CR_PLACEHOLDER, cr_count)
            yield line
