"""Selection of the items to train on, where some are duplicates of others."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recrush.data.sampling import MIN_COMMON_ROW_COUNT
from recrush.inference.roles import INPUT_ROLES, Role

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


@dataclass(frozen=True)
class Deduplication:
    """The items to train on, in an order that is pseudorandom and independent of the input order.

    Attributes:
        indices: The index of each kept item in the input.
        roles: The role of each kept item.
        keys: The content key of each kept item.
        is_frequent: Whether each kept item is so frequent that all its duplicates are kept too.
        unlabeled_counts: For each kept unlabeled item, the number of input items it represents.
        positive_copy_count: Number of unlabeled items dropped as duplicates of a kept positive.
    """

    indices: np.ndarray
    roles: np.ndarray
    keys: np.ndarray
    is_frequent: np.ndarray
    unlabeled_counts: np.ndarray
    positive_copy_count: int


def deduplicate(
    keys: np.ndarray, roles: np.ndarray, *, is_anomaly_detection: bool, keep_frequent: bool = True
) -> Deduplication:
    """Keep one item for each key, and drop empty items and items with conflicting labels.

    A labeled item takes precedence over its unlabeled duplicates.

    Args:
        keys: Each item's uint64 content key, which is 0 for an empty item.
        roles: Each item's role, one of `INPUT_ROLES`.
        is_anomaly_detection: Whether the positives are only presumed normal. A negative then takes
            precedence over its positive duplicates, instead of conflicting with them.
        keep_frequent: Whether to keep every occurrence of a frequent key. In a table with few
            distinct rows, the frequencies are the signal.
    """
    _, key_ids = np.unique(keys, return_inverse=True)
    positive_counts, negative_counts, unlabeled_counts = (
        np.bincount(key_ids, roles == role).astype(int) for role in INPUT_ROLES
    )
    counts = _divide_by_gcd(positive_counts) + _divide_by_gcd(negative_counts) + unlabeled_counts
    is_frequent = keep_frequent & (counts >= MIN_COMMON_ROW_COUNT)  # (distinct key,)

    is_usable = keys != 0
    if not is_anomaly_detection:
        has_conflict = (positive_counts > 0) & (negative_counts > 0) & ~is_frequent
        has_conflict[key_ids[~is_usable]] = False
        _warn_about_conflicts(int(has_conflict.sum()))
        is_usable &= ~has_conflict[key_ids]

    winning_roles = np.select(
        [negative_counts > 0, positive_counts > 0], [Role.NEGATIVE, Role.POSITIVE], Role.UNLABELED
    )
    order = np.lexsort([roles, roles != winning_roles[key_ids], keys])
    sorted_keys = keys[order]
    duplicate_ranks = np.arange(len(keys)) - np.searchsorted(sorted_keys, sorted_keys)
    is_kept = is_usable[order] & (is_frequent[key_ids[order]] | (duplicate_ranks == 0))
    # Spread the duplicates of a frequent item, so that any prefix is a representative sample.
    shuffle_keys = sorted_keys[is_kept] * (2 * duplicate_ranks[is_kept] + 1).astype(np.uint64)
    indices = order[is_kept][np.argsort(shuffle_keys, kind="stable")]

    kept_roles = roles[indices]
    is_kept_frequent = is_frequent[key_ids[indices]]
    copy_counts = unlabeled_counts[key_ids[indices]]
    is_single_positive = (kept_roles == Role.POSITIVE) & ~is_kept_frequent
    return Deduplication(
        indices=indices,
        roles=kept_roles,
        keys=keys[indices],
        is_frequent=is_kept_frequent,
        unlabeled_counts=np.where(is_kept_frequent, 1, copy_counts)[kept_roles == Role.UNLABELED],
        positive_copy_count=int(copy_counts[is_single_positive].sum()),
    )


def _divide_by_gcd(counts: np.ndarray) -> np.ndarray:
    """Undo repetition of a whole file, which makes no item frequent relative to the others."""
    return counts // max(np.gcd.reduce(counts), 1)


def _warn_about_conflicts(count: int) -> None:
    if count:
        warnings.warn(
            f"{count:,} items are both positives and negatives, and were excluded from training.",
            skip_file_prefixes=(_PACKAGE_DIRECTORY,),
        )
