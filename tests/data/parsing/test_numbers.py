from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recrush.data.column_parser import parse_column
from recrush.data.column_values import LocaleFormat

NAN = np.nan


def parse_numbers(cells, decimal_comma=None):
    return parse_column(cells, LocaleFormat(decimal_comma=decimal_comma)).numbers


@pytest.mark.parametrize("decimal_comma", [None, False, True])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "7"], [1234.5, 1234, 7]),
        (["1.234,5", "1.234", "0,25"], [1234.5, 1234, 0.25]),
        (["1 234,5", "1'000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["$12", "12 €", "-$3", "(30)", "30-", "−2", "+4"], [12, 12, -3, -30, -30, -2, 4]),
        (["15%", "1e3", ".5", "１２"], [0.15, 1000, 0.5, 12]),
        (["N/A", " 3 ", "-", "#DIV/0!", "", "12 kg", "1.2.3"], [NAN, 3, NAN, NAN, NAN, NAN, NAN]),
        (["TRUE", "no", "Y"], [1, 0, 1]),
        (["13:30", "1:30 PM", "12:00 am"], [13.5, 13.5, 0]),
        ([1, "2.5", Decimal("3.5"), None, True], [1, 2.5, 3.5, NAN, 1]),
    ],
)
def test_unambiguous_numbers_parse_in_every_locale(cells, expected, decimal_comma):
    np.testing.assert_allclose(parse_numbers(cells, decimal_comma), expected)


def test_locale_format_resolves_ambiguous_separator():
    assert parse_numbers(["1,234"], decimal_comma=True) == 1.234
    assert parse_numbers(["1,234"], decimal_comma=False) == 1234


def test_separator_before_three_digits_groups_thousands():
    cells = ["999", *(f"{thousands}.250" for thousands in range(1, 12))]

    assert parse_numbers(cells)[:2].tolist() == [999, 1250]


@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=1),
    separators=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_formatted_amounts_round_trip(cents, separators):
    translation = str.maketrans(",.", separators)
    cells = [f"{amount / 100:,.2f}".translate(translation) for amount in cents]

    np.testing.assert_allclose(parse_numbers(cells, decimal_comma=False), np.array(cents) / 100)
