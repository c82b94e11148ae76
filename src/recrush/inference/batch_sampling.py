"""Weighted sampling of training batches for several fold models at once."""

from typing import NamedTuple

import numpy as np


class ClassWeights(NamedTuple):
    """Each item's training weight in each class, for each fold model."""

    positive: np.ndarray  # (item, fold)
    negative: np.ndarray  # (item, fold)


def normalize_weights(weights: np.ndarray) -> np.ndarray:
    """Convert `weights`, shape (item, fold), to each fold model's sampling probabilities."""
    return weights / weights.sum(0).clip(min=1e-9)


def sample_batches(
    probabilities: np.ndarray, step_count: int, batch_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Sample item indices, shape (step, fold, batch), from `probabilities`, shape (item, fold).

    The samples are coupled: the fold models share them as far as their probabilities agree.
    """

    def sample_indices(weights: np.ndarray, count: int) -> np.ndarray:
        return rng.choice(len(weights), count, p=weights / weights.sum())

    probabilities = probabilities.astype(np.float64)
    sample_count = step_count * batch_size
    mean_probabilities = probabilities.mean(1)
    shared_indices = sample_indices(mean_probabilities, sample_count)
    thresholds = rng.random(sample_count) * mean_probabilities[shared_indices]
    indices = np.tile(shared_indices, (probabilities.shape[1], 1))  # (fold, sample)
    for fold_indices, fold_probabilities in zip(indices, probabilities.T, strict=True):
        is_rejected = thresholds >= fold_probabilities[shared_indices]
        excess = (fold_probabilities - mean_probabilities).clip(min=0) + 1e-6 * fold_probabilities
        fold_indices[is_rejected] = sample_indices(excess, int(is_rejected.sum()))
    return indices.reshape(-1, step_count, batch_size).swapaxes(0, 1)
