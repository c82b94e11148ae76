"""Rules that select items by their energy, and the thresholds that result."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from recrush.errors import RecrushError

# Energies of at least `GIBBERISH_ENERGY` are status codes, not reconstruction errors.
GIBBERISH_ENERGY = 1000.0
EMPTY_ENERGY = 2000.0
MAX_REGULAR_ENERGY = GIBBERISH_ENERGY - 1

Z_SCORE_95 = 1.96  # the half-width of a normal 95% interval, in standard deviations


@dataclass(frozen=True)
class SelectionRule:
    """The selection that the user requested. With no field set, it is the default threshold.

    At most one of `recall`, `precision`, `top`, `fraction` and `threshold` may be set.

    Attributes:
        recall: The expected recall, in (0, 1).
        top: The number of items to keep.
        fraction: The fraction of the items to keep, in [0, 1].
        threshold: The highest energy to keep.
        class_prior: The prevalence of positives, in (0, 1). Users pass it as `share`.
        precision: The estimated precision, in (0, 1).
    """

    recall: float | None = None
    top: int | None = None
    fraction: float | None = None
    threshold: float | None = None
    class_prior: float | None = None
    precision: float | None = None

    def __post_init__(self) -> None:
        """Validate the fields."""
        criteria = {
            "recall": self.recall,
            "precision": self.precision,
            "top": self.top,
            "fraction": self.fraction,
            "threshold": self.threshold,
        }
        selected = [f"{name}={value}" for name, value in criteria.items() if value is not None]
        if len(selected) > 1:
            raise RecrushError(
                "Set only one of recall, precision, top, fraction and threshold, "
                f"got {' and '.join(selected)}."
            )
        rates = {"recall": self.recall, "precision": self.precision, "share": self.class_prior}
        for name, value in rates.items():
            if value is not None and not 0 < value < 1:
                raise RecrushError(f"{name} must be above 0 and below 1, got {value}.")
        if self.fraction is not None and not 0 <= self.fraction <= 1:
            raise RecrushError(f"fraction must be from 0 to 1, got {self.fraction}.")
        if self.top is not None and not (self.top >= 0 and self.top % 1 == 0):
            raise RecrushError(f"top must be a non-negative integer, got {self.top}.")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise RecrushError(f"threshold must be a finite number, got {self.threshold}.")

    @classmethod
    def for_router(
        cls,
        recall: float | None = None,
        top: int | None = None,
        fraction: float | None = None,
        threshold: float | None = None,
        class_prior: float | None = None,
        precision: float | None = None,
    ) -> Self:
        """Create a router's rule. `recall=1` on its own selects every item that is not empty."""
        if precision is not None:
            raise RecrushError(
                f"precision={precision} applies only to a sieve. For a router, set recall or "
                "threshold."
            )
        if recall == 1 and top is None and fraction is None and threshold is None:
            return cls(threshold=EMPTY_ENERGY, class_prior=class_prior)
        return cls(recall, top, fraction, threshold, class_prior)

    @property
    def is_relative(self) -> bool:
        """Whether the threshold depends on the energies of all items."""
        return self.top is not None or self.fraction is not None

    def to_record(self) -> dict[str, float | None]:
        """Return the fields as JSON values, under their public names."""
        return {
            "recall": self.recall,
            "precision": self.precision,
            "top": self.top,
            "fraction": self.fraction,
            "threshold": self.threshold,
            "share": self.class_prior,
        }


@dataclass(frozen=True)
class Cut:
    """An energy threshold, with its estimated recall and precision.

    Attributes:
        threshold: Items with an energy of at most this value are kept.
        meaning: How the threshold was chosen, as a phrase that follows "The threshold".
        recall: The estimated fraction of the positives that are kept, or None if unknown.
        precision: The estimated fraction of the kept items that are positive, or None if unknown.
        recall_interval: The 95% interval of `recall`, or None if that is unknown.
        precision_interval: The 95% interval of `precision`. None if that is unknown, and for a
            model that a release before 0.7.0 fitted.

    Examples:
        >>> cut = Cut(0.5, "was set explicitly", recall=0.9, recall_interval=(0.82, 0.95))
        >>> print(cut)
        The threshold was set explicitly, at energy 0.5.
        Estimated recall is 90% (95% interval 82% to 95%).
        >>> cut.to_record()["recall_interval"]
        [0.82, 0.95]
    """

    threshold: float
    meaning: str
    recall: float | None = None
    precision: float | None = None
    recall_interval: tuple[float, float] | None = None
    precision_interval: tuple[float, float] | None = None

    def compute_keep_mask(self, energies: np.ndarray) -> np.ndarray:
        """Return which `energies` pass the threshold. An empty item never does."""
        return (energies <= self.threshold) & (energies < EMPTY_ENERGY)

    def to_record(self) -> dict[str, float | str | list[float] | None]:
        """Return the fields as JSON values, under the keys of `manifest.json`."""
        return {
            "threshold": self.threshold,
            "meaning": self.meaning,
            "recall": self.recall,
            "precision": self.precision,
            "recall_interval": list(self.recall_interval or ()) or None,
            "precision_interval": list(self.precision_interval or ()) or None,
        }

    def __str__(self) -> str:
        """Describe the threshold and its estimates."""
        lines = [f"The threshold {self.meaning}, at energy {self.threshold:.10g}."]
        if self.recall is not None:
            recall = format_estimate(self.recall, self.recall_interval)
            lines.append(f"Estimated recall is {recall}.")
        if self.precision is not None:
            precision = format_estimate(self.precision, self.precision_interval)
            lines.append(f"Estimated precision is {precision} on data like the unlabeled records.")
        return "\n".join(lines)


