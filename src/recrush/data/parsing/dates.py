"""Parsing of formatted dates. A time is read as wall-clock time, and its zone is ignored."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from recrush.data.parsing.numbers import parse_hours

UNIX_EPOCH = dt.datetime(1970, 1, 1)
SECONDS_PER_DAY = 86_400
EXCEL_UNIX_EPOCH = 25_569  # Excel's serial number for 1970-01-01

_MONTH = r"[a-z]{3,9}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE_PATTERN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
    r"(?P<date>\d{4}([-/.])\d{1,2}\2\d{1,2}|\d{1,2}([-/.]) ?\d{1,2}\3 ?(?:\d{4}|\d{2})"
    rf"|{_DAY}\.?[- /]?{_MONTH},?[- /]?(?:\d{{4}}|\d{{2}})|{_MONTH}[- ]{_DAY},?[- ]\d{{4}})"
    r"(?:(?:T|,? {1,2}|,? at )(?P<time>\d{1,2}:\d{2}[\d:.]{0,13}(?:\s?[ap]\.?m\.?)?)"
    r" ?(?:[a-z]{1,4})? ?(?:[-+]\d{2}:?\d{0,2})?)?",
    re.IGNORECASE,
)
_DAY_MONTH_PATTERN = re.compile(r"(?P<first>\d{1,2})(?P<separator>[-/.]) ?(?P<second>\d{1,2})\D")


@dataclass(frozen=True)
class _TimestampEncoding:
    """A numeric encoding of time, and the range of values by which it is recognized."""

    min_value: float
    max_value: float
    units_per_day: int
    unix_epoch_days: int = 0


# For the years 1902 to 2100 the ranges are disjoint: Excel serial numbers, Unix seconds and Unix
# milliseconds.
_TIMESTAMP_ENCODINGS = (
    _TimestampEncoding(730, 73_500, units_per_day=1, unix_epoch_days=EXCEL_UNIX_EPOCH),
    _TimestampEncoding(1e8, 4.2e9, units_per_day=SECONDS_PER_DAY),
    _TimestampEncoding(1e11, 4.2e12, units_per_day=1000 * SECONDS_PER_DAY),
)


@dataclass(frozen=True)
class ParsedDates:
    """The dates of a column's strings.

    Attributes:
        days: Days since 1970 per string, NaN if it is not a date.
        day_first: Whether the strings put the day first. None if they do not indicate it.
        is_ambiguous: Whether nothing resolves dates such as 01/02/2024.
    """

    days: np.ndarray
    day_first: bool | None
    is_ambiguous: bool


def parse_dates(strings: Sequence[str], day_first: bool | None) -> ParsedDates:
    """Parse `strings`. `day_first` resolves 01/02/2024 if no other string does."""
    candidates = np.array([_parse_candidates(string) for string in strings]).reshape(-1, 2)
    month_first_days = candidates[:, 0]
    day_first_days = candidates[:, 1]
    day_first_votes = int(np.isnan(month_first_days).sum() - np.isnan(day_first_days).sum())
    detected = day_first_votes > 0 if day_first_votes else None
    use_day_first = day_first if detected is None else detected
    orders_differ = bool((np.abs(month_first_days - day_first_days) > 0).any())
    preferred, fallback = (
        (day_first_days, month_first_days) if use_day_first else (month_first_days, day_first_days)
    )
    days = np.where(np.isnan(preferred), fallback, preferred)
    return ParsedDates(days, detected, is_ambiguous=use_day_first is None and orders_differ)


def convert_numbers_to_days(numbers: np.ndarray) -> np.ndarray:
    """Return days since 1970 for Excel serial numbers, Unix times and YYYYMMDD, or else NaN."""
    days = np.full(len(numbers), np.nan)
    for encoding in _TIMESTAMP_ENCODINGS:
        is_in_range = (numbers > encoding.min_value) & (numbers < encoding.max_value)
        decoded = numbers / encoding.units_per_day - encoding.unix_epoch_days
        days = np.where(is_in_range, decoded, days)
    is_yyyymmdd = (numbers > 19_020_000) & (numbers < 21_010_000)
    strings = [
        f"{number // 10_000}-{number // 100 % 100}-{number % 100}"
        for number in numbers[is_yyyymmdd].astype(int)
    ]
    days[is_yyyymmdd] = parse_dates(strings, None).days
    return days


def _parse_candidates(string: str) -> tuple[float, float]:
    """Return the value of `string` in days with the month first, and with the day first."""
    match = _DATE_PATTERN.fullmatch(string)
    if not match:
        return math.nan, math.nan
    day_fraction = parse_hours(match["time"]) / 24 if match["time"] else 0
    month_first_days, day_first_days = _parse_both_orders(match["date"])
    return month_first_days + day_fraction, day_first_days + day_fraction


@lru_cache(1 << 16)
def _parse_both_orders(date: str) -> tuple[float, float]:
    """Return the days since 1970 of `date` with the month first, and with the day first."""
    return _parse_date(date, day_first=False), _parse_date(date, day_first=True)


def _parse_date(date: str, *, day_first: bool) -> float:
    """Return the days since 1970 of `date`, or NaN if it is invalid in that order."""
    from dateutil import parser

    day_and_month = _DAY_MONTH_PATTERN.match(date)
    if day_and_month is None:
        day_first = False
    elif int(day_and_month["second" if day_first else "first"]) > 12:
        return math.nan  # dateutil would swap the day and the month.
    elif day_and_month["separator"] == ".":
        day_first = True  # No locale writes MM.DD.
    try:
        return (parser.parse(date, dayfirst=day_first, ignoretz=True) - UNIX_EPOCH).days
    except ValueError, OverflowError:
        return math.nan
