"""Cross-fitting with fold models that are kept for inference.

The content of an item selects its fold, and model k scores fold k after training on the other
folds. So no item, and no duplicate of it, is scored by a model that trained on it: training items
get the same energies as new items would, and all positives are available for calibration.
"""

from collections.abc import Sequence

import numpy as np

from recrush.utils.hashing import mix_hashes

NO_FOLD = -1  # of an item that every fold model trains on
SEED_CANDIDATE_COUNT = 200


def assign_folds(keys: np.ndarray, fold_seed: int, fold_count: int) -> np.ndarray:
    """Return the fold of each uint64 content key, in `range(fold_count)`."""
    return ((mix_hashes(keys + np.uint64(fold_seed)) >> 32) % fold_count).astype(np.int64)


def select_fold_seed(
    key_groups: Sequence[np.ndarray], rng: np.random.Generator, fold_count: int
) -> int:
    """Return a seed that gives each group folds of similar size, which matters for small groups."""

    def compute_imbalance(fold_seed: int) -> float:
        imbalance = 0.0
        for keys in key_groups:
            if len(keys):
                folds = assign_folds(keys, fold_seed, fold_count)
                imbalance += np.bincount(folds, minlength=fold_count).std() / len(keys)
        return imbalance

    candidates: list[int] = rng.integers(1 << 48, size=SEED_CANDIDATE_COUNT).tolist()
    return min(candidates, key=compute_imbalance)


def compute_train_mask(folds: np.ndarray, fold_count: int) -> np.ndarray:
    """Return whether each fold model trains on each item, shape (item, fold)."""
    return folds[:, None] != np.arange(fold_count)
