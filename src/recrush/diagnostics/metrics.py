"""Metrics that compare a model's decisions with ground truth."""

import numpy as np

# A metric whose denominator is zero is None.
type Metrics = dict[str, int | float | None]

DECIMAL_COUNT = 4


def compute_filter_metrics(
    energies: np.ndarray, keep: np.ndarray, is_positive: np.ndarray
) -> Metrics:
    """Compute the binary metrics of `recrush eval`. All arrays have shape (item_count,)."""
    true_positive_count = int((keep & is_positive).sum())
    kept_count = int(keep.sum())
    positive_count = int(is_positive.sum())
    negative_count = len(is_positive) - positive_count
    return {
        "records": len(is_positive),
        "wanted": positive_count,
        "kept": kept_count,
        "precision": _compute_ratio(true_positive_count, kept_count),
        "recall": _compute_ratio(true_positive_count, positive_count),
        "f1": _compute_ratio(2 * true_positive_count, kept_count + positive_count),
        "leak": _compute_ratio(kept_count - true_positive_count, negative_count),
        "auroc": _compute_auroc(energies[is_positive], energies[~is_positive]),
    }


def compute_routing_metrics(
    is_correct: np.ndarray, keep: np.ndarray, has_class: np.ndarray
) -> Metrics:
    """Compute a router's accuracy on the items that have a class, with and without its threshold.

    Args:
        is_correct: Whether the nearest class is the true class.
        keep: Whether the energy is within the threshold.
        has_class: Whether the true class is one of the router's.
    """
    item_count = int(has_class.sum())
    return {
        "accuracy": _compute_ratio(int((is_correct & keep).sum()), item_count),
        "nearest_accuracy": _compute_ratio(int(is_correct.sum()), item_count),
    }


def _compute_auroc(positive_energies: np.ndarray, negative_energies: np.ndarray) -> float | None:
    """Return the fraction of pairs whose positive has the lower energy. A tie counts half."""
    sorted_energies = np.sort(positive_energies)
    lower_count = int(sorted_energies.searchsorted(negative_energies, "left").sum())
    lower_or_tied_count = int(sorted_energies.searchsorted(negative_energies, "right").sum())
    pair_count = len(positive_energies) * len(negative_energies)
    return _compute_ratio(lower_count + lower_or_tied_count, 2 * pair_count)


def _compute_ratio(numerator: int, denominator: int) -> float | None:
    return round(numerator / denominator, DECIMAL_COUNT) if denominator else None
