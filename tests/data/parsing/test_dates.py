import datetime as dt

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from recrush.data.column_parser import parse_column
from recrush.data.column_values import LocaleFormat

DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b %d, %Y", "%a, %d %B %Y"]
TIME_FORMATS = [" %H:%M", " %I:%M %p", "T%H:%M:00+02:00", " %H:%M:00 UTC"]
DAYS_TO_2024_01_31 = (dt.date(2024, 1, 31) - dt.date(1970, 1, 1)).days


def parse_cells(cells, day_first=None):
    return parse_column(cells, LocaleFormat(day_first=day_first))


@given(
    timestamps=st.lists(st.datetimes(dt.datetime(1990, 1, 1), dt.datetime(2040, 1, 1)), max_size=5),
    date_format=st.sampled_from(DATE_FORMATS),
    time_format=st.sampled_from(TIME_FORMATS),
)
def test_formatted_dates_round_trip(timestamps, date_format, time_format):
    timestamps = [dt.datetime(2024, 1, 31), *timestamps]  # The first fixes the day's position.
    timestamps = [timestamp.replace(second=0, microsecond=0) for timestamp in timestamps]

    values = parse_cells(
        [timestamp.strftime(date_format + time_format) for timestamp in timestamps]
    )

    assert not values.has_ambiguous_dates
    expected = parse_cells(timestamps).compute_fingerprints()
    assert values.compute_fingerprints().tolist() == expected.tolist()


def test_ambiguous_dates_are_flagged():
    assert parse_cells(["01/02/2024", "03/03/2024"]).has_ambiguous_dates


def test_day_first_resolves_ambiguous_dates():
    assert parse_cells(["01/02/2024"], day_first=True).days == parse_cells(["2024-02-01"]).days


def test_invalid_dates_are_missing():
    assert np.isnan(parse_cells(["31/02/2024", "2024-13-40"]).days).all()


def test_zoned_timestamp_is_read_as_wall_clock_time():
    zoned = pa.chunked_array([[dt.datetime(2024, 1, 31, 5)]], pa.timestamp("s", "America/New_York"))

    assert parse_cells(zoned).days == parse_cells(["2024-01-31"]).days == DAYS_TO_2024_01_31


def test_numeric_encodings_give_the_same_date():
    values = parse_cells([45322, 20240131, 1706659200, 1706659200000])

    assert set(values.with_numeric_dates().days) == {DAYS_TO_2024_01_31}
