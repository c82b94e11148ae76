"""The columns beside a text count only if they improve the out-of-fold ranking."""

import numpy as np
import pytest

from recrush.sieve.rows.column_selection import select_network_weight

IS_POSITIVE = np.arange(1020) < 20


@pytest.mark.parametrize(
    ("text_separation", "column_separation", "expected_range"),
    [(2, 0, (0, 0)), (2, 2, (0.25, 0.5)), (0, 2, (0.5, 1))],
)
def test_network_weight_follows_the_separation_of_the_columns(
    text_separation, column_separation, expected_range
):
    rng = np.random.default_rng(0)
    weights = [
        select_network_weight(
            rng.normal(-text_separation * IS_POSITIVE),
            rng.normal(-column_separation * IS_POSITIVE),
            IS_POSITIVE,
        )
        for _ in range(100)
    ]

    low, high = expected_range
    assert np.mean([low <= weight <= high for weight in weights]) >= 0.9
