"""Inference of a column's type from its name and values."""

import re
from dataclasses import replace

import numpy as np

from recrush.data.column_types import SCALAR_VALUE_KINDS, Column, ColumnReason, ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.parsing.dates import EXCEL_UNIX_EPOCH
from recrush.data.text_fields import is_free_text
from recrush.errors import RecrushError
from recrush.io.fields import normalize_name
from recrush.io.sources import is_image_name

MIN_IDENTIFIER_ROW_COUNT = 20
# The fraction of the filled cells that must parse as a type. It is below 1, so that a total or a
# unit among numbers does not make the column categorical.
_MIN_VALID_FRACTION = 0.8
_MAX_SINGLETON_FRACTION = 0.8

# These patterns match the result of `_split_name`.
_IDENTIFIER_NAME_PATTERN = re.compile(
    r"(^| )(u?u?id|ids|guid|pk|key|sku|hash)$|^id |^(#|row|unnamed 0)$|index level"
)
_COUNTER_NAME_PATTERN = re.compile(
    r"(^| )(nr|no|num|number|index|idx|ref|reference|serial|seq)$|#$"
)
_CODE_NAME_PATTERN = re.compile(r"(^| )(zip|zipcode|postcode|plz|code|phone)( |$)")
_DATE_NAME_PATTERN = re.compile(
    r"\b(date|datetime|timestamp)\b|ed (at|on)$|^(ts|when|created|closed|updated)$"
)
_PERSON_NAME_PATTERN = re.compile(
    r"^((first|last|full|sur|user|customer|client|contact|agent) ?name|customer|client|author"
    r"|agent|assignee|requester|reporter|owner)$"
)


def infer_column_type(name: str, values: ColumnValues, record_count: int) -> Column:
    """Infer the type from `values`, a sample in file order of `record_count` rows."""
    column = Column(name, ColumnType.UNDECIDED, values.dimension)
    filled_mask = values.get_filled_mask()
    filled_count = int(filled_mask.sum())
    if not filled_count:
        return column.as_ignored(ColumnReason.EMPTY)
    if ValueKind.DIGESTS in values.arrays:
        return replace(column, type=ColumnType.IMAGE)
    if values.dimension:
        if values.get_mask(ValueKind.VECTORS).sum() < _MIN_VALID_FRACTION * filled_count:
            return column.as_ignored(ColumnReason.RAGGED_LISTS)
        return replace(column, type=ColumnType.VECTOR)
    if normalize_name(name) == "text" and ValueKind.STRINGS in values.arrays:
        return replace(column, type=ColumnType.TEXT)

    _, value_counts = np.unique(values.compute_fingerprints()[filled_mask], return_counts=True)
    if len(value_counts) == 1:
        if filled_mask.all():
            return column.as_ignored(ColumnReason.CONSTANT)
        return replace(column, type=ColumnType.CATEGORY)
    return _infer_scalar_type(column, values, value_counts, record_count)


def create_requested_column(name: str, values: ColumnValues, column_type: ColumnType) -> Column:
    """Return a column of the type that the user set, after checking that `values` fit it."""
    kind = (SCALAR_VALUE_KINDS | {ColumnType.VECTOR: ValueKind.VECTORS}).get(column_type)
    if kind is not None:
        valid_count = int(values.get_mask(kind).sum())
        filled_count = int(values.get_filled_mask().sum())
        if valid_count < max(filled_count / 2, 1):
            raise RecrushError(
                f"The column {name!r} cannot be read as {column_type}: {valid_count:,} of its "
                f"{filled_count:,} values are valid. Choose another type."
            )
    return Column(name, column_type, values.dimension, ColumnReason.REQUESTED)


def has_numeric_dates(name: str, values: ColumnValues) -> bool:
    """Return whether the column's name indicates that its numbers encode dates."""
    name_words = _split_name(name)
    if name_words == "day":  # It may also be the day of a month, or of a trial.
        return not (values.numbers < EXCEL_UNIX_EPOCH).any()
    return bool(_DATE_NAME_PATTERN.search(name_words))


