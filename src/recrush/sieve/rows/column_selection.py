"""Decide from out-of-fold energies how much a row's other columns add to its text."""

import numpy as np

from recrush.inference.roles import Role
from recrush.sieve.fit_config import FitConfig

NETWORK_WEIGHTS = (0.0, 0.1, 0.25, 0.5, 1.0)
MIN_GAIN_Z_SCORE = 1.65  # a one-sided test at the 5% level
# The order within this top fraction matters little: unlabeled positives occupy much of it.
RANK_OFFSET = 0.1


def can_rank(roles: np.ndarray, config: FitConfig) -> bool:
    """Return whether there are rows to rank the positives against, out of fold."""
    return not config.is_anomaly_detection and bool((roles != Role.POSITIVE).any())


def compute_rank_losses(energies: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Return the log of each positive's quantile rank among the other items, shape (positive,)."""
    other_energies = np.sort(energies[~is_positive])
    lower_counts = np.searchsorted(other_energies, energies[is_positive], "left")
    at_most_counts = np.searchsorted(other_energies, energies[is_positive], "right")
    ranks = (lower_counts + at_most_counts + 1) / (2 * len(other_energies) + 2)
    return np.log(ranks + RANK_OFFSET)


def is_significant_gain(
    baseline_losses: np.ndarray, losses: np.ndarray, min_z_score: float = MIN_GAIN_Z_SCORE
) -> bool:
    """Return whether `losses` are lower than the paired `baseline_losses` beyond chance."""
    gains = baseline_losses - losses
    return bool(gains.mean() > min_z_score * gains.std(ddof=1) / np.sqrt(len(gains)))


def select_network_weight(
    text_log_energies: np.ndarray, network_log_energies: np.ndarray, is_positive: np.ndarray
) -> float:
    """Return the `RowScorer.network_weight` that ranks the positives best among the other rows.

    The result is 0 unless the gain over the text alone is significant. Of the weights with such a
    gain, it is the largest that is within a standard error of the best: the network has learned
    how the columns interact with the text, which a mixture dilutes.
    """
    losses_by_weight = {
        weight: compute_rank_losses(
            weight * network_log_energies + (1 - weight) * text_log_energies, is_positive
        )
        for weight in NETWORK_WEIGHTS
    }
    best_losses = min(losses_by_weight.values(), key=lambda losses: losses.mean())
    eligible_weights = [
        weight
        for weight, losses in losses_by_weight.items()
        if is_significant_gain(losses_by_weight[0.0], losses)
        and not is_significant_gain(losses, best_losses, min_z_score=1)
    ]
    return max(eligible_weights, default=0.0)
