"""How often a router assigns a class to an item that has none."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from recrush.calibration.thresholds import (
    Cut,
    compute_conformal_threshold,
    compute_rate_interval,
    format_estimate,
)
from recrush.serialization.serializable import Serializable

MIN_NEGATIVE_COUNT = 20  # to measure false accepts
NO_ESTIMATE_MESSAGE = (
    "False accepts cannot be estimated from the classes alone. "
    f"To measure them, fit with at least {MIN_NEGATIVE_COUNT} negatives."
)

MAX_FALSE_ACCEPT_RATE = 0.15  # of the default threshold
MIN_RECALL = 0.5  # below which that bound does not lower the default threshold
# The same for unknown classes, which are closer to the others than most out-of-scope items are.
MIN_UNKNOWN_CLASS_RECALL = 0.93
# Held-out classes alone are too hard if the classes are many, and too easy if they are few.
SYNTHETIC_TEXTS_PER_HOLDOUT_ITEM = 3


class OutOfScopeSource(StrEnum):
    """What represents the out-of-scope items."""

    NEGATIVES = "negatives"
    SYNTHETIC_TEXTS = "synthetic_texts"  # mixed with unknown classes
    UNKNOWN_CLASSES = "unknown_classes"  # labeled items, scored without their own class


@dataclass(frozen=True, eq=False)
class OutOfScopeSample(Serializable, tag="out_of_scope_sample"):
    """The out-of-fold energies of items that belong to none of the classes that scored them.

    Attributes:
        energies: Each item's lowest energy, ascending.
        source: What the items are.
        is_representative: Whether their rate of false accepts is an estimate of the real one.
            Otherwise they only bound the default threshold.
    """

    energies: np.ndarray
    source: OutOfScopeSource
    is_representative: bool

    def __post_init__(self) -> None:
        """Raise `ValueError` if there are no energies."""
        if self.energies.ndim != 1 or not len(self.energies):
            raise ValueError("its out-of-scope energies are not a nonempty vector")

    @classmethod
    def from_negatives(cls, energies: np.ndarray) -> Self:
        """Use the user's negatives."""
        return cls(np.sort(energies), OutOfScopeSource.NEGATIVES, is_representative=True)

    @classmethod
    def from_unknown_classes(cls, energies: np.ndarray) -> Self:
        """Use items that were scored without their own class."""
        return cls(np.sort(energies), OutOfScopeSource.UNKNOWN_CLASSES, is_representative=False)

    @classmethod
    def from_synthetic_texts(
        cls, energies: np.ndarray, unknown_class_energies: np.ndarray, *, is_representative: bool
    ) -> Self:
        """Mix synthetic texts with items that were scored without their own class."""
        count = len(energies) // SYNTHETIC_TEXTS_PER_HOLDOUT_ITEM
        levels = (np.arange(count) + 0.5) / count
        quantiles = np.quantile(unknown_class_energies, levels, method="inverted_cdf")
        energies = np.sort(np.append(energies, quantiles))
        return cls(energies, OutOfScopeSource.SYNTHETIC_TEXTS, is_representative)

    def compute_limit(self, positive_energies: np.ndarray) -> Cut:
        """Return the highest default threshold, given the ascending energies of labeled items."""
        if self.source == OutOfScopeSource.UNKNOWN_CLASSES:
            # Few held-out items understate the recall of the final model, so the limit is the
            # lower end of their interval.
            recall, _ = compute_rate_interval(MIN_UNKNOWN_CLASS_RECALL, len(positive_energies))
            min_threshold = float(np.quantile(positive_energies, recall, method="inverted_cdf"))
        else:
            min_threshold = compute_conformal_threshold(positive_energies, MIN_RECALL)
        rank = int(MAX_FALSE_ACCEPT_RATE * (len(self.energies) + 1))
        threshold = float(self.energies[max(rank - 1, 0)])
        if not self.is_representative:
            return Cut(max(threshold, min_threshold), "is lowered to reject out-of-scope items")
        if threshold >= min_threshold:
            return Cut(threshold, f"limits false accepts to about {MAX_FALSE_ACCEPT_RATE:.0%}")
        meaning = (
            f"has an expected recall of {MIN_RECALL:.0%}, as one that limits false accepts to "
            f"{MAX_FALSE_ACCEPT_RATE:.0%} would have less"
        )
        return Cut(min_threshold, meaning)

    def estimate_false_accepts(self, threshold: float) -> float | None:
        """Return the rate of false accepts at `threshold`, or None if it cannot be estimated."""
        return float((self.energies <= threshold).mean()) if self.is_representative else None

    def describe_false_accepts(self, threshold: float) -> str:
        """Return a sentence with `estimate_false_accepts`."""
        rate = self.estimate_false_accepts(threshold)
        if rate is None:
            return NO_ESTIMATE_MESSAGE
        if self.source == OutOfScopeSource.NEGATIVES:
            estimate = format_estimate(rate, compute_rate_interval(rate, len(self.energies)))
            return f"Estimated false accepts are {estimate} of items like the negatives."
        return (
            f"Estimated false accepts are {rate:.0%} of simulated out-of-scope items. Real ones "
            "can differ widely; pass negatives to measure them."
        )
