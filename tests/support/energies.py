"""Synthetic energies, whose logarithms are normal in each class."""

from typing import NamedTuple

import numpy as np

UNLABELED_COUNT = 4000


class EnergySample(NamedTuple):
    positives: np.ndarray
    unlabeled: np.ndarray
    is_positive: np.ndarray


def generate_energies(known_count, class_prior, separation, seed=0):
    """Return energies whose class means are `separation` standard deviations apart."""
    rng = np.random.default_rng(seed)
    is_positive = np.arange(UNLABELED_COUNT) < round(class_prior * UNLABELED_COUNT)
    unlabeled = rng.lognormal(0.3 * separation * ~is_positive, 0.3)
    return EnergySample(rng.lognormal(0, 0.3, known_count), unlabeled, is_positive)
