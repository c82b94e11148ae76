"""Comparison of a table row with the columns below it, to distinguish names from values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median
from typing import Self

MAX_TITLE_WORDS = 3
_MAX_COMPARED_COLUMNS = 50
_MAX_NAME_CHARACTERS = 100
_MAX_NAME_DIGITS = 3  # as in sha256
_MIN_TYPED_FRACTION = 0.9
# Above this fraction of questions in a column, one more question is a value.
_MAX_QUESTION_FRACTION = 0.1
_MIN_HASH_CHARACTERS = 8
# Numbers, amounts, dates, URLs and email addresses, none of which can be a column name.
_DATA_VALUE_PATTERN = re.compile(r"[\s.+$€-]*\d[\d\s.,:/+%$€TZ-]*|https?://\S+|[\w.+-]+@[\w.-]+")
_IDENTIFIER_PATTERN = re.compile(r"[^\s\d]*\d\S*")
_MISSING_VALUE_PATTERN = re.compile(
    r"\W*|#\S+[!?]|#?n/?a|n\.a\.|nan|null|none|nil|unknown|missing|tbd|-?inf", re.IGNORECASE
)
_INTEGER_PATTERN = re.compile(r"\d{1,9}")
_SENTENCE_TERMINATORS = tuple(".!?。！？")
_QUESTION_TERMINATORS = tuple("?:？：")

type CellRow = Sequence[object]


def is_filled(cell: object) -> bool:
    """Return whether `cell` is neither None nor blank."""
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def count_filled_cells(row: CellRow) -> int:
    """Return the number of cells that are neither None nor blank."""
    return sum(map(is_filled, row))


@dataclass(frozen=True)
class CellContext:
    """A filled cell, and the filled cells below it in its column."""

    cell: object
    values: list[object]

    @classmethod
    def from_rows(cls, row: CellRow, rows_below: Sequence[CellRow]) -> list[Self]:
        """Return the contexts of the first filled cells of `row`."""
        records = [row_below for row_below in rows_below if row_below != row]  # headers may repeat
        indices = (index for index, cell in enumerate(row) if is_filled(cell))
        return [
            cls(row[index], get_filled_values(records, index))
            for index in islice(indices, _MAX_COMPARED_COLUMNS)
        ]

    @property
    def has_typed_column(self) -> bool:
        """Whether nearly all values are numbers, dates or identifiers."""
        typed_count = sum(_is_data_value(value) or _is_identifier(value) for value in self.values)
        return bool(self.values) and typed_count >= _MIN_TYPED_FRACTION * len(self.values)

    @property
    def is_value(self) -> bool:
        """Whether the cell is data, occurs in its column, or has the form of its identifiers."""
        text = str(self.cell)
        if len(text) > _MAX_NAME_CHARACTERS or _is_data_value(self.cell):
            return True
        if self.cell in self.values:
            return True
        if not _is_identifier(text):
            return False
        shapes = _get_identifier_shapes(text)
        return self.has_typed_column and any(
            _is_identifier(value) and shapes & _get_identifier_shapes(str(value))
            for value in self.values
        )

    @property
    def is_name(self) -> bool:
        """Whether the cell is a word above numbers, dates or identifiers."""
        is_word = not self.is_value and not _MISSING_VALUE_PATTERN.fullmatch(str(self.cell).strip())
        has_many_digits = sum(map(str.isdigit, str(self.cell))) > _MAX_NAME_DIGITS
        is_other_identifier = has_many_digits and not all(map(_is_data_value, self.values))
        return is_word and not is_other_identifier and self.has_typed_column

    @property
    def median_word_count(self) -> float:
        """The typical length of the values, in words."""
        return median([len(str(value).split()) for value in self.values] or [0])

    @property
    def has_sentence_column(self) -> bool:
        """Whether most values are sentences."""
        return 2 * sum(map(_is_sentence, self.values)) > len(self.values)

    @property
    def is_sentence(self) -> bool:
        """Whether the cell, and most of its column including it, are sentences."""
        sentence_count = 1 + sum(map(_is_sentence, self.values))
        return _is_sentence(self.cell) and 2 * sentence_count > 1 + len(self.values)

    @property
    def is_survey_question(self) -> bool:
        """Whether the cell is a question above values that are not."""
        question_count = sum(map(_is_question, self.values))
        is_rare = question_count <= _MAX_QUESTION_FRACTION * len(self.values)
        return _is_question(self.cell) and is_rare


def get_filled_values(rows: Sequence[CellRow], index: int) -> list[object]:
    """Return the filled cells in column `index` of `rows`."""
    return [row[index] for row in rows if index < len(row) and is_filled(row[index])]


def resembles_column_names(row: CellRow, rows_below: Sequence[CellRow]) -> bool:
    """Return whether `row` names the columns of `rows_below`, as opposed to being one of them."""
    if _has_numeric_names(list(filter(is_filled, row)), rows_below):
        return True
    contexts = CellContext.from_rows(row, rows_below)
    if len(contexts) == 1:
        return _is_single_name(contexts[0])
    value_count = sum(context.is_value for context in contexts)
    value_count += any(
        context.is_sentence and not context.is_survey_question for context in contexts
    ) and not any(context.is_name for context in contexts)
    return not value_count or sum(context.is_name for context in contexts) > value_count


def _is_single_name(context: CellContext) -> bool:
    """Return whether the only cell of a row is far shorter than the texts below it."""
    if context.is_value or _is_sentence(context.cell):
        return False
    word_count = len(str(context.cell).split())
    if word_count > 1 and any(len(str(value).split()) <= word_count for value in context.values):
        return False
    return context.is_name or word_count <= min(2, context.median_word_count / 4)


def _has_numeric_names(cells: CellRow, rows_below: Sequence[CellRow]) -> bool:
    """Return whether `cells` are pandas' default names 0, 1, ..., or years or wavelengths."""
    if len(cells) > 1 and all(str(cell) == str(index) for index, cell in enumerate(cells)):
        return True
    return _has_integer_progression(cells) and not any(
        map(_has_integer_progression, rows_below[:5])
    )


