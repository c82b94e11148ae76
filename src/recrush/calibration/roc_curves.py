"""The family of ROC curves from which `fit_mixture` chooses, and their prior probabilities.

Each curve is binormal: after some monotone transformation of the energies, the negatives are
N(0, 1) and the positives N(-separation, scale^2). A fraction of the positives are outliers, which
are distributed like the negatives. The family and the priors fit the development half of the text
benchmarks, where the separation is 0.6 to 3.6 and the scale 0.75 to 1.4.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

_SEPARATIONS = np.array([0.15, 0.35, 0.6, 0.85, 1.1, 1.4, 1.7, 2, 2.3, 2.65, 3, 3.5, 4.2, 5.5, 9])
_MEDIAN_SEPARATION = 1.9
_SEPARATION_LOG_SCALE = 0.28
_SCALE_WEIGHTS = {0.8: 0.25, 1.0: 0.5, 1.3: 0.25}
_OUTLIER_FRACTION_WEIGHTS = {0.002: 0.75, 0.06: 0.2, 0.3: 0.05}
_POINT_COUNT = 48
_TAIL_Z_SCORE = 4.2  # Each distribution is tabulated up to this many standard deviations.


@dataclass(frozen=True)
class RocCurves:
    """Piecewise linear ROC curves.

    Attributes:
        true_positive_rates: From 0 to 1, shape (curve, point).
        false_positive_rates: From 0 to 1, shape (curve, point).
        separations: The distance between the classes' means, shape (curve,).
        prior: The unnormalized prior probabilities, shape (curve,).
    """

    true_positive_rates: np.ndarray
    false_positive_rates: np.ndarray
    separations: np.ndarray
    prior: np.ndarray

    def compute_positive_mass(
        self, curve_indices: np.ndarray, positive_fractions: np.ndarray, bin_counts: np.ndarray
    ) -> np.ndarray:
        """Return P(bin | positive) under each hypothesis, shape (hypothesis, bin).

        Args:
            curve_indices: The curve of each hypothesis.
            positive_fractions: The fraction of positives among all items, for each hypothesis.
            bin_counts: The number of items in each bin, lowest energies first.
        """
        recalls = self.true_positive_rates[curve_indices]
        false_positive_rates = self.false_positive_rates[curve_indices]
        kept_fractions = false_positive_rates + positive_fractions[:, None] * (
            recalls - false_positive_rates
        )
        edge_fractions = np.append(0, bin_counts.cumsum()) / bin_counts.sum()
        # The offsets concatenate all hypotheses into one increasing sequence.
        offsets = 2 * np.arange(len(curve_indices))[:, None]
        edge_recalls = np.interp(
            edge_fractions + offsets, (kept_fractions + offsets).ravel(), recalls.ravel()
        )
        return np.diff(edge_recalls)


@cache
def get_roc_curves() -> RocCurves:
    """Return one curve for each separation, scale and outlier fraction."""
    # A Student's t density of the log separation. Its heavy tails admit easy and hopeless tasks.
    log_separations = np.log(_SEPARATIONS / _MEDIAN_SEPARATION)
    densities = (1 + (log_separations / _SEPARATION_LOG_SCALE) ** 2 / 4) ** -2.5
    separation_weights = zip(_SEPARATIONS, densities * np.gradient(log_separations), strict=True)

    recalls = []
    false_positive_rates = []
    separations = []
    prior = []
    for (separation, separation_weight), (scale, scale_weight) in product(
        separation_weights, _SCALE_WEIGHTS.items()
    ):
        first_threshold = min(-separation - _TAIL_Z_SCORE * scale, -_TAIL_Z_SCORE)
        thresholds = np.linspace(first_threshold, _TAIL_Z_SCORE, _POINT_COUNT - 2)
        negative_cdf = _tabulate_normal_cdf(thresholds)
        positive_cdf = _tabulate_normal_cdf((thresholds + separation) / scale)
        for outlier_fraction, outlier_weight in _OUTLIER_FRACTION_WEIGHTS.items():
            recalls.append(positive_cdf + outlier_fraction * (negative_cdf - positive_cdf))
            false_positive_rates.append(negative_cdf)
            separations.append(separation)
            prior.append(separation_weight * scale_weight * outlier_weight)
    return RocCurves(*map(np.array, (recalls, false_positive_rates, separations, prior)))


def _tabulate_normal_cdf(z_scores: np.ndarray) -> np.ndarray:
    """Return 0, the standard normal CDF of each of `z_scores`, and 1."""
    return np.array([0, *(math.erfc(-z_score / math.sqrt(2)) / 2 for z_score in z_scores), 1])
