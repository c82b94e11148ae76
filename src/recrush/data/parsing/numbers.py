"""Parsing of formatted numbers, such as 1,234.5, 1.234,5, $12, 15% and (30)."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₽₩]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)"
_NUMBER_PATTERN = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–]?)\s?{_CURRENCY}?\s?(?P<inner>[-−(]?)"
    r"(?P<digits>\d(?:[\d.,'’\s]{0,40}\d)?\.?|[.,]\d{1,40})(?P<exponent>[eE][-+]?\d{1,3})?"
    rf"\s?(?:(?P<percent>%)|{_CURRENCY})?(?P<close>[-)]?)",
)
_TIME_PATTERN = re.compile(
    r"(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d{1,9})?))?"
    r"(?:\s?(?P<meridiem>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
# The valid digit groupings, by decimal separator.
_DIGIT_PATTERNS = {
    decimal: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{2,3}})*[{group}'’\s]\d{{3}})(?:[{decimal}]\d*)?"
    )
    for decimal, group in ((".", ","), (",", "."))
}
_MIN_AMBIGUOUS_COUNT = 10


@dataclass(frozen=True)
class ParsedNumbers:
    """The numeric values of a column's strings.

    Attributes:
        values: One value per string, NaN if it is not a number.
        decimal_comma: Whether the strings use a decimal comma. None if they do not indicate it.
    """

    values: np.ndarray
    decimal_comma: bool | None


def parse_numbers(strings: Sequence[str], decimal_comma: bool | None) -> ParsedNumbers:
    """Parse `strings`. `decimal_comma` resolves 1,234 and 1.234 if no other string does."""
    candidates = np.array([_parse_candidates(string) for string in strings]).reshape(-1, 2)
    point_values = candidates[:, 0]
    comma_values = candidates[:, 1]
    detected = _detect_decimal_comma(point_values, comma_values)
    use_comma = decimal_comma if detected is None else detected
    preferred, fallback = (
        (comma_values, point_values) if use_comma else (point_values, comma_values)
    )
    return ParsedNumbers(np.where(np.isnan(preferred), fallback, preferred), detected)


def parse_hours(string: str) -> float:
    """Return a time of day or a duration, such as 13:45 or 1:45 PM, in hours, or else NaN."""
    match = _TIME_PATTERN.fullmatch(string)
    if not match:
        return math.nan
    hours = int(match["hours"])
    if match["meridiem"]:
        hours = hours % 12 + (12 if match["meridiem"] in "pP" else 0)
    return hours + int(match["minutes"]) / 60 + float(match["seconds"] or 0) / 3600


def _detect_decimal_comma(point_values: np.ndarray, comma_values: np.ndarray) -> bool | None:
    """Return whether the values indicate a decimal comma, or None if they are ambiguous."""
    comma_votes = int(np.isnan(point_values).sum() - np.isnan(comma_values).sum())
    if comma_votes:
        return comma_votes > 0
    # If a separator is always followed by three digits and other numbers have no separator, it
    # groups thousands.
    comma_group_count = (point_values > comma_values).sum()
    point_group_count = (point_values < comma_values).sum()
    has_plain_numbers = (point_values == comma_values).any()
    if comma_group_count + point_group_count >= _MIN_AMBIGUOUS_COUNT and has_plain_numbers:
        return bool(point_group_count > comma_group_count)
    return None


def _parse_candidates(string: str) -> tuple[float, float]:
    """Return the value of `string` with a decimal point, and with a decimal comma."""
    match = _NUMBER_PATTERN.fullmatch(string)
    if not match:
        value = float(string) if string.lower() in ("inf", "-inf") else parse_hours(string)
        return value, value
    is_negative = match["open"] or match["inner"] or match["close"] or match["sign"] not in "+"
    scale = (-1 if is_negative else 1) / (100 if match["percent"] else 1)
    digits = match["digits"]
    exponent = match["exponent"] or ""
    return (
        _parse_digits(digits, exponent, ".") * scale,
        _parse_digits(digits, exponent, ",") * scale,
    )


def _parse_digits(digits: str, exponent: str, decimal_separator: str) -> float:
    """Return the value of `digits`, or NaN if their grouping contradicts `decimal_separator`."""
    if not _DIGIT_PATTERNS[decimal_separator].fullmatch(digits):
        return math.nan
    mantissa = re.sub(rf"[^\d{decimal_separator}]", "", digits).replace(",", ".")
    return float(mantissa + exponent)
