"""Fitting the weights of the terms that sum to a reply's energy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


class RankingSample(NamedTuple):
    """The terms of a true reply, in row 0, and of its negatives, shape (reply, term)."""

    terms: np.ndarray
    weight: float = 1.0


def fit_term_weights(
    samples: Sequence[RankingSample], prior_mean: np.ndarray, prior_std: np.ndarray
) -> np.ndarray:
    """Return the non-negative MAP weights of a softmax over energies, under a Gaussian prior."""

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss = (((weights - prior_mean) / prior_std) ** 2).sum() / 2
        gradient = (weights - prior_mean) / prior_std**2
        for terms, sample_weight in samples:
            log_probabilities = log_softmax(-terms @ weights)
            loss = loss - sample_weight * log_probabilities[0]
            gradient = gradient + sample_weight * (terms[0] - np.exp(log_probabilities) @ terms)
        return loss, gradient

    bounds = [(0, None)] * len(prior_mean)
    return minimize(compute_loss_and_gradient, prior_mean, jac=True, bounds=bounds).x.round(4)
