import numpy as np
import pandas as pd
import pytest

from recrush import Sieve
from recrush.data.column_parser import parse_column
from recrush.data.column_values import LocaleFormat
from recrush.data.type_inference import infer_column_type
from tests.support.tables import generate_orders

RNG = np.random.default_rng(0)
ORDERS, _ = generate_orders(1000)
TEST_ORDERS, _ = generate_orders(600, seed=1)


@pytest.mark.parametrize(
    ("name", "cells", "expected_type"),
    [
        ("a", RNG.permutation(100).tolist(), "ignore"),
        ("a", np.cumsum(RNG.integers(50, 90, 100)).tolist(), "ignore"),
        ("a", (7 * RNG.permutation(100)).tolist(), "ignore"),
        ("a", (1e9 + RNG.random(100)).tolist(), "number"),
        ("a", [f"T-{index}" for index in range(100)], "ignore"),
        ("customerId", RNG.integers(10**5, size=50).repeat(2).tolist(), "ignore"),
        ("Full Name", [f"Ann Lee{index}" for index in range(100)], "ignore"),
        ("a", ["eu"] * 100, "ignore"),
        ("store_id", [1, 2, 3, 4] * 25, "category"),
        ("zip", ["01234", "99999", "55555", "01234"] * 25, "category"),
        ("sex", ["F"] * 95 + ["M"] * 5, "category"),
        ("axis", ["X", "Y"] * 50, "category"),
        ("a", ["New York", "San Jose"] * 50, "category"),
        ("a", ["Y", "N"] * 50, "boolean"),
        ("paid", RNG.integers(20_000, 90_000, 100).tolist(), "number"),
        ("price index", RNG.random(100).tolist(), "number"),
        ("a", [*["unknown"] * 60, *RNG.random(40).tolist()], "number"),
        ("a", ["kg", *RNG.random(99).tolist()], "number"),
        ("a", [f"printer broken {index}x" for index in range(100)], "text"),
    ],
)
def test_infer_column_type_returns_expected_type(name, cells, expected_type):
    values = parse_column(cells, LocaleFormat())

    assert infer_column_type(name, values, len(cells)).type == expected_type


def test_unix_time_is_a_date_so_newer_rows_are_not_anomalies():
    table = ORDERS.assign(day=ORDERS.day.astype("datetime64[s]").astype(int))
    table = table.rename(columns={"day": "created_at"})

    sieve = Sieve().fit(unlabeled=table)

    assert sieve.columns_["created_at"] == "date"
    assert sieve.predict(table.assign(created_at=table.created_at + 86_400 * 700)).mean() > 0.85


def test_day_column_is_a_date_only_in_the_range_of_excel_serial_numbers():
    serial_numbers = (pd.to_datetime(ORDERS.day) - pd.Timestamp(1899, 12, 30)).dt.days
    elapsed_days = serial_numbers - serial_numbers.min() + 800

    date_sieve = Sieve().fit(unlabeled=ORDERS)
    serial_sieve = Sieve().fit(unlabeled=ORDERS.assign(day=serial_numbers))
    elapsed_sieve = Sieve().fit(unlabeled=ORDERS.assign(day=elapsed_days))

    np.testing.assert_array_equal(serial_sieve.energy(TEST_ORDERS), date_sieve.energy(TEST_ORDERS))
    assert elapsed_sieve.columns_["day"] == "number"


def test_ambiguous_dates_are_ignored_unless_day_first_is_set(run_cli):
    table = ORDERS[ORDERS.day.dt.day <= 12]
    table.to_csv("ambiguous.csv", index=False, date_format="%d/%m/%Y")
    table.to_csv("iso.csv", index=False)

    assert "ambiguous day and month order" in run_cli("anomalies", "ambiguous.csv").err

    run_cli("anomalies", "ambiguous.csv", "--day-first", "-o", "actual.json")
    run_cli("anomalies", "iso.csv", "-o", "expected.json")
    actual = pd.read_json("actual.json").energy
    assert len(actual) == len(table)
    assert actual.tolist() == pd.read_json("expected.json").energy.tolist()
