"""Conversions to probabilities. SciPy has some, but importing it adds half a second to each run."""

import numpy as np
from numpy.typing import ArrayLike


def expit(logits: ArrayLike) -> np.ndarray:
    """Return the logistic function of `logits`, without overflow."""
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -700, 700))))


def logit(probability: ArrayLike) -> np.ndarray:
    """Return the log odds of `probability`."""
    return np.asarray(np.log(probability) - np.log1p(np.negative(probability)))


def compute_quantile_ranks(values: np.ndarray) -> np.ndarray:
    """Return each value's rank along the first axis, in (0, 1). Ties keep their order."""
    return (values.argsort(0, kind="stable").argsort(0) + 1) / (len(values) + 1)


def compute_class_probabilities(energies: np.ndarray, inverse_temperature: float) -> np.ndarray:
    """Return the softmax of the negative log `energies`, shape (item_count, class_count)."""
    weights = (energies.min(1, keepdims=True) / energies) ** inverse_temperature
    return weights / weights.sum(1, keepdims=True)


def compute_log_likelihood(
    energies: np.ndarray, class_indices: np.ndarray, inverse_temperature: float
) -> float:
    """Return the log likelihood of `class_indices` under `compute_class_probabilities`."""
    probabilities = compute_class_probabilities(energies, inverse_temperature)
    observed = probabilities[np.arange(len(class_indices)), class_indices]
    # One pseudo-observation of the runner-up class keeps the best inverse temperature finite.
    runners_up = np.partition(probabilities, -2)[:, -2]
    return float(np.log(observed + 1e-12).sum() + np.log(runners_up + 1e-12).mean())


def fit_inverse_temperature(energies: np.ndarray, class_indices: np.ndarray) -> float:
    """Return the inverse temperature that maximizes the likelihood of held-out `class_indices`."""
    candidates: list[float] = np.geomspace(0.3, 100, 30).tolist()
    return max(candidates, key=lambda value: compute_log_likelihood(energies, class_indices, value))