def _split_name(name: str) -> str:
    """Return the words of a camelCase or snake_case name, in lowercase and separated by spaces."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+|#", name)).lower()


def _infer_scalar_type(
    column: Column, values: ColumnValues, value_counts: np.ndarray, record_count: int
) -> Column:
    """Infer the type of a non-constant scalar column, given the count of each distinct value."""
    filled_count = int(value_counts.sum())
    date_count = int(values.get_mask(ValueKind.DAYS).sum())
    if date_count >= _MIN_VALID_FRACTION * filled_count:
        if values.has_ambiguous_dates:
            return column.as_ignored(ColumnReason.AMBIGUOUS_DATES)
        reason = ColumnReason.INVALID_VALUES if date_count < filled_count else None
        return replace(column, type=ColumnType.DATE, reason=reason)

    name_words = _split_name(column.name)
    numbers = values.numbers[np.isfinite(values.numbers)]
    is_integer = bool(((numbers % 1 == 0) & (abs(numbers) < 1e30)).all())
    if is_integer and _IDENTIFIER_NAME_PATTERN.search(name_words):
        if len(value_counts) > min(filled_count / 5, 500):
            return column.as_ignored(ColumnReason.IDENTIFIER)
        return replace(column, type=ColumnType.CATEGORY)

    is_code = is_integer and _CODE_NAME_PATTERN.search(name_words)
    numeric_type = None if is_code else _infer_numeric_type(values, numbers, value_counts)
    if numeric_type is None:
        return _infer_string_type(column, values, value_counts)
    is_distinct = is_integer and len(np.unique(numbers)) > 0.9 * len(numbers)
    if is_distinct and (
        _COUNTER_NAME_PATTERN.search(name_words) or _are_identifiers(numbers, record_count)
    ):
        return column.as_ignored(ColumnReason.IDENTIFIER)
    reason = ColumnReason.INVALID_VALUES if len(numbers) < filled_count else None
    return replace(column, type=numeric_type, reason=reason)


def _infer_numeric_type(
    values: ColumnValues, numbers: np.ndarray, value_counts: np.ndarray
) -> ColumnType | None:
    """Return NUMBER, BOOLEAN, or None for neither. Letters such as F and Y parse as 0 and 1."""
    distinct_numbers = np.unique(numbers)
    filled_count = int(value_counts.sum())
    invalid_count = filled_count - len(numbers)
    if distinct_numbers.tolist() == [0, 1]:
        is_boolean = len(value_counts) - 2 <= invalid_count <= min(2, len(numbers) / 10)
        return ColumnType.BOOLEAN if is_boolean else None
    if ValueKind.STRINGS not in values.arrays:
        return ColumnType.NUMBER
    if not invalid_count:
        return None if np.isin(distinct_numbers, [0, 1]).all() else ColumnType.NUMBER
    is_mostly_numeric = (
        len(distinct_numbers) > 2 and len(numbers) >= _MIN_VALID_FRACTION * filled_count
    )
    # Many distinct numbers beside a few placeholders, such as "unknown", are also numeric.
    placeholder_count = len(value_counts) - len(distinct_numbers)
    has_few_placeholders = len(distinct_numbers) > 4 * placeholder_count + 10
    return ColumnType.NUMBER if is_mostly_numeric or has_few_placeholders else None


def _are_identifiers(integers: np.ndarray, record_count: int) -> bool:
    """Return whether distinct integers are dense, evenly spaced or long, as identifiers are."""
    if len(integers) < MIN_IDENTIFIER_ROW_COUNT:
        return bool(len(integers) > 2 and (np.diff(integers) == 1).all())
    sorted_integers = np.sort(integers)
    _, step_counts = np.unique(np.diff(sorted_integers), return_counts=True)
    has_constant_step = step_counts.max() > len(integers) / 2
    is_uniform = np.corrcoef(sorted_integers, range(len(integers)))[0, 1] > 0.99
    is_monotonic = not 0.1 < (np.diff(integers) > 0).mean() < 0.9
    low, high = np.quantile(integers, [0.1, 0.9])
    is_dense = high - low < 2 * record_count
    is_long = low >= 1e7 and high < 10 * low
    return bool(is_dense or has_constant_step or (is_uniform and is_monotonic) or is_long)


def _infer_string_type(column: Column, values: ColumnValues, value_counts: np.ndarray) -> Column:
    """Distinguish free text, categories and identifiers."""
    filled_indices = np.flatnonzero(values.get_filled_mask())
    strings = values.take(filled_indices[:: len(filled_indices) // 500 + 1]).to_strings()
    if sum(map(is_image_name, strings)) > len(strings) / 2:
        return column.as_ignored(ColumnReason.MISSING_IMAGES)
    mean_word_count = np.mean([len(string[:200].split()) for string in strings])
    singleton_fraction = (value_counts == 1).sum() / value_counts.sum()
    is_person = _PERSON_NAME_PATTERN.match(_split_name(column.name))
    if is_free_text(strings) and (
        mean_word_count >= 4 or (not is_person and singleton_fraction > 0.2)
    ):
        return replace(column, type=ColumnType.TEXT)
    if singleton_fraction > _MAX_SINGLETON_FRACTION:
        return column.as_ignored(ColumnReason.UNIQUE_STRINGS)
    return replace(column, type=ColumnType.CATEGORY)
