"""Detection of the header in the first rows of a CSV file or a worksheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mode
from typing import NamedTuple

from recrush.errors import RecrushError
from recrush.io.fields import TEXT_NAMES, normalize_name
from recrush.io.read_options import ReadOptions
from recrush.io.readers import skips
from recrush.io.readers.cells import (
    MAX_TITLE_WORDS,
    CellContext,
    CellRow,
    count_filled_cells,
    get_filled_values,
    is_filled,
    resembles_column_names,
)

HEADER_SAMPLE_ROWS = 200
MAX_PREAMBLE_ROWS = 30
# After more full rows than this, the records have begun.
_MAX_FULL_ROWS_ABOVE_HEADER = 5
# Survey tools write the questions and their import keys below the column names.
_MAX_SECOND_HEADER_ROWS = 2
_MIN_SECOND_HEADER_FILLED_FRACTION = 0.8
_MAX_NOTE_CHARACTERS = 40
_PADDING = '\ufeff" '  # A byte-order mark before a quote prevents its removal by the parser.


@dataclass(frozen=True)
class Header:
    """The result of header detection.

    Attributes:
        index: The index of the row with the column names, or None if there is none.
        first_record_index: The index of the first row below the header.
        columns: Distinct column names.
        rows: The row with the column names, and any second header rows.
    """

    index: int | None
    first_record_index: int
    columns: list[str]
    rows: Sequence[CellRow] = ()

    @cached_property
    def _normalized_rows(self) -> list[list[str]]:
        return list(map(_normalize_row, self.rows))

    @cached_property
    def _cell_keys(self) -> frozenset[str]:
        return frozenset(_get_cell_key(cell) for row in self.rows for cell in row)

    @cached_property
    def initials(self) -> frozenset[str]:
        """The characters with which a repeated header can start. Testing them first saves time."""
        initials = {key[:1] for key in self._cell_keys}
        return frozenset({*initials, *map(str.upper, initials), *_PADDING})

    def is_repeated(self, row: CellRow, source_name: str) -> bool:
        """Return whether a row that is not blank repeats the header, as in concatenated files.

        Raises:
            RecrushError: If it has the header's names in another order.
        """
        if _get_cell_key(row[0]) not in self._cell_keys:
            return False
        if len(row) == 1:
            return any(str(row[0]).lstrip("\ufeff") == header_row[0] for header_row in self.rows)
        names = _normalize_row(row)
        if names in self._normalized_rows:
            return True
        if sorted(names) == sorted(self._normalized_rows[0]) and all(map(_has_letter, row)):
            raise RecrushError(
                f"{source_name} repeats its header with the columns in another order "
                f"({', '.join(map(str, row))}). Pass its parts as separate files."
            )
        return False

    def count_skipped_rows(self, rows: Sequence[CellRow]) -> Counter[str]:
        """Count the first `rows` that precede the records, except the header, by reason.

        A row without any cell has a syntax error, and is a bad record instead.
        """
        counts: Counter[str] = Counter()
        for index, row in enumerate(rows[: self.first_record_index]):
            if not row or index == self.index:
                continue
            if not count_filled_cells(row):
                counts[skips.BLANK] += 1
            elif self.index is None:
                counts[skips.ABOVE_TABLE] += 1
            else:
                counts[skips.ABOVE_HEADER if index < self.index else skips.SECOND_HEADER] += 1
        return counts


class _Candidate(NamedTuple):
    """A possible header row. The largest candidate, in tuple order, is the header."""

    has_known_name: bool
    filled_count: int
    # Below titles in a single column, the last candidate is preferred; otherwise the first.
    position_priority: int
    row_index: int


def find_header(rows: Sequence[CellRow], options: ReadOptions) -> Header:
    """Find the header among the first `rows` of a table, which include empty ones.

    Titles and notes above a header fill fewer cells than it does, or end with an empty row. A table
    without a header gets the names column1, column2 and so on.
    """
    filled_counts = [count_filled_cells(row) for row in rows]
    if not any(filled_counts):
        return Header(None, len(rows), [])
    search = _HeaderSearch(
        rows=rows,
        filled_counts=filled_counts,
        typical_count=mode(count for count in reversed(filled_counts) if count),
        first_filled_index=next(index for index, count in enumerate(filled_counts) if count),
        known_names=_get_known_names(options),
    )
    if options.header is None:
        index = search.find_header_index()
    else:
        index = search.find_first_table_row() if options.header else None
    if index is None:
        width = mode(len(row) for row, count in zip(rows, filled_counts, strict=True) if count)
        return Header(None, search.find_first_record(width), _make_names_unique([""] * width))

    end = index + 1
    if options.header is None:
        end += search.count_second_header_rows(index)
    if end > index + 1 and _has_duplicates(rows[index]) and not _has_duplicates(rows[index + 1]):
        index += 1  # The first row names groups of columns.
    names = ["" if cell is None else str(cell).strip() for cell in rows[index]]
    return Header(index, end, _make_names_unique(names), rows[index:end])


def describe_header(
    header: Header, rows: Sequence[CellRow], options: ReadOptions
) -> tuple[str, ...]:
    """Return a note if no header was detected, or if the header could also be a record."""
    if options.header is not None or not header.columns:
        return ()
    if header.index is None:
        return ("found no header (--header overrides this)",)
    known_names = _get_known_names(options)
    if not known_names.isdisjoint(map(normalize_name, header.columns)):
        return ()
    contexts = CellContext.from_rows(rows[header.index], rows[header.first_record_index :])
    if len(contexts) > 2 or any(context.is_name for context in contexts):
        return ()
    names = ", ".join(header.columns)[:_MAX_NOTE_CHARACTERS]
    return (f"read {names!r} as the header (--no-header overrides this)",)


@dataclass(frozen=True)
class _HeaderSearch:
    """The first rows of a table, with the statistics that header detection compares them to."""

    rows: Sequence[CellRow]
    filled_counts: list[int]
    typical_count: int
    first_filled_index: int
    known_names: frozenset[str]

    def find_header_index(self) -> int | None:
        candidates: list[_Candidate] = []
        start = self.first_filled_index
        for index in range(start, min(start + MAX_PREAMBLE_ROWS, len(self.rows))):
            if self._count_named_columns(index) < self.typical_count:
                continue
            candidate = self._evaluate_row(index, is_first_candidate=not candidates)
            if candidate is not None:
                candidates.append(candidate)
                if candidate.has_known_name and self.typical_count == 1:
                    break
            elif self._count_full_rows_above(index) > _MAX_FULL_ROWS_ABOVE_HEADER:
                break
        if candidates:
            return max(candidates).row_index
        # A header may leave some of its columns unnamed.
        index = self.find_first_table_row()
        is_header = self.filled_counts[index] < self.typical_count and (
            self._has_known_name(index) or self._has_only_names(index)
        )
        return index if is_header else None

    def find_first_table_row(self) -> int:
        """Return the index of the first row that fills most columns, unlike a title."""
        indices = range(self.first_filled_index, len(self.rows))
        return next(
            index for index in indices if 2 * self._count_named_columns(index) > self.typical_count
        )

    def find_first_record(self, width: int) -> int:
        """Return the index below the titles and comments of a table that has no header."""
        index = self.find_first_table_row()
        rows = self.rows[self.first_filled_index : index]
        ends_with_blank_row = bool(rows) and not self.filled_counts[index - 1]
        # A padded row with one value may also be a sparse record.
        are_titles = all(
            count_filled_cells(row) <= 1 and (ends_with_blank_row or len(row) < width)
            for row in rows
        )
        return index if are_titles else self.first_filled_index

    def count_second_header_rows(self, header_index: int) -> int:
        """Count the rows directly below the header that also name or describe the columns."""
        start = header_index + 1
        records = self.rows[start + _MAX_SECOND_HEADER_ROWS :]
        min_filled_count = _MIN_SECOND_HEADER_FILLED_FRACTION * self.filled_counts[header_index]
        row_count = 0
        for index in range(start, min(start + _MAX_SECOND_HEADER_ROWS, len(self.rows))):
            is_full = self.filled_counts[index] >= max(2, min_filled_count)
            if not (is_full and self._is_second_header(self.rows[index], records)):
                break
            row_count += 1
        return row_count

    def _is_second_header(self, row: CellRow, records: Sequence[CellRow]) -> bool:
        contexts = CellContext.from_rows(row, records)
        if len(records) < 2 or not all(isinstance(context.cell, str) for context in contexts):
            return False
        typed_contexts = [context for context in contexts if context.has_typed_column]
        if not all(context.is_name for context in typed_contexts):
            return False
        if len(typed_contexts) > 1:
            return not any(context.cell in context.values for context in contexts)
        if any(
            context.is_value or (context.is_sentence and not context.is_survey_question)
            for context in contexts
        ):
            return False
        return any(
            context.has_sentence_column
            and (typed_contexts or normalize_name(str(context.cell)) in self.known_names)
            for context in contexts
        )

    def _count_named_columns(self, index: int) -> int:
        filled_count = self.filled_counts[index]
        if filled_count and not is_filled(self.rows[index][0]):
            filled_count += 1  # pandas leaves its index column unnamed
        return filled_count

    def _count_full_rows_above(self, index: int) -> int:
        counts = self.filled_counts[self.first_filled_index : index]
        return sum(count >= self.typical_count for count in counts)

    def _has_known_name(self, index: int) -> bool:
        """Return whether a cell is a known column name, and not a label such as "question"."""
        return any(
            isinstance(cell, str)
            and normalize_name(cell) in self.known_names
            and not self._is_label(index, column_index)
            for column_index, cell in enumerate(self.rows[index])
        )

    def _is_label(self, index: int, column_index: int) -> bool:
        """Return whether a cell is in a column of few values, and its row resembles a record."""
        values = get_filled_values(self.rows, column_index)
        if 2 * len(set(map(str, values))) > len(values) or self.typical_count == 1:
            return False
        contexts = CellContext.from_rows(self.rows[index], self.rows)
        if any(context.is_name for context in contexts):
            return False
        return any(
            context.is_value or (context.is_sentence and not context.is_survey_question)
            for context in contexts
        )

    def _has_only_names(self, index: int) -> bool:
        contexts = CellContext.from_rows(self.rows[index], self.rows[index + 1 :])
        has_value = any(context.is_value for context in contexts)
        return not has_value and any(context.is_name for context in contexts)

    def _evaluate_row(self, index: int, *, is_first_candidate: bool) -> _Candidate | None:
        """Return a candidate if both the position and the content of the row suit a header."""
        filled_count = self.filled_counts[index]
        has_known_name = self._has_known_name(index)
        follows_titles = self._follows_titles(index, has_known_name=has_known_name)
        is_first_row = index == self.first_filled_index
        is_named_second_row = has_known_name and index == self.first_filled_index + 1
        is_wider_than_previous = self.filled_counts[index - 1] < filled_count
        if not (follows_titles or is_first_row or is_named_second_row or is_wider_than_previous):
            return None

        if resembles_column_names(self.rows[index], self.rows[index + 1 :]):
            is_candidate = has_known_name or follows_titles or is_first_row or filled_count > 1
        else:
            is_candidate = has_known_name and is_first_candidate
        if not is_candidate or self._follows_record(index):
            return None
        return _Candidate(has_known_name, filled_count, index if follows_titles else -index, index)

    def _follows_record(self, index: int) -> bool:
        """Return whether the previous row has only values of the columns below it."""
        if index == self.first_filled_index or self.filled_counts[index - 1] < 2:
            return False
        contexts = CellContext.from_rows(self.rows[index - 1], self.rows[index:])
        return all(context.is_value or context.is_sentence for context in contexts)

    def _follows_titles(self, index: int, *, has_known_name: bool) -> bool:
        """Return whether the table has a single column, and only titles precede the row."""
        if self.typical_count != 1:
            return False
        # In a single column, a title resembles a short record, so it must also be set apart.
        is_set_apart = (
            has_known_name
            or not self.filled_counts[index - 1]
            or str(self.rows[index - 1][0]).startswith("#")
        )
        return is_set_apart and all(map(_is_title, self.rows[self.first_filled_index : index]))


def _is_title(row: CellRow) -> bool:
    text = " ".join(str(cell) for cell in row if is_filled(cell))
    return text.startswith("#") or len(text.split()) <= MAX_TITLE_WORDS


def _get_known_names(options: ReadOptions) -> frozenset[str]:
    return frozenset({*TEXT_NAMES, *map(normalize_name, options.columns)})


def _get_cell_key(cell: object) -> str:
    """Return `cell` without what differs between the headers of concatenated files."""
    return "" if cell is None else str(cell).strip(_PADDING).casefold()


def _normalize_row(row: CellRow) -> list[str]:
    return [normalize_name(_get_cell_key(cell)) for cell in row]


def _has_letter(cell: object) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell))


def _has_duplicates(row: CellRow) -> bool:
    return len(set(filter(is_filled, row))) < count_filled_cells(row)


def _make_names_unique(names: list[str]) -> list[str]:
    """Name empty columns by their number, and append the number to duplicates."""
    unique_names: dict[str, None] = {}  # an ordered set
    for number, name in enumerate(names, 1):
        unique_name = name or f"column{number}"
        while unique_name in unique_names:
            unique_name = f"{unique_name}_{number}"
        unique_names[unique_name] = None
    return list(unique_names)
