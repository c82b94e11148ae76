"""The scores that a sieve or a router computes for a batch of items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scores:
    """The model outputs that do not depend on a threshold. Each has shape (item_count,).

    Attributes:
        energy: The energy; for a router, the minimum over its classes.
        nearest: For a router, the class with the minimum energy, or None for an empty item.
        confidence: For a router, the probability of `nearest`, given that the item has a class.
    """

    energy: np.ndarray
    nearest: np.ndarray | None = None
    confidence: np.ndarray | None = None

    @classmethod
    def concatenate(cls, batches: Sequence[Scores]) -> Scores:
        """Concatenate the scores of consecutive batches from one model."""
        if not batches:
            return cls(np.empty(0), np.empty(0, object), np.empty(0))
        if len(batches) == 1:
            return batches[0]
        return cls(
            np.concatenate([batch.energy for batch in batches]),
            _concatenate_optional([batch.nearest for batch in batches]),
            _concatenate_optional([batch.confidence for batch in batches]),
        )


def _concatenate_optional(arrays: list[np.ndarray | None]) -> np.ndarray | None:
    present_arrays = [array for array in arrays if array is not None]
    return np.concatenate(present_arrays) if present_arrays else None
