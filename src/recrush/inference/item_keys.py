"""Content hashes that assign items to folds and identify their copies."""

import numpy as np

from recrush.data.column_types import Column, compute_content_fingerprints
from recrush.data.items import Items, Texts


def compute_item_keys(items: Items, columns: list[Column]) -> np.ndarray:
    """Hash each text, or the `columns` of each row in order. An empty item has the key 0."""
    if isinstance(items, Texts):
        return items.compute_fingerprints()
    return compute_content_fingerprints(columns, items.columns)
