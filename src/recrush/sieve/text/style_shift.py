"""Correct the calibration where the labeled positives outrank the positives in the corpus.

A network also learns the style of windows of long positives. The corpus's own, short positives then
form a cluster among the highest energies of the labeled ones, and ranks alone suggest that it has
no positives at all. A similar class looks the same, so this applies only where the lengths differ.
"""

import logging

import numpy as np

from recrush.calibration.class_prior import fit_mixture

logger = logging.getLogger(__name__)

# Positions between the median log energies of the positives, at 0, and of the corpus, at 1.
CLUSTER_END = 0.45
GAP_END = 0.7
MIN_CLUSTER_SIZE = 20
MIN_CLUSTER_TO_GAP_RATIO = 1.5  # a mere tail of the corpus has fewer texts in the cluster's range
MAX_OVERLAP_QUANTILE = 0.9  # of the positives; a cluster whose median is higher is another class
MAX_EXPLAINED_FRACTION = 0.75  # of the cluster, by the most positives that the ranks allow


def estimate_style_factor(positive_energies: np.ndarray, unlabeled_energies: np.ndarray) -> float:
    """Return what to multiply `positive_energies` by to represent the corpus's positives, or 1."""
    start, max_center = np.quantile(np.log(positive_energies), [0.5, MAX_OVERLAP_QUANTILE])
    offsets = np.log(unlabeled_energies) - start
    distance = max(float(np.median(offsets)), 0)
    cluster = offsets[offsets < CLUSTER_END * distance]
    gap_count = (offsets < GAP_END * distance).sum() - len(cluster)
    if len(cluster) < max(MIN_CLUSTER_SIZE, MIN_CLUSTER_TO_GAP_RATIO * gap_count):
        return 1.0
    shift = float(np.median(cluster))
    if not 0 < shift <= max_center - start:
        return 1.0
    _, max_prior = fit_mixture(positive_energies, unlabeled_energies).prior_interval
    if max_prior * len(offsets) > MAX_EXPLAINED_FRACTION * len(cluster):
        return 1.0
    logger.warning(
        "The positives are much longer than the %s unlabeled texts closest to them. The threshold "
        "and the estimates assume that those are positives too.",
        f"{len(cluster):,}",
    )
    return float(np.exp(shift))
