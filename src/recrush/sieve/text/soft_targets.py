"""Regression targets for a corpus with many positives, from an earlier fit's probabilities."""

from typing import NamedTuple

import numpy as np

from recrush.calibration.class_prior import fit_mixture
from recrush.calibration.probabilities import compute_quantile_ranks, expit
from recrush.inference.roles import Role
from recrush.sieve.text.cross_fitting import CrossFitPlan
from recrush.sieve.text.training_set import TrainingSet

# With fewer positives, another fit gains nothing. With a lower prevalence, -1 is already the right
# target for nearly every unlabeled text.
MIN_POSITIVE_COUNT = 500
MIN_CLASS_PRIOR = 0.15
# Ridge regression shrinks its scores, so unsharpened targets would fade from fit to fit.
INVERSE_TEMPERATURE = 3.0


class RegressionTargets(NamedTuple):
    """The arrays broadcast to the shape (text, model)."""

    targets: np.ndarray  # from -1 for a negative to 1 for a positive
    weights: np.ndarray


def compute_soft_targets(
    scores: np.ndarray, training_set: TrainingSet, plan: CrossFitPlan
) -> RegressionTargets | None:
    """Split each unlabeled text between the classes, or return None if that would not help.

    Args:
        scores: Class scores, shape (text, model). Each model's own scores order its targets.
        training_set: The texts.
        plan: Their folds and weights.
    """
    is_positive = training_set.roles == Role.POSITIVE
    is_unlabeled = training_set.is_train & (training_set.roles == Role.UNLABELED)
    positive_indices = np.flatnonzero(is_positive[: training_set.input_count] & plan.is_distinct)
    if len(positive_indices) < MIN_POSITIVE_COUNT or not is_unlabeled.any():
        return None
    ranks = compute_quantile_ranks(-plan.select_holdout(scores - scores[is_unlabeled].mean(0)))
    mixture = fit_mixture(ranks[positive_indices], ranks[is_unlabeled])
    class_prior = mixture.class_prior
    if not mixture.is_identifiable or class_prior < MIN_CLASS_PRIOR:
        return None

    positive_mass = class_prior * mixture.positive_mass
    negative_mass = (1 - class_prior) * mixture.negative_mass
    masses = positive_mass + negative_mass
    quantiles = masses.cumsum() - masses / 2
    probabilities = expit(INVERSE_TEMPERATURE * np.log(positive_mass / negative_mass))
    targets = np.where(is_positive[:, None], 1, -np.ones_like(scores))
    weights = plan.weights.copy()
    for model, model_weights in enumerate(weights.T):
        indices = np.flatnonzero(is_unlabeled & (model_weights > 0))
        model_ranks = compute_quantile_ranks(-scores[indices, model])
        positive_weights = np.interp(model_ranks, quantiles, probabilities)
        # The negatives retain the total weight that all unlabeled texts had.
        totals = positive_weights + (1 - positive_weights) / (1 - class_prior)
        targets[indices, model] = 2 * positive_weights / totals - 1
        model_weights[indices] *= totals
    return RegressionTargets(targets, weights)
