"""Which items each of a router's fold models holds out."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from recrush.errors import RecrushError
from recrush.features.distances import normalize_rows
from recrush.features.neighbors import build_knn_indices
from recrush.inference.folds import NO_FOLD, compute_train_mask
from recrush.sieve.fit_result import MIN_POSITIVE_COUNT

NEGATIVE_CLASS = -1  # the class index of the items that belong to no class
FOLD_COUNT = 5
SUFFICIENT_HOLDOUT_COUNT = 2000  # no further fold model is trained to calibrate on more items
MAX_HOLDOUT_COUNT = 4000  # of one fold model, as each has an energy for every class
MAX_NEAR_DUPLICATE_SEARCH_SIZE = 3000  # distinct items of one class
MIN_NEAR_DUPLICATE_SIMILARITY = 0.5  # the cosine, after centering on the class mean


@dataclass(frozen=True)
class HoldoutLogEnergies:
    """Log energies of shape (item, class), of items that their models did not train on.

    Attributes:
        all_classes: Of the items of `get_holdout_indices`, under their fold models.
        other_classes: The same, as if each item's own class were unknown. For a negative, an
            estimate of those under the final model.
        synthetic: Of training texts with random content words, if texts predict the class.
    """

    all_classes: np.ndarray
    other_classes: np.ndarray
    synthetic: np.ndarray | None = None


def build_train_mask(inputs: np.ndarray, class_indices: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return a column for each fold model that calibration needs, then one for the final model.

    Args:
        inputs: Vectors that are close for similar items, in a random order.
        class_indices: Each item's class, or `NEGATIVE_CLASS`.
        keys: Items of one class with the same key share a fold.

    Raises:
        RecrushError: If too few classes have more than one item.
    """
    folds = _assign_stratified_folds(inputs, class_indices, keys)
    is_labeled_holdout = (folds != NO_FOLD) & (class_indices != NEGATIVE_CLASS)
    fold_sizes = np.bincount(folds[is_labeled_holdout], minlength=FOLD_COUNT)
    if fold_sizes.sum() < MIN_POSITIVE_COUNT:
        raise RecrushError(
            f"A router requires at least {MIN_POSITIVE_COUNT} items in classes with more than one "
            f"item, got {fold_sizes.sum()}. Add several items for each label."
        )
    needed_count = int(np.searchsorted(fold_sizes.cumsum(), SUFFICIENT_HOLDOUT_COUNT)) + 1
    fold_mask = compute_train_mask(folds, min(needed_count, FOLD_COUNT))
    return np.column_stack([fold_mask[:, ~fold_mask.all(0)], np.ones(len(folds), bool)])


def get_holdout_indices(train_mask: np.ndarray) -> list[np.ndarray]:
    """Return the indices of the items that each fold model scores for calibration."""
    return [np.flatnonzero(~is_train)[:MAX_HOLDOUT_COUNT] for is_train in train_mask.T[:-1]]


def exclude_own_classes(gate_logits: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
    """Return `gate_logits`, shape (item, class), with infinity for each item's own class."""
    is_own_class = class_indices[:, None] == np.arange(gate_logits.shape[1])
    return np.where(is_own_class, np.float32(np.inf), gate_logits)


def compute_item_weights(class_indices: np.ndarray, item_counts: np.ndarray) -> np.ndarray:
    """Return the geometric mean of equal weight per class and equal weight per item.

    Args:
        class_indices: Each item's class, or `NEGATIVE_CLASS`.
        item_counts: How much each item counts, up to 1.
    """
    class_sizes = np.bincount(class_indices + 1, item_counts)  # the negatives come first
    return item_counts * class_sizes[class_indices + 1] ** -0.5


def _assign_stratified_folds(
    inputs: np.ndarray, class_indices: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """Split each class evenly, keeping near-duplicates together. A class of one gets `NO_FOLD`."""
    folds = np.full(len(keys), NO_FOLD)
    for fold_offset, class_index in enumerate(np.unique(class_indices)):
        indices = np.flatnonzero(class_indices == class_index)
        _, first_indices, group_ids = np.unique(
            keys[indices], return_index=True, return_inverse=True
        )
        if len(first_indices) == 1:
            group_ids = np.arange(len(indices))
        elif len(first_indices) <= MAX_NEAR_DUPLICATE_SEARCH_SIZE:
            group_ids = _group_near_duplicates(inputs[indices[first_indices]])[group_ids]
        if len(indices) > 1:
            folds[indices] = (group_ids + fold_offset) % FOLD_COUNT
    return folds


def _group_near_duplicates(inputs: np.ndarray) -> np.ndarray:
    """Return group ids that join each item to a close nearest neighbor, if enough groups remain.

    Labeled data often has paraphrases of one item, which would bias the out-of-fold energies.
    """
    item_count = len(inputs)
    vectors = normalize_rows(inputs - inputs.mean(0))
    nearest_indices = build_knn_indices(vectors, None, 1).ravel()
    similarities = (vectors * vectors[nearest_indices]).sum(1)
    linked = np.flatnonzero(similarities > MIN_NEAR_DUPLICATE_SIMILARITY)
    edges = csr_array(
        (np.ones(len(linked)), (linked, nearest_indices[linked])), (item_count, item_count)
    )
    group_count, group_ids = connected_components(edges)
    return group_ids if group_count >= FOLD_COUNT else np.arange(item_count)
