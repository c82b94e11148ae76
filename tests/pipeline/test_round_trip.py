"""Random tables pass through `filter --fraction 1` with equal records and values."""

import datetime as dt

import pytest

from benchmarks.round_trip.cases import WRITERS, Conversion, run_case


@pytest.mark.parametrize("seed", range(3 * len(WRITERS)))
def test_filter_keeps_records_and_values(seed, model_directory, tmp_path):
    assert run_case(seed, model_directory, tmp_path) == []


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (True, 1.0),
        ("007", 7),
        (2**62 + 1, float(2**62)),
        (float("inf"), None),
        (None, ""),
        ([1], [1, None]),
        (dt.datetime(2024, 1, 2, microsecond=1), "2024-01-02T00:00:00"),
    ],
)
def test_comparison_detects_changed_value(expected, actual):
    assert not Conversion("parquet", "jsonl").is_equal(expected, actual)
