"""A synthetic table whose columns depend on each other."""

import numpy as np
import pandas as pd


def generate_parcels(row_count, seed=0):
    """Return parcels whose weight determines their price and their vehicle."""
    rng = np.random.default_rng(seed)
    weights = rng.uniform(1, 40, row_count).round(1)
    prices = (3 * weights + rng.normal(size=row_count)).round(2)
    floors = rng.integers(0, 9, row_count)
    day_offsets = pd.to_timedelta(rng.integers(0, 90, row_count), "D")
    return pd.DataFrame(
        {
            "weight": weights,
            "price": prices,
            "way": np.where(weights > 20, "truck", "bike"),
            "floor": floors,
            "sent": pd.Timestamp("2024-03-01") + day_offsets,
        }
    )
