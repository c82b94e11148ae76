"""Selecting the unlabeled items whose labels would improve a sieve most."""

import numpy as np
from numpy.typing import NDArray

from recrush.base import get_fitted_state
from recrush.calibration.thresholds import GIBBERISH_ENERGY
from recrush.data.items import Items
from recrush.sieve.estimator import Sieve

LABELS_PER_ROUND = 10
# Candidates lie between these ranks, as multiples of the number of items under the threshold.
MIN_RELATIVE_RANK = 0.3
MAX_RELATIVE_RANK = 1.2
EXTRA_CANDIDATE_COUNT = 4 * LABELS_PER_ROUND
MAX_CANDIDATE_COUNT = 2000
KMEANS_RUN_COUNT = 3


def select_queries(
    sieve: Sieve, unlabeled: Items, known_fingerprints: NDArray[np.uint64]
) -> NDArray[np.intp]:
    """Return the indices of uncertain items in `unlabeled`, most informative first.

    A sieve's false positives form clusters, which may lie well below its threshold. So the
    candidates are clustered, and the item nearest to each centroid comes first.

    Args:
        sieve: A fitted sieve.
        unlabeled: The items to choose from.
        known_fingerprints: The fingerprints of the items to exclude.
    """
    from scipy.cluster.vq import kmeans, vq  # Imported here, since SciPy is slow to load.

    state = get_fitted_state(sieve)
    energies = state.compute_scores(unlabeled).energy
    fingerprints = unlabeled.compute_fingerprints()
    _, first_indices = np.unique(fingerprints, return_index=True)
    is_known = np.isin(fingerprints[first_indices], known_fingerprints)
    eligible_indices = first_indices[(energies[first_indices] < GIBBERISH_ENERGY) & ~is_known]
    ranked_indices = eligible_indices[np.argsort(energies[eligible_indices], kind="stable")]

    kept_count = np.searchsorted(energies[ranked_indices], sieve.cut().threshold, "right")
    start = int(MIN_RELATIVE_RANK * kept_count)
    stop = int(MAX_RELATIVE_RANK * kept_count) + EXTRA_CANDIDATE_COUNT
    rng = np.random.default_rng([sieve.seed, len(known_fingerprints)])
    candidate_indices = rng.permutation(ranked_indices[start:stop])[:MAX_CANDIDATE_COUNT]
    if len(candidate_indices) <= LABELS_PER_ROUND:
        return candidate_indices

    embeddings = state.embed(unlabeled.take(candidate_indices))
    centroids, _ = kmeans(embeddings, LABELS_PER_ROUND, KMEANS_RUN_COUNT, rng=rng)
    nearest_candidates, _ = vq(centroids, embeddings)
    order = dict.fromkeys([*nearest_candidates.tolist(), *range(len(candidate_indices))])
    return candidate_indices[list(order)]
