"""Which model holds out each training text, and how much each text weighs in the other models."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import hstack

from recrush.features.text.near_duplicates import group_near_duplicates
from recrush.features.text.term_matrices import TermMatrices
from recrush.inference.folds import compute_train_mask
from recrush.inference.roles import INPUT_ROLES, Role
from recrush.sieve.fit_result import MIN_POSITIVE_COUNT
from recrush.sieve.text.training_set import TrainingSet

# Unlabeled texts have folds of their own, so the models that rank them know every labeled text.
LABELED_FOLD_COUNT = 10
UNLABELED_FOLD_COUNT = 5
MAX_UNLABELED_WEIGHT = 2  # where a positive has 1
MIN_SYNTHETIC_WEIGHT_FRACTION = 0.05  # of the weight of all positives


@dataclass(frozen=True)
class CrossFitPlan:
    """The folds and the weights of a `TrainingSet`. The last model trains on every fold.

    Attributes:
        folds: The model that holds out each text, shape (text,).
        weights: Shape (text, model). A group of near-duplicate positives has a total of 1.
        is_distinct: False for a labeled input text that is a near-duplicate of a shorter one.
    """

    folds: np.ndarray
    weights: np.ndarray
    is_distinct: np.ndarray

    @classmethod
    def from_training_set(
        cls, training_set: TrainingSet, matrices: TermMatrices, rng: np.random.Generator
    ) -> Self:
        """Assign folds evenly. Near-duplicates and derived texts share the fold of their source."""
        roles = training_set.roles
        indices = np.arange(len(roles))
        groups = indices.copy()
        for role in (Role.POSITIVE, Role.NEGATIVE):
            members = np.flatnonzero(roles[: training_set.input_count] == role)
            # The shortest text represents its group, because the others have words added to it.
            members = np.array(
                sorted(members, key=lambda index: len(training_set.texts[index])), int
            )
            groups[members] = members[_group_texts(matrices.take(members))]
        groups = groups[training_set.source_indices]

        folds = np.zeros(len(roles), int)
        for role in INPUT_ROLES:
            leaders = np.flatnonzero((groups == indices) & (roles == role))
            ranks = rng.permutation(len(leaders))
            if role == Role.UNLABELED:
                folds[leaders] = LABELED_FOLD_COUNT + ranks % UNLABELED_FOLD_COUNT
            else:
                folds[leaders] = ranks % LABELED_FOLD_COUNT
        folds = folds[groups]

        is_synthetic = roles == Role.SYNTHETIC
        group_sizes = np.bincount(groups, training_set.is_train & ~is_synthetic)
        item_weights = training_set.is_train / group_sizes[groups]
        weights = item_weights[:, None] * compute_train_mask(folds, int(folds.max()) + 2)
        _balance_classes(weights, roles)
        is_distinct = (groups == indices)[: training_set.input_count]
        return cls(folds, weights.astype(np.float32), is_distinct)

    def select_holdout(self, values: np.ndarray) -> np.ndarray:
        """Return each text's entry under its own model, from `values` of shape (text, model)."""
        return values[np.arange(len(values)), self.folds[: len(values)]]


def _group_texts(matrices: TermMatrices) -> np.ndarray:
    """Return `group_near_duplicates`, unless that leaves too few groups to cross-fit."""
    leaders = group_near_duplicates(hstack([matrices.term_frequencies, matrices.bigrams], "csr"))
    return leaders if len(set(leaders)) >= MIN_POSITIVE_COUNT else np.arange(len(leaders))


def _balance_classes(weights: np.ndarray, roles: np.ndarray) -> None:
    """Scale `weights` in place, so that each kind of negative weighs up to all the positives."""
    positive_totals = weights[roles == Role.POSITIVE].sum(0)
    # Equal totals give every model the same regularization, and so scores of the same scale.
    weights[roles == Role.POSITIVE] *= positive_totals[-1] / positive_totals
    positive_totals[:] = positive_totals[-1]
    negative_totals = np.zeros_like(positive_totals)
    for role, max_weight in ((Role.NEGATIVE, 1), (Role.UNLABELED, MAX_UNLABELED_WEIGHT)):
        totals = weights[roles == role].sum(0)
        factors = np.minimum(positive_totals / totals.clip(min=1e-9), max_weight)
        weights[roles == role] *= factors
        negative_totals += factors * totals
    synthetic_totals = np.maximum(
        positive_totals - negative_totals, MIN_SYNTHETIC_WEIGHT_FRACTION * positive_totals
    )
    weights[roles == Role.SYNTHETIC] *= synthetic_totals / weights[roles == Role.SYNTHETIC].sum(0)