def format_estimate(estimate: float, interval: tuple[float, float] | None) -> str:
    """Return a rate as a percentage, followed by its interval if it has one."""
    if interval is None:
        return f"{estimate:.0%}"
    low, high = interval
    return f"{estimate:.0%} (95% interval {low:.0%} to {high:.0%})"


def compress_energies(energies: np.ndarray) -> np.ndarray:
    """Map `energies` monotonically below `GIBBERISH_ENERGY`, rounded as in output files."""
    compressed = energies * MAX_REGULAR_ENERGY / (energies + MAX_REGULAR_ENERGY)
    return np.round(np.maximum(compressed, 1e-6), 6)


def compute_sort_keys(energies: np.ndarray, *, highest_first: bool) -> np.ndarray:
    """Return ascending sort keys. Empty items are not anomalies, so they are always last."""
    if highest_first:
        return np.where(energies < EMPTY_ENERGY, -energies, energies)
    return energies


def select_top(
    energies: np.ndarray, rule: SelectionRule, *, highest_first: bool = False
) -> tuple[np.ndarray, Cut]:
    """Apply `rule.top` or `rule.fraction`, and return the keep mask and its threshold.

    The count is exact. Among equal energies, earlier items are kept.
    """
    if rule.top is not None:
        requested_count = int(rule.top)
    else:
        requested_count = round((rule.fraction or 0) * len(energies))
    sort_keys = compute_sort_keys(energies, highest_first=highest_first)
    keep_count = min(requested_count, int((sort_keys < EMPTY_ENERGY).sum()))
    last_key = float(np.partition(sort_keys, keep_count - 1)[keep_count - 1]) if keep_count else 0.0
    keep_mask = sort_keys < last_key
    tied_indices = np.flatnonzero(sort_keys == last_key)
    keep_mask[tied_indices[: keep_count - keep_mask.sum()]] = True
    order = "most anomalous" if highest_first else "best"
    return keep_mask, Cut(abs(last_key), f"keeps the {order} {keep_count:,} of {len(energies):,}")


def compute_min_positive_count(recall: float) -> int:
    """Return the number of positives that a conformal threshold for `recall` requires."""
    exact_recall = Fraction(str(recall))  # In floating point, 20 * 0.95 is not 19.
    return math.ceil(exact_recall / (1 - exact_recall))


def compute_conformal_threshold(sorted_energies: np.ndarray, recall: float) -> float:
    """Return the energy threshold whose expected recall is at least `recall`.

    Args:
        sorted_energies: Out-of-fold energies of the positives, ascending, shape (positive_count,).
        recall: Target recall, in (0, 1).

    Raises:
        RecrushError: If there are fewer than recall / (1 - recall) positives.
    """
    positive_count = len(sorted_energies)
    check_recall_attainable(recall, positive_count)
    rank = math.ceil((positive_count + 1) * Fraction(str(recall)))
    return float(sorted_energies[rank - 1])


def check_recall_attainable(recall: float, positive_count: int) -> None:
    """Raise `RecrushError` if a conformal threshold for `recall` requires more positives."""
    required_count = compute_min_positive_count(recall)
    if positive_count < required_count:
        max_recall = math.floor(1000 * positive_count / (positive_count + 1)) / 1000
        raise RecrushError(
            f"recall={recall} requires at least {required_count:,} distinct positives, "
            f"got {positive_count:,}. Add positives, or set recall to at most {max_recall}."
        )


def compute_rate_interval(rate: float, sample_size: float) -> tuple[float, float]:
    """Return the 95% Wilson score interval of an observed `rate`, with a continuity correction.

    Examples:
        >>> np.round(compute_rate_interval(0.9, 30), 2).tolist()
        [0.72, 0.97]
    """

    def compute_bound(count: float, z_score: float) -> float:
        if not 0 < count < sample_size:
            return float(count > 0)
        variance = count * (sample_size - count) / sample_size + z_score**2 / 4
        center = count + z_score**2 / 2
        return (center + z_score * math.sqrt(variance)) / (sample_size + z_score**2)

    count = rate * sample_size
    return compute_bound(count - 0.5, -Z_SCORE_95), compute_bound(count + 0.5, Z_SCORE_95)
