"""Pseudo-labels for the unlabeled items that are very likely positive or very likely negative.

Training on all unlabeled items as negatives would crush the positives among them. So they are first
ranked by two out-of-fold scores: that of a quick model, and label propagation on the graph of
nearest neighbors.
"""

import numpy as np
from scipy.sparse import csr_array

from recrush.calibration.class_prior import MAX_IDENTIFIABLE_PRIOR, fit_mixture
from recrush.calibration.probabilities import compute_quantile_ranks, expit
from recrush.inference.batch_sampling import ClassWeights
from recrush.inference.roles import Role
from recrush.sieve.neighbor_graph import propagate_labels

GRAPH_PRIOR_ODDS = 4  # the prior odds that the graph ranks better than the model
# Bounds on the odds of an unlabeled item's rank, divided by the odds of the class prior.
MAX_POSITIVE_ODDS_RATIO = 0.5
MIN_NEGATIVE_ODDS_RATIO = 1.3
HIGH_CLASS_PRIOR = 0.65


def compute_initial_weights(roles: np.ndarray, train_mask: np.ndarray) -> ClassWeights:
    """Return weights that treat every unlabeled item as a negative, shape (item, fold)."""
    is_positive = roles == Role.POSITIVE
    is_negative = (roles == Role.NEGATIVE) | (roles == Role.UNLABELED)
    return ClassWeights(
        positive=(train_mask & is_positive[:, None]).astype(np.float32),
        negative=(train_mask & is_negative[:, None]).astype(np.float32),
    )


def assign_pseudo_labels(
    roles: np.ndarray,
    folds: np.ndarray,
    train_mask: np.ndarray,
    model_scores: np.ndarray,
    graph: csr_array | None,
) -> ClassWeights:
    """Return weights in which each unlabeled item is a positive, a negative or neither.

    Args:
        roles: Each item's role. Input items precede synthetic ones.
        folds: Each item's fold.
        train_mask: Whether a fold model trains on an item, shape (item, fold).
        model_scores: Scores that are high for positives, shape (input item, fold).
        graph: The result of `build_neighbor_graph` on the input items, or None.
    """
    weights = compute_initial_weights(roles, train_mask)
    input_count = len(model_scores)
    input_roles = roles[:input_count]
    input_train_mask = train_mask[:input_count]
    is_positive = input_roles == Role.POSITIVE
    is_unlabeled = input_roles == Role.UNLABELED

    scores = [model_scores]
    if graph is not None:
        scores.append(np.sqrt(propagate_labels(graph, input_roles[:, None], input_train_mask)))
    energies, holdout_energies = _combine_scores(
        np.stack(scores, 2), folds[:input_count], is_positive, is_unlabeled
    )
    holdout_ranks = compute_quantile_ranks(holdout_energies)
    mixture = fit_mixture(holdout_ranks[is_positive], holdout_ranks[is_unlabeled])
    class_prior = np.clip(mixture.class_prior, 1e-6, 0.999)

    for fold, is_train in enumerate(input_train_mask.T):
        positive_indices = np.flatnonzero(is_positive & is_train)
        unlabeled_indices = np.flatnonzero(is_unlabeled & is_train)
        ranks = compute_quantile_ranks(energies[unlabeled_indices, fold])
        odds_ratios = ranks / (1 - ranks) / (class_prior / (1 - class_prior))
        is_pseudo_positive = odds_ratios < MAX_POSITIVE_ODDS_RATIO
        is_pseudo_negative = odds_ratios > MIN_NEGATIVE_ODDS_RATIO
        weights.positive[unlabeled_indices, fold] = is_pseudo_positive
        weights.negative[unlabeled_indices, fold] = is_pseudo_negative
        # The labeled positives are certain, so together they get at least half of the weight.
        pseudo_positive_ratio = float(is_pseudo_positive.sum() / len(positive_indices))
        weights.positive[positive_indices, fold] = max(1.0, pseudo_positive_ratio)

    # If all unlabeled items may be positives, the lowest-ranked ones must not be crushed either.
    _, max_class_prior = mixture.prior_interval
    if class_prior > HIGH_CLASS_PRIOR and max_class_prior > MAX_IDENTIFIABLE_PRIOR:
        weights.negative[:input_count][is_unlabeled] = 0
    return weights


def _combine_scores(
    scores: np.ndarray, folds: np.ndarray, is_positive: np.ndarray, is_unlabeled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Average `scores`, shape (item, fold, method), favoring the better ranking of positives.

    Returns:
        The energies under every fold model, shape (item, fold), and each item's out-of-fold energy.
    """
    scores = (scores - scores[is_unlabeled].mean(0)) / (scores[is_unlabeled].std(0) + 1e-9)
    holdout_scores = scores[np.arange(len(folds)), folds]  # (item, method)
    method_weights = np.array([1.0])
    if scores.shape[2] > 1:
        model_ranks, graph_ranks = compute_quantile_ranks(holdout_scores)[is_positive].T
        gains = graph_ranks - model_ranks
        z_score = gains.sum() / (gains.std() * np.sqrt(len(gains)) + 1e-9)
        graph_weight = expit(np.log(GRAPH_PRIOR_ODDS) + z_score / 2)
        method_weights = np.array([1 - graph_weight, graph_weight])
    return -scores @ method_weights, -holdout_scores @ method_weights
