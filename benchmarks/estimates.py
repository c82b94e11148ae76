"""Compare a sieve's estimates and intervals with the ground truth of its unlabeled corpus."""

import numpy as np
import pandas as pd

from benchmarks import harness
from recrush import Sieve

MAX_OVERSTATEMENT = 0.25
ESTIMATE_METRICS = [
    "refused",
    "prevalence coverage",
    "precision coverage",
    "recall coverage",
    "precision overstated",
    "prevalence width",
    "precision width",
    "recall width",
    "prevalence error",
    "precision error",
    "kept",
]


def evaluate_estimates(sieve: Sieve, is_kept: np.ndarray, is_positive: np.ndarray) -> dict:
    """Return `ESTIMATE_METRICS` for one fit.

    An estimate that is refused or undefined has no entries, so it counts toward no mean. A corpus
    without positives measures only the prevalence.

    Args:
        sieve: A sieve that was fitted with the corpus as its unlabeled data.
        is_kept: Its predictions on that corpus, at the default threshold.
        is_positive: The ground truth of that corpus.
    """
    cut = sieve.cut()
    row = {"refused": float(sieve.share_ is None), "kept": is_kept.mean()}
    if sieve.share_ is not None:
        row |= _compare_estimate(
            "prevalence", sieve.share_, sieve.share_interval_, is_positive.mean()
        )
    if not is_positive.any():
        return row
    row |= _compare_estimate("recall", cut.recall, cut.recall_interval, is_kept[is_positive].mean())
    if cut.precision is not None and is_kept.any():
        precision = is_positive[is_kept].mean()
        row |= _compare_estimate("precision", cut.precision, cut.precision_interval, precision)
        row["precision overstated"] = float(cut.precision > precision + MAX_OVERSTATEMENT)
    return row


def print_estimates(results: pd.DataFrame, groupings: list[list[str]]) -> None:
    """Print the means of `evaluate_estimates` by each list of columns, and over all fits."""
    results = results.reindex(columns=results.columns.union(ESTIMATE_METRICS))
    for keys in groupings:
        harness.print_table("recrush's estimates", results.groupby(keys)[ESTIMATE_METRICS].mean())
    harness.print_table("recrush's estimates, all fits", results[ESTIMATE_METRICS].mean())


def _compare_estimate(
    name: str, estimate: float, interval: tuple[float, float], truth: float
) -> dict[str, float]:
    low, high = interval
    return {
        f"{name} coverage": float(low <= truth <= high),
        f"{name} width": high - low,
        f"{name} error": abs(estimate - truth),
    }