def _has_integer_progression(row: CellRow) -> bool:
    """Return whether `row` has names, then three or more integers from 100 up in equal steps."""
    integers = [int(str(cell)) for cell in row if _INTEGER_PATTERN.fullmatch(str(cell))]
    if not 3 <= len(integers) < len(row) or integers[0] < 100:
        return False
    if any(map(_is_data_value, filter(is_filled, row[: len(row) - len(integers)]))):
        return False
    steps = {current - previous for previous, current in pairwise(integers)}
    return len(steps) == 1 and min(steps) > 0


def _is_data_value(cell: object) -> bool:
    return not isinstance(cell, str) or bool(_DATA_VALUE_PATTERN.fullmatch(cell))


def _is_identifier(cell: object) -> bool:
    """Return whether `cell` is one short word with a digit."""
    return (
        isinstance(cell, str)
        and len(cell) <= _MAX_NAME_CHARACTERS
        and bool(_IDENTIFIER_PATTERN.fullmatch(cell.strip()))
    )


def _get_identifier_shapes(text: str) -> set[str]:
    """Return keys of which two identifiers of one scheme share at least one."""
    text = text.strip()
    character_classes = re.sub("[A-Z]", "A", re.sub("[a-z]", "a", re.sub(r"\d", "0", text)))
    shapes = {re.sub(r"\d+", "#", text), character_classes}
    if len(text) >= _MIN_HASH_CHARACTERS:
        shapes.add(re.sub(r"[^\W_]", "*", text))
    return shapes


def _is_sentence(cell: object) -> bool:
    if not isinstance(cell, str):
        return False
    return len(cell.split()) > MAX_TITLE_WORDS or cell.rstrip().endswith(_SENTENCE_TERMINATORS)


def _is_question(cell: object) -> bool:
    return isinstance(cell, str) and cell.rstrip().endswith(_QUESTION_TERMINATORS)
