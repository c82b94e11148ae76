"""Parsing of a column of any Arrow or Python type into `ColumnValues`."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from recrush.data.column_values import ColumnValues, LocaleFormat, ValueKind
from recrush.data.parsing.dates import SECONDS_PER_DAY, parse_dates
from recrush.data.parsing.numbers import parse_numbers
from recrush.io.arrow import to_arrow_column, to_string_array
from recrush.io.arrow_values import is_list_type, to_python_values
from recrush.utils.lazy_imports import pa, pc

MISSING_VALUE_STRINGS = frozenset(
    {"", "-", "--", "–", "—", "?", ".", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>"}
    | {"\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"}
)
BOOLEAN_STRINGS = {
    **dict.fromkeys(["true", "yes", "t", "y", "x", "✓", "wahr", "ja", "vrai", "oui", "sí"], 1.0),
    **dict.fromkeys(["false", "no", "f", "n", "falsch", "nein", "faux", "non"], 0.0),
}
_NUMBER_LIST_PATTERN = re.compile(r"\[[\s\d.,eE+-]*\d[\s.]*\]")
_ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
_MAX_SCALAR_LENGTH = 60  # Longer strings are not parsed as numbers, dates or booleans.


def parse_column(
    values: pa.ChunkedArray | list[object],
    locale_format: LocaleFormat,
    time_zone: str | None = None,
) -> ColumnValues:
    """Return every interpretation of `values`.

    Args:
        values: The cells of one column.
        locale_format: Resolves ambiguous strings.
        time_zone: Timestamps that have a zone become wall-clock times in this one, or their own.
    """
    if isinstance(values, list):
        values = to_arrow_column(values)
    array = values.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if isinstance(array.type, pa.FixedShapeTensorType):
        array = array.storage
    arrow_type = array.type
    if pa.types.is_boolean(arrow_type) or _is_numeric(arrow_type):
        return ColumnValues.from_array(ValueKind.NUMBERS, _cast_to_floats(array))
    if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
        return ColumnValues.from_array(ValueKind.DAYS, _cast_to_days(array, time_zone))
    if pa.types.is_duration(arrow_type):
        hours = _cast_to_seconds(array, pa.duration("us")) / 3600
        return ColumnValues.from_array(ValueKind.NUMBERS, hours)
    if is_list_type(arrow_type) and _is_numeric(arrow_type.value_type):
        return _parse_vectors(array)
    if not (pa.types.is_string(arrow_type) or pa.types.is_large_string(arrow_type)):
        array = to_string_array(to_python_values(values))
    return _parse_strings(array, locale_format)


def get_time_zone(values: pa.ChunkedArray | list[object]) -> str | None:
    """Return the zone of a column of timestamps, or None if it has none."""
    if isinstance(values, list):
        timestamp = next((value for value in values if isinstance(value, datetime)), None)
        return None if timestamp is None else get_time_zone(to_arrow_column([timestamp]))
    return getattr(values.type, "tz", None)


def _parse_strings(array: pa.Array, locale_format: LocaleFormat) -> ColumnValues:
    """Parse a string array: with one Arrow cast if possible, or else once per distinct string."""
    array = pc.utf8_trim_whitespace(array)
    prefixes = pc.ascii_lower(pc.utf8_slice_codeunits(array, 0, 9))
    is_missing = pc.is_in(prefixes, pa.array(sorted(MISSING_VALUE_STRINGS)))
    array = pc.if_else(is_missing, None, array)
    first_string = next((string for string in array[:50].to_pylist() if string), "")
    cast_values = _try_arrow_cast(array, first_string, locale_format)
    if cast_values is not None:
        return cast_values

    encoded = array.dictionary_encode()
    distinct_strings = [*encoded.dictionary.to_pylist(), None]
    indices = encoded.indices.fill_null(len(distinct_strings) - 1).to_numpy()
    if _NUMBER_LIST_PATTERN.fullmatch(first_string):
        with suppress(ValueError):
            lists = [_parse_number_list(string) for string in distinct_strings]
            return _parse_vectors(pa.array(lists, pa.large_list(pa.float64()))).take(indices)
    return _parse_scalars(distinct_strings, locale_format).take(indices)


def _try_arrow_cast(
    array: pa.Array, first_string: str, locale_format: LocaleFormat
) -> ColumnValues | None:
    """Return the values if all strings are ISO dates or unformatted numbers, or else None."""
    with suppress(pa.ArrowInvalid):
        if _ISO_DATE_PATTERN.match(first_string):
            days = _cast_to_days(array.cast(pa.timestamp("us")))
            return ColumnValues.from_array(ValueKind.DAYS, days)
        if locale_format.decimal_comma is not None and len(first_string) < 30:
            if locale_format.decimal_comma:
                # In this locale a period groups thousands, so it must fail the cast.
                array = pc.replace_substring(array, ".", "_")
                array = pc.replace_substring(array, ",", ".")
            return ColumnValues.from_array(ValueKind.NUMBERS, _cast_to_floats(array))
    return None


def _parse_number_list(string: str | None) -> list[float] | None:
    """Parse a string such as "[1, 2.5]". Raise ValueError if an element is not a number."""
    if not string:
        return None
    return [float(element) for element in string[1:-1].replace(",", " ").split()]


def _parse_scalars(strings: Sequence[str | None], locale_format: LocaleFormat) -> ColumnValues:
    """Parse each string as a number, a boolean and a date, and also keep the string."""
    normalized = [
        unicodedata.normalize("NFKC", string) if string and len(string) < _MAX_SCALAR_LENGTH else ""
        for string in strings
    ]
    numbers = parse_numbers(normalized, locale_format.decimal_comma)
    dates = parse_dates(normalized, locale_format.day_first)
    booleans = np.array([BOOLEAN_STRINGS.get(string.lower(), np.nan) for string in normalized])
    parsed = {ValueKind.NUMBERS: np.fmin(numbers.values, booleans), ValueKind.DAYS: dates.days}
    arrays = {kind: array for kind, array in parsed.items() if not np.isnan(array).all()}
    arrays[ValueKind.STRINGS] = np.array(strings, object)
    detected_format = LocaleFormat(numbers.decimal_comma, dates.day_first)
    return ColumnValues(len(strings), arrays, detected_format, dates.is_ambiguous)


def _parse_vectors(array: pa.Array) -> ColumnValues:
    """Keep the lists of the most common length. Any other becomes a string with its length."""
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    if not lengths.any():
        return ColumnValues(len(array))
    dimension = int(np.bincount(lengths[lengths > 0]).argmax())
    has_dimension = lengths == dimension
    elements = array.filter(pa.array(has_dimension)).flatten().cast(pa.float32(), safe=False)
    vectors = np.empty((len(array), dimension), np.float32)
    vectors[has_dimension] = elements.to_numpy(zero_copy_only=False).reshape(-1, dimension)
    vectors[~has_dimension] = np.nan
    arrays = {ValueKind.VECTORS: vectors}
    if (~has_dimension & (lengths > 0)).any():
        strings = [None if length in (0, dimension) else f"{length} numbers" for length in lengths]
        arrays[ValueKind.STRINGS] = np.array(strings, object)
    return ColumnValues(len(array), arrays)


def _is_numeric(arrow_type: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(arrow_type)
        or pa.types.is_floating(arrow_type)
        or pa.types.is_decimal(arrow_type)
    )


def _cast_to_floats(array: pa.Array) -> np.ndarray:
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _cast_to_days(array: pa.Array, time_zone: str | None = None) -> np.ndarray:
    if getattr(array.type, "tz", None):
        array = array.cast(pa.timestamp(array.type.unit, time_zone or array.type.tz))
        with suppress(pa.ArrowInvalid):  # the zone is not installed, so the time stays in UTC
            array = pc.local_timestamp(array)
    return _cast_to_seconds(array, pa.timestamp("us")) / SECONDS_PER_DAY


def _cast_to_seconds(array: pa.Array, microsecond_type: pa.DataType) -> np.ndarray:
    return _cast_to_floats(array.cast(microsecond_type, safe=False).cast(pa.int64())) / 1e6
